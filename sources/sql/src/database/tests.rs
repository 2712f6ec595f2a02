//! What a real server cannot show on demand.

use serde_json::json;
use tokio::net::TcpListener;

use super::*;

/// It answers each query with no rows, after holding up the thread for as long as the query says.
struct Fake {
    queries: usize,
}

#[async_trait]
impl Session for Fake {
    const DIALECT: Dialect = Dialect::Mysql;

    async fn open(_: Socket, _: &Login) -> Result<Self, SourceError> {
        Ok(Self { queries: 0 })
    }

    async fn begin(&mut self, _: Duration) -> Result<(), SourceError> {
        Ok(())
    }

    async fn select(&mut self, milliseconds: &str, _: &[String]) -> Result<Table, SourceError> {
        self.queries += 1;
        std::thread::sleep(Duration::from_millis(milliseconds.parse().unwrap()));
        Table::new(Vec::new())
    }

    async fn close(self) {}
}

/// With one idle connection.
async fn used_database() -> (Database<Fake>, TcpListener) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("mysql://reader@{}", listener.local_addr().unwrap());
    let settings = json!({"url": url, "timeout": "2m", "maxConnections": 1});
    let database = Database::new(serde_json::from_value(settings).unwrap()).unwrap();
    database.select("0", &[], database.deadline()).await.unwrap();
    (database, listener)
}

#[tokio::test]
async fn a_result_that_comes_after_the_deadline_is_dropped() {
    let (database, _listener) = used_database().await;
    let result = database.select("20", &[], Instant::now() + Duration::from_millis(10)).await;
    assert_eq!(result.err().unwrap().kind(), ErrorKind::Timeout);
}

#[tokio::test]
async fn a_query_that_never_had_a_turn_says_so() {
    let (database, _listener) = used_database().await;
    let _turn = database.turns.acquire().await;
    let error = database.select("0", &[], Instant::now()).await.err().unwrap();
    assert!(error.to_string().contains("maxConnections"), "{error}");
}

#[tokio::test]
async fn an_old_connection_is_replaced_or_else_closed() {
    let (database, _listener) = used_database().await;
    let queries_on_next_connection = async || {
        database.select("0", &[], database.deadline()).await.unwrap();
        database.idle.lock()[0].session.queries
    };
    assert_eq!(queries_on_next_connection().await, 2);
    database.idle.lock()[0].expires = Instant::now();
    assert_eq!(queries_on_next_connection().await, 1);

    database.idle.lock()[0].expires = Instant::now();
    let swept = async {
        while !database.idle.lock().is_empty() {
            sleep(Duration::from_millis(100)).await;
        }
    };
    timeout(20 * SWEEP_PERIOD, swept).await.unwrap();
}
