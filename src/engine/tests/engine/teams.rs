//! A namespace's own metrics, beside the central ones.

use tidegauge_catalog::tree::parse_documents;
use tidegauge_catalog::{Definition, Owner, Section};

use super::*;

impl Rig {
    /// `metrics` is a YAML map. Its metrics may read the source `s`.
    fn team_catalog(&self, namespace: &str, metrics: &str) -> Catalog {
        let owner = Owner::Namespace(namespace.into());
        let parse = |text: &str| parse_documents(text).unwrap().remove(0);
        let source = parse("script: {backends: [a]}");
        let mut definitions = vec![Definition::new(owner.clone(), Section::Source, "s", source)];
        for metric in parse(metrics).entries().unwrap() {
            definitions.push(Definition::new(owner.clone(), Section::Metric, metric.key(), metric.clone()));
        }
        SCRIPTS.set(self.scripts.clone());
        self.loader.borrow_mut().load_definitions(&owner, &definitions).unwrap()
    }

    fn set_team(&self, namespace: &str, metrics: &str) {
        self.engine.replace_team(namespace, self.team_catalog(namespace, metrics));
    }
}

#[tokio::test(start_paused = true)]
async fn a_teams_name_hides_the_central_one_in_its_namespace_alone() {
    let rig = Rig::new(&["depth: {formula: 1}", "other: {formula: 2}"]);
    rig.set_team("shop", "{Depth: {formula: 3}, coupons: {formula: 4}}");
    assert_eq!((rig.value("depth").await, rig.value("other").await), (3.0, 2.0));
    assert_eq!(rig.ask("depth", "bank", "").await.unwrap().total(), 1.0);
    assert!(rig.refusal("coupon", "").await.to_string().ends_with("did you mean coupons?"));
    for name in ["coupon", "coupons"] {
        let refusal = rig.ask(name, "bank", "").await.unwrap_err();
        assert_eq!(refusal.to_string(), format!("no metric {name} in namespace bank"));
    }
    let names: Vec<String> = rig.engine.report().into_iter().map(|report| report.name).collect();
    assert_eq!(names, ["depth", "other", "shop/Depth", "shop/coupons"]);

    rig.set_team("shop", "{}");
    assert_eq!(rig.value("depth").await, 1.0);
}

#[tokio::test(start_paused = true)]
async fn no_central_metric_answers_for_an_object_that_is_refused_or_not_listed() {
    let rig = Rig::new(&["depth: {formula: 1}"]);
    rig.engine.set_unlisted(Unlisted::These(["shop".into()].into()));
    for name in ["depth", "unheard_of"] {
        let refusal = rig.refusal(name, "").await;
        assert!(refusal.code() == Code::NotListed && !refusal.is_not_ours(), "{refusal}");
    }
    assert_eq!(rig.ask("depth", "bank", "").await.unwrap().total(), 1.0);

    rig.engine.set_unlisted(Unlisted::None);
    let mut catalog = Catalog::new(Vec::new());
    catalog.refuse("Depth", "a typo".into());
    rig.engine.replace_team("shop", catalog);
    assert_eq!(rig.unavailable("depth").await, "depth: its Metric is not accepted: a typo");
}

#[tokio::test(start_paused = true)]
async fn teams_share_no_reading_and_an_edit_keeps_what_the_others_hold() {
    let rig = Rig::new(&[]);
    let metrics = "{depth: {source: s, script: {name: depth}}}";
    rig.set("depth", 5.0);
    for namespace in ["shop", "bank"] {
        rig.set_team(namespace, metrics);
        rig.ask("depth", namespace, "").await.unwrap();
    }
    assert_eq!(rig.calls("depth"), 2);

    rig.fail("depth");
    rig.set_team("bank", "{}");
    rig.set_team("shop", "{depth: {source: s, script: {name: depth}}, twice: {formula: depth * 2}}");
    rig.reload(&["new: {formula: 1}"]);
    pass(2.0).await;
    assert_eq!(rig.outcome("depth").await, (5.0, State::Held));
}

#[tokio::test(start_paused = true)]
async fn a_teams_time_window_is_sampled_unasked_until_the_metric_goes() {
    let rig = Rig::new(&[]);
    rig.set("depth", 5.0);
    rig.set_team("shop", "{depth: {source: s, script: {name: depth}}, mean: {formula: 'average(depth, 10s)'}}");
    pass(15.0).await;
    assert_eq!(rig.outcome("mean").await, (5.0, State::Fresh));
    rig.set_team("shop", "{}");
    let calls = rig.calls("depth");
    pass(15.0).await;
    assert_eq!(rig.calls("depth"), calls);
}

#[tokio::test(start_paused = true)]
async fn a_probe_sees_past_fallbacks_and_leaves_nothing_running() {
    let rig = Rig::new(&[]);
    let metrics = "{depth: {source: s, script: {name: depth}, fallback: 9}, share: {formula: 1 / depth}}";
    rig.set_team("shop", metrics);
    let failure = async |metric| rig.engine.probe("shop", metric).await.unwrap().failure.map(|cause| cause.code());
    assert_eq!([failure("depth").await, failure("share").await], [Some(Code::SourceFailed); 2]);

    rig.set("depth", 0.0);
    rig.delay("depth", 0.5);
    assert_eq!([failure("depth").await, failure("share").await], [None, Some(Code::FormulaFailed)]);
    pass(120.0).await;
    assert_eq!(rig.calls("depth"), 4);

    rig.value("depth").await;
    assert_eq!((failure("depth").await, rig.calls("depth")), (None, 5));
}
