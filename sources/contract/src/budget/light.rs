//! A light call starts on the thread that needs it, since waking another one costs more than the call itself.
//!
//! That may be the API's thread, which must do nothing that a backend can make large. So the call counts the bytes that
//! it sends and receives, and goes on among the workers once it has spent its allowance.

use std::cell::Cell;
use std::future::poll_fn;
use std::task::{Context, Poll};

use tokio::runtime::Handle;

const ALLOWANCE_BYTES: usize = 8 << 10;
/// What a system call counts as, so that a reply that drips is not followed byte by byte.
const LEAST_BYTES: usize = 512;

tokio::task_local! {
    /// Absent among the workers.
    static BYTES_LEFT: Cell<usize>;
}

/// Runs `call` in a task of the current runtime, and hands it to `workers` when its allowance is spent.
pub fn spawn(workers: Handle, call: impl Future<Output = ()> + Send + 'static) {
    let mut call = Box::pin(call);
    tokio::spawn(async move {
        let here = poll_fn(|context| match call.as_mut().poll(context) {
            Poll::Ready(()) => Poll::Ready(true),
            Poll::Pending if must_move() => Poll::Ready(false),
            Poll::Pending => Poll::Pending,
        });
        let has_ended = BYTES_LEFT.scope(Cell::new(ALLOWANCE_BYTES), here).await;
        if !has_ended {
            workers.spawn(call);
        }
    });
}

/// Counts one read or write. Any call may do so; only a light one has an allowance.
pub fn spend(bytes: usize) {
    let _ = BYTES_LEFT.try_with(|left| left.set(left.get().saturating_sub(bytes.max(LEAST_BYTES))));
}

/// Ready while there is some allowance left, and otherwise once the call has moved.
pub fn poll_proceed(context: &mut Context<'_>) -> Poll<()> {
    if must_move() {
        context.waker().wake_by_ref();
        return Poll::Pending;
    }
    Poll::Ready(())
}

/// For work that may be long or may block, however few its bytes.
pub async fn move_to_workers() {
    spend(ALLOWANCE_BYTES);
    poll_fn(poll_proceed).await;
}

fn must_move() -> bool {
    BYTES_LEFT.try_with(|left| left.get() == 0).unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use std::thread;

    use tokio::runtime::Builder;
    use tokio::sync::oneshot;
    use tokio::task::yield_now;

    use super::*;

    /// How many of `steps` end on the thread on which the call started.
    fn steps_in_place<F: Future<Output = ()> + Send + 'static>(steps: usize, step: fn() -> F) -> usize {
        let workers = Builder::new_multi_thread().worker_threads(1).build().unwrap();
        let (sender, count) = oneshot::channel();
        let start = thread::current().id();
        let call = async move {
            let mut count = 0;
            for _ in 0..steps {
                step().await;
                count += usize::from(thread::current().id() == start);
            }
            sender.send(count).unwrap();
        };
        Builder::new_current_thread().build().unwrap().block_on(async {
            spawn(workers.handle().clone(), call);
            count.await.unwrap()
        })
    }

    async fn receive(bytes: usize) {
        yield_now().await;
        spend(bytes);
        poll_fn(poll_proceed).await;
    }

    #[test]
    fn a_call_stays_in_place_only_while_it_is_small() {
        assert_eq!(steps_in_place(10, || receive(100)), 10);
        assert_eq!(steps_in_place(10, || receive(3000)), 2);
        assert_eq!(steps_in_place(1000, || receive(1)), 15);
        assert_eq!(steps_in_place(10, move_to_workers), 0);
    }
}
