//! Numbers as backends write them in text.

const DECIMAL_SUFFIXES: [(&str, i32); 9] =
    [("n", -9), ("u", -6), ("m", -3), ("k", 3), ("M", 6), ("G", 9), ("T", 12), ("P", 15), ("E", 18)];
const BINARY_SUFFIXES: [(&str, i32); 6] = [("Ki", 10), ("Mi", 20), ("Gi", 30), ("Ti", 40), ("Pi", 50), ("Ei", 60)];

/// Reads a float (`NaN` and `+Inf` too) or a Kubernetes Quantity such as `1500m` or `2Ki`.
pub fn parse_number(text: &str) -> Option<f64> {
    let text = text.trim();
    if let Ok(number) = text.parse() {
        return Some(number);
    }
    let suffix_start = text.find(|character: char| !matches!(character, '0'..='9' | '.' | '+' | '-'))?;
    let (digits, suffix) = text.split_at(suffix_start);
    let power_in = |table: &[(&str, i32)]| table.iter().find(|(name, _)| *name == suffix).map(|(_, power)| *power);
    match power_in(&DECIMAL_SUFFIXES) {
        // Parsing rounds once; multiplying would round twice.
        Some(power) => format!("{digits}e{power}").parse().ok(),
        None => Some(digits.parse::<f64>().ok()? * 2f64.powi(power_in(&BINARY_SUFFIXES)?)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn reads_floats_and_quantities() {
        let cases = [(" 42\n", 42.0), ("1e3", 1e3), ("1500m", 1.5), ("1.5Ki", 1536.0), ("1E", 1e18), ("-2k", -2e3)];
        for (text, expected) in cases {
            assert_eq!(parse_number(text), Some(expected), "{text}");
        }
        assert_eq!(parse_number("+Inf"), Some(f64::INFINITY));
    }

    #[test]
    fn refuses_what_it_would_have_to_guess() {
        for text in ["", "m", "1K", "1e", "1,5", "1,000", "12ms", "1 k", "0x10", "1e3k", "true", "--1m"] {
            assert_eq!(parse_number(text), None, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_suffix_only_scales(whole in 0u32..1_000_000) {
            prop_assert_eq!(parse_number(&format!("{whole}000m")), Some(f64::from(whole)));
            prop_assert_eq!(parse_number(&format!("{whole}k")), Some(f64::from(whole) * 1e3));
            prop_assert_eq!(parse_number(&format!("{whole}Mi")), Some(f64::from(whole) * 1_048_576.0));
        }

        #[test]
        fn text_with_a_foreign_character_is_no_number(text in "[0-9.]{0,4}[,_%é#][0-9a-zA-Z.]{0,4}") {
            prop_assert_eq!(parse_number(&text), None);
        }
    }
}
