use super::*;

const PER_POD: &str = "m: {SOURCE, describes: {resource: pods, label: pod}}";

async fn of_pods(rig: &Rig, names: &[&str]) -> Result<Vec<(String, f64)>, Cause> {
    let names: Vec<String> = names.iter().map(|name| name.to_string()).collect();
    let everything = Default::default();
    let objects = Some(Objects { resource: "pods", names: &names, selector: Some(&everything) });
    let request = Request { metric: "m", namespace: Some("shop"), selector: &everything, objects };
    let named = |item: &Sample| (item.labels.get(Objects::NAME_LABEL).unwrap().to_owned(), item.value);
    Ok(rig.engine.read(&request).await?.items.iter().map(named).collect())
}

fn pairs(expected: &[(&str, f64)]) -> Result<Vec<(String, f64)>, Cause> {
    Ok(expected.iter().map(|(name, value)| (name.to_string(), *value)).collect())
}

#[tokio::test(start_paused = true)]
async fn each_object_gets_the_sum_of_its_samples_or_is_left_out() {
    let rig = Rig::new(&[PER_POD]);
    let samples = [
        ("namespace=shop,pod=a,pool=1", 1.0),
        ("namespace=shop,pod=a,pool=2", 2.0),
        ("namespace=bank,pod=a", 50.0),
        ("namespace=shop,pod=b", f64::NAN),
        ("namespace=shop,pod=unasked", -1.0),
    ];
    rig.set_samples("m", &samples);
    assert_eq!(of_pods(&rig, &["a", "b", "c"]).await, pairs(&[("a", 3.0)]));
    assert_eq!(of_pods(&rig, &["b"]).await.unwrap_err().code(), Code::BadValue);
    let miss = of_pods(&rig, &["c"]).await.unwrap_err();
    assert!(miss.code() == Code::ObjectLabelMismatch && miss.to_string().contains("pod in (a, b, unasked)"), "{miss}");
}

#[tokio::test(start_paused = true)]
async fn swapped_labels_are_named_in_the_config_and_in_the_data() {
    let in_config = "m: {SOURCE, namespaceLabel: pod, describes: {resource: pods, label: namespace}}";
    let half = "m: {SOURCE, describes: {resource: pods, label: namespace}}";
    for (metric, labels) in
        [(in_config, "namespace=shop,pod=a"), (half, "namespace=shop,pod=a"), (PER_POD, "namespace=a,pod=shop")]
    {
        let rig = Rig::new(&[metric]);
        rig.set_samples("m", &[(labels, 1.0)]);
        let message = of_pods(&rig, &["a"]).await.unwrap_err().to_string();
        assert!(message.contains("look swapped"), "{message}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_fallback_metric_answers_for_the_same_objects_and_a_number_is_shared() {
    let rig = Rig::new(&[
        "m: {SOURCE, describes: {resource: pods, label: pod}, fallback: [direct, 100]}",
        "direct: {SOURCE}",
    ]);
    rig.set_samples("direct", &[("pod=a", 1.0), ("pod=b", 2.0)]);
    assert_eq!(of_pods(&rig, &["a", "b"]).await, pairs(&[("a", 1.0), ("b", 2.0)]));
    rig.fail("direct");
    pass(60.0).await;
    assert_eq!(of_pods(&rig, &["a", "b"]).await, pairs(&[("a", 49.5), ("b", 50.5)]));
}

#[tokio::test(start_paused = true)]
async fn the_number_does_not_lower_the_total_when_pods_change_during_an_outage() {
    let rig = Rig::new(&["m: {SOURCE, describes: {resource: pods, label: pod}, fallback: 100}"]);
    rig.set_samples("m", &[("pod=a", 900.0), ("pod=b", 700.0)]);
    of_pods(&rig, &["a", "b"]).await.unwrap();
    rig.fail("m");
    pass(2.0).await;
    assert_eq!(of_pods(&rig, &["a", "c"]).await, pairs(&[("a", 900.0)]));
    pass(60.0).await;
    assert_eq!(of_pods(&rig, &["c", "d"]).await, pairs(&[("c", 800.0), ("d", 800.0)]));
}
