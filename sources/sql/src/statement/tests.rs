use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::Dialect::{Mysql, Postgres};

#[test]
fn placeholders_become_parameters_in_order() {
    let text = "select count(*) from t where a = <<queue>> and b in (<<namespace>>,<<queue>>); -- done";
    let arguments = Arguments::from_iter([("namespace", "shop"), ("queue", "it's")]);
    for (dialect, end) in [(Postgres, "a = $1 and b in ($2,$3)"), (Mysql, "a = ? and b in (?,?)")] {
        let statement = Statement::parse(dialect, text).unwrap();
        assert!(statement.sql().ends_with(end), "{}", statement.sql());
        assert_eq!(statement.parameters(&arguments), ["it's", "shop", "it's"]);
        assert_eq!(statement.placeholders(), ["namespace", "queue"]);
    }
}

#[test]
fn takes_each_dialects_quotes_and_comments() {
    let cases = [
        (
            Postgres,
            "-- it's; $1\n(SELECT '\\', E'\\';''\\'', \"a;b\", $x$ ;'$$ $x$, '\u{2013}', data ? 'k', <<a>>::int)",
        ),
        (Postgres, "/* a /* ; */ ' */ with t as (select 1) table t;;"),
        (Mysql, "# it's; ?\nselect '\\';?', \"?\", `a;\\`, 1--1, /* /* ; */ <<a>>"),
        (Mysql, "show global status like 'Threads_running'"),
    ];
    for (dialect, text) in cases {
        assert_eq!(Statement::parse(dialect, text).err(), None, "{text}");
    }
}

#[test]
fn names_each_mistake() {
    let cases = [
        (Postgres, "", "only reads"),
        (Postgres, "COMMIT; DELETE FROM orders", "only reads"),
        (Postgres, "select 1; commit; delete from orders", "more than one statement"),
        (Postgres, "select 1 where shop = '<<namespace>>'", "<<namespace>> is inside quotes"),
        (Postgres, "select 1 from jobs_<<namespace>>", "<<namespace>> is inside quotes"),
        (Postgres, "select <<a>>0", "<<a>> is inside quotes"),
        (Postgres, "select <<a>>, $1", "nothing fills"),
        (Postgres, "select 'a", "never closes"),
        (Postgres, "select 1 where state = \u{2018}new\u{2019}", "curly quote"),
        (Postgres, "select\u{a0}1", "no-break space"),
        (Mysql, "DROP TABLE orders", "only reads"),
        (Mysql, "/*!50000 analyze */ table orders", "only reads"),
        (Mysql, "select 1 where shop = \"<<namespace>>\"", "<<namespace>> is inside quotes"),
        (Mysql, "select 1 -- <<namespace>>", "<<namespace>> is inside quotes"),
        (Mysql, "select ?", "nothing fills"),
    ];
    for (dialect, text, expected) in cases {
        let message = &Statement::parse(dialect, text).err().expect(text).0[0].message;
        assert!(message.contains(expected), "{text}: {message}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_refused_or_kept_as_it_is(rest in r#"(['"`\\$;?#eé1 \n]|--|/\*|\*/|!){0,12}"#) {
        let text = format!("select {rest}");
        for dialect in [Postgres, Mysql] {
            if let Ok(statement) = Statement::parse(dialect, &text) {
                prop_assert!(text.starts_with(statement.sql()));
            }
        }
    }

    #[test]
    fn nothing_in_a_string_is_code(content in r#"(['"`\\$;?#é1 \n]|--|/\*|\*/){0,12}"#) {
        let doubled = content.replace('\'', "''");
        for (dialect, string) in [(Postgres, doubled.clone()), (Mysql, doubled.replace('\\', "\\\\"))] {
            let statement = Statement::parse(dialect, &format!("select '{string}', <<a>>;")).unwrap();
            prop_assert_eq!(statement.sql(), format!("select '{string}', {}", dialect.parameter(1)));
        }
    }
}
