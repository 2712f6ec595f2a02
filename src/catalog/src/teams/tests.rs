use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;
use tidegauge_engine::{Backend, Limits};
use tidegauge_source::{AddressPolicy, Context, SourceError};

use super::*;
use crate::tree::parse_documents;
use crate::{Config, Files, Kinds, Loader, Section};

const JOBS: &str = "source jobs: {redis: {url: 'redis://redis.shop'}}";
const MAIL: &str = "metric mail: {source: jobs, redis: {length: mail}}";

fn kinds() -> Kinds {
    let mut kinds = Kinds::default();
    tidegauge_builtin::register(&mut kinds);
    kinds
}

fn load_file(text: &str) -> Result<Config<()>, Vec<String>> {
    Loader::new(kinds(), Context::default())
        .load(&Files::from_text("c.yaml", text))
        .map_err(|problems| problems.lines())
}

struct Anywhere;

#[async_trait]
impl AddressPolicy for Anywhere {
    async fn check(&self, _: &str, _: SocketAddr) -> Result<(), SourceError> {
        Ok(())
    }
}

/// The value of every key of every Secret.
impl Secrets for Option<&str> {
    fn read(&self, reference: &SecretKeyRef<'_>) -> Result<Option<String>, SecretError> {
        let missing = || SecretError { message: format!("no Secret {}", reference.name), fix: "label it".into() };
        self.map(|value| Some(value.to_owned())).ok_or_else(missing)
    }
}

struct Shop {
    loader: TeamLoader,
    teams: Teams,
    secret: Option<&'static str>,
}

impl Shop {
    fn new(teams: &str) -> Self {
        let sources = "{prom: {prometheus: {url: 'http://p'}}, private: {prometheus: {url: 'http://q'}}}";
        let teams = load_file(&format!("sources: {sources}\nteams: {teams}")).unwrap().teams.unwrap();
        Self { loader: TeamLoader::new("shop"), teams, secret: Some("hunter2") }
    }

    /// Each object is `source NAME: SPEC` or `metric NAME: SPEC`.
    fn load(&mut self, objects: &[&str]) -> LoadedTeam {
        let object = |text: &&str| {
            let (uid, spec) = text.split_once(": ").unwrap();
            let (kind, name) = uid.split_once(' ').unwrap();
            let section = if kind == "source" { Section::Source } else { Section::Metric };
            TeamObject::new(section, name, uid, Ok(parse_documents(spec).unwrap().remove(0)))
        };
        let policy: Arc<dyn AddressPolicy> = Arc::new(Anywhere);
        self.loader.load(&objects.iter().map(object).collect::<Vec<_>>(), &self.teams, &policy, &self.secret)
    }

    /// Each object comes with `accepted`, or with `kept: ` or `refused: ` and words of its first problem.
    #[track_caller]
    fn expect(&mut self, objects: &[(&str, &str)]) -> LoadedTeam {
        let loaded = self.load(&objects.iter().map(|(object, _)| *object).collect::<Vec<_>>());
        for ((object, expected), verdict) in objects.iter().zip(&loaded.verdicts) {
            let found = match (verdict.problems.first(), &verdict.served) {
                (None, _) => "accepted: ".to_owned(),
                (Some(problem), Some(_)) => format!("kept: {problem}"),
                (Some(problem), None) => format!("refused: {problem}"),
            };
            let (state, words) = expected.split_once(": ").unwrap_or((expected, ""));
            assert!(found.starts_with(state) && found.contains(words), "{object} is {found}");
        }
        loaded
    }
}

fn backend(loaded: &LoadedTeam, metric: &str) -> Arc<Backend> {
    loaded.catalog.get(metric).unwrap().query().unwrap().call.backend.clone()
}

#[test]
fn an_invalid_edit_keeps_the_last_good_definition_and_a_new_replica_keeps_the_name() {
    let mut shop = Shop::new("{}");
    let good = shop.load(&[JOBS, MAIL]);
    let (bad_source, bad_metric) = (JOBS.replace("url", "uri"), MAIL.replace("length", "lenght"));
    let kept = shop.expect(&[(&bad_source, "kept: unknown key uri"), (&bad_metric, "kept: did you mean length?")]);
    assert!(Arc::ptr_eq(&backend(&good, "mail"), &backend(&kept, "mail")));
    assert!(good.verdicts[1].served == kept.verdicts[1].served);

    let fresh = Shop::new("{}").expect(&[
        (JOBS, "accepted"),
        (&bad_metric, "refused: lenght"),
        ("metric twice: {formula: mail * 2}", "refused: needs the metric mail, which is not accepted"),
        ("metric one: {formula: 1}", "accepted"),
    ]);
    assert!(fresh.catalog.has_name("mail") && fresh.catalog.get("mail").is_none());
    assert!(fresh.catalog.get("one").is_some());
}

