//! Markdown tables, printed row by row, and the statistics in them.

pub fn table(title: &str, headings: &[&str]) {
    println!("\n{title}\n\n| {} |\n|{}", headings.join(" | "), "---|".repeat(headings.len()));
}

/// A label, then each figure to three significant digits or more.
pub fn row(label: impl std::fmt::Display, figures: &[f64]) {
    let cell = |figure: &f64| match figure {
        _ if figure.is_nan() => "-".into(),
        _ if *figure >= 100.0 || figure.fract() == 0.0 => format!("{figure:.0}"),
        10.0.. => format!("{figure:.1}"),
        _ => format!("{figure:.2}"),
    };
    println!("| {label} | {} |", figures.iter().map(cell).collect::<Vec<_>>().join(" | "));
}

/// NaN if there are no figures.
pub fn percentile(figures: impl IntoIterator<Item = f64>, percent: usize) -> f64 {
    let mut figures: Vec<f64> = figures.into_iter().collect();
    figures.sort_by(f64::total_cmp);
    figures.get(figures.len().saturating_sub(1) * percent / 100).copied().unwrap_or(f64::NAN)
}

pub fn median(figures: impl IntoIterator<Item = f64>) -> f64 {
    percentile(figures, 50)
}
