//! The plugin of `examples/grpc-plugin`, on real grpcio.

use std::fs;
use std::net::Ipv4Addr;
use std::path::PathBuf;

use tempfile::TempDir;
use tokio::net::TcpStream;

use crate::{Process, checkout, free_port, program, run, scratch};

/// An external scaler that counts the files in the folder that the metadata key `folder` names.
pub struct Scaler {
    pub process: Process,
    pub port: u16,
    directory: TempDir,
}

impl Scaler {
    pub async fn start() -> Self {
        let (directory, port, python) = (scratch(), free_port(), program("python-with-grpc"));
        let spool = directory.path().join("spool");
        fs::create_dir(&spool).expect("a folder for the plugin");

        let mut protoc = tokio::process::Command::new(&python);
        protoc.current_dir(directory.path()).args(["-m", "grpc_tools.protoc", "--python_out=.", "--grpc_python_out=."]);
        protoc.arg("-I").arg(Self::example()).arg("externalscaler.proto");
        run(&mut protoc, "").await.success();

        let mut command = std::process::Command::new(python);
        command.env("PYTHONPATH", directory.path());
        command.arg(Self::example().join("plugin.py")).arg(format!("127.0.0.1:{port}")).arg(spool);
        let process = Process::spawn(command, directory.path().join("plugin.log"));
        process.wait_for("its port", async || TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await).await;
        Self { process, port, directory }
    }

    /// The directory of `plugin.py` and `externalscaler.proto`.
    pub fn example() -> PathBuf {
        checkout().join("examples/grpc-plugin")
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Adds or removes files until `folder` has `count`, so the plugin sees no number beyond the old and the new one.
    pub fn set_files(&self, folder: &str, count: usize) {
        let folder = self.directory.path().join("spool").join(folder);
        fs::create_dir_all(&folder).expect("a folder in the spool");
        let present = folder.read_dir().expect("the folder's files").count();
        for number in present..count {
            fs::write(folder.join(number.to_string()), "").expect("a new file");
        }
        for number in count..present {
            fs::remove_file(folder.join(number.to_string())).expect("one file fewer");
        }
    }
}
