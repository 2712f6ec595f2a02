//! A real Redis.

use std::process::Command;

use redis::FromRedisValue;
use redis::aio::MultiplexedConnection;
use tempfile::TempDir;

use crate::{PATIENCE, Process, free_port, program, scratch, write_file};

/// A Redis server on 127.0.0.1 that saves nothing unless told to.
pub struct Redis {
    pub process: Process,
    pub port: u16,
    password: Option<String>,
    _directory: TempDir,
}

impl Redis {
    pub async fn start() -> Self {
        Self::start_with(&[]).await
    }

    /// With more arguments, such as `--requirepass` or `--tls-port`. The plain port always stays open.
    pub async fn start_with(args: &[&str]) -> Self {
        Self::start_program("redis-server", "", args).await
    }

    /// Runs `redis-server`, `redis-sentinel` or `valkey-server` on a config file that holds `config`.
    pub async fn start_program(name: &str, config: &str, args: &[&str]) -> Self {
        let (directory, port) = (scratch(), free_port());
        let mut command = Command::new(program(name));
        command.current_dir(&directory).arg(write_file(&directory, "redis.conf", config));
        command.args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""]).args(args);
        let password = args.iter().skip_while(|arg| **arg != "--requirepass").nth(1).map(|word| word.to_string());
        let process = Process::spawn(command, directory.path().join("redis.log"));
        let redis = Self { process, port, password, _directory: directory };
        redis.ready().await;
        redis
    }

    /// `redis://127.0.0.1:PORT`, without credentials.
    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// A new connection, logged in with the `--requirepass` password if one was given.
    pub async fn connection(&self) -> MultiplexedConnection {
        self.connect().await.expect("a connection to Redis")
    }

    /// Runs one command, such as `["RPUSH", "jobs", "a"]`, for its effect.
    pub async fn run(&self, words: &[&str]) {
        self.query::<redis::Value>(words).await.extract_error().expect("Redis accepts the command");
    }

    /// Runs one command for its answer.
    pub async fn query<T: FromRedisValue>(&self, words: &[&str]) -> T {
        let answer = redis::Cmd::new().arg(words).query_async(&mut self.connection().await).await;
        answer.unwrap_or_else(|error| panic!("Redis refused {words:?}: {error}"))
    }

    /// Kills the server if it runs, and waits for a new one on the same port.
    pub async fn restart(&self) {
        self.process.restart();
        self.ready().await;
    }

    async fn ready(&self) {
        self.process.wait_for("a connection", async || self.connect().await).await;
    }

    async fn connect(&self) -> redis::RedisResult<MultiplexedConnection> {
        let patient = redis::AsyncConnectionConfig::new()
            .set_connection_timeout(Some(PATIENCE))
            .set_response_timeout(Some(PATIENCE));
        let client = redis::Client::open(self.url())?;
        let mut connection = client.get_multiplexed_async_connection_with_config(&patient).await?;
        if let Some(password) = &self.password {
            redis::cmd("AUTH").arg(password).exec_async(&mut connection).await?;
        }
        Ok(connection)
    }
}
