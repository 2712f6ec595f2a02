//! How what is remembered finds its owner again after a reload.

use std::hash::{DefaultHasher, Hash, Hasher};

/// Equal for definitions that measure the same thing.
pub type Fingerprint = u64;

pub fn fingerprint(settings: impl Hash) -> Fingerprint {
    let mut hasher = DefaultHasher::new();
    settings.hash(&mut hasher);
    hasher.finish()
}
