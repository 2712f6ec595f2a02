//! A TCP relay in front of a backend, which gives any protocol the same faults.

use std::net::Ipv4Addr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, JoinSet};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fault {
    None,
    /// The connection swallows this request and every later one, as one to a vanished host does.
    Silence,
    HangUp,
    /// The connection closes in the middle of the number 42.
    Truncation,
}

struct State {
    fault: Mutex<Fault>,
    connections: AtomicUsize,
    swallowed: AtomicUsize,
}

pub(super) struct Relay {
    pub port: u16,
    state: Arc<State>,
    task: JoinHandle<()>,
}

impl Relay {
    pub async fn to(backend: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, tidegauge_lab::free_port())).await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let state = Arc::new(State { fault: Fault::None.into(), connections: 0.into(), swallowed: 0.into() });
        let shared = state.clone();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                shared.connections.fetch_add(1, Ordering::SeqCst);
                connections.spawn(carry(client, backend, shared.clone()));
            }
        });
        Self { port, state, task }
    }

    pub fn set(&self, fault: Fault) {
        *self.state.fault.lock().unwrap() = fault;
    }

    pub fn connections(&self) -> usize {
        self.state.connections.load(Ordering::SeqCst)
    }

    pub fn has_swallowed(&self) -> bool {
        self.state.swallowed.load(Ordering::SeqCst) > 0
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn carry(mut client: TcpStream, backend: u16, state: Arc<State>) -> std::io::Result<()> {
    let mut backend = TcpStream::connect((Ipv4Addr::LOCALHOST, backend)).await?;
    let (mut request, mut reply) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let fault = || *state.fault.lock().unwrap();
    loop {
        tokio::select! {
            length = client.read(&mut request) => match (length?, fault()) {
                (0, _) | (_, Fault::HangUp) => return Ok(()),
                (_, Fault::Silence) => {
                    state.swallowed.fetch_add(1, Ordering::SeqCst);
                    return tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop);
                }
                (length, _) => backend.write_all(&request[..length]).await?,
            },
            length = backend.read(&mut reply) => {
                let reply = &reply[..length?];
                match reply.windows(2).rposition(|pair| pair == b"42").filter(|_| fault() == Fault::Truncation) {
                    Some(number) => return client.write_all(&reply[..=number]).await,
                    None if reply.is_empty() => return Ok(()),
                    None => client.write_all(reply).await?,
                }
            }
        }
    }
}
