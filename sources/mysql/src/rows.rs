//! A result set, read into a table of text.

use std::sync::Arc;

use mysql_common::constants::ColumnType;
use mysql_common::io::ParseBuf;
use mysql_common::packets::{Column, OkPacketDeserializer, OldEofPacket};
use mysql_common::proto::{Binary, Text};
use mysql_common::row::{Row, RowDeserializer};
use mysql_common::value::{ServerSide, Value};
use tidegauge_source::{ErrorKind, SourceError};
use tidegauge_sql::Table;

use crate::channel::{Channel, parse, unexpected_reply};
use crate::login::CAPABILITIES;

/// Prepared statements answer in binary, and the others in text.
#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    Binary,
    Text,
}

pub(crate) struct ResultSet {
    pub table: Table,
    pub warning_count: u16,
}

pub(crate) async fn receive_result(channel: &mut Channel, encoding: Encoding) -> Result<ResultSet, SourceError> {
    let width = match ParseBuf(&channel.receive().await?).checked_eat_lenenc_int() {
        Some(0) | None => return Err(unexpected_reply()),
        Some(width) => width,
    };
    Table::check_width(width)?;
    let mut columns: Vec<Column> = Vec::new();
    for _ in 0..width {
        columns.push(parse(&channel.receive().await?, ())?);
    }
    let early_warnings = receive_end(channel).await?;

    let mut table = Table::new(columns.iter().map(|column| column.name_str().into_owned()).collect())?;
    let columns: Arc<[Column]> = columns.into();
    loop {
        let packet = channel.receive().await?;
        if is_end(&packet) {
            return Ok(ResultSet { table, warning_count: early_warnings.max(warnings_in(&packet)?) });
        }
        let row: Row = match encoding {
            Encoding::Binary => parse::<RowDeserializer<ServerSide, Binary>>(&packet, columns.clone())?.into(),
            Encoding::Text => parse::<RowDeserializer<ServerSide, Text>>(&packet, columns.clone())?.into(),
        };
        let values = row.unwrap_raw().into_iter().flatten();
        table.push(columns.iter().zip(values).map(|(column, value)| text(column, value)).collect::<Result<_, _>>()?)?;
    }
}

/// Reads the descriptions of a prepared statement's parameters or columns.
pub(crate) async fn receive_types(channel: &mut Channel, count: u16) -> Result<Vec<ColumnType>, SourceError> {
    let mut types = Vec::new();
    for _ in 0..count {
        types.push(parse::<Column>(&channel.receive().await?, ())?.column_type());
    }
    if count > 0 {
        receive_end(channel).await?;
    }
    Ok(types)
}

/// Returns the number of warnings so far.
async fn receive_end(channel: &mut Channel) -> Result<u16, SourceError> {
    warnings_in(&channel.receive().await?)
}

fn is_end(packet: &[u8]) -> bool {
    // A row can start with this byte too, but is then longer.
    packet.first() == Some(&0xfe) && packet.len() < 9
}

fn warnings_in(end: &[u8]) -> Result<u16, SourceError> {
    Ok(parse::<OkPacketDeserializer<OldEofPacket>>(end, CAPABILITIES)?.into_inner().warnings())
}

fn text(column: &Column, value: Value) -> Result<Option<String>, SourceError> {
    let text = match value {
        Value::NULL => return Ok(None),
        // Read as text, the bits of 49 would be 1.
        Value::Bytes(bits) if column.column_type() == ColumnType::MYSQL_TYPE_BIT => {
            bits.iter().fold(0, |number, byte| number << 8 | u64::from(*byte)).to_string()
        }
        Value::Bytes(bytes) => String::from_utf8(bytes).map_err(|_| {
            let message = format!("the column {} is binary; wrap it in HEX()", column.name_str());
            SourceError::new(ErrorKind::BadReply, message)
        })?,
        number_or_time => number_or_time.as_sql(true).trim_matches('\'').to_owned(),
    };
    Ok(Some(text))
}
