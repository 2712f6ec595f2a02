//! The error of a conversion.

/// Why a trigger or a ScaledObject is left out. It quotes no value that may be a secret.
pub struct Unfit(pub String);

impl<T: std::fmt::Display> From<T> for Unfit {
    fn from(cause: T) -> Self {
        Self(cause.to_string())
    }
}
