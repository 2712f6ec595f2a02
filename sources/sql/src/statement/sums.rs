//! MySQL reads a TEXT column, or what `coalesce` makes of any text, as the number 0 and gives no warning. It does warn
//! about the result of `concat`, which changes no number.

use super::tokens::{Kind, tokens};
use crate::Dialect;

const SUMS: [&str; 2] = ["sum", "avg"];

/// `sql` with each `sum(X)` and `avg(X)` as `sum(concat(X) + 0)`, if it has any.
pub fn with_checked_sums(sql: &str) -> Option<String> {
    let tokens = tokens(Dialect::Mysql, sql)?;
    let is_word = |position: Option<usize>, words: &[&str]| {
        let token = position.and_then(|position| tokens.get(position));
        token.is_some_and(|token| {
            token.kind == Kind::Word && words.iter().any(|word| token.text.eq_ignore_ascii_case(word))
        })
    };
    let mut checked = String::new();
    let mut copied = 0;
    let mut insert = |at: usize, text: &str| {
        checked.push_str(&sql[copied..at]);
        checked.push_str(text);
        copied = at;
    };
    // For each open bracket, whether it is that of a sum.
    let mut brackets = Vec::new();
    for (position, token) in tokens.iter().enumerate() {
        if token.text == "(" {
            let is_sum = is_word(position.checked_sub(1), &SUMS);
            if is_sum {
                let has_quantifier = is_word(Some(position + 1), &["distinct", "all"]);
                insert(tokens[position + usize::from(has_quantifier)].place().end, " concat(");
            }
            brackets.push(is_sum);
        } else if token.text == ")" && brackets.pop() == Some(true) {
            // With DISTINCT, the text would be stored first, and read as a number in silence.
            insert(token.start, ") + 0");
        }
    }
    if checked.is_empty() {
        return None;
    }
    Some(checked + &sql[copied..])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_the_arguments_of_sums_are_wrapped() {
        let cases = [
            ("select SUM(a), avg(distinct (b))", Some("select SUM( concat(a) + 0), avg(distinct concat( (b)) + 0)")),
            (
                "select sum(if(a = ')', sum(b), ?))",
                Some("select sum( concat(if(a = ')', sum( concat(b) + 0), ?)) + 0)"),
            ),
            ("select 'sum(a)', `sum`(a), checksum(a) /* sum(a) */", None),
        ];
        for (sql, expected) in cases {
            assert_eq!(with_checked_sums(sql).as_deref(), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn nothing_of_the_query_is_lost(sql in r"(sum\(|\(|\)|distinct|'|é|\?|,){0,10}") {
            let bare = |text: &str| text.replace(" concat(", "").replace(") + 0", "");
            if let Some(checked) = with_checked_sums(&sql) {
                prop_assert_eq!(bare(&checked), sql);
            }
        }
    }
}
