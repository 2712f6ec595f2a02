//! `check` with HPA manifests.

use tidegauge_lab::{checkout, scratch, write_file};

use super::*;

const CONFIG: &str = "\
sources:
  jobs: {redis: {url: 'redis://127.0.0.1:1'}}
metrics:
  queue_depth: {source: jobs, redis: {length: mail}, namespaces: [shop]}
  per_queue: {source: jobs, redis: {length: '<<namespace>>:<<queue>>'}}
  hits:
    source: jobs
    redis: {value: hits}
    describes: {resource: ingresses.networking.k8s.io, label: ingress}
";
const AVERAGE: &str = "type: AverageValue, averageValue: 800";
const INGRESS: &str = "describedObject: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: web}";

/// The metric's name is at 10:22, and the target's type at 11:22.
fn manifest(namespace: &str, kind: &str, metric: &str, target: &str) -> String {
    let (key, object) = (kind.to_lowercase(), if kind == "Object" { INGRESS } else { "" });
    format!(
        "apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{name: web, namespace: {namespace}}}
spec:
  scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: web}}
  maxReplicas: 9
  metrics:
  - type: {kind}
    {key}:
      metric: {{name: {metric}}}
      target: {{{target}}}
      {object}
"
    )
}

async fn check_in(directory: &Path, arguments: &[&str]) -> Output {
    run(Command::new(BINARY).current_dir(directory).args(["check", "--config"]).args(arguments), "").await
}

async fn check(config: &str, manifest: &str) -> Output {
    let directory = scratch();
    write_file(&directory, "config.yaml", config);
    write_file(&directory, "hpa.yaml", manifest);
    check_in(directory.path(), &["config.yaml", "--hpa", "hpa.yaml"]).await
}

#[tokio::test]
async fn each_mistake_fails_with_its_place_and_fix() {
    let two_values = "per_queue, selector: {matchExpressions: [{key: queue, operator: In, values: [a, b]}]}";
    let cases = [
        ("shop", "External", "queue_detph", "10:22: no metric queue_detph", "did you mean queue_depth?"),
        ("lab", "External", "queue_depth", "10:22: queue_depth exists, but the namespace lab", "add lab"),
        ("shop", "External", "per_queue", "10:22: per_queue: the placeholder <<queue>>", "queue: VALUE"),
        ("shop", "External", two_values, "10:33: per_queue: the placeholder <<queue>>", "queue: VALUE"),
        (
            "shop",
            "External",
            "hits, selector: {matchLabels: {url: a/b}}",
            "10:28: the selector of hits is illegal",
            "63",
        ),
        ("shop", "Pods", "hits", "10:22: hits exists, but its `describes`", "resource: pods"),
        ("shop", "Object", "queue_depth", "10:22: queue_depth exists", "resource: ingresses.networking.k8s.io"),
    ];
    for (namespace, kind, metric, start, fix) in cases {
        let Output { code, stdout, stderr } = check(CONFIG, &manifest(namespace, kind, metric, AVERAGE)).await;
        assert_eq!((code, &*stdout, stderr.lines().count()), (Some(1), "", 1), "{stderr}");
        assert!(stderr.starts_with(&format!("hpa.yaml:{start}")), "{stderr}");
        assert!(stderr.split_once("; fix: ").unwrap().1.contains(fix), "{stderr}");
    }
}

#[tokio::test]
async fn what_the_server_would_answer_passes_in_silence() {
    let cases = [
        ("External", "Queue_Depth"),
        ("External", "per_queue, selector: {matchLabels: {queue: mail}}"),
        ("Object", "hits"),
    ];
    for (kind, metric) in cases {
        let output = check(CONFIG, &manifest("shop", kind, metric, AVERAGE)).await;
        assert_eq!(output.stderr, "");
        assert_eq!(output.success(), "config.yaml: ok, metrics: 3\nmanifests: ok, HPAs: 1\n");
    }
    let examples = check_in(checkout(), &["deploy/examples/config.yaml", "deploy/examples"]).await;
    assert!(examples.success().ends_with("HPAs: 4\n"));
}

#[tokio::test]
async fn what_may_be_meant_is_a_note() {
    let forwarding = format!("{CONFIG}forward:\n  external: {{url: 'https://127.0.0.1:1'}}\n");
    let cases = [
        (
            manifest("shop", "External", "theirs", AVERAGE),
            "10:22: note: no metric theirs in the config, so it is forwarded",
        ),
        (
            manifest("shop", "External", "queue_depth", "type: Value, value: 800"),
            "11:22: note: queue_depth has a Value target where AverageValue",
        ),
        (manifest("null", "External", "queue_depth", AVERAGE), "10:22: note: the HPA names no namespace"),
    ];
    for (manifest, start) in cases {
        let output = check(&forwarding, &manifest).await;
        assert!(output.code == Some(0) && output.stderr.starts_with(&format!("hpa.yaml:{start}")), "{output:?}");
    }
    let latency =
        check(&forwarding, &manifest("shop", "External", "queueLatencySeconds", "type: Value, value: 1")).await;
    assert!(latency.code == Some(0) && !latency.stderr.contains("AverageValue"), "{latency:?}");
    // Only the external API is forwarded, and never for a namespace that is kept out.
    for manifest in [manifest("shop", "Pods", "theirs", AVERAGE), manifest("lab", "External", "queue_depth", AVERAGE)] {
        assert_eq!(check(&forwarding, &manifest).await.code, Some(1), "{manifest}");
    }
}

