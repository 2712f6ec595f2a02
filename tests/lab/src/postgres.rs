//! A real PostgreSQL, and a real PgBouncer in front of it.

use std::fs;
use std::os::unix::fs::{PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::{Authority, Output, Process, free_port, program, run, scratch, write_file};

/// Neither server runs as root.
const NOBODY: u32 = 65534;

const ACCESS_RULES: &str = "\
host      all postgres  127.0.0.1/32 trust
hostssl   all certified 127.0.0.1/32 cert
hostnossl all certified 127.0.0.1/32 reject
host      all all       127.0.0.1/32 scram-sha-256
";

/// A server on 127.0.0.1 that offers TLS, and keeps Shanghai time to show what depends on the time zone.
///
/// A user named `certified` logs in with a client certificate, and any other with a password.
pub struct Postgres {
    pub process: Process,
    pub port: u16,
    /// Signs the server's certificate, which bears the name `db.test`, and the clients'.
    pub authority: Authority,
    directory: TempDir,
}

impl Postgres {
    pub async fn start() -> Self {
        let (directory, port) = (server_directory(), free_port());
        let mut initdb = server_command("initdb", &directory);
        initdb.args(["--pgdata=data", "--username=postgres", "--no-sync", "--no-locale", "--encoding=UTF8"]);
        run(&mut initdb.into(), "").await.success();

        let data = directory.path().join("data");
        write_file(&data, "pg_hba.conf", ACCESS_RULES);
        let authority = Authority::new("postgres");
        authority.write(&data, "ca");
        let (_, key) = authority.server(&["db.test"]).write(&data, "server");
        fs::set_permissions(&key, fs::Permissions::from_mode(0o600)).expect("a private key file");
        hand_over(&key);

        let mut command = server_command("postgres", &directory);
        command.args(["-D", "data", "-h", "127.0.0.1", "-p", &port.to_string(), "-k", ""]);
        command.args(["--ssl=on", "--ssl_ca_file=ca.crt", "--fsync=off", "--timezone=Asia/Shanghai"]);
        // At the usual 4,096, each login takes an unoptimized build a tenth of a second.
        command.arg("--scram_iterations=16");
        let process = Process::spawn(command, directory.path().join("postgres.log"));
        let postgres = Self { process, port, authority, directory };
        postgres.ready().await;
        postgres
    }

    /// `postgres://USER@127.0.0.1:PORT/DATABASE`.
    pub fn url(&self, user: &str, database: &str) -> String {
        format!("postgres://{user}@127.0.0.1:{}/{database}", self.port)
    }

    /// Runs statements as the superuser, and returns their rows.
    pub async fn run(&self, database: &str, sql: &str) -> String {
        psql(&self.url("postgres", database), sql).await.success().trim().to_owned()
    }

    /// Ends every session, and waits for a new server on the same port.
    pub async fn restart(&self) {
        self.stop();
        self.process.exited().await;
        self.process.restart();
        self.ready().await;
    }

    async fn ready(&self) {
        let url = self.url("postgres", "postgres");
        self.process.wait_for("a connection", async || psql(&url, "").await.code == Some(0)).await;
    }

    /// A killed server would leave its shared memory behind.
    fn stop(&self) {
        let mut pg_ctl = server_command("pg_ctl", &self.directory);
        pg_ctl.args(["stop", "--pgdata=data", "--mode=immediate", "--silent"]).status().ok();
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A PgBouncer on 127.0.0.1 in transaction mode. All its clients share one connection to the server.
pub struct PgBouncer {
    pub process: Process,
    pub port: u16,
    _directory: TempDir,
}

impl PgBouncer {
    pub async fn start(postgres: &Postgres, user: &str, password: &str) -> Self {
        let (directory, port) = (server_directory(), free_port());
        write_file(&directory, "users", format!("\"{user}\" \"{password}\"\n"));
        let config = format!(
            "[databases]\n* = host=127.0.0.1 port={}\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n\
             auth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 1\n",
            postgres.port
        );
        let mut command = server_command("pgbouncer", &directory);
        command.arg(write_file(&directory, "pgbouncer.ini", config));
        let process = Process::spawn(command, directory.path().join("pgbouncer.log"));
        process.wait_for_log("process up").await;
        Self { process, port, _directory: directory }
    }

    /// Runs statements as a client of PgBouncer, and returns their rows. `login` is `USER:PASSWORD`, percent-encoded.
    pub async fn run(&self, login: &str, database: &str, sql: &str) -> String {
        psql(&format!("postgres://{login}@127.0.0.1:{}/{database}", self.port), sql).await.success().trim().to_owned()
    }
}

async fn psql(url: &str, sql: &str) -> Output {
    let mut command = tokio::process::Command::new(program("psql"));
    command.args(["--no-psqlrc", "--quiet", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1", url]);
    run(command.env("PGSSLMODE", "disable").env("PGGSSENCMODE", "disable"), sql).await
}

fn server_directory() -> TempDir {
    let directory = scratch();
    hand_over(directory.path());
    directory
}

fn hand_over(path: &Path) {
    if rustix::process::geteuid().is_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).expect("a change of owner");
    }
}

fn server_command(name: &str, directory: &TempDir) -> Command {
    let mut command = Command::new(program(name));
    command.current_dir(directory);
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}
