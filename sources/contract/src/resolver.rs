//! Looks host names up. A lookup holds a thread and cannot be cancelled, so hung ones must not pile up.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::sync::{Arc, LazyLock, Weak};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

const MAX_LOOKUPS: usize = 8;
/// Half of tokio's threads for blocking work. The rest parse replies and read files.
const MAX_LOOKUPS_IN_ALL: usize = 256;

static ALL_TURNS: Semaphore = Semaphore::const_new(MAX_LOOKUPS_IN_ALL);
static TURNS_OF_TEAMS: LazyLock<Mutex<HashMap<String, Weak<Semaphore>>>> = LazyLock::new(Mutex::default);

/// The default one has turns of its own.
#[derive(Clone)]
pub struct Resolver {
    turns: Arc<Semaphore>,
}

impl Default for Resolver {
    fn default() -> Self {
        Self { turns: Arc::new(Semaphore::new(MAX_LOOKUPS)) }
    }
}

impl Resolver {
    /// A team's sources share their turns, or it could take all of them by writing many sources.
    pub fn of_team(namespace: &str) -> Self {
        let mut teams = TURNS_OF_TEAMS.lock();
        if let Some(turns) = teams.get(namespace).and_then(Weak::upgrade) {
            return Self { turns };
        }
        let resolver = Self::default();
        teams.retain(|_, turns| turns.strong_count() > 0);
        teams.insert(namespace.into(), Arc::downgrade(&resolver.turns));
        resolver
    }

    pub async fn resolve(&self, name: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        if let Ok(address) = name.parse::<IpAddr>() {
            return Ok(vec![SocketAddr::new(address, port)]);
        }
        let name = name.to_owned();
        self.in_turn(move || Ok((name, port).to_socket_addrs()?.collect())).await?
    }

    /// The turn lasts until `lookup` returns, even if this future is dropped.
    async fn in_turn<T: Send + 'static>(&self, lookup: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
        let turns = (self.turns.clone().acquire_owned().await, ALL_TURNS.acquire().await);
        let thread = tokio::task::spawn_blocking(move || {
            let _turns = turns;
            lookup()
        });
        Ok(thread.await?)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::time::Duration;

    use tokio::time::timeout;

    use super::*;

    #[tokio::test]
    async fn lookups_that_hang_hold_up_only_their_own_team() {
        let (first, second) = (Resolver::of_team("hung"), Resolver::of_team("hung"));
        let end = Arc::new(Barrier::new(MAX_LOOKUPS + 1));
        for _ in 0..MAX_LOOKUPS + 5 {
            let end = end.clone();
            assert!(timeout(Duration::from_millis(1), first.in_turn(move || end.wait())).await.is_err());
        }
        let free_turns = second.turns.available_permits();
        let of_an_address = second.resolve("127.0.0.1", 1).await;
        let of_another_team = Resolver::of_team("other").resolve("localhost", 1).await;
        end.wait();

        assert_eq!(free_turns, 0);
        assert!(of_an_address.is_ok() && of_another_team.unwrap()[0].ip().is_loopback());
        assert!(second.resolve("localhost", 1).await.is_ok());
    }
}
