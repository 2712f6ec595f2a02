//! Servers in the pod of `shop` that send their clients elsewhere.

use std::net::SocketAddr;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::SHOP_POD;

pub struct InShopPod {
    pub address: SocketAddr,
    _server: AbortOnDropHandle<()>,
}

impl InShopPod {
    /// It passes each connection on to a real server, which goes on naming its own addresses.
    pub async fn relay_to(server: &str) -> Self {
        let server: SocketAddr = server.parse().unwrap();
        Self::serve(move |mut client| async move {
            copy_bidirectional(&mut client, &mut TcpStream::connect(server).await.ok()?).await.ok().map(drop)
        })
        .await
    }

    /// A node of a Redis Cluster that answers each command with `MOVED`.
    pub async fn redis_that_moved_to(target: SocketAddr) -> Self {
        Self::serve(move |mut client| async move {
            let (reader, mut writer) = client.split();
            let mut lines = BufReader::new(reader).lines();
            loop {
                if lines.next_line().await.ok()??.starts_with('*') {
                    writer.write_all(format!("-MOVED 1 {target}\r\n").as_bytes()).await.ok()?;
                }
            }
        })
        .await
    }

    async fn serve<F>(answer: impl Fn(TcpStream) -> F + Send + 'static) -> Self
    where
        F: Future<Output = Option<()>> + Send + 'static,
    {
        let listener = TcpListener::bind((SHOP_POD, 0)).await.unwrap();
        let address = listener.local_addr().unwrap();
        let server = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(answer(client));
            }
        });
        Self { address, _server: AbortOnDropHandle::new(server) }
    }
}
