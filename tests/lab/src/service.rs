//! A Service in front of several servers.

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};

use crate::{Reply, free_port};

/// Like the kubelet, this verifies no certificate.
pub async fn is_ready(port: u16) -> bool {
    let kubelet = reqwest::Client::builder().no_proxy().tls_danger_accept_invalid_certs(true).build();
    let kubelet = kubelet.expect("a client with no certificates to load");
    Reply::of(kubelet.get(format!("https://127.0.0.1:{port}/readyz"))).await.status == 200
}

/// Stands in for kube-proxy, and returns its port. Each new connection goes to the first of the two ports that is
/// ready, and stays there.
pub async fn service(endpoints: [u16; 2]) -> u16 {
    let port = free_port();
    let listener = TcpListener::bind(("127.0.0.1", port)).await.expect("a free port");
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            tokio::spawn(async move {
                let endpoint = if is_ready(endpoints[0]).await { endpoints[0] } else { endpoints[1] };
                let mut replica = TcpStream::connect(("127.0.0.1", endpoint)).await?;
                client.set_nodelay(true).and(replica.set_nodelay(true))?;
                copy_bidirectional(&mut client, &mut replica).await
            });
        }
    });
    port
}