#[test]
fn an_edit_that_closes_a_cycle_is_the_one_that_is_undone() {
    let mut shop = Shop::new("{}");
    let (b, c) = ("metric b: {formula: a}", "metric c: {formula: b}");
    shop.load(&["metric a: {formula: 1}", b, c]);
    let loaded = shop.expect(&[("metric a: {formula: c}", "kept: in a cycle"), (b, "accepted"), (c, "accepted")]);
    assert_eq!(loaded.catalog.metrics().len(), 3);
}

#[test]
fn a_name_goes_to_the_older_object_and_the_limit_to_the_older_ones() {
    let loaded = Shop::new("{limits: {metrics: 3}}").expect(&[
        ("metric a: {name: Queue_Depth, formula: 1}", "accepted"),
        ("metric b: {name: queue_depth, formula: 2}", "refused: differs only by case from Queue_Depth"),
        ("metric c: {formula: 3}", "accepted"),
        ("metric d: {formula: 4}", "refused: may have 3 objects"),
        (JOBS, "accepted"),
    ]);
    let names: Vec<&str> = loaded.catalog.metrics().iter().map(|metric| &*metric.name).collect();
    assert_eq!(names, ["Queue_Depth", "c"]);
    assert!(loaded.catalog.has_name("d") && !loaded.catalog.has_name("a"));
}

#[test]
fn only_shared_sources_are_lent_and_a_broken_one_of_its_own_still_hides_them() {
    let mut shop = Shop::new("{sharedSources: [prom]}");
    let up = "metric up: {source: prom, prometheus: {query: up}}";
    let private = "metric other: {source: privat, prometheus: {query: up}}";
    shop.expect(&[(up, "accepted"), (private, "refused: unknown source privat; fix: use one of prom")]);
    let own = "source prom: {prometheus: {}}";
    shop.expect(&[(own, "refused: url"), (up, "refused: the MetricSource prom is not accepted")]);
}

#[test]
fn a_secret_rotates_and_can_be_taken_away() {
    let mut shop = Shop::new("{}");
    let jobs = "source jobs: {redis: {url: 'redis://r', password: {secretKeyRef: {name: redis, key: password}}}}";
    let [first, same] = [(); 2].map(|()| shop.expect(&[(jobs, "accepted"), (MAIL, "accepted")]));
    assert!(Arc::ptr_eq(&backend(&first, "mail"), &backend(&same, "mail")));

    shop.secret = Some("rotated");
    let rotated = shop.load(&[jobs, MAIL]);
    assert!(!Arc::ptr_eq(&backend(&first, "mail"), &backend(&rotated, "mail")));
    assert_eq!(first.catalog.metrics()[0].fingerprint, rotated.catalog.metrics()[0].fingerprint);

    shop.secret = None;
    shop.expect(&[(jobs, "refused: password: no Secret redis"), (MAIL, "refused: is not accepted")]);
}

#[test]
fn nothing_outside_the_namespace_can_be_named() {
    let no_file = "refused: may read no file and no environment variable";
    Shop::new("{}").expect(&[
        ("source a: {redis: {url: 'redis://r', password: {file: /token}}}", no_file),
        ("source b: {http: {url: 'http://h', headers: {x: {env: HOME}}}}", no_file),
        ("source c: {http: {url: 'http://h', headers: {env: prod}}}", "accepted"),
        ("source d: {http: {url: {secretKeyRef: {name: a, key: b}}}}", "refused: url: expected a string"),
        (
            "source e: {http: {url: 'http://h', bearerToken: {secretKeyRef: {name: a, key: b, namespace: bank}}}}",
            "refused: own namespace",
        ),
        ("metric a: {formula: 1, namespaces: [bank]}", "refused: only its own namespace"),
        ("metric b: {formula: 1, namespaces: [shop]}", "accepted"),
        ("metric c: {source: c, http: {value: $.n}, describes: {resource: nodes, label: n}}", "refused: nodes are not"),
    ]);
}

#[test]
fn the_teams_section_is_checked() {
    let text =
        "sources: {prom: {prometheus: {url: 'http://p'}}}\nteams:\n  sharedSources: [pron]\n  namespaces: [Shop]\n";
    let problems = load_file(text).err().unwrap();
    assert!(problems[0].starts_with("c.yaml:3:19: ") && problems[0].ends_with("did you mean prom?"), "{problems:?}");
    assert!(problems[1].contains("not the name of a namespace"), "{problems:?}");
    assert!(load_file("teams:\n").unwrap().teams.is_some());
    assert!(load_file("metrics: {}").unwrap().teams.is_none());
}

