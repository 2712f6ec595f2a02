//! From the server's greeting to a session that is logged in.

use mysql_common::constants::{CapabilityFlags, UTF8MB4_GENERAL_CI};
use mysql_common::packets::{AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest};
use tidegauge_source::{ErrorKind, SourceError};
use tidegauge_sql::{Login, Socket};

use crate::channel::{Channel, MAX_PACKET_BYTES, OK, parse, unexpected_reply};

/// Local files and several statements in one text are left out, so the server refuses both.
pub(crate) const CAPABILITIES: CapabilityFlags = CapabilityFlags::CLIENT_PROTOCOL_41
    .union(CapabilityFlags::CLIENT_LONG_PASSWORD)
    .union(CapabilityFlags::CLIENT_SECURE_CONNECTION)
    .union(CapabilityFlags::CLIENT_TRANSACTIONS)
    .union(CapabilityFlags::CLIENT_PLUGIN_AUTH);

const SWITCH_METHOD: u8 = 0xfe;
/// What follows belongs to the login method. The next three are those of `caching_sha2_password`.
const MORE_DATA: u8 = 0x01;
const REQUEST_PUBLIC_KEY: u8 = 0x02;
const PASSWORD_WAS_CACHED: u8 = 0x03;
const SEND_WHOLE_PASSWORD: u8 = 0x04;
/// A key of 4,096 bits fits. Encrypting with a huge one would hold up a thread.
const MAX_PUBLIC_KEY_BYTES: usize = 1024;
/// What a key of 2,048 bits can encrypt, less the closing NUL.
const MAX_ENCRYPTED_PASSWORD_BYTES: usize = 213;

#[derive(Clone, Copy)]
pub(crate) enum Flavor {
    Mysql,
    Mariadb,
}

pub(crate) async fn log_in(socket: Socket, login: &Login) -> Result<(Channel, Flavor), SourceError> {
    let mut channel = Channel::new(socket);
    let packet = channel.receive().await?;
    let greeting: HandshakePacket = parse(&packet, ())?;
    let version = greeting.server_version_parsed().ok_or_else(unexpected_reply)?;
    let flavor = if greeting.server_version_str().contains("MariaDB") { Flavor::Mariadb } else { Flavor::Mysql };

    let mut capabilities = CAPABILITIES;
    capabilities.set(CapabilityFlags::CLIENT_CONNECT_WITH_DB, login.database.is_some());
    if let Some(tls) = &login.tls {
        if !greeting.capabilities().contains(CapabilityFlags::CLIENT_SSL) {
            return Err(SourceError::new(ErrorKind::Unreachable, "TLS failed: the server does not offer TLS"));
        }
        capabilities.insert(CapabilityFlags::CLIENT_SSL);
        channel.send(&SslRequest::new(capabilities, MAX_PACKET_BYTES, UTF8MB4_GENERAL_CI as u8)).await?;
        channel = channel.encrypt(tls).await?;
    }

    // The greeting names the server's default method. If the user has another, the server asks to switch.
    let method = match greeting.auth_plugin() {
        Some(AuthPlugin::CachingSha2Password) => AuthPlugin::CachingSha2Password,
        _ => AuthPlugin::MysqlNativePassword,
    };
    let mut nonce = greeting.nonce();
    let response = HandshakeResponse::new(
        Some(proof(&method, &nonce, login)?),
        version,
        Some(login.username.as_bytes()),
        login.database.as_deref().map(str::as_bytes),
        Some(method),
        capabilities,
        None,
        MAX_PACKET_BYTES,
    );
    channel.send(&response).await?;

    let mut reply = channel.receive().await?;
    if reply.first() == Some(&SWITCH_METHOD) {
        let switch: AuthSwitchRequest = parse(&reply, ())?;
        nonce = switch.plugin_data().to_vec();
        channel.send_bytes(&proof(&switch.auth_plugin(), &nonce, login)?).await?;
        reply = channel.receive().await?;
    }
    match reply.as_slice() {
        [OK, ..] => {}
        [MORE_DATA, PASSWORD_WAS_CACHED] => channel.receive_ok().await?,
        [MORE_DATA, SEND_WHOLE_PASSWORD] => send_whole_password(&mut channel, &nonce, login).await?,
        _ => return Err(unexpected_reply()),
    }
    Ok((channel, flavor))
}

fn proof(method: &AuthPlugin, nonce: &[u8], login: &Login) -> Result<Vec<u8>, SourceError> {
    match method {
        AuthPlugin::CachingSha2Password | AuthPlugin::MysqlNativePassword => {
            Ok(method.gen_data(Some(&login.password), nonce).map(|proof| proof.to_vec()).unwrap_or_default())
        }
        AuthPlugin::MysqlClearPassword if login.tls.is_some() => Ok(terminated_password(login)),
        AuthPlugin::MysqlClearPassword => Err(denied("the server asks for the password in clear text; set tls")),
        other => Err(denied(format!(
            "the user does not exist, or its login method {} is not caching_sha2_password or mysql_native_password",
            String::from_utf8_lossy(other.as_bytes())
        ))),
    }
}

/// A server that has not seen the user since it started needs the password itself.
async fn send_whole_password(channel: &mut Channel, nonce: &[u8], login: &Login) -> Result<(), SourceError> {
    let mut password = terminated_password(login);
    if login.tls.is_none() {
        if login.password.len() > MAX_ENCRYPTED_PASSWORD_BYTES {
            return Err(denied("the password is too long to send without TLS; set tls"));
        }
        channel.send_bytes(&[REQUEST_PUBLIC_KEY]).await?;
        let packet = channel.receive().await?;
        let key = match packet.as_slice() {
            [MORE_DATA, key @ ..] if is_plausible_key(key) => key,
            _ => return Err(unexpected_reply()),
        };
        for (byte, mask) in password.iter_mut().zip(nonce.iter().cycle()) {
            *byte ^= mask;
        }
        password = mysql_common::crypto::encrypt(&password, key);
    }
    channel.send_bytes(&password).await?;
    channel.receive_ok().await
}

fn is_plausible_key(key: &[u8]) -> bool {
    key.len() <= MAX_PUBLIC_KEY_BYTES && key.trim_ascii_end().ends_with(b"PUBLIC KEY-----")
}

fn terminated_password(login: &Login) -> Vec<u8> {
    [login.password.as_bytes(), &[0]].concat()
}

fn denied(message: impl AsRef<str>) -> SourceError {
    SourceError::new(ErrorKind::Denied, message)
}