#[tokio::test]
async fn a_number_of_pods_needs_the_target_one_and_a_type_needs_its_key() {
    let config = format!("{CONFIG}  mail_pods: {{signals: {{waiting: queue_depth}}, keepWaitUnder: 30s}}\n");
    let checked = async |metric, target| check(&config, &manifest("shop", "External", metric, target)).await;
    for (metric, target, start) in [
        ("mail_pods", AVERAGE, "11:22: mail_pods has keepWaitUnder"),
        ("mail_pods", "type: Value, value: 1", "11:22: mail_pods has keepWaitUnder"),
        ("hits", "type: AverageValue, value: 5", "11: `type` is AverageValue, but `value` is set"),
    ] {
        let Output { code, stderr, .. } = checked(metric, target).await;
        assert!(code == Some(1) && stderr.starts_with(&format!("hpa.yaml:{start}")), "{stderr}");
    }
    let right = checked("mail_pods", "type: AverageValue, averageValue: 1000m").await;
    assert_eq!((right.code, &*right.stderr), (Some(0), ""));
}

#[tokio::test]
async fn a_minimum_of_zero_is_told_what_it_needs() {
    let with_zero = |kind, more: &str| {
        let target = manifest("shop", kind, "queue_depth", AVERAGE);
        format!("{}\n{more}  minReplicas: 0\n", target.trim_end())
    };
    let plain = check(CONFIG, &with_zero("External", "")).await;
    assert!(plain.stderr.starts_with("hpa.yaml:12:16: note: minReplicas: 0 needs Kubernetes 1.37"), "{plain:?}");
    assert!(plain.code == Some(0) && plain.stderr.contains("HPAScaleToZero"), "{plain:?}");

    let by_percent = "  behavior: {scaleUp: {policies: [{type: Percent, value: 100, periodSeconds: 15}]}}\n";
    for (manifest, code, words) in [
        (with_zero("External", &format!("  - {}\n", cpu())), 0, "note: cpu is measured on the pods"),
        (with_zero("External", by_percent), 1, "never leaves zero"),
        (with_zero("Pods", ""), 1, "may be 0 only with an External or Object metric"),
    ] {
        let output = check(CONFIG, &manifest).await;
        assert!(output.code == Some(code) && output.stderr.contains(words), "{output:?}");
    }
}

#[tokio::test]
async fn swapped_labels_are_named_with_no_hpa_at_hand() {
    let directory = scratch();
    let story = std::fs::read_to_string(checkout().join("examples/flash-sale/config.yaml")).unwrap();
    let (tenant, objects) = (("namespaceLabel: namespace", "namespaceLabel: pod"), ("label: pod", "label: namespace"));
    for (edits, place) in [(vec![tenant, objects], "14:40"), (vec![objects], "14:40"), (vec![tenant], "13:21")] {
        write_file(
            &directory,
            "config.yaml",
            edits.iter().fold(story.clone(), |text, (old, new)| text.replace(old, new)),
        );
        let Output { code, stderr, .. } = check_in(directory.path(), &["config.yaml"]).await;
        assert!(code == Some(1) && stderr.starts_with(&format!("config.yaml:{place}: ")), "{stderr}");
        assert!(stderr.contains("look swapped") && stderr.contains("; fix: set "), "{stderr}");
    }
}

#[tokio::test]
async fn one_run_reports_every_file_below_a_directory() {
    let directory = scratch();
    let root = directory.path();
    std::fs::create_dir_all(root.join("apps/web")).unwrap();
    write_file(root, "config.yaml", CONFIG);
    write_file(root.join("apps"), "service.yaml", "kind: Service\n");
    let empty = check_in(root, &["config.yaml", "apps"]).await;
    assert!(empty.code == Some(1) && empty.stderr.contains("apps holds no object"), "{empty:?}");

    std::os::unix::fs::symlink(root, root.join("apps/loop")).unwrap();
    write_file(root.join("apps"), "broken.yml", "kind: [\n");
    write_file(root.join("apps/web"), "hpa.yaml", manifest("shop", "External", "hist", AVERAGE));
    let Output { code, stderr, .. } = check_in(root, &["config.yaml", "--hpa", "absent.yaml", "apps"]).await;
    let starts = ["cannot read absent.yaml", "apps/broken.yml:", "apps/web/hpa.yaml:10:22: "];
    assert_eq!((code, stderr.lines().count()), (Some(1), starts.len()), "{stderr}");
    assert!(stderr.lines().zip(starts).all(|(line, start)| line.starts_with(start)), "{stderr}");
}
