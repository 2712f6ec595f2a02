//! Reads a query's syntax tree to tell whether filtering its result equals filtering its series.

use promql_parser::label::{METRIC_NAME, MatchOp};
use promql_parser::parser::token::{T_DIV, T_LOR, T_LUNLESS, T_SUB, T_SUM};
use promql_parser::parser::{
    self, AggregateExpr, BinaryExpr, Call, Expr, LabelModifier, VectorMatchCardinality, VectorSelector,
};

use super::template::MATCHERS;

/// The parser recurses on the tree, so a longer query could nest deeply enough to overflow the stack.
const MAX_QUERY_BYTES: usize = 8 << 10;
/// Enough for a `by` clause, and for brackets or a comment around the whole query.
const BRACKETS_TRIED: usize = 6;
/// Each result of these comes from the series with the same labels, and is not negative unless they are.
const PER_SERIES: &str = "rate irate increase changes resets abs ceil floor round clamp clamp_min clamp_max sqrt exp \
    timestamp time histogram_quantile histogram_count histogram_sum avg_over_time min_over_time max_over_time \
    sum_over_time count_over_time last_over_time present_over_time quantile_over_time stddev_over_time";
const OF_COUNTERS: [&str; 3] = ["rate", "irate", "increase"];
/// What these functions and aggregations give for one object depends on the others.
const ACROSS_SERIES: [&str; 8] =
    ["topk", "bottomk", "limitk", "limit_ratio", "count_values", "scalar", "absent", "absent_over_time"];

/// What becomes of the label that names the object.
#[derive(Debug, PartialEq, Eq)]
pub enum Objects {
    /// Each object's result comes from its own series.
    Apart,
    /// The result does not have the label, so the adapter finds no value either.
    Unnamed,
    Mixed,
}

impl Objects {
    /// All that can be told of a query that is not PromQL, such as MetricsQL.
    pub fn by_words(query: &str) -> Self {
        let compares_series = ["topk", "bottomk", "limitk", "limit_ratio", "scalar"];
        let mut words = query.split(|character: char| !character.is_alphanumeric() && character != '_');
        if words.any(|word| compares_series.iter().any(|name| word.starts_with(name))) {
            Self::Mixed
        } else {
            Self::Apart
        }
    }
}

/// A query in which [`MATCHERS`] marks the request's series.
pub struct Promql {
    root: Expr,
    summands: Option<String>,
}

impl Promql {
    pub fn parse(text: &str) -> Result<Self, String> {
        let root = parse(text)?;
        let summands = summands(text, &root).map(String::from);
        Ok(Self { root, summands })
    }

    /// If the query only adds up series, the expression of those series. Any of them can then be added up later.
    pub fn summands(&self) -> Option<&str> {
        self.summands.as_deref()
    }

    /// A sum with `by` or `without`, of series that may be negative: kafka_exporter writes -1 for an unread partition.
    pub fn is_grouped_sum_of_gauges(&self) -> bool {
        let Expr::Aggregate(sum) = without_parentheses(&self.root) else { return false };
        let is_grouped = labels_kept_by(sum).is_none_or(|labels| !labels.is_empty());
        let reads_counter = |node: &Expr| matches!(node, Expr::Call(call) if OF_COUNTERS.contains(&call.func.name));
        is_grouped && self.summands().is_some() && !nodes(&sum.expr).any(reads_counter)
    }

    /// The labels that outlast every aggregation of the request's series. `None` if there may be any.
    pub fn kept_labels(&self) -> Option<Vec<&str>> {
        let mut kept: Option<Vec<&str>> = None;
        for node in nodes(&self.root).filter(|node| has_matchers(node)) {
            let Some(labels) = as_grouping(node).and_then(labels_kept_by) else { continue };
            match &mut kept {
                Some(kept) => kept.retain(|label| labels.contains(label)),
                None => kept = Some(labels),
            }
        }
        kept
    }

    pub fn aggregates(&self) -> bool {
        nodes(&self.root).any(|node| matches!(node, Expr::Aggregate(_)) || works_across_series(node))
    }

    pub fn may_give_nan(&self) -> bool {
        nodes(&self.root).any(|node| match node {
            Expr::Binary(binary) => binary.op.id() == T_DIV,
            Expr::Call(call) => call.func.name == "histogram_quantile",
            _ => false,
        })
    }

