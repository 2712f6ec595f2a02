//! The client's side of SCRAM (RFC 5802). Kafka hashes a password as it is written, with no SASLprep, and so do we.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use ring::rand::{SecureRandom, SystemRandom};
use ring::{digest, hmac, pbkdf2};
use tidegauge_source::{ErrorKind, SourceError};

/// What Kafka allows. Fewer would weaken the proof, and more would let a broker keep our processor busy.
const ITERATIONS: RangeInclusive<u32> = 4096..=16384;

#[derive(Clone, Copy)]
pub struct Hash {
    hmac: hmac::Algorithm,
    pbkdf2: pbkdf2::Algorithm,
}

pub const SHA_256: Hash = Hash { hmac: hmac::HMAC_SHA256, pbkdf2: pbkdf2::PBKDF2_HMAC_SHA256 };
pub const SHA_512: Hash = Hash { hmac: hmac::HMAC_SHA512, pbkdf2: pbkdf2::PBKDF2_HMAC_SHA512 };

pub struct Scram {
    hash: Hash,
    username: String,
    nonce: String,
}

pub struct Proof {
    pub message: String,
    server_key: hmac::Key,
    transcript: String,
}

impl Scram {
    pub fn new(hash: Hash, username: &str) -> Result<Self, SourceError> {
        let mut random = [0; 24];
        SystemRandom::new()
            .fill(&mut random)
            .map_err(|_| SourceError::new(ErrorKind::Denied, "the system gives no random numbers for the login"))?;
        Ok(Self { hash, username: username.replace('=', "=3D").replace(',', "=2C"), nonce: BASE64.encode(random) })
    }

    pub fn greeting(&self) -> String {
        format!("n,,{}", self.bare_greeting())
    }

    /// Absent if the challenge is malformed, or is not an answer to our greeting.
    pub fn answer(&self, challenge: &[u8], password: &str) -> Option<Proof> {
        let challenge = str::from_utf8(challenge).ok()?;
        let mut fields = challenge.split(',');
        let nonce = fields.next()?.strip_prefix("r=")?;
        let salt = BASE64.decode(fields.next()?.strip_prefix("s=")?).ok()?;
        let iterations: NonZeroU32 = fields.next()?.strip_prefix("i=")?.parse().ok()?;
        if !nonce.starts_with(&self.nonce) || !ITERATIONS.contains(&iterations.get()) {
            return None;
        }

        let algorithm = self.hash.hmac.digest_algorithm();
        let key = |bytes: &[u8]| hmac::Key::new(self.hash.hmac, bytes);
        let mut salted = vec![0; algorithm.output_len()];
        pbkdf2::derive(self.hash.pbkdf2, iterations, &salt, password.as_bytes(), &mut salted);
        let client_key = hmac::sign(&key(&salted), b"Client Key");
        let server_key = hmac::sign(&key(&salted), b"Server Key");
        let stored_key = digest::digest(algorithm, client_key.as_ref());

        let unproven = format!("c=biws,r={nonce}");
        let transcript = format!("{},{challenge},{unproven}", self.bare_greeting());
        let signature = hmac::sign(&key(stored_key.as_ref()), transcript.as_bytes());
        let proof: Vec<u8> = client_key.as_ref().iter().zip(signature.as_ref()).map(|(a, b)| a ^ b).collect();
        let message = format!("{unproven},p={}", BASE64.encode(proof));
        Some(Proof { message, server_key: key(server_key.as_ref()), transcript })
    }

    fn bare_greeting(&self) -> String {
        format!("n={},r={}", self.username, self.nonce)
    }
}

impl Proof {
    pub fn is_confirmed_by(&self, last_message: &[u8]) -> bool {
        let field = last_message.split(|byte| *byte == b',').next().unwrap_or_default();
        let signature = field.strip_prefix(b"v=").and_then(|encoded| BASE64.decode(encoded).ok());
        signature
            .is_some_and(|signature| hmac::verify(&self.server_key, self.transcript.as_bytes(), &signature).is_ok())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const NONCE: &str = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";

    fn rfc_7677() -> Scram {
        Scram { hash: SHA_256, username: "user".into(), nonce: "rOprNGfwEbeRWgbNEkqO".into() }
    }

    #[test]
    fn follows_the_example_of_rfc_7677() {
        let challenge = format!("r={NONCE},s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096");
        let proof = rfc_7677().answer(challenge.as_bytes(), "pencil").unwrap();
        assert_eq!(proof.message, format!("c=biws,r={NONCE},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="));
        assert!(proof.is_confirmed_by(b"v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="));
        assert!(!proof.is_confirmed_by(b"v=7rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4="));
        assert!(!proof.is_confirmed_by(b""));
    }

    #[test]
    fn a_user_name_stays_one_field() {
        assert!(Scram::new(SHA_512, "a=b,r=c").unwrap().greeting().starts_with("n,,n=a=3Db=2Cr=3Dc,r="));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn refuses_a_foreign_nonce(nonce in "\\PC{0,30}") {
            let challenge = format!("r={nonce},s=AAAA,i=4096");
            prop_assert!(rfc_7677().answer(challenge.as_bytes(), "pencil").is_none());
        }

        #[test]
        fn refuses_too_few_and_too_many_iterations(iterations in prop_oneof![0..4096_u64, 16385..1_u64 << 33]) {
            let challenge = format!("r={NONCE},s=AAAA,i={iterations}");
            prop_assert!(rfc_7677().answer(challenge.as_bytes(), "pencil").is_none());
        }
    }
}
