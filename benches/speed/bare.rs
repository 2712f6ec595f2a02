//! rustls and hyper returning fixed bytes, with none of tidegauge's code: the least that our libraries cost.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use axum::body::{Body, Bytes};
use hyper::Response;
use hyper::header::{CONTENT_TYPE, HeaderValue};
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tidegauge_lab::{Authority, KeyPair, Process, free_port, scratch, write_file};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::load::Target;

/// This program again, in a process of its own so that its CPU can be told from that of the load.
pub struct Bare {
    pub target: Target,
    _process: Process,
    _directory: TempDir,
}

#[derive(Deserialize, Serialize)]
struct Plan {
    port: u16,
    certificate: String,
    key: String,
    body: String,
}

impl Bare {
    pub async fn start(body: &str) -> anyhow::Result<Self> {
        let (directory, port, authority) = (scratch(), free_port(), Authority::new("bare-ca"));
        let KeyPair { certificate, key } = authority.server(&["127.0.0.1"]);
        let plan = serde_json::to_string(&Plan { port, certificate, key, body: body.into() })?;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("--bare").arg(write_file(&directory, "plan.json", plan));
        let process = Process::spawn(command, directory.path().join("bare.log"));
        let target = Target::once_listening(&process, port, &authority).await?;
        Ok(Self { target, _process: process, _directory: directory })
    }
}

pub async fn serve(plan: &Path) -> anyhow::Result<()> {
    let Plan { port, certificate, key, body } = serde_json::from_slice(&std::fs::read(plan)?)?;
    let mut tls = KeyPair { certificate, key }.server_config(None);
    tls.alpn_protocols = vec![b"h2".to_vec()];
    let (tls, body) = (TlsAcceptor::from(Arc::new(tls)), Bytes::from_static(body.leak().as_bytes()));
    let service = service_fn(move |_| {
        let mut response = Response::new(Body::from(body.clone()));
        response.headers_mut().insert(CONTENT_TYPE, const { HeaderValue::from_static("application/json") });
        std::future::ready(Ok::<_, Infallible>(response))
    });
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        let (handshake, service) = (tls.accept(stream), service.clone());
        tokio::spawn(async move {
            let stream = TokioIo::new(handshake.await?);
            anyhow::Ok(http2::Builder::new(TokioExecutor::new()).serve_connection(stream, service).await?)
        });
    }
}
