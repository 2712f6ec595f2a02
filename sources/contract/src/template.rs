//! Queries, keys and paths with `<<placeholders>>` in them.

use std::borrow::Cow;

use crate::SettingErrors;
use crate::selector::is_label_key;

/// Text in which `<<namespace>>` and `<<LABEL>>` are filled from the request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template(Vec<Piece>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(String),
    Placeholder(String),
}

impl Template {
    /// `field` is the setting to blame for an error.
    pub fn parse(field: &str, text: &str) -> Result<Self, SettingErrors> {
        let fix = "write <<namespace>>, or <<LABEL>> with a label of the HPA's selector";
        let mut pieces = Vec::new();
        let mut rest = text;
        while let Some((before, after)) = rest.split_once("<<") {
            let Some((name, after)) = after.split_once(">>") else {
                return Err(SettingErrors::one(field, "a placeholder opens with << and never closes", fix));
            };
            if !is_label_key(name.trim()) {
                let name = crate::text::one_line(name, 60);
                return Err(SettingErrors::one(field, format!("<<{name}>> does not name a label"), fix));
            }
            pieces.extend([Piece::Text(before.into()), Piece::Placeholder(name.trim().into())]);
            rest = after;
        }
        pieces.push(Piece::Text(rest.into()));
        Ok(Self(pieces))
    }

    /// For a source whose escaping depends on where a placeholder stands.
    pub fn pieces(&self) -> &[Piece] {
        &self.0
    }

    pub fn placeholders(&self) -> impl Iterator<Item = String> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Placeholder(name) => Some(name.clone()),
            Piece::Text(_) => None,
        })
    }

    /// Fills each placeholder with its argument, passed through `escape`.
    pub fn fill(&self, arguments: &Arguments, escape: impl Fn(&str) -> String) -> String {
        let render = |piece: &Piece| match piece {
            Piece::Text(text) => text.clone(),
            Piece::Placeholder(name) => escape(&arguments.get(name)),
        };
        self.0.iter().map(render).collect()
    }
}

/// The values of a query's placeholders. The engine fills them all before a fetch, each with a label value that
/// is not empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Arguments(Vec<(String, String)>);

impl Arguments {
    /// A placeholder with no value stays as it was written, which is how a call is shown before any request.
    pub fn get(&self, name: &str) -> Cow<'_, str> {
        match self.0.iter().find(|(candidate, _)| candidate == name) {
            Some((_, value)) => value.into(),
            None => format!("<<{name}>>").into(),
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Arguments {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(pairs: I) -> Self {
        Self(pairs.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn only_arguments_are_escaped() {
        let template = Template::parse("key", "a:<<namespace>>:<< app.io/queue >>").unwrap();
        let arguments = Arguments::from_iter([("namespace", "shop"), ("app.io/queue", "mail")]);
        assert_eq!(template.fill(&arguments, str::to_uppercase), "a:SHOP:MAIL");
        assert_eq!(template.placeholders().collect::<Vec<_>>(), ["namespace", "app.io/queue"]);
    }

    #[test]
    fn refuses_open_and_foreign_placeholders() {
        for text in ["a<<b", "<<>>", "sum(x{<<.LabelMatchers>>})"] {
            assert_eq!(Template::parse("query", text).unwrap_err().0[0].field, "query", "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn an_unfilled_template_reads_as_written(text in "(<<|>>|<|>|a|é|:){0,12}") {
            if let Ok(template) = Template::parse("key", &text) {
                prop_assert_eq!(template.fill(&Arguments::default(), str::to_owned), text);
            }
        }
    }
}
