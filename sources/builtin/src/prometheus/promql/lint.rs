//! Mistakes that no server would accept. When in doubt, a query passes.

use super::tokens::{Kind, SyntaxError, Token, has_templates};

const NEED_ARGUMENTS: &str = "abs absent avg bottomk ceil changes clamp clamp_max clamp_min count count_values delta \
    deriv exp floor histogram_avg histogram_count histogram_fraction histogram_quantile histogram_sum idelta increase \
    irate label_join label_replace ln log10 log2 max min predict_linear quantile rate resets round scalar sqrt stddev \
    stdvar sum timestamp topk vector";

pub(super) fn check(tokens: &[Token]) -> Result<(), SyntaxError> {
    let Some(last) = tokens.last() else {
        return Err(SyntaxError::new(0, "the query is empty", "write one, such as sum(queue_depth)"));
    };
    if last.kind == Kind::Operator {
        return Err(SyntaxError::new(last.start, format!("the query ends in {}", last.text), "add what follows it"));
    }
    if has_templates(tokens) {
        return Ok(());
    }
    let outermost = || tokens.iter().filter(|token| token.parent.is_none());
    let is_one_operand = outermost().skip(1).all(|token| matches!(token.kind, Kind::Open | Kind::Close));
    if last.text == "]" && is_one_operand && tokens[0].kind != Kind::Operator {
        let fix = "wrap it in a function such as rate or avg_over_time";
        return Err(SyntaxError::new(last.start, "the query gives a range vector, not one value for each series", fix));
    }
    if let [Token { kind: Kind::Quoted, start, .. }] = tokens {
        return Err(SyntaxError::new(*start, "the query is only a string", "remove the inner pair of quotes"));
    }
    tokens.windows(3).try_for_each(|window| check_neighbours(tokens, window))
}

fn check_neighbours(tokens: &[Token], window: &[Token]) -> Result<(), SyntaxError> {
    let [first, second, third] = window else { return Ok(()) };
    let name = first.text;
    let needs_arguments = || name.ends_with("_over_time") || NEED_ARGUMENTS.split(' ').any(|known| known == name);
    if (second.text, third.text) == ("(", ")") && needs_arguments() {
        return Err(SyntaxError::new(
            first.start,
            format!("{name}() has no argument"),
            "put a series between the brackets",
        ));
    }
    if (second.text, third.text) == ("[", "]") {
        return Err(SyntaxError::new(second.start, "a range has no duration", "write one, as in [1m]"));
    }
    if (first.text, second.text) == ("{", "{") {
        return Err(SyntaxError::new(
            first.start,
            "the query has a template that was not filled in",
            "write its value",
        ));
    }
    let is_matcher = second.parent.is_some_and(|parent| tokens[parent].text == "{");
    if is_matcher && second.is_any(&["=", "!=", "=~", "!~"]) && third.kind != Kind::Quoted {
        return Err(SyntaxError::new(
            third.start,
            format!("the value of {name} has no quotes"),
            "put it in double quotes",
        ));
    }
    Ok(())
}
