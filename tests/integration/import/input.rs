//! The forms that an input may have, and inputs that are refused.

use serde_json::json;
use tidegauge_lab::{scratch, write_file};

use super::{STORY_RULE, absent_prometheus, import, import_rules, scaled_object};

#[tokio::test]
async fn a_config_map_helm_values_and_utf_16_give_the_same_config() {
    let url = absent_prometheus();
    let expected = import_rules(STORY_RULE, &url).await.config;

    let config_map = json!({"kind": "List", "items": [{"kind": "ConfigMap", "data": {"config.yaml": STORY_RULE}}]});
    assert_eq!(import_rules(&config_map.to_string(), &url).await.config, expected);

    let values = import_rules(&STORY_RULE.replace("rules:", "replicas: 2\nrules:\n  custom:"), &url).await;
    assert_eq!(values.config, expected);
    values.says(&["left out: the chart's default rules"]);

    let directory = scratch();
    let windows_text = format!("\u{feff}{}", STORY_RULE.replace('\n', "\r\n"));
    let path = write_file(
        &directory,
        "rules.yaml",
        windows_text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    let output = import(&["prometheus-adapter", path.to_str().unwrap(), "--prometheus-url", &url], "").await;
    assert_eq!(output.success(), expected);
}

#[tokio::test]
async fn pasted_text_is_named_by_character_and_line() {
    let url = absent_prometheus();
    let dashed = STORY_RULE.replace("- series", "\u{2013} series");
    let imported = import_rules(&dashed, &url).await;
    imported.says(&["<stdin>:3:3", "an en dash (U+2013)"]);
    assert_eq!(imported.metric_names(), ["coupon_executor_queue_depth"]);

    let flat: Vec<&str> = dashed.lines().map(str::trim_start).collect();
    let output = import(&["prometheus-adapter", "-", "--prometheus-url", &url], &flat.join("\n")).await;
    assert_eq!((output.code, output.stdout.as_str()), (Some(1), ""));
    for part in ["<stdin>:3:1", "an en dash (U+2013)", "<stdin>:4: `resources`", "indentation"] {
        assert!(output.stderr.contains(part), "{}", output.stderr);
    }
}

#[tokio::test]
async fn bad_input_prints_no_config() {
    let url = absent_prometheus();
    let adapter = ["prometheus-adapter", "-", "--prometheus-url", &url];
    let cases: [(&[&str], String, &str); 8] = [
        (
            &adapter,
            STORY_RULE.replace("'coupon_executor_queue_depth'", "'{pod!=\"\"}'"),
            ":3: the rule's pattern needs",
        ),
        (&adapter, STORY_RULE.replace("metricsQuery", "metricQuery"), "did you mean `metricsQuery`"),
        (&adapter, format!("{STORY_RULE}    name: {{matches: '('}}"), ":9: `matches` is not a regular expression"),
        (&adapter, "rules: {existing: mine}".into(), "import the adapter's ConfigMap"),
        (&adapter, String::new(), "has no `rules`"),
        (&["keda", "-"], STORY_RULE.into(), "no object with `kind: ScaledObject`"),
        (&["keda", "-"], "password: hunter2\nspec: [\n".into(), "not valid YAML"),
        (&["keda", "-"], "[".repeat(10_000), "not valid YAML"),
    ];
    for (args, input, expected) in cases {
        let output = import(args, &input).await;
        assert_eq!((output.code, output.stdout.as_str()), (Some(1), ""), "{expected}");
        assert!(output.stderr.contains(expected) && !output.stderr.contains("hunter2"), "{}", output.stderr);
    }
}

#[tokio::test]
async fn the_hpas_never_overwrite_the_input() {
    let directory = scratch();
    let objects =
        scaled_object("shop/web", "triggers: [{type: cpu, metricType: Utilization, metadata: {value: '70'}}]");
    let path = write_file(&directory, "objects.yaml", &objects);
    let name = path.to_str().unwrap();
    assert_eq!(import(&["keda", name, "--hpa-out", name], "").await.code, Some(1));
    assert_eq!(std::fs::read_to_string(&path).unwrap(), objects);
}
