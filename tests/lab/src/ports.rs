//! Loopback ports that stay ours until the process ends.
//!
//! A port from the kernel's ephemeral range can be given to someone else between choosing it and binding it, or while
//! a test has its server stopped. These come from below that range, in blocks that each process claims with a lock.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Range;
use std::sync::Mutex;

use tokio::net::TcpSocket;

const FIRST_PORT: u16 = 12_000;
const BLOCK_SIZE: u16 = 50;
const BLOCKS: u16 = 400;

struct Claimed {
    unused: Range<u16>,
    locks: Vec<File>,
}

/// A port that nothing listens on, and that no other test, in this process or another, will be given.
pub fn free_port() -> u16 {
    static CLAIMED: Mutex<Claimed> = Mutex::new(Claimed { unused: 0..0, locks: Vec::new() });
    let mut claimed = CLAIMED.lock().expect("no earlier claim panicked");
    loop {
        if let Some(port) = claimed.unused.find(|port| can_bind(*port)) {
            return port;
        }
        let (ports, lock) = claim_block();
        claimed.unused = ports;
        claimed.locks.push(lock);
    }
}

fn claim_block() -> (Range<u16>, File) {
    let directory = std::env::temp_dir().join(format!("tidegauge-ports-{}", rustix::process::getuid().as_raw()));
    fs::create_dir_all(&directory).expect("a directory for the port locks");
    let start = fastrand::u16(0..BLOCKS);
    (0..BLOCKS)
        .find_map(|step| {
            let first = FIRST_PORT + (start + step) % BLOCKS * BLOCK_SIZE;
            let lock = File::create(directory.join(first.to_string())).ok()?;
            lock.try_lock().ok()?;
            Some((first..first + BLOCK_SIZE, lock))
        })
        .expect("a block of ports that no other test process holds")
}

/// Binds without listening, so a child forked at this very moment cannot keep the port busy.
fn can_bind(port: u16) -> bool {
    let socket = TcpSocket::new_v4().expect("a socket");
    socket.set_reuseaddr(true).and_then(|()| socket.bind(SocketAddr::from((Ipv4Addr::LOCALHOST, port)))).is_ok()
}
