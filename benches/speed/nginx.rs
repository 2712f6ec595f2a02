//! nginx returning fixed bytes from memory over TLS and HTTP/2: the practical limit.

use std::process::Command;

use tempfile::TempDir;
use tidegauge_lab::{Authority, Process, free_port, program, scratch, write_file};

use crate::load::Target;

pub struct Nginx {
    pub target: Target,
    pub url: String,
    pub authority: Authority,
    _process: Process,
    _directory: TempDir,
}

impl Nginx {
    pub async fn start(body: &str) -> anyhow::Result<Self> {
        let (directory, port, authority) = (scratch(), free_port(), Authority::new("nginx-ca"));
        authority.server(&["127.0.0.1"]).write(&directory, "tls");
        let temporary_paths =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path .;")).join(" ");
        // One process, no access log and no client certificate: all in its favour. `user` changes nobody's rights
        // here, but under root its default names a group that Debian lacks.
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; user root root;
            events {{}}
            http {{
                access_log off; keepalive_requests 1000000000; default_type application/json; {temporary_paths}
                server {{
                    listen 127.0.0.1:{port} ssl; http2 on;
                    ssl_protocols TLSv1.3; ssl_certificate tls.crt; ssl_certificate_key tls.key;
                    location / {{ return 200 '{body}'; }}
                }}
            }}"
        );
        let mut command = Command::new(program("nginx"));
        command.args(["-e", "stderr", "-p"]).arg(directory.path());
        command.arg("-c").arg(write_file(&directory, "nginx.conf", config));
        let process = Process::spawn(command, directory.path().join("nginx.log"));
        let target = Target::once_listening(&process, port, &authority).await?;
        let url = format!("https://127.0.0.1:{port}");
        Ok(Self { target, url, authority, _process: process, _directory: directory })
    }
}
