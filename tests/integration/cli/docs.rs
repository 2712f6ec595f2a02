use tidegauge_lab::checkout;

use super::*;

/// The pages of optional sources, and whether this build has each.
const OPTIONAL_PAGES: &[(&str, bool)] = &[
    ("kafka.md", cfg!(feature = "kafka")),
    ("mysql.md", cfg!(feature = "mysql")),
    ("nats.md", cfg!(feature = "nats")),
    ("postgres.md", cfg!(feature = "postgres")),
];

#[tokio::test]
async fn every_whole_config_in_the_docs_passes_check() {
    let pages = checkout().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let mut checked = 0;
    for page in pages.chain([checkout().join("README.md")]).filter(|page| !page.ends_with("adding-a-source.md")) {
        if OPTIONAL_PAGES.iter().any(|(name, is_built)| page.ends_with(name) && !is_built) {
            continue;
        }
        let text = std::fs::read_to_string(&page).unwrap();
        let blocks = text.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next());
        for config in blocks.filter(|block| block.starts_with("sources:") && block.contains("\nmetrics:")) {
            let output = with_config("check", config, &[]).await;
            assert_eq!(output.code, Some(0), "{}: {}", page.display(), output.stderr);
            checked += 1;
        }
    }
    assert!(checked >= 3);
}
