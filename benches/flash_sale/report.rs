//! The table of results, and the figures behind it.

use crate::sale::Sale;
use crate::service::Tally;
use crate::setup::{COMPARISONS, Setup};

/// A heading, the decimals to show, and the figure.
type Measure = (&'static str, usize, fn(&Sale, Tally) -> Option<f64>);

const MEASURES: [Measure; 7] = [
    ("Surge to write (s)", 1, |sale, _| sale.reaction.filter(|_| !sale.setup.has_floor())),
    ("Wait over 500 ms (s)", 0, |_, tally| Some(tally.slow_seconds)),
    ("Longest wait (s)", 1, |_, tally| Some(tally.longest_wait)),
    ("Reversals", 1, |_, tally| Some(tally.reversals.into())),
    ("Rescales", 1, |_, tally| Some(tally.rescales.into())),
    ("Peak pods", 0, |_, tally| Some(tally.peak_replicas.into())),
    ("Pod-minutes", 0, |_, tally| Some(tally.pod_minutes)),
];

/// Markdown: for each set-up, the mean and the range over its Deployments.
pub fn table(sales: &[Sale], setups: &[&Setup]) -> String {
    let headings = MEASURES.map(|(heading, ..)| heading).join(" | ");
    let rows = setups.iter().map(|setup| {
        format!("| {} | {} |\n", setup.title, MEASURES.map(|measure| spread(sales, setup, measure)).join(" | "))
    });
    format!("| Set-up | {headings} |\n|---|{}\n{}", "---|".repeat(MEASURES.len()), rows.collect::<String>())
}

fn spread(sales: &[Sale], setup: &Setup, (_, decimals, measure): Measure) -> String {
    let own = sales.iter().filter(|sale| sale.setup == setup);
    let figures: Option<Vec<f64>> = own.map(|sale| measure(sale, sale.outcome?)).collect();
    let Some(mut figures) = figures else { return "-".into() };
    figures.sort_by(f64::total_cmp);
    let mean = figures.iter().sum::<f64>() / figures.len() as f64;
    format!("{mean:.decimals$} ({:.decimals$}–{:.decimals$})", figures[0], figures[figures.len() - 1])
}

/// Markdown: the means of each `keepWaitUnder` set-up, as multiples of another's.
pub fn comparisons(sales: &[Sale]) -> String {
    let mut table = String::from("| Set-up | Against | Wait over 500 ms | Pod-minutes |\n|---|---|---|---|\n");
    let title = |name: &str| sales.iter().find(|sale| sale.setup.name == name).map(|sale| sale.setup.title);
    let total = |name: &str, figure: fn(Tally) -> f64| -> f64 {
        sales.iter().filter(|sale| sale.setup.name == name).filter_map(|sale| sale.outcome).map(figure).sum()
    };
    for (own, other) in COMPARISONS {
        let (Some(own_title), Some(other_title)) = (title(own), title(other)) else { continue };
        let ratio = |figure| total(own, figure) / total(other, figure);
        let (slow, cost) = (ratio(|tally| tally.slow_seconds), ratio(|tally| tally.pod_minutes));
        table += &format!("| {own_title} | {other_title} | {slow:.2} | {cost:.2} |\n");
    }
    table
}

/// CSV, one row for each Deployment.
pub fn deployments(sales: &[Sale]) -> String {
    let rows = sales.iter().map(|sale| {
        let figures = MEASURES.map(|(.., measure)| sale.outcome.and_then(|tally| measure(sale, tally)));
        let cells = figures.map(|figure| figure.map(|figure| format!("{figure:.2}")).unwrap_or_default());
        format!("{},{}\n", sale.name, cells.join(","))
    });
    format!("Deployment,{}\n{}", MEASURES.map(|(heading, ..)| heading).join(","), rows.collect::<String>())
}

/// CSV, one row for each second of each Deployment.
pub fn seconds(sales: &[Sale]) -> String {
    let rows = sales.iter().flat_map(|sale| {
        sale.history.iter().enumerate().map(|(time, second)| {
            format!("{},{time},{:.1},{},{:.3}\n", sale.name, second.arrivals, second.replicas, second.wait)
        })
    });
    format!("deployment,time,arrivals,replicas,wait\n{}", rows.collect::<String>())
}
