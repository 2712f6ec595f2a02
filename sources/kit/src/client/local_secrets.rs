//! The secrets that a confined source may not have.

use tidegauge_source::{Host, Secret, SettingErrors};

use crate::tls::TlsSettings;

/// The fields whose secret is in a file or a variable of this process. Note them in `Source::build`, and check them in
/// `Source::attach`.
#[derive(Clone, Debug, Default)]
pub struct LocalSecrets(Vec<String>);

impl LocalSecrets {
    /// Notes `field`, unless its secret is absent or written in place.
    pub fn note(&mut self, field: &str, secret: Option<&Secret>) {
        if let Some(Secret::File(_) | Secret::Env(_)) = secret {
            self.0.push(field.to_owned());
        }
    }

    /// Notes `tls.ca`, `tls.cert` and `tls.key`.
    pub fn note_tls(&mut self, tls: Option<&TlsSettings>) {
        let Some(tls) = tls else { return };
        self.note("tls.ca", tls.ca.as_ref());
        self.note("tls.cert", tls.cert.as_ref());
        self.note("tls.key", tls.key.as_ref());
    }

    /// Under a confined host, an error for each field that was noted.
    pub fn check(&self, host: &Host) -> Result<(), SettingErrors> {
        let mut errors = SettingErrors::default();
        if host.is_confined() {
            for field in &self.0 {
                let message = "a source of a namespace cannot read the server's files or variables";
                errors.push(field, message, "use secretKeyRef");
            }
        }
        errors.or(Some(()))
    }
}
