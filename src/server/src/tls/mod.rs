//! The serving certificate: read from files, made up for a standalone run, or issued and renewed through a Secret.

mod bundles;
mod current;
pub mod files;
mod issue;
mod key_pair;
pub mod renewal;
mod stored;
mod verifier;

pub use self::current::Current;
pub use self::key_pair::{KeyPair, PROVIDER, Validity};
