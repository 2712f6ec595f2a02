//! One connection, in HTTP/2 or HTTP/1.1, from its first byte to its graceful end.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::response::Response;
use futures::FutureExt;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::graceful::GracefulConnection;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{sleep, timeout};
use tokio_util::io::InspectReader;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

const SECOND: Duration = Duration::from_secs(1);
/// Every API is read-only, so there is no reason to buffer more of a request's body than HTTP/2's default.
const BODY_WINDOW: u32 = 65_535;

pub enum Protocol {
    Http1,
    Http2,
}

pub struct Limits {
    header_bytes: u32,
    /// HTTP/1.1 only. HTTP/2 counts 32 bytes more for each header instead.
    header_lines: usize,
    streams: u32,
    header_seconds: u32,
    idle_seconds: u32,
}

/// kube-apiserver passes on each of a user's groups as a header, and carries all HPAs on one connection. It pings
/// when idle, which must not pass for the start of a slow request.
pub const FRONT_PROXY: Limits =
    Limits { header_bytes: 1 << 20, header_lines: 10_000, streams: 1000, header_seconds: 300, idle_seconds: 300 };
pub const OTHER_CLIENT: Limits =
    Limits { header_bytes: 64 << 10, header_lines: 1000, streams: 100, header_seconds: 10, idle_seconds: 90 };

/// Finds stalled connections. hyper's own timeout covers only HTTP/1.1 headers, and counts idle time towards them.
/// These flags are polled instead, for both protocols.
#[derive(Default)]
struct Activity {
    got_request: AtomicBool,
    /// Nothing has been read since the last complete request head.
    is_quiet: AtomicBool,
}

impl Activity {
    /// Returns once the peer has been idle, or has been sending one request's headers, for too long.
    async fn stalled(self: Arc<Self>, limits: &Limits) {
        let step = limits.header_seconds / 10;
        let mut idle = 0;
        let mut sending = 0;
        while idle < limits.idle_seconds && sending < limits.header_seconds {
            sleep(SECOND * step).await;
            if self.got_request.swap(false, Relaxed) {
                idle = 0;
                sending = 0;
            } else {
                idle += step;
                if !self.is_quiet.load(Relaxed) {
                    sending += step;
                }
            }
        }
    }
}

pub async fn serve<F: Future<Output = Response> + Send + 'static>(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    protocol: Protocol,
    respond: impl Fn(Request<Incoming>) -> F,
    limits: &'static Limits,
    draining: &CancellationToken,
) {
    let activity = Arc::new(Activity::default());
    let reads = Arc::clone(&activity);
    let stream = TokioIo::new(InspectReader::new(stream, move |_| reads.is_quiet.store(false, Relaxed)));

    // Each request holds a clone until it is answered.
    let in_flight = Arc::new(());
    let service = service_fn(|request| {
        activity.got_request.store(true, Relaxed);
        activity.is_quiet.store(true, Relaxed);
        let held = Arc::clone(&in_flight);
        // Boxed, or hyper and tokio would copy its kilobytes several times over.
        Box::pin(respond(request)).map(move |response| {
            drop(held);
            Ok::<_, Infallible>(response)
        })
    });

    let is_busy = || Arc::strong_count(&in_flight) > 1;
    // In a task of its own, or its timer and its lock would be polled twice for each request.
    let ending = draining.clone().run_until_cancelled_owned(Arc::clone(&activity).stalled(limits));
    let ending = AbortOnDropHandle::new(tokio::spawn(ending));
    match protocol {
        Protocol::Http1 => drive(http1(limits).serve_connection(stream, service), ending, is_busy).await,
        Protocol::Http2 => drive(http2(limits).serve_connection(stream, service), ending, is_busy).await,
    }
}

async fn drive(connection: impl GracefulConnection, ending: impl Future, is_busy: impl Fn() -> bool) {
    let mut connection = pin!(connection);
    tokio::select! {
        biased;
        _ = &mut connection => return,
        _ = ending => {}
    }

    // A peer that ignores the GOAWAY, or never finishes its headers, is cut off soon after its last answer.
    connection.as_mut().graceful_shutdown();
    let mut was_busy = true;
    while timeout(SECOND, &mut connection).await.is_err() && (was_busy || is_busy()) {
        was_busy = is_busy();
    }
}

fn http1(limits: &Limits) -> http1::Builder {
    let mut builder = http1::Builder::new();
    let bytes = limits.header_bytes as usize;
    builder.header_read_timeout(None).max_buf_size(bytes).max_header_size(bytes).max_headers(limits.header_lines);
    builder
}

fn http2(limits: &Limits) -> http2::Builder<TokioExecutor> {
    let mut builder = http2::Builder::new(TokioExecutor::new());
    builder
        .max_header_list_size(limits.header_bytes)
        .max_concurrent_streams(limits.streams)
        // kube-apiserver's availability probe resets its streams as a matter of course.
        .max_pending_accept_reset_streams(limits.streams as usize)
        .initial_connection_window_size(BODY_WINDOW)
        .initial_stream_window_size(BODY_WINDOW);
    builder
}