    /// `false` only if no result can have the label, whatever the series are.
    pub fn may_keep(&self, label: &str) -> bool {
        may_keep(&self.root, label)
    }

    pub fn objects(&self, label: &str) -> Objects {
        if as_grouping(without_parentheses(&self.root)).is_some_and(|grouping| drops(grouping, label)) {
            return Objects::Unnamed;
        }
        let mixes = |node: &Expr| match node {
            Expr::Binary(binary) => has_matchers(&self.root) && join_mixes_objects(binary, label),
            _ if !has_matchers(node) => false,
            Expr::Call(call) if writes_label(call, label) => true,
            _ => works_across_series(node) || as_grouping(node).is_some_and(|grouping| drops(grouping, label)),
        };
        if nodes(&self.root).any(mixes) { Objects::Mixed } else { Objects::Apart }
    }
}

fn parse(text: &str) -> Result<Expr, String> {
    if text.len() > MAX_QUERY_BYTES {
        return Err(format!("it is longer than {} KiB", MAX_QUERY_BYTES >> 10));
    }
    // The parser knows this function only by the name that Prometheus 3 gave it.
    parser::parse(&text.replace("holt_winters(", "double_exponential_smoothing("))
}

fn summands<'a>(text: &'a str, root: &Expr) -> Option<&'a str> {
    let is_plain = |node: &Expr| has_matchers(node) && nodes(node).all(works_per_series);
    match without_parentheses(root) {
        Expr::Aggregate(sum) if sum.op.id() == T_SUM && is_plain(&sum.expr) => text_of_argument(text, &sum.expr),
        other if is_plain(other) => Some(text),
        _ => None,
    }
}

/// The tree has no positions, and printing it would respell the query. So this tries the outermost brackets.
fn text_of_argument<'a>(text: &'a str, argument: &Expr) -> Option<&'a str> {
    for (opening, _) in text.match_indices('(').take(BRACKETS_TRIED) {
        for (closing, _) in text.rmatch_indices(')').take(BRACKETS_TRIED) {
            let Some(inside) = text.get(opening + 1..closing) else { continue };
            if parse(inside).as_ref() == Ok(argument) {
                return Some(inside.trim());
            }
        }
    }
    None
}

/// `root` and everything below it.
fn nodes(root: &Expr) -> impl Iterator<Item = &Expr> {
    let mut pending = vec![root];
    std::iter::from_fn(move || {
        let node = pending.pop()?;
        pending.extend(children(node).into_iter().rev());
        Some(node)
    })
}

fn children(node: &Expr) -> Vec<&Expr> {
    match node {
        Expr::Aggregate(aggregate) => aggregate.param.as_deref().into_iter().chain([&*aggregate.expr]).collect(),
        Expr::Binary(binary) => vec![&binary.lhs, &binary.rhs],
        Expr::Call(call) => call.args.args.iter().map(|argument| &**argument).collect(),
        Expr::Paren(paren) => vec![&paren.expr],
        Expr::Subquery(subquery) => vec![&subquery.expr],
        Expr::Unary(unary) => vec![&unary.expr],
        _ => Vec::new(),
    }
}

fn without_parentheses(mut node: &Expr) -> &Expr {
    while let Expr::Paren(paren) = node {
        node = &paren.expr;
    }
    node
}

fn as_selector(node: &Expr) -> Option<&VectorSelector> {
    match node {
        Expr::VectorSelector(selector) => Some(selector),
        Expr::MatrixSelector(range) => Some(&range.vs),
        _ => None,
    }
}

fn has_matchers(root: &Expr) -> bool {
    let mut matchers = nodes(root)
        .filter_map(as_selector)
        .flat_map(|selector| selector.matchers.matchers.iter().chain(selector.matchers.or_matchers.iter().flatten()));
    matchers.any(|matcher| matcher.to_string() == MATCHERS)
}

fn works_per_series(node: &Expr) -> bool {
    match node {
        Expr::Aggregate(_) | Expr::Unary(_) => false,
        Expr::Call(call) => PER_SERIES.split_whitespace().any(|name| name == call.func.name),
        Expr::Binary(binary) => ![T_LOR, T_LUNLESS, T_SUB].contains(&binary.op.id()) && matching(binary).is_none(),
        Expr::NumberLiteral(number) => number.val >= 0.0,
        _ => true,
    }
}

