use super::*;

#[tokio::test(start_paused = true)]
async fn what_cannot_scale_is_held_for_a_while_and_then_an_error() {
    let bad_readings: [(&[(&str, f64)], &str); 7] = [
        (&[], "no data"),
        (&[("", f64::NAN)], "NaN"),
        (&[("", f64::INFINITY)], "infinite"),
        (&[("", -1.0)], "negative"),
        (&[("q=a", 9.0), ("q=b", -1.0)], "{q=\"b\"} is negative"),
        (&[("q=a", 9.0), ("q=b", f64::NAN)], "NaN"),
        (&[("q=a", 5e15), ("q=b", 5e15)], "above 9e15"),
    ];
    for (samples, cause) in bad_readings {
        let rig = Rig::new(&["m: {SOURCE}"]);
        rig.set("m", 900.0);
        let good = rig.ask("m", "shop", "").await.unwrap();
        rig.set_samples("m", samples);
        pass(29.0).await;
        assert_eq!(rig.outcome("m").await, (900.0, State::Held), "{cause}");
        assert_eq!(rig.ask("m", "shop", "").await.unwrap().at, good.at);
        pass(2.0).await;
        let message = rig.unavailable("m").await;
        assert!(message.starts_with("m: source s: ") && message.contains(cause), "{message}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_bad_series_spoils_only_the_questions_that_select_it() {
    let rig = Rig::new(&["m: {SOURCE}"]);
    rig.set_samples("m", &[("q=a", 1.0), ("q=b", 2.0)]);
    assert_eq!(rig.selected("m", "q=a").await, 1.0);
    rig.set_samples("m", &[("q=a", f64::NAN), ("q=b", 3.0)]);
    pass(2.0).await;
    assert_eq!(rig.ask("m", "shop", "q=a").await.unwrap().provenance.state(), State::Held);
    rig.fail("m");
    pass(2.0).await;
    assert_eq!(rig.selected("m", "q=b").await, 3.0);
}

#[tokio::test(start_paused = true)]
async fn when_no_data_keeps_the_doubt_about_a_name() {
    let rig = Rig::new(&["idle: {SOURCE, whenNoData: 0}", "doubted: {SOURCE, whenNoData: 0}"]);
    rig.follow("idle", |_| Reading::no_data("no rows"));
    rig.follow("doubted", |_| Reading::unconfirmed("idle or misspelt"));
    assert_eq!(rig.ask("idle", "shop", "").await.unwrap().warnings().len(), 0);
    let answer = rig.ask("doubted", "shop", "").await.unwrap();
    assert_eq!(answer.total(), 0.0);
    assert!(answer.warnings()[0].text.contains("idle or misspelt"));
}

#[tokio::test(start_paused = true)]
async fn when_no_data_covers_nothing_and_nan_but_no_failure() {
    let rig = Rig::new(&["m: {SOURCE, whenNoData: 0}"]);
    for (samples, expected) in [(vec![], 0.0), (vec![("q=a", f64::NAN), ("q=b", 2.0)], 2.0)] {
        rig.set_samples("m", &samples);
        let answer = rig.ask("m", "shop", "").await.unwrap();
        assert_eq!((answer.total(), answer.warnings().len()), (expected, 0));
        pass(1.0).await;
    }
    rig.fail("m");
    assert!(rig.unavailable("m").await.contains("connection refused"));
    rig.set("m", f64::INFINITY);
    pass(1.0).await;
    assert!(rig.unavailable("m").await.contains("infinite"));
}

#[tokio::test(start_paused = true)]
async fn a_selector_filters_and_a_miss_lists_what_exists() {
    let rig = Rig::new(&["m: {SOURCE, whenNoData: 0, fallback: 7}"]);
    rig.set_samples("m", &[("queue=a", 5.0), ("queue=b", 70.0)]);
    assert_eq!(rig.selected("m", "queue=a").await, 5.0);
    assert_eq!(rig.selected("m", "queue in (a,b)").await, 75.0);
    let miss = rig.refusal("m", "queue=zz").await;
    assert_eq!(miss.code(), Code::SelectorMatchesNothing);
    assert!(miss.to_string().ends_with("queue=zz matches no sample; the samples have queue in (a, b)"), "{miss}");
    assert_eq!(rig.calls("m"), 1);

    rig.set_samples("m", &[("queue=b", 90.0)]);
    pass(1.0).await;
    assert_eq!(rig.value("m").await, 90.0);
    assert_eq!(rig.refusal("m", "queue=a").await.code(), Code::SelectorMatchesNothing);
}

#[tokio::test(start_paused = true)]
async fn a_large_reading_selects_as_a_small_one_does() {
    let rig = Rig::new(&["m: {SOURCE}"]);
    let labels: Vec<String> = (0..1000).map(|n| format!("id={n},digit={}", n % 10)).collect();
    rig.set_samples("m", &labels.iter().zip(0..).map(|(text, n)| (text.as_str(), f64::from(n))).collect::<Vec<_>>());
    assert_eq!(rig.selected("m", "id=737").await, 737.0);
    assert_eq!(rig.selected("m", "digit=3,id<20").await, 16.0);
    assert_eq!(rig.refusal("m", "digit=3,id=4").await.code(), Code::SelectorMatchesNothing);
}

#[tokio::test(start_paused = true)]
async fn a_metric_does_not_exist_for_other_namespaces() {
    let restricted = Rig::new(&["QueueDepth: {SOURCE, namespaces: [shop]}", "twice: {formula: QueueDepth * 2}"]);
    restricted.set("QueueDepth", 4.0);
    assert_eq!((restricted.value("queuedepth").await, restricted.value("twice").await), (4.0, 8.0));
    assert!(restricted.refusal("queuedept", "").await.to_string().ends_with("did you mean QueueDepth?"));

    let empty = Rig::new(&[]);
    for name in ["queuedepth", "queuedept", "twice"] {
        let message = restricted.ask(name, "other", "").await.unwrap_err().to_string();
        assert_eq!(message, empty.ask(name, "other", "").await.unwrap_err().to_string());
    }
}

#[tokio::test(start_paused = true)]
async fn namespace_label_keeps_tenants_apart() {
    let rig = Rig::new(&["m: {SOURCE, namespaceLabel: ns}", "typo: {SOURCE, namespaceLabel: nss, whenNoData: 0}"]);
    for metric in ["m", "typo"] {
        rig.set_samples(metric, &[("ns=shop,q=mine", 1.0), ("ns=bank,q=private", 20.0), ("q=nobodys", 300.0)]);
    }
    assert_eq!(rig.value("m").await, 1.0);
    assert_eq!(rig.ask("m", "bank", "").await.unwrap().total(), 20.0);
    for (refusal, code) in [
        (rig.refusal("m", "q=zz").await, Code::SelectorMatchesNothing),
        (rig.ask("m", "other", "").await.unwrap_err(), Code::NoDataForNamespace),
        (rig.refusal("typo", "").await, Code::NamespaceLabelMissing),
    ] {
        assert_eq!(refusal.code(), code);
        assert!(!refusal.to_string().contains("private") && !refusal.to_string().contains("bank"), "{refusal}");
    }
    assert_eq!(rig.refusal("m", "ns=bank").await.code(), Code::SelectorMatchesNothing);
}

#[tokio::test(start_paused = true)]
async fn why_a_reply_is_empty_is_kept_from_tenants() {
    let rig = Rig::new(&["shared: {SOURCE, namespaceLabel: ns}", "own: {SOURCE}"]);
    for (metric, is_told) in [("shared", false), ("own", true)] {
        rig.follow(metric, |_| Reading { samples: Vec::new(), warnings: vec!["q has the values private".into()] });
        assert_eq!(rig.refusal(metric, "").await.to_string().contains("private"), is_told);
    }
}

#[tokio::test(start_paused = true)]
async fn placeholders_are_filled_from_the_request_and_not_applied_again() {
    let rig = Rig::new(&["m: {KEYED(<<namespace>>:<<queue>>)}"]);
    rig.set("m", 3.0);
    assert_eq!(rig.selected("m", "queue=mail").await, 3.0);
    assert_eq!(rig.refusal("m", "queue=mail,namespace=bank").await.code(), Code::SelectorMatchesNothing);
    let filled = Arguments::from_iter([("namespace", "shop"), ("queue", "mail")]);
    assert_eq!(rig.edit("m", |script| script.calls.clone()), [filled]);
    for selector in ["", "queue", "queue=", "queue!=a", "queue in (a,b)", "queue=a,queue=b"] {
        let refusal = rig.refusal("m", selector).await;
        assert!(refusal.code() == Code::UnfilledPlaceholder && refusal.to_string().contains("<<queue>>"), "{selector}");
    }
    assert_eq!(rig.ask("m", "a\"}or{", "queue=a").await.unwrap_err().code(), Code::BadRequest);
}

#[tokio::test(start_paused = true)]
async fn the_report_tells_what_happened_and_calls_nothing() {
    let rig = Rig::new(&["m: {SOURCE}"]);
    rig.set("m", 5.0);
    rig.value("m").await;
    rig.value("m").await;
    rig.fail("m");
    pass(10.0).await;
    let held = rig.ask("m", "shop", "").await.unwrap();
    assert_eq!((held.total(), held.provenance.state()), (5.0, State::Held));
    let report = rig.engine.report().remove(0);
    assert_eq!((report.requests, report.age), (3, Some(Duration::from_secs(10))));
    assert_eq!(report.last_error.unwrap(), "m: source s: connection refused");
    let backend = report.backend.unwrap();
    assert_eq!((backend.calls, backend.cache_hits, backend.errors), (2, 1, vec![(ErrorKind::Unreachable, 1)]));
    assert_eq!(rig.calls("m"), 2);
}

#[tokio::test(start_paused = true)]
async fn the_report_tells_of_an_input_that_nobody_asks_for() {
    let rig = Rig::new(&["m: {SOURCE}", "twice: {formula: m * 2}"]);
    rig.set("m", 5.0);
    rig.value("twice").await;
    rig.value("twice").await;
    rig.fail("m");
    pass(10.0).await;
    rig.value("twice").await;
    let report = rig.engine.report().remove(0);
    let points: Vec<_> = report.points.iter().map(|point| (point.value, point.state)).collect();
    assert_eq!(points, [(Some(5.0), State::Fresh), (Some(5.0), State::Held)]);
    assert_eq!((report.requests, report.last_use.unwrap().state), (0, State::Held));
}

#[tokio::test(start_paused = true)]
async fn a_term_that_can_leave_nothing_out_gets_a_warning() {
    let rig = Rig::new(&["summed: {SOURCE}", "kept: {SOURCE}"]);
    rig.set("summed", 907.0);
    rig.set_samples("kept", &[("queue=dead", 900.0), ("", 7.0)]);
    for selector in ["queue!=dead", "queue notin (dead,old)", "!queue"] {
        let warnings = rig.ask("summed", "shop", selector).await.unwrap().warnings();
        assert_eq!(warnings[0].code, Some(Code::SelectorTermIgnored), "{selector}");
        assert!(warnings[0].text.contains("no sample has the label queue"), "{warnings:?}");
        let answer = rig.ask("kept", "shop", selector).await.unwrap();
        assert_eq!((answer.total(), answer.warnings()), (7.0, vec![]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_large_reading_answers_and_misses_as_a_small_one_does() {
    let mut outcomes = Vec::new();
    for others in [20, 5000] {
        let rig = Rig::new(&["m: {SOURCE, namespaceLabel: ns}"]);
        let labels: Vec<String> = (0..others).map(|n| format!("ns=other,queue=private-{n}")).collect();
        let mut samples: Vec<(&str, f64)> = labels.iter().map(|labels| (labels.as_str(), 1.0)).collect();
        samples.extend([("ns=shop,queue=mail", 5.0), ("ns=shop,queue=sms", 70.0)]);
        rig.set_samples("m", &samples);
        let mut answers = Vec::new();
        for selector in ["queue=mail", "queue=sms", "queue=gone", "queue=private-1", "queue!=mail", ""] {
            answers.push(rig.ask("m", "shop", selector).await.map(|value| value.total()));
        }
        outcomes.push(answers);
    }
    assert_eq!(outcomes[0], outcomes[1]);
    assert_eq!(outcomes[1].iter().flatten().copied().collect::<Vec<_>>(), [5.0, 70.0, 70.0, 75.0]);
    assert!(outcomes[1][2].as_ref().unwrap_err().to_string().ends_with("queue in (mail, sms), ns in (shop)"));
}

#[tokio::test(start_paused = true)]
async fn a_sample_with_huge_labels_is_refused() {
    let rig = Rig::new(&["m: {SOURCE}"]);
    rig.set_samples("m", &[(&format!("text={}", "x".repeat(300_000)), 1.0)]);
    assert!(rig.unavailable("m").await.contains("more than 256 KiB of labels"));
}
