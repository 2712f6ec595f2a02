//! Packets to and from the server.

use std::io;

use bytes::BytesMut;
use mysql_common::constants::{CapabilityFlags, Command};
use mysql_common::io::ParseBuf;
use mysql_common::packets::ErrPacket;
use mysql_common::proto::codec::PacketCodec;
use mysql_common::proto::codec::error::PacketCodecError;
use mysql_common::proto::{MyDeserialize, MySerialize};
use tidegauge_source::{ErrorKind, SourceError};
use tidegauge_sql::{Encryption, Socket, io_failure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// The first byte of a packet that reports success.
pub(crate) const OK: u8 = 0x00;
const ERROR: u8 = 0xff;
/// The packet's code comes first, and then this mark if the server has sent a SQL state.
const STATE_MARK: (usize, u8) = (3, b'#');

pub(crate) const MAX_PACKET_BYTES: u32 = 1 << 20;
const READ_BYTES: usize = 4096;

pub(crate) struct Channel {
    socket: Socket,
    codec: PacketCodec,
    received: BytesMut,
}

impl Channel {
    pub fn new(socket: Socket) -> Self {
        let mut codec = PacketCodec::default();
        codec.max_allowed_packet = MAX_PACKET_BYTES as usize;
        Self { socket, codec, received: BytesMut::new() }
    }

    pub async fn encrypt(self, tls: &Encryption) -> Result<Self, SourceError> {
        // Bytes that came in the clear must not pass for encrypted ones.
        if !self.received.is_empty() {
            return Err(unexpected_reply());
        }
        Ok(Self { socket: self.socket.encrypt(tls).await?, ..self })
    }

    /// Starts a new exchange.
    pub async fn command(&mut self, command: Command, argument: &str) -> Result<(), SourceError> {
        self.codec.reset_seq_id();
        self.send_bytes(&[&[command as u8], argument.as_bytes()].concat()).await
    }

    /// Starts a new exchange, with a command that has a packet type of its own.
    pub async fn request(&mut self, packet: &(impl MySerialize + Sync)) -> Result<(), SourceError> {
        self.codec.reset_seq_id();
        self.send(packet).await
    }

    pub async fn send(&mut self, packet: &(impl MySerialize + Sync)) -> Result<(), SourceError> {
        let mut bytes = Vec::new();
        packet.serialize(&mut bytes);
        self.send_bytes(&bytes).await
    }

    pub async fn send_bytes(&mut self, mut bytes: &[u8]) -> Result<(), SourceError> {
        let mut framed = BytesMut::new();
        self.codec.encode(&mut bytes, &mut framed).map_err(codec_failure)?;
        self.socket.write_all(&framed).await.map_err(|error| io_failure(&error))?;
        self.socket.flush().await.map_err(|error| io_failure(&error))
    }

    /// The next packet, unless it reports an error.
    pub async fn receive(&mut self) -> Result<Vec<u8>, SourceError> {
        let mut packet = Vec::new();
        while !self.codec.decode(&mut self.received, &mut packet).map_err(codec_failure)? {
            self.received.reserve(READ_BYTES);
            if self.socket.read_buf(&mut self.received).await.map_err(|error| io_failure(&error))? == 0 {
                return Err(io_failure(&io::ErrorKind::UnexpectedEof.into()));
            }
        }
        if packet.first() == Some(&ERROR) {
            return Err(refusal(&packet)?);
        }
        Ok(packet)
    }

    pub async fn receive_ok(&mut self) -> Result<(), SourceError> {
        match self.receive().await?.first() {
            Some(&OK) => Ok(()),
            _ => Err(unexpected_reply()),
        }
    }
}

pub(crate) fn parse<'a, T: MyDeserialize<'a>>(packet: &'a [u8], context: T::Ctx) -> Result<T, SourceError> {
    ParseBuf(packet).parse(context).map_err(|_| unexpected_reply())
}

pub(crate) fn unexpected_reply() -> SourceError {
    io_failure(&io::ErrorKind::InvalidData.into())
}

fn codec_failure(error: PacketCodecError) -> SourceError {
    match error {
        PacketCodecError::PacketTooLarge => {
            SourceError::new(ErrorKind::TooLarge, "a row is larger than 1 MiB, or the server is not MySQL")
        }
        _ => unexpected_reply(),
    }
}

/// What an error packet says.
fn refusal(packet: &[u8]) -> Result<SourceError, SourceError> {
    /// No right to a database, a table, a column, a routine or a command.
    const NO_RIGHT: [u16; 5] = [1044, 1142, 1143, 1370, 1227];
    /// A wrong password, a host that may not connect, a locked account.
    const NO_LOGIN: [u16; 5] = [1045, 1698, 1130, 3118, 4151];
    const TLS_REQUIRED: u16 = 3159;

    let (position, mark) = STATE_MARK;
    let mut format = CapabilityFlags::empty();
    format.set(CapabilityFlags::CLIENT_PROTOCOL_41, packet.get(position) == Some(&mark));
    let ErrPacket::Error(error) = parse(packet, format)? else {
        return Err(unexpected_reply());
    };
    let code = error.error_code();
    let message = format!("error {code}: {}", error.message_str());
    if code == TLS_REQUIRED {
        return Ok(SourceError::new(ErrorKind::Denied, format!("{message}; set tls")));
    }
    let is_denial = NO_RIGHT.contains(&code) || NO_LOGIN.contains(&code);
    Ok(SourceError::new(if is_denial { ErrorKind::Denied } else { ErrorKind::Rejected }, message))
}
