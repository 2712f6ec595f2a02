//! A real MySQL or MariaDB.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::{Authority, Output, Process, free_port, program, run, scratch};

/// A server on 127.0.0.1 that offers TLS, and keeps Shanghai time to show what depends on the time zone.
pub struct Mysql {
    pub process: Process,
    pub port: u16,
    /// Signs the server's certificate, which bears the name `db.test`, and the clients'.
    pub authority: Authority,
    directory: TempDir,
}

impl Mysql {
    pub async fn start() -> Self {
        let directory = scratch();
        let mysqld = || {
            // It looks for its other files beside the path that it was started by.
            let mut command = Command::new(program("mysqld").canonicalize().expect("a link to mysqld"));
            command.args(["--no-defaults", "--mysqlx=OFF", "--skip-log-bin", "--performance-schema=OFF"]);
            command
        };
        let mut initialize = mysqld();
        initialize.arg("--initialize-insecure");
        Self::launch(directory, initialize, mysqld()).await
    }

    pub async fn start_mariadb() -> Self {
        let mut initialize = Command::new(program("mariadb-install-db"));
        initialize.args(["--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"]);
        Self::launch(scratch(), initialize, Command::new(program("mariadbd"))).await
    }

    async fn launch(directory: TempDir, mut initialize: Command, mut serve: Command) -> Self {
        let path = |name: &str| directory.path().join(name).display().to_string();
        for command in [&mut initialize, &mut serve] {
            command.arg(format!("--datadir={}", path("data"))).arg("--innodb-flush-log-at-trx-commit=0");
            if rustix::process::geteuid().is_root() {
                command.arg("--user=root");
            }
        }
        run(&mut initialize.into(), "").await.success();

        let authority = Authority::new("mysql");
        authority.write(&directory, "ca");
        authority.server(&["db.test"]).write(&directory, "server");
        std::fs::create_dir(path("files")).expect("a directory for INTO OUTFILE");
        let port = free_port();
        serve.args(["--bind-address=127.0.0.1", "--skip-name-resolve", "--default-time-zone=+08:00"]).args([
            format!("--port={port}"),
            format!("--socket={}", path("socket")),
            format!("--secure-file-priv={}", path("files")),
            format!("--ssl-ca={}", path("ca.crt")),
            format!("--ssl-cert={}", path("server.crt")),
            format!("--ssl-key={}", path("server.key")),
        ]);
        let process = Process::spawn(serve, path("server.log"));
        let mysql = Self { process, port, authority, directory };
        mysql.ready().await;
        mysql
    }

    /// `mysql://USER@127.0.0.1:PORT/DATABASE`.
    pub fn url(&self, user: &str, database: &str) -> String {
        format!("mysql://{user}@127.0.0.1:{}/{database}", self.port)
    }

    /// Its subdirectory `files` is where `SELECT INTO OUTFILE` may write.
    pub fn directory(&self) -> &Path {
        self.directory.path()
    }

    /// Runs statements as root, and returns their rows.
    pub async fn run(&self, sql: &str) -> String {
        self.client(sql).await.success().trim().to_owned()
    }

    /// Ends every session, and waits for a new server on the same port.
    pub async fn restart(&self) {
        self.process.terminate();
        self.process.exited().await;
        self.process.restart();
        self.ready().await;
    }

    async fn ready(&self) {
        self.process.wait_for("a connection", async || self.client("").await.code == Some(0)).await;
    }

    async fn client(&self, sql: &str) -> Output {
        let mut command = tokio::process::Command::new(program("mysql"));
        command.args([
            "--no-defaults",
            "--user=root",
            "--batch",
            "--skip-column-names",
            "--init-command=set names utf8mb4",
        ]);
        run(command.arg(format!("--socket={}", self.directory().join("socket").display())), sql).await
    }
}
