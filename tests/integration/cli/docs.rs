use tidegauge_lab::checkout;

use super::*;

/// The optional kinds of source, and whether this build has each.
const OPTIONAL_KINDS: &[(&str, bool)] = &[
    ("grpc:", cfg!(feature = "grpc")),
    ("kafka:", cfg!(feature = "kafka")),
    ("mysql:", cfg!(feature = "mysql")),
    ("nats:", cfg!(feature = "nats")),
    ("postgres:", cfg!(feature = "postgres")),
    ("rabbitmq:", cfg!(feature = "rabbitmq")),
    ("sqs:", cfg!(feature = "sqs")),
];

#[tokio::test]
async fn every_whole_config_in_the_docs_passes_check() {
    let pages = checkout().join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    let mut checked = 0;
    for page in pages.chain([checkout().join("README.md")]).filter(|page| !page.ends_with("adding-a-source.md")) {
        let text = std::fs::read_to_string(&page).unwrap();
        let blocks = text.split("```yaml\n").skip(1).filter_map(|rest| rest.split("```").next());
        for config in blocks.filter(|block| block.starts_with("sources:") && block.contains("\nmetrics:")) {
            if OPTIONAL_KINDS.iter().any(|(kind, is_built)| config.contains(kind) && !is_built) {
                continue;
            }
            let output = with_config("check", config, &[]).await;
            assert_eq!(output.code, Some(0), "{}: {}", page.display(), output.stderr);
            checked += 1;
        }
    }
    assert!(checked >= 3);
}