#[test]
fn limits_are_written_as_in_a_pods_resources() {
    let limits = |text: &str| {
        load_file(&format!("teams: {{limits: {{{text}}}}}")).map(|config| config.teams.unwrap().limits.for_quota())
    };
    assert_eq!(limits(""), Ok(Limits::default()));
    let expected = Limits {
        series: 10,
        calls_per_second: 5.0,
        memory_bytes: 3 << 20,
        cpu_per_second: Duration::from_millis(1500),
    };
    assert_eq!(limits("series: 10, callsPerSecond: 5, memory: 3Mi, cpu: 1.5"), Ok(expected));
    for wrong in ["memory: 64MB", "cpu: 0", "cpu: -1", "cpu: NaN", "series: 0"] {
        assert!(limits(wrong).is_err(), "{wrong}");
    }
}

const MANIFESTS: &str = "\
apiVersion: v1
kind: Secret
metadata: {name: tls}
---
apiVersion: tidegauge.io/v1
kind: MetricSource
metadata: {name: web, namespace: shop}
spec:
  http: {url: 'https://web.shop', tls: {ca: {secretKeyRef: {name: tls, key: ca.crt}}}}
---
apiVersion: tidegauge.io/v1
kind: Metric
metadata: {name: depth, namespace: shop}
spec:
  source: web
  http: {value: $.depth}
";

#[test]
fn objects_in_a_file_are_checked_with_their_lines_and_no_secret() {
    let config = load_file(MANIFESTS).unwrap();
    assert_eq!(config.catalog_for(Some("shop"), "depth").get("depth").unwrap().full_name(), "shop/depth");
    assert!(config.catalog_for(Some("bank"), "depth").get("depth").is_none());

    for (old, new, expected) in [
        ("value", "valeu", "c.yaml:16:10: unknown key valeu; fix: did you mean value?"),
        ("kind: Metric\n", "kind: Metrics\n", "c.yaml:12:7: unknown kind"),
        ("name: depth", "name: queue_depth", "c.yaml:13:18: Kubernetes refuses this name"),
        ("  source: web", "source: web\nother:", "c.yaml:15:1: unknown key source; fix: indent it under spec:"),
    ] {
        let problems = load_file(&MANIFESTS.replace(old, new)).err().unwrap();
        assert!(problems.iter().any(|problem| problem.starts_with(expected)), "{problems:?}");
    }
    let served = Loader::new(kinds(), Context::default()).load_central::<()>(&Files::from_text("c.yaml", MANIFESTS));
    assert!(served.err().unwrap().to_string().contains("apply it with kubectl"));
}

#[test]
fn an_unread_secret_hides_nothing_that_the_server_would_refuse() {
    let pods_of = |namespace: &str| {
        let token = "{secretKeyRef: {name: a, key: b}}";
        let spec = format!("{{pods: {{namespace: {namespace}, selector: app=web, port: 80, bearerToken: {token}}}}}");
        let head = "apiVersion: tidegauge.io/v1\nkind: MetricSource\nmetadata: {name: web, namespace: shop}";
        load_file(&format!("{head}\nspec: {spec}\n")).err().unwrap_or_default()
    };
    assert_eq!(pods_of("shop"), Vec::<String>::new());
    let problems = pods_of("bank");
    assert!(problems.len() == 1 && problems[0].contains("reads only that namespace's pods"), "{problems:?}");
}

/// The rules of Kubernetes that our conversion could break. The tests with a real kube-apiserver cover the rest.
fn assert_structural(schema: &Value, path: &str) {
    let is_open = schema["x-kubernetes-preserve-unknown-fields"] == true;
    assert!(schema["type"].is_string() || is_open, "{path} has no type");
    assert!(schema["$ref"].is_null() && schema["oneOf"].is_null() && schema["default"].is_null(), "{path}");
    assert!(schema["properties"].is_null() || schema["additionalProperties"].is_null(), "{path}");
    for (key, property) in schema["properties"].as_object().into_iter().flatten() {
        assert_structural(property, &format!("{path}.{key}"));
    }
    for inner in [&schema["items"], &schema["additionalProperties"]].into_iter().filter(|inner| !inner.is_null()) {
        assert_structural(inner, &format!("{path}[]"));
    }
}

#[test]
fn the_definitions_are_structural_and_keep_keys_choices_and_help() {
    let [source, metric] = crds(&kinds()).map(|crd| crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone());
    assert_structural(&source, "MetricSource");
    assert_structural(&metric, "Metric");
    let keys = &metric["properties"]["spec"]["properties"];
    assert_eq!(keys["describes"]["properties"]["label"], keys["describes"]["items"]["properties"]["label"]);
    assert_eq!(keys["describes"]["properties"]["label"]["type"], "string");
    assert!(keys["redis"]["properties"]["measure"]["enum"].as_array().unwrap().contains(&"backlog".into()));
    assert!(keys["maxAge"]["description"].as_str().unwrap().contains("last good reading"));
    let password = &source["properties"]["spec"]["properties"]["redis"]["properties"]["password"];
    assert_eq!(password["properties"]["secretKeyRef"]["required"], serde_json::json!(["name", "key"]));
}
