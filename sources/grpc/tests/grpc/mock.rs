//! A scaler on bare HTTP/2. Its messages are written by hand, so they do not share the source's mistakes.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use h2::RecvStream;
use h2::server::SendResponse;
use http::{HeaderMap, HeaderName, Request, Response};
use rustls::ServerConfig;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::{JoinHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

/// A field of a protobuf message that holds text or another message.
pub fn field(number: u8, content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut bytes = vec![number << 3 | 2];
    prost::encode_length_delimiter(content.as_ref().len(), &mut bytes).unwrap();
    bytes.extend(content.as_ref());
    bytes
}

/// One entry of `scalerMetadata`.
pub fn metadata(key: &str, value: &str) -> Vec<u8> {
    field(3, [field(1, key), field(2, value)].concat())
}

/// One entry of `metricValues`, under a name that nobody asked for.
pub fn metric_value(integer: u8, float: f64) -> Vec<u8> {
    assert!(integer < 128, "a larger number takes more than a byte");
    field(1, [&field(1, "other")[..], &[2 << 3, integer, 3 << 3 | 1], &float.to_le_bytes()].concat())
}

pub fn framed(message: &[u8]) -> Vec<u8> {
    [&[0], &(message.len() as u32).to_be_bytes()[..], message].concat()
}

#[derive(Clone, Default)]
pub struct Answer {
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
    pub trailers: Vec<(&'static str, String)>,
}

impl Answer {
    pub fn ok(message: &[u8]) -> Self {
        Self { body: framed(message), trailers: status(0, ""), ..Self::default() }
    }

    /// As most servers fail: with headers alone.
    pub fn error(code: u8, message: &str) -> Self {
        Self { headers: status(code, message), ..Self::default() }
    }
}

pub fn status(code: u8, message: &str) -> Vec<(&'static str, String)> {
    vec![("grpc-status", code.to_string()), ("grpc-message", message.into())]
}

#[derive(Clone)]
pub struct Call {
    pub path: String,
    pub authorization: Option<String>,
    pub message: Vec<u8>,
}

impl Call {
    pub fn has(&self, part: impl AsRef<[u8]>) -> bool {
        self.message.windows(part.as_ref().len()).any(|window| window == part.as_ref())
    }
}

struct State {
    answer: Box<dyn Fn(&Call) -> Answer + Send + Sync>,
    calls: Mutex<Vec<Call>>,
    connections: Mutex<JoinSet<Option<()>>>,
}

pub struct Mock {
    pub port: u16,
    state: Arc<State>,
    listener: JoinHandle<()>,
}

impl Mock {
    pub async fn start(answer: impl Fn(&Call) -> Answer + Send + Sync + 'static) -> Self {
        Self::start_with(None, answer).await
    }

    pub async fn start_with(
        tls: Option<ServerConfig>,
        answer: impl Fn(&Call) -> Answer + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let state =
            Arc::new(State { answer: Box::new(answer), calls: Mutex::default(), connections: Mutex::default() });
        let acceptor = tls.map(|mut config| {
            config.alpn_protocols = vec![b"h2".to_vec()];
            TlsAcceptor::from(Arc::new(config))
        });
        Self { port, listener: tokio::spawn(accept(listener, acceptor, state.clone())), state }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    pub fn calls(&self) -> Vec<Call> {
        self.state.calls.lock().unwrap().clone()
    }

    /// How many it has accepted so far.
    pub fn connections(&self) -> usize {
        self.state.connections.lock().unwrap().len()
    }

    pub fn hang_up(&self) {
        self.state.connections.lock().unwrap().abort_all();
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.listener.abort();
        self.hang_up();
    }
}

async fn accept(listener: TcpListener, acceptor: Option<TlsAcceptor>, state: Arc<State>) {
    while let Ok((stream, _)) = listener.accept().await {
        stream.set_nodelay(true).ok();
        let (acceptor, shared) = (acceptor.clone(), state.clone());
        state.connections.lock().unwrap().spawn(async move {
            let Some(acceptor) = acceptor else { return serve(stream, shared).await };
            let stream = acceptor.accept(stream).await.ok()?;
            // grpc-go, too, hangs up on a client that does not ask for HTTP/2.
            stream.get_ref().1.alpn_protocol()?;
            serve(stream, shared).await
        });
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, state: Arc<State>) -> Option<()> {
    let mut connection = h2::server::handshake(stream).await.ok()?;
    loop {
        let (request, responder) = connection.accept().await?.ok()?;
        tokio::spawn(respond(request, responder, state.clone()));
    }
}

async fn respond(
    mut request: Request<RecvStream>,
    mut responder: SendResponse<Bytes>,
    state: Arc<State>,
) -> Option<()> {
    let mut body = Vec::new();
    while let Some(chunk) = request.body_mut().data().await {
        body.extend(chunk.ok()?);
    }
    let authorization = request.headers().get("authorization").map(|value| value.to_str().unwrap().to_owned());
    let call = Call { path: request.uri().path().into(), authorization, message: body.get(5..)?.to_vec() };
    let answer = (state.answer)(&call);
    state.calls.lock().unwrap().push(call);

    let mut response = Response::new(());
    *response.headers_mut() = header_map(&answer.headers);
    response.headers_mut().insert("content-type", "application/grpc".parse().unwrap());
    let is_headers_alone = answer.body.is_empty() && answer.trailers.is_empty();
    let mut stream = responder.send_response(response, is_headers_alone).ok()?;
    if !answer.body.is_empty() {
        stream.send_data(answer.body.into(), answer.trailers.is_empty()).ok()?;
    }
    if !answer.trailers.is_empty() {
        stream.send_trailers(header_map(&answer.trailers)).ok()?;
    }
    Some(())
}

fn header_map(pairs: &[(&'static str, String)]) -> HeaderMap {
    pairs.iter().map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap())).collect()
}
