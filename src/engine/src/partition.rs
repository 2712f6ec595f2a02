//! The central config's metrics, or one team's, with all that is remembered about them.
//!
//! Partitions share no reading and no limit, and a change to one does no work in another.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arc_swap::ArcSwap;
use tokio::sync::mpsc::{self, UnboundedReceiver};

use crate::catalog::Catalog;
use crate::store::{MetricReport, NewHistory, Store};

pub struct Partition {
    pub catalog: ArcSwap<Catalog>,
    pub store: Store,
}

impl Partition {
    /// The receiver gets each history that is to be sampled.
    pub fn new(catalog: Arc<Catalog>) -> (Arc<Self>, UnboundedReceiver<NewHistory>) {
        let (sender, new_histories) = mpsc::unbounded_channel();
        (Arc::new(Self { catalog: ArcSwap::new(catalog), store: Store::new(sender) }), new_histories)
    }

    pub fn report(&self) -> Vec<MetricReport> {
        self.catalog.load().metrics().iter().map(|metric| self.store.report(metric)).collect()
    }
}

#[derive(Default)]
pub struct Teams {
    /// By namespace.
    pub partitions: HashMap<String, Arc<Partition>>,
    pub unlisted: Unlisted,
}

/// The namespaces whose objects are not known yet. Any name may be theirs, so nothing is served to them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Unlisted {
    #[default]
    None,
    These(HashSet<String>),
    All,
}

impl Unlisted {
    pub fn contains(&self, namespace: &str) -> bool {
        match self {
            Self::None => false,
            Self::These(namespaces) => namespaces.contains(namespace),
            Self::All => true,
        }
    }
}
