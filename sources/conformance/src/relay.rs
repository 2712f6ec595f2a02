//! A TCP relay in front of a backend, which gives any protocol the same faults.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

const BUFFER_BYTES: usize = 64 << 10;
/// A source that reads this much of one reply has no size limit.
pub(crate) const FLOOD_BYTES: usize = 256 << 20;
/// Read as a length, these bytes announce 2 GiB.
pub(crate) const HUGE: u8 = 0x7f;

/// Each connection counts its own bytes and replies. A reply is all that the backend sends between two requests.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Fault {
    #[default]
    None,
    /// The connection swallows this request and every later one, as one to a vanished host does.
    Silence,
    /// The connection closes at a request.
    HangUp,
    /// The connection closes after so many bytes from the backend.
    Cut { after: usize },
    /// This reply keeps its first `intact` bytes. All that follows becomes `byte`.
    Corrupt { reply: usize, intact: usize, byte: u8 },
    /// Bytes without end take the place of this reply.
    Flood { reply: usize },
}

/// What the relay has seen since it was last reset.
#[derive(Clone, Default)]
pub(crate) struct Traffic {
    pub connections: usize,
    pub open_connections: usize,
    pub swallowed_requests: usize,
    /// Floods that the source hung up on.
    pub refused_floods: usize,
    /// Floods that the source read to the end.
    pub accepted_floods: usize,
    /// The replies of each connection, if they are being recorded.
    pub replies: Vec<Vec<Vec<u8>>>,
}

/// Connections keep the state that they started with, so that those of an earlier rule are not counted in a later one.
#[derive(Default)]
struct State {
    fault: Fault,
    is_recording: bool,
    traffic: Traffic,
}

type Shared = Arc<Mutex<State>>;

pub(crate) struct Relay {
    pub port: u16,
    current: Arc<Mutex<Shared>>,
    task: JoinHandle<()>,
}

impl Relay {
    /// With `port` 0, the system picks one.
    pub async fn start(port: u16, backend_port: u16) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let port = listener.local_addr()?.port();
        let current = Arc::<Mutex<Shared>>::default();
        let task = tokio::spawn(accept(listener, backend_port, current.clone()));
        Ok(Self { port, current, task })
    }

    /// Ends the fault, and forgets the traffic and the connections so far.
    pub fn reset(&self) {
        *self.current.lock() = Shared::default();
    }

    pub fn set(&self, fault: Fault) {
        self.current.lock().lock().fault = fault;
    }

    pub fn record(&self) {
        self.current.lock().lock().is_recording = true;
    }

    pub fn traffic(&self) -> Traffic {
        self.current.lock().lock().traffic.clone()
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn accept(listener: TcpListener, backend_port: u16, current: Arc<Mutex<Shared>>) {
    let mut tasks = JoinSet::new();
    while let Ok((client, _)) = listener.accept().await {
        let state = current.lock().clone();
        tasks.spawn(Connection::new(client, state).carry(backend_port));
        while tasks.try_join_next().is_some() {}
    }
}

struct Connection {
    client: TcpStream,
    state: Shared,
    /// Its place in [`Traffic::replies`].
    index: usize,
    /// The number of the current reply, from 0.
    reply: usize,
    bytes_in_reply: usize,
    bytes_in_all: usize,
}

impl Connection {
    fn new(client: TcpStream, state: Shared) -> Self {
        let index = {
            let traffic = &mut state.lock().traffic;
            traffic.connections += 1;
            traffic.open_connections += 1;
            traffic.replies.push(Vec::new());
            traffic.replies.len() - 1
        };
        Self { client, state, index, reply: 0, bytes_in_reply: 0, bytes_in_all: 0 }
    }

    async fn carry(mut self, backend_port: u16) -> io::Result<()> {
        let mut backend = TcpStream::connect((Ipv4Addr::LOCALHOST, backend_port)).await?;
        backend.set_nodelay(true)?;
        self.client.set_nodelay(true)?;
        let mut request = vec![0; BUFFER_BYTES];
        let mut reply = vec![0; BUFFER_BYTES];
        let mut is_open = true;
        while is_open {
            is_open = tokio::select! {
                length = self.client.read(&mut request) => self.pass_request(&request[..length?], &mut backend).await?,
                length = backend.read(&mut reply) => self.pass_reply(&mut reply[..length?]).await?,
            };
        }
        Ok(())
    }

    fn fault(&self) -> Fault {
        self.state.lock().fault
    }

    /// Returns whether the connection stays open.
    async fn pass_request(&mut self, bytes: &[u8], backend: &mut TcpStream) -> io::Result<bool> {
        let fault = self.fault();
        if bytes.is_empty() || fault == Fault::HangUp {
            return Ok(false);
        }
        if fault == Fault::Silence {
            self.state.lock().traffic.swallowed_requests += 1;
            tokio::io::copy(&mut self.client, &mut tokio::io::sink()).await?;
            return Ok(false);
        }
        if self.bytes_in_reply > 0 {
            self.reply += 1;
            self.bytes_in_reply = 0;
        }
        backend.write_all(bytes).await?;
        Ok(true)
    }

    /// Returns whether the connection stays open.
    async fn pass_reply(&mut self, bytes: &mut [u8]) -> io::Result<bool> {
        if bytes.is_empty() {
            return Ok(false);
        }
        self.record(bytes);
        match self.fault() {
            Fault::Cut { after } if self.bytes_in_all + bytes.len() > after => {
                self.client.write_all(&bytes[..after.saturating_sub(self.bytes_in_all)]).await?;
                return Ok(false);
            }
            Fault::Corrupt { reply, intact, byte } if self.reply == reply => {
                let start = intact.saturating_sub(self.bytes_in_reply).min(bytes.len());
                bytes[start..].fill(byte);
            }
            Fault::Corrupt { reply, byte, .. } if self.reply > reply => bytes.fill(byte),
            Fault::Flood { reply } if self.reply >= reply => {
                self.flood().await;
                return Ok(false);
            }
            _ => {}
        }
        self.bytes_in_reply += bytes.len();
        self.bytes_in_all += bytes.len();
        self.client.write_all(bytes).await?;
        Ok(true)
    }

    fn record(&self, bytes: &[u8]) {
        let mut state = self.state.lock();
        if state.is_recording {
            let replies = &mut state.traffic.replies[self.index];
            replies.resize(self.reply + 1, Vec::new());
            replies[self.reply].extend_from_slice(bytes);
        }
    }

    async fn flood(&mut self) {
        let block = vec![HUGE; BUFFER_BYTES];
        for _ in 0..FLOOD_BYTES / BUFFER_BYTES {
            if self.client.write_all(&block).await.is_err() {
                self.state.lock().traffic.refused_floods += 1;
                return;
            }
        }
        self.state.lock().traffic.accepted_floods += 1;
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.state.lock().traffic.open_connections -= 1;
    }
}
