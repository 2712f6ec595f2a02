//! A stream of replies, which count against the memory budget and against the allowance of a light call.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tidegauge_source::budget::{Lease, Meter, Shortage, light};
use tokio::io::{AsyncRead, ReadBuf};

/// Replies that take less than this count as part of their connection.
const FREE_BYTES: usize = 8 << 10;
/// What a parsed value takes beside its text. Each ends a line.
const BYTES_PER_VALUE: usize = 80;
/// After this many bytes, the thread's other tasks get a turn.
const BYTES_PER_TURN: usize = 128 << 10;

pub struct Counted<R> {
    stream: R,
    /// About what has arrived takes, as text and parsed.
    memory_bytes: usize,
    bytes_this_turn: usize,
    pub lease: Option<Lease>,
    /// Why the last read failed, if not for the stream's own reasons.
    pub shortage: Option<Shortage>,
}

impl<R> Counted<R> {
    pub fn new(stream: R) -> Self {
        Self { stream, memory_bytes: 0, bytes_this_turn: 0, lease: None, shortage: None }
    }

    fn make_room_for(&mut self, arrived: &[u8]) -> Result<(), Shortage> {
        let values = arrived.iter().filter(|byte| **byte == b'\r').count();
        self.memory_bytes += 2 * arrived.len() + values * BYTES_PER_VALUE;
        if self.memory_bytes < FREE_BYTES {
            return Ok(());
        }
        let lease = self.lease.get_or_insert_with(|| Meter::current().budget().lease());
        lease.try_grow(self.memory_bytes - lease.bytes())
    }
}

impl<R: AsyncRead + Unpin> AsyncRead for Counted<R> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        ready!(light::poll_proceed(context));
        if self.bytes_this_turn >= BYTES_PER_TURN {
            self.bytes_this_turn = 0;
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        let filled_before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        let arrived = &buffer.filled()[filled_before..];
        light::spend(arrived.len());
        self.bytes_this_turn += arrived.len();
        self.shortage = self.make_room_for(arrived).err();
        Poll::Ready(if self.shortage.is_some() { Err(io::ErrorKind::OutOfMemory.into()) } else { Ok(()) })
    }
}
