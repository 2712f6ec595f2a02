//! One connection to PostgreSQL.
//!
//! A reading is one read-only transaction with only local settings and unnamed statements, so it also works through
//! PgBouncer. The query runs as a cursor, which has two uses: the server takes nothing but one SELECT for a cursor, and
//! fetching from it gives every type as text.

use std::error::Error;
use std::pin::pin;
use std::time::Duration;

use async_trait::async_trait;
use bytes::BytesMut;
use futures::future::Fuse;
use futures::{FutureExt, TryStreamExt};
use tidegauge_source::{ErrorKind, SourceError};
use tidegauge_sql::{Dialect, Encryption, Login, MAX_ROWS_TO_FETCH, Session, Socket, Table, io_failure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_postgres::config::SslMode;
use tokio_postgres::tls::NoTlsStream;
use tokio_postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};
use tokio_postgres::{Client, Config, Connection, NoTls, SimpleQueryMessage};

use crate::failure::{failure, unexpected_reply};

/// What moves a client's bytes. It runs only during a call, so that dropping the session closes the socket at once.
type Transport = Fuse<Connection<Socket, NoTlsStream>>;

pub(crate) struct PostgresSession {
    client: Client,
    transport: Transport,
}

#[async_trait]
impl Session for PostgresSession {
    const DIALECT: Dialect = Dialect::Postgres;

    async fn open(mut socket: Socket, login: &Login) -> Result<Self, SourceError> {
        if let Some(tls) = &login.tls {
            socket = start_tls(socket, tls).await?;
        }
        let mut config = Config::new();
        config.user(&login.username).password(&login.password).application_name("tidegauge");
        config.dbname(login.database.as_deref().unwrap_or_default());
        // The socket has its encryption already.
        config.ssl_mode(SslMode::Disable);
        let (client, connection) = config.connect_raw(socket, NoTls).await.map_err(failure)?;
        Ok(Self { client, transport: connection.fuse() })
    }

    async fn begin(&mut self, limit: Duration) -> Result<(), SourceError> {
        let milliseconds = limit.as_millis();
        // With row_security off, a policy that would hide rows is an error.
        let sql = format!(
            "BEGIN READ ONLY; \
             SET LOCAL statement_timeout = {milliseconds}; \
             SET LOCAL idle_in_transaction_session_timeout = {milliseconds}; \
             SET LOCAL row_security = off; \
             SET LOCAL TimeZone = 'UTC'; \
             SET LOCAL cursor_tuple_fraction = 1; \
             SET LOCAL client_min_messages = error"
        );
        drive(&mut self.transport, async { self.client.batch_execute(&sql).await.map_err(failure) }).await
    }

    async fn select(&mut self, sql: &str, parameters: &[String]) -> Result<Table, SourceError> {
        drive(&mut self.transport, async {
            declare(&self.client, sql, parameters).await?;
            fetch_and_roll_back(&self.client).await
        })
        .await
    }

    async fn close(self) {
        drop(self.client);
        self.transport.await.ok();
    }
}

async fn start_tls(mut socket: Socket, tls: &Encryption) -> Result<Socket, SourceError> {
    let mut request = BytesMut::new();
    postgres_protocol::message::frontend::ssl_request(&mut request);
    socket.write_all(&request).await.map_err(|error| io_failure(&error))?;
    match socket.read_u8().await.map_err(|error| io_failure(&error))? {
        b'S' => socket.encrypt(tls).await,
        _ => Err(SourceError::new(ErrorKind::Unreachable, "TLS failed: the server does not offer TLS")),
    }
}

async fn drive<T>(
    transport: &mut Transport,
    call: impl Future<Output = Result<T, SourceError>>,
) -> Result<T, SourceError> {
    let mut call = pin!(call);
    let ended = tokio::select! {
        biased;
        result = &mut call => return result,
        ended = transport => ended,
    };
    // The call may have had the server's last words. Otherwise it only knows that the connection is gone.
    match (call.await, ended) {
        (Err(error), Err(cause)) if error.kind() == ErrorKind::Unreachable => Err(failure(cause)),
        (result, _) => result,
    }
}

async fn declare(client: &Client, sql: &str, parameters: &[String]) -> Result<(), SourceError> {
    let texts: Vec<Text> = parameters.iter().map(|parameter| Text(parameter)).collect();
    let untyped: Vec<(&(dyn ToSql + Sync), Type)> = texts.iter().map(|text| (text as _, Type::UNKNOWN)).collect();
    let declaration = format!("DECLARE tidegauge NO SCROLL CURSOR FOR {sql}");
    client.execute_typed(&declaration, &untyped).await.map_err(failure)?;
    Ok(())
}

async fn fetch_and_roll_back(client: &Client) -> Result<Table, SourceError> {
    // A query can take an advisory lock, which would outlive the transaction.
    let sql = format!("FETCH {MAX_ROWS_TO_FETCH} FROM tidegauge; SELECT pg_advisory_unlock_all(); ROLLBACK");
    let mut messages = pin!(client.simple_query_raw(&sql).await.map_err(failure)?);

    let Some(SimpleQueryMessage::RowDescription(columns)) = messages.try_next().await.map_err(failure)? else {
        return Err(unexpected_reply());
    };
    let mut table = Table::new(columns.iter().map(|column| column.name().to_owned()).collect())?;
    loop {
        match messages.try_next().await.map_err(failure)? {
            Some(SimpleQueryMessage::Row(row)) => {
                let cells = (0..row.len()).map(|index| Ok(row.try_get(index)?.map(str::to_owned)));
                table.push(cells.collect::<Result<_, _>>().map_err(failure)?)?;
            }
            Some(SimpleQueryMessage::CommandComplete(rows)) if rows == table.rows().len() as u64 => break,
            _ => return Err(unexpected_reply()),
        }
    }
    while messages.try_next().await.map_err(failure)?.is_some() {}
    Ok(table)
}

/// A parameter that the server reads as it would a quoted literal: as the type that its place calls for.
#[derive(Debug)]
struct Text<'a>(&'a str);

impl ToSql for Text<'_> {
    fn to_sql(&self, _: &Type, bytes: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        bytes.extend_from_slice(self.0.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}
