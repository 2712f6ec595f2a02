//! Replies that no sound server sends.

use serde_json::{Value, json};
use tidegauge_conformance::with_memory;
use tidegauge_lab::{scratch, write_file};
use tidegauge_source::{ErrorKind, SourceError};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::support::{Configured, PASSWORD, assert_says, lines};

const OK: &[u8] = &[0, 0, 0, 2, 0, 0, 0];
const END: &[u8] = &[0xfe, 0, 0, 2, 0];
/// Statement 1 has one column and no parameters.
const PREPARED: &[u8] = &[0, 1, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0];
/// The column `n`, a BIGINT.
const COLUMN: &[u8] = b"\x03def\0\0\0\x01n\0\x0c\x3f\0\x15\0\0\0\x08\0\0\0\0\0";
/// It offers no TLS.
const GREETING: &[u8] =
    b"\x0a8.4.0\0\x01\0\0\x0012345678\0\x01\x82\xff\x02\0\x08\0\x15\0\0\0\0\0\0\0\0\0\x00123456789012\0caching_sha2_password\0";

/// Answers each request with the next list of packets, and returns all that the client sent.
async fn serve(mut client: TcpStream, replies: &[&[&[u8]]]) -> Vec<u8> {
    let mut requests = Vec::new();
    send(&mut client, 0, &[GREETING]).await;
    for packets in replies {
        let Ok(header) = client.read_u32_le().await else { break };
        let mut request = vec![0; header as usize & 0xff_ffff];
        client.read_exact(&mut request).await.unwrap();
        requests.extend(request);
        send(&mut client, (header >> 24) + 1, packets).await;
    }
    client.read_to_end(&mut requests).await.ok();
    requests
}

async fn send(client: &mut TcpStream, first_number: u32, packets: &[&[u8]]) {
    let mut bytes = Vec::new();
    for (packet, number) in packets.iter().zip(first_number..) {
        bytes.extend((number << 24 | packet.len() as u32).to_le_bytes());
        bytes.extend(*packet);
    }
    client.write_all(&bytes).await.unwrap();
}

async fn exchange(tls: Value, replies: &[&[&[u8]]]) -> (Result<Vec<String>, SourceError>, Vec<u8>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("mysql://reader@{}", listener.local_addr().unwrap());
    let client = async {
        let source = Configured::new(json!({"url": url, "password": PASSWORD, "tls": tls}));
        source.query("select 1").await.map(lines)
    };
    tokio::join!(client, async { serve(listener.accept().await.unwrap().0, replies).await })
}

/// A sound login and preparation, and then `result`.
async fn read_result(result: &[&[u8]]) -> Result<Vec<String>, SourceError> {
    exchange(Value::Null, &[&[OK], &[OK], &[OK], &[PREPARED, COLUMN, END], result, &[OK]]).await.0
}

#[tokio::test]
async fn the_bytes_and_the_rows_of_a_result_need_room_in_the_budget() {
    let row: &[u8] = &[0, 0, 42, 0, 0, 0, 0, 0, 0, 0];
    let one_row = [&[1], COLUMN, END, row, END];
    let many_rows = [&one_row[..3], &[row; 100], &[END]].concat();
    assert!(with_memory(5000, read_result(&one_row)).await.is_ok());
    assert_says(with_memory(5000, read_result(&many_rows)).await.unwrap_err(), "no room");
    assert_says(with_memory(50, read_result(&one_row)).await.unwrap_err(), "no room");
}

#[tokio::test]
async fn a_corrupt_result_is_an_error() {
    let row: &[u8] = &[0, 0, 42, 0, 0, 0, 0, 0, 0, 0];
    assert_eq!(read_result(&[&[1], COLUMN, END, row, END]).await.unwrap(), ["{} 42"]);

    let trillion_columns: &[u8] = &[0xfe, 0, 0, 0, 0, 0, 1, 0, 0];
    assert_eq!(read_result(&[trillion_columns]).await.unwrap_err().kind(), ErrorKind::TooLarge);
    assert_eq!(read_result(&[&[1], COLUMN, END, &row[..5], END]).await.unwrap_err().kind(), ErrorKind::BadReply);
    assert_eq!(read_result(&[&[1], COLUMN, END, &[], END]).await.unwrap_err().kind(), ErrorKind::BadReply);

    // The protocol library panics on this type, which servers only use among themselves.
    let mut internal_type = COLUMN.to_vec();
    internal_type[COLUMN.len() - 6] = 17;
    assert_eq!(read_result(&[&[1], &internal_type, END, row, END]).await.unwrap_err().kind(), ErrorKind::BadReply);
}

/// The result 42 with `count` warnings, of which SHOW WARNINGS gives the rows `listed`.
async fn read_with_warnings(count: u8, listed: &[&[u8]]) -> Result<Vec<String>, SourceError> {
    let one_column: &[u8] = &[1];
    let three_columns: &[u8] = &[3];
    let row: &[u8] = &[0, 0, 42, 0, 0, 0, 0, 0, 0, 0];
    let end: &[u8] = &[0xfe, count, 0, 2, 0];
    let result: &[&[u8]] = &[one_column, COLUMN, END, row, end];
    let mut warnings = vec![three_columns, COLUMN, COLUMN, COLUMN, END];
    warnings.extend_from_slice(listed);
    warnings.push(END);
    let replies: &[&[&[u8]]] = &[&[OK], &[OK], &[OK], &[PREPARED, COLUMN, END], result, warnings.as_slice(), &[OK]];
    exchange(Value::Null, replies).await.0
}

#[tokio::test]
async fn a_warning_that_the_server_does_not_list_is_an_error() {
    let harmless: &[u8] = b"\x07Warning\x041365\x0dDivision by 0";
    assert_eq!(read_with_warnings(1, &[harmless]).await.unwrap(), ["{} 42"]);
    assert_says(read_with_warnings(2, &[harmless]).await.unwrap_err(), "max_error_count");
    assert_says(read_with_warnings(1, &[]).await.unwrap_err(), "max_error_count");
}

#[tokio::test]
async fn a_request_for_a_local_file_is_not_answered() {
    let directory = scratch();
    let file = write_file(&directory, "private", "the file's content");
    let request = [&[0xfb], file.to_str().unwrap().as_bytes()].concat();
    let (result, sent) = exchange(Value::Null, &[&[OK], &[OK], &[OK], &[PREPARED, COLUMN, END], &[&request]]).await;
    assert_eq!(result.unwrap_err().kind(), ErrorKind::BadReply);
    assert!(!String::from_utf8_lossy(&sent).contains("content"));
}

#[tokio::test]
async fn the_password_never_travels_in_clear_text() {
    let (result, sent) = exchange(Value::Null, &[&[b"\xfemysql_clear_password\0"]]).await;
    assert_says(result.unwrap_err(), "set tls");
    assert!(!String::from_utf8_lossy(&sent).contains(PASSWORD));

    let (result, sent) = exchange(json!({"insecureSkipVerify": true}), &[]).await;
    assert_says(result.unwrap_err(), "does not offer TLS");
    assert!(sent.is_empty());
}

#[tokio::test]
async fn an_unknown_login_method_is_named() {
    let (result, _) = exchange(Value::Null, &[&[b"\xfeclient_ed25519\0nonce"]]).await;
    assert_says(result.unwrap_err(), "client_ed25519");
}