fn works_across_series(node: &Expr) -> bool {
    match node {
        Expr::Aggregate(aggregate) => ACROSS_SERIES.contains(&aggregate.op.to_string().as_str()),
        Expr::Call(call) => ACROSS_SERIES.contains(&call.func.name),
        _ => false,
    }
}

/// An aggregation that gives one result for each group, as `sum` does and `topk` does not.
fn as_grouping(node: &Expr) -> Option<&AggregateExpr> {
    match node {
        Expr::Aggregate(aggregate) if !works_across_series(node) => Some(aggregate),
        _ => None,
    }
}

/// `None` for `without`, which keeps all but some.
fn labels_kept_by(grouping: &AggregateExpr) -> Option<Vec<&str>> {
    match &grouping.modifier {
        None => Some(Vec::new()),
        Some(LabelModifier::Include(by)) => Some(by.labels.iter().map(String::as_str).collect()),
        Some(LabelModifier::Exclude(_)) => None,
    }
}

fn drops(grouping: &AggregateExpr, label: &str) -> bool {
    !grouping.modifier.as_ref().is_some_and(|modifier| includes(modifier, label))
}

/// Whether `by`, `without`, `on` or `ignoring` takes the label into account.
fn includes(modifier: &LabelModifier, label: &str) -> bool {
    match modifier {
        LabelModifier::Include(named) => named.labels.iter().any(|name| name == label),
        LabelModifier::Exclude(named) => named.labels.iter().all(|name| name != label),
    }
}

/// The operator's `on` or `ignoring`.
fn matching(binary: &BinaryExpr) -> Option<&LabelModifier> {
    binary.modifier.as_ref()?.matching.as_ref()
}

/// A join that ignores the label keeps objects apart only with `group_left`, and the request's series on the left.
fn join_mixes_objects(binary: &BinaryExpr, label: &str) -> bool {
    let Some(modifier) = &binary.modifier else { return false };
    if matching(binary).is_none_or(|matching| includes(matching, label)) {
        return false;
    }
    let is_group_left = matches!(modifier.card, VectorMatchCardinality::ManyToOne(_));
    !is_group_left || has_matchers(&binary.rhs)
}

fn writes_label(call: &Call, label: &str) -> bool {
    let destination = call.args.args.get(1).map(|argument| without_parentheses(argument));
    matches!(call.func.name, "label_replace" | "label_join")
        && matches!(destination, Some(Expr::StringLiteral(name)) if name.val == label)
}

fn may_keep(root: &Expr, label: &str) -> bool {
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        if as_selector(node).is_some() || matches!(node, Expr::Call(call) if writes_label(call, label)) {
            return true;
        }
        if !as_grouping(node).is_some_and(|grouping| drops(grouping, label)) {
            pending.extend(children(node));
        }
    }
    false
}

/// The name of the series that a selector finds, if there can be only one.
pub fn only_series_name(selector: &str) -> Option<String> {
    let Ok(Expr::VectorSelector(selector)) = parse(selector) else { return None };
    if selector.name.is_some() {
        return selector.name;
    }
    let mut on_name = selector.matchers.matchers.iter().filter(|matcher| matcher.name == METRIC_NAME);
    let name = on_name.find_map(|matcher| match matcher.op {
        MatchOp::Equal => Some(matcher.value.as_str()),
        MatchOp::Re(_) => Some(matcher.value.trim_start_matches('^').trim_end_matches('$')),
        _ => None,
    })?;
    let is_plain = name.chars().all(|character| character.is_ascii_alphanumeric() || "_:".contains(character));
    if is_plain && !name.is_empty() { Some(name.into()) } else { None }
}

/// Puts `matchers` in the place of [`MATCHERS`]. If there are none, the comma or the braces go too.
pub fn with_matchers(query: &str, matchers: &[String]) -> String {
    if !matchers.is_empty() {
        return query.replace(MATCHERS, &matchers.join(","));
    }
    let join = |before: String, after: &str| match (before.trim_end(), after.trim_start()) {
        (before, after) if before.ends_with('{') && after.starts_with('}') => {
            [&before[..before.len() - 1], &after[1..]].concat()
        }
        (before, after) if after.starts_with(',') => [before, after[1..].trim_start()].concat(),
        (before, after) => [before.trim_end_matches(','), after].concat(),
    };
    let mut pieces = query.split(MATCHERS);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, join)
}

#[cfg(test)]
mod tests;
