//! Numbers as Kubernetes writes them.

use std::fmt;

use serde::{Serialize, Serializer};

const MILLION: u128 = 1_000_000;
const SUFFIXES: [&str; 9] = ["u", "m", "", "k", "M", "G", "T", "P", "E"];

/// Prints in canonical form, rounded to the nearest millionth. The HPA rounds up to thousandths, so without that
/// rounding it would read 0.1 + 0.2 as `301m`, and a residue of 1e-12 would keep a workload from reaching zero.
#[derive(Clone, Copy, Debug)]
pub struct Quantity(pub f64);

impl fmt::Display for Quantity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(mut mantissa) = millionths(self.0.abs()) else {
            // The engine lets no such value through. If it did, `NaN` fails the client's decoder; `null` reads as 0.
            return write!(formatter, "{:e}", self.0);
        };
        if mantissa == 0 {
            return formatter.write_str("0");
        }
        let mut step = 0;
        while mantissa % 1000 == 0 && step + 1 < SUFFIXES.len() {
            mantissa /= 1000;
            step += 1;
        }
        write!(formatter, "{}{mantissa}{}", if self.0 < 0.0 { "-" } else { "" }, SUFFIXES[step])
    }
}

impl Serialize for Quantity {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

fn millionths(value: f64) -> Option<u128> {
    if !value.is_finite() || value >= u64::MAX as f64 {
        return None;
    }
    let whole = u128::from(value as u64) * MILLION;
    if value.fract() == 0.0 {
        return Some(whole);
    }
    // The shortest decimal form is what the backend wrote. Multiplying would turn 123456789012.1 into ...100006.
    let text = value.to_string();
    let decimals = text.split_once('.')?.1.bytes().chain(std::iter::repeat(b'0'));
    let ten_millionths = decimals.take(7).fold(0, |sum, digit| sum * 10 + u128::from(digit - b'0'));
    Some(whole + (ten_millionths + 5) / 10)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use tidegauge_source::parse_number;

    use super::*;

    #[test]
    fn prints_the_canonical_form() {
        let cases = [
            (0.0, "0"),
            (-0.0, "0"),
            (1.5, "1500m"),
            (0.4, "400m"),
            (0.0004, "400u"),
            (1.2345, "1234500u"),
            (1000.0, "1k"),
            (1500.0, "1500"),
            (0.1 + 0.2, "300m"),
            (1e-12, "0"),
            (0.000_000_5, "1u"),
            (0.999_999_9, "1"),
            (123_456_789_012.1, "123456789012100m"),
            (8_999_999_999_999_999.0, "8999999999999999"),
            (9e15, "9P"),
        ];
        for (value, expected) in cases {
            assert_eq!(Quantity(value).to_string(), expected, "{value}");
        }
    }

    #[test]
    fn what_is_no_number_never_reads_as_one() {
        assert_eq!(serde_json::to_string(&[Quantity(f64::NAN), Quantity(f64::INFINITY)]).unwrap(), r#"["NaN","inf"]"#);
    }

    fn any_magnitude() -> impl Strategy<Value = f64> {
        (0.0..9.0, -9..=15).prop_map(|(digits, power): (f64, i32)| digits * 10f64.powi(power))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(2000) })]

        #[test]
        fn reads_back_within_half_a_millionth(value in any_magnitude()) {
            let read = parse_number(&Quantity(value).to_string()).unwrap();
            prop_assert!((read - value).abs() <= 5e-7 + value * f64::EPSILON, "{value} became {read}");
        }

        #[test]
        fn the_mantissa_is_whole_and_as_short_as_can_be(value in any_magnitude()) {
            let text = Quantity(value).to_string();
            let mantissa = text.trim_end_matches(char::is_alphabetic);
            prop_assert!(mantissa.bytes().all(|byte| byte.is_ascii_digit()), "{text}");
            prop_assert!(text == "0" || !(mantissa.starts_with('0') || mantissa.ends_with("000")), "{text}");
        }

        #[test]
        fn six_decimals_come_through_exactly(millionths in 1u64..1_000_000_000_000_000) {
            prop_assume!(millionths % 1000 != 0);
            let value: f64 = format!("{millionths}e-6").parse().unwrap();
            prop_assert_eq!(Quantity(value).to_string(), format!("{millionths}u"));
        }
    }
}
