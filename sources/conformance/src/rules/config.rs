//! Rules about settings and keys.

use anyhow::{Result, bail, ensure};
use serde_json::json;

use crate::subject::{LONG_TIMEOUT, Subject, expect_error, settle};

pub(super) async fn loads_offline(subject: &Subject<'_>) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let file = directory.path().join("password");
    let secret = subject.fixture.password.as_ref().map(|_| json!({"file": file}));
    let source = subject.kind.load(subject.config_for(subject.relay.port, secret.into(), LONG_TIMEOUT)).await?;
    ensure!(!source.describe(0).is_empty(), "the query's description is empty");
    settle().await;
    ensure!(subject.relay.traffic().connections == 0, "it connected before the first fetch");

    if let Some(password) = &subject.fixture.password {
        let error = expect_error(&source, 0).await?.to_string();
        ensure!(error.contains("cannot read the secret file"), "with no password file, it said: {error}");
        std::fs::write(&file, format!("{password}\r\n"))?;
    }
    subject.expect_recovery(&source).await
}

pub(super) async fn refuses_unknown_keys(subject: &Subject<'_>) -> Result<()> {
    let mut in_settings = subject.config(LONG_TIMEOUT);
    in_settings.settings["surprise"] = json!(1);
    let mut in_metric = subject.config(LONG_TIMEOUT);
    in_metric.metrics[0]["surprise"] = json!(1);
    for (place, config) in [("the settings", in_settings), ("a metric", in_metric)] {
        let Err(error) = subject.kind.load(config).await else {
            bail!("it took an unknown key in {place}; add #[serde(deny_unknown_fields)]");
        };
        ensure!(error.to_string().contains("surprise"), "the error does not name the unknown key: {error}");
    }
    Ok(())
}

pub(super) fn documents_keys(subject: &Subject<'_>) -> Result<()> {
    for schema in &subject.kind.schemas {
        let Some(properties) = schema["properties"].as_object() else {
            bail!("the schema of {} lists no keys", schema["title"]);
        };
        for (key, property) in properties {
            ensure!(property["description"].is_string(), "the key {key} has no doc comment");
        }
    }
    Ok(())
}
