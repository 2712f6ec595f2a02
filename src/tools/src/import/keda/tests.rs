//! What each trigger becomes, before `check` sees it. The integration tests cover that.

use serde_json::{Value, json};
use tidegauge_catalog::Kinds;

use super::destination::Destination;
use super::objects::Objects;
use super::options::Options;
use super::scaler::Scaler;
use super::trigger::Trigger;
use super::unfit::Unfit;
use crate::import::{Input, Notes};

const KAFKA: &str = "bootstrapServers: 'a.shop:9092, b.shop:9092', consumerGroup: billing, topic: orders";
const SQS: &str = "queueURL: thumbnails, awsRegion: eu-west-1";
const PROMETHEUS: &str = "serverAddress: 'https://prom.shop', query: up, threshold: '1'";
const POSTGRES: &str = "query: select 1, targetQueryValue: '2.5'";
const NATS: &str = "natsServerMonitoringEndpoint: 'nats.shop:8222', stream: CLICKS, consumer: counter";
const OAUTH2: &str = "oauth2: {clientId: me, tokenUrl: 'https://login.shop/token/', scopes: [a, b],
    tokenUrlParams: {audience: mq}, clientSecret: {valueFrom: {secretKeyRef: {name: login, key: secret}}}}";
const OTHERS: &str = "---
kind: Deployment
metadata: {name: web, namespace: shop}
spec: {template: {spec: {serviceAccountName: web, containers: [{env: [
  {name: PASSWORD, valueFrom: {secretKeyRef: {name: env, key: password}}}],
  envFrom: [{secretRef: {name: unseen}}, {configMapRef: {name: places}}, {prefix: K_, secretRef: {name: known}}]}]}}}
---
kind: Secret
metadata: {name: known, namespace: shop}
data: {sasl: c2NyYW1fc2hhNTEyCg==, tls: ZW5hYmxl, raw: hunter2!}
stringData:
  tls: disable
  awsRoleArn: 'arn:aws:iam::1:role/kept'
  address: 'redis.shop:6379'
  amqp: 'amqp://me:hunter2@mq.shop/shop'
  http: 'http://me:hunter2@mq.shop:15672'
  schema: 'postgres://me:hunter2@db.shop/jobs?search_path=b'
  postgres: 'postgres://me:hunter2@db.shop/jobs'
  password: hunter2
  login: 'me:hunter2@db.shop:1'
---
{kind: ConfigMap, metadata: {name: places}, data: {host: other.shop}}
---
kind: ServiceAccount
metadata: {name: web, namespace: shop, annotations: {eks.amazonaws.com/role-arn: 'arn:aws:iam::1:role/web'}}
---
kind: HorizontalPodAutoscaler
metadata: {name: keda-hpa-web, namespace: shop}
spec: {metrics: [
  {external: {metric: {name: s10-other}, target: {averageValue: '7'}}},
  {external: {metric: {name: s1-queued}, target: {averageValue: 2500m}}}]}
";

struct Converted {
    settings: Value,
    keys: Value,
    target: Option<f64>,
    notes: String,
}

fn input(kind: &str, metadata: &str, authentication: &str) -> Input {
    let text = format!(
        "kind: ScaledObject
metadata: {{name: web, namespace: shop}}
spec: {{scaleTargetRef: {{name: web}}, triggers: [{{type: cpu}},
  {{type: {kind}, metadata: {{{metadata}}}, authenticationRef: {{name: login}}}}]}}
---
{{kind: TriggerAuthentication, metadata: {{name: login}}, spec: {{{authentication}}}}}
{OTHERS}"
    );
    Input::parse("input".into(), &text, &mut Notes::default()).unwrap()
}

fn try_convert(kind: &str, metadata: &str, authentication: &str) -> Result<Converted, Unfit> {
    let input = input(kind, metadata, authentication);
    let objects = Objects::of(&input);
    let (_, scaled) = objects.scaled().next().unwrap();
    let mut trigger =
        Trigger::new(scaled, &scaled.require("spec")?.list("triggers")?[1], &objects, "t", Destination::Config);
    trigger.load()?;
    let reading = (Scaler::of(kind)?.read)(&mut trigger)?;
    trigger.remark_on_unread();
    let source = reading.source.unwrap();
    let notes = [trigger.remarks.left_out, trigger.remarks.other_numbers, trigger.remarks.differences, trigger.steps]
        .concat()
        .join("\n");
    let shown = format!("{} {} {notes}", source.settings, reading.keys);
    assert!(!shown.contains("hunter2"), "{shown}");
    let settings = source.settings[&source.name].clone();
    Ok(Converted { settings, keys: reading.keys[&source.name].clone(), target: reading.target, notes })
}

#[track_caller]
fn convert(kind: &str, metadata: &str, authentication: &str) -> Converted {
    try_convert(kind, metadata, authentication).map_err(|Unfit(cause)| cause).unwrap()
}

/// An authentication that takes each parameter from the key of its name in the Secret `login`.
fn secrets(parameters: &[&str]) -> String {
    let entries: Vec<_> =
        parameters.iter().map(|name| format!("{{parameter: {name}, name: login, key: {name}}}")).collect();
    format!("secretTargetRef: [{}]", entries.join(", "))
}

/// An authentication that takes each parameter from a key of the Secret `known`, which is in the input.
fn known(keys: &[(&str, &str)]) -> String {
    let entries: Vec<_> =
        keys.iter().map(|(name, key)| format!("{{parameter: {name}, name: known, key: {key}}}")).collect();
    format!("secretTargetRef: [{}]", entries.join(", "))
}

fn file(path: &str) -> Value {
    json!({"file": format!("/run/secrets/shop.{path}")})
}

#[test]
fn kafka_gives_the_true_lag_and_says_where_keda_does_not() {
    let plain = convert("kafka", KAFKA, "");
    assert_eq!(plain.settings, json!({"brokers": ["a.shop:9092", "b.shop:9092"]}));
    assert_eq!(plain.keys, json!({"group": "billing", "topic": "orders"}));
    assert_eq!(plain.target, Some(10.0));
    assert!(plain.notes.contains("caps the lag") && plain.notes.contains("1 for each partition"), "{}", plain.notes);

    let more = "sasl: scram_sha512, tls: enable, unsafeSsl: 'true', offsetResetPolicy: earliest, lagThreshold: '50',
        allowIdleConsumers: 'true', excludePersistentLag: 'true'";
    let metadata = format!("{}, {more}", KAFKA.replace("orders", "'b, a, b'"));
    let login = secrets(&["username", "password"]);
    let apache = convert("apache-kafka", &metadata, &login);
    let sasl =
        json!({"mechanism": "SCRAM-SHA-512", "username": file("login/username"), "password": file("login/password")});
    assert_eq!(apache.settings["sasl"], sasl);
    assert_eq!(apache.settings["tls"], json!({}));
    assert_eq!(apache.keys, json!({"group": "billing", "topic": ["a", "b"], "offsetReset": "earliest"}));
    assert_eq!(apache.target, Some(50.0));
    assert!(!apache.notes.contains("caps the lag") && apache.notes.contains("stuck partition"), "{}", apache.notes);
    assert_eq!(convert("kafka", &metadata, &login).settings["tls"], json!({"insecureSkipVerify": true}));
}

#[test]
fn kafka_fetches_tokens_with_its_user_and_password() {
    let more =
        "sasl: oauthbearer, oauthTokenEndpointUri: 'https://login.shop/t', scopes: 'a,b', oauthExtensions: pool=p";
    let converted = convert("kafka", &format!("{KAFKA}, {more}"), &secrets(&["username", "password"]));
    let oauth2 = json!({
        "tokenUrl": "https://login.shop/t",
        "clientId": file("login/username"),
        "clientSecret": file("login/password"),
        "scopes": ["a", "b"],
    });
    let sasl = json!({"mechanism": "OAUTHBEARER", "oauth2": oauth2, "extensions": {"pool": "p"}});
    assert_eq!(converted.settings["sasl"], sasl);
}

#[test]
fn rabbitmq_counts_unacknowledged_messages_only_where_keda_does() {
    let cases = [
        ("'amqp://me:hunter2@mq.shop:5672/'", "http://mq.shop:15672", json!({"measure": "waiting"})),
        ("'amqps://mq.shop/a/b'", "https://mq.shop:15671", json!({"vhost": "a/b", "measure": "waiting"})),
        ("'http://me:hunter2@mq.shop:15672'", "http://mq.shop:15672", json!({})),
        ("'http://me:hunter2@mq.shop//'", "http://mq.shop", json!({})),
        ("'http://me:hunter2@mq.shop/admin/a%2Fb'", "http://mq.shop/admin", json!({"vhost": "a/b"})),
        ("'http://me:hunter2@mq.shop/a', vhostName: b", "http://mq.shop", json!({"vhost": "b"})),
        ("'http://me:hunter2@mq.shop', excludeUnacknowledged: 'true'", "http://mq.shop", json!({"measure": "waiting"})),
    ];
    let login = json!({"username": file("web/t-username"), "password": file("web/t-password")});
    for (host, url, mut keys) in cases {
        let converted = convert("rabbitmq", &format!("queueName: mail, host: {host}"), "");
        keys["queue"] = "mail".into();
        assert_eq!(converted.settings, json!({"url": url, "basicAuth": login}), "{host}");
        assert_eq!(converted.keys, keys, "{host}");
        assert_eq!(converted.target, Some(20.0));
    }
}

#[test]
fn rabbitmq_takes_patterns_and_tokens() {
    let metadata = "host: 'https://mq.shop', queueName: '^a', useRegex: 'true', mode: QueueLength, value: '3'";
    let converted = convert("rabbitmq", metadata, OAUTH2);
    assert_eq!((converted.keys, converted.target), (json!({"pattern": "^a"}), Some(3.0)));
    let oauth2 = json!({
        "tokenUrl": "https://login.shop/token/",
        "clientId": file("web/t-clientID"),
        "clientSecret": file("login/secret"),
        "scopes": ["a", "b"],
        "parameters": {"audience": "mq"},
    });
    assert_eq!(converted.settings["auth"], json!({"oauth2": oauth2}));

    let metadata = format!("{metadata}, workloadIdentityResource: 'api://mq/'");
    let converted = convert("rabbitmq", &metadata, "podIdentity: {provider: azure-workload}");
    assert_eq!(converted.settings["auth"], json!({"azure": {"scopes": ["api://mq/.default"]}}));
}

#[test]
fn a_connection_string_loses_its_credentials() {
    let cases = [
        ("postgresql://me:hunter2@db.shop/my%20jobs?sslmode=disable", "postgres://db.shop/my%20jobs", Value::Null),
        ("host=db.shop user=me password=hunter2 dbname=jobs", "postgres://db.shop:5432/jobs", json!({})),
        ("me:hunter2@tcp(db.shop:3307)/jobs?charset=utf8mb4", "mysql://db.shop:3307/jobs", Value::Null),
        ("me:hunter2@tcp(db.shop)/?tls=skip-verify", "mysql://db.shop/", json!({"insecureSkipVerify": true})),
    ];
    for (connection, url, tls) in cases {
        let Converted { settings, keys, target, notes } = if url.starts_with("mysql") {
            convert("mysql", &format!("query: select 1, queryValue: '2.5', connectionString: '{connection}'"), "")
        } else {
            convert("postgresql", &format!("{POSTGRES}, connection: '{connection}'"), "")
        };
        assert_eq!((&settings["url"], &settings["tls"]), (&json!(url), &tls));
        assert_eq!(settings["password"], file("web/t-password"));
        assert_eq!((keys, target), (json!({"query": "select 1"}), Some(2.5)));
        assert!(notes.contains("in UTC"), "{notes}");
    }
}

#[test]
fn a_connection_string_in_a_secret_stays_there() {
    let cases = [("PASSWORD", "env/password"), ("DB", "unseen/DB")];
    for (variable, path) in cases {
        let expected = json!({"connectionString": file(path)});
        assert_eq!(convert("postgresql", &format!("{POSTGRES}, connectionFromEnv: {variable}"), "").settings, expected);
        assert_eq!(convert("mysql", &format!("query: q, connectionStringFromEnv: {variable}"), "").settings, expected);
        assert_eq!(convert("rabbitmq", &format!("queueName: q, hostFromEnv: {variable}"), "").settings, expected);
    }
    let doubtful = convert("postgresql", POSTGRES, &known(&[("connection", "schema")]));
    assert!(doubtful.notes.contains("may refuse it"), "{}", doubtful.notes);
    // With no sslmode KEDA tries TLS, and the source alone would not.
    let unsaid = convert("postgresql", POSTGRES, &known(&[("connection", "postgres")]));
    assert_eq!(unsaid.settings, json!({"connectionString": file("known/postgres"), "tls": {}}));
}

#[test]
fn a_query_is_remarked_on_only_if_it_may_give_another_number() {
    let cases = [
        ("SELECT ceil(COUNT(*) / 16) FROM tasks", false, false),
        ("select count(*) from tasks where run_at < now()", true, false),
        ("select count(*) from tasks group by queue", false, true),
        ("select depth from queues", false, true),
    ];
    for (query, has_time, has_rows) in cases {
        let notes = convert("mysql", &format!("query: '{query}', connectionStringFromEnv: DB"), "").notes;
        assert_eq!((notes.contains("with the time"), notes.contains("several rows")), (has_time, has_rows), "{query}");
    }
}

#[test]
fn rabbitmq_behind_a_secret_takes_the_larger_count_unless_amqp_is_certain() {
    let cases = [
        ("hostFromEnv: K_amqp", Some("waiting"), true),
        ("hostFromEnv: K_http", None, true),
        ("hostFromEnv: MQ, protocol: amqp", Some("waiting"), true),
        ("hostFromEnv: MQ, protocol: http", None, true),
        ("hostFromEnv: MQ, timeout: '900'", None, true),
        ("hostFromEnv: MQ, protocol: auto", None, false),
    ];
    for (host, measure, is_certain) in cases {
        let converted = convert("rabbitmq", &format!("queueName: mail, {host}"), "");
        assert_eq!(converted.keys["measure"].as_str(), measure, "{host}");
        assert_eq!(converted.keys.get("vhost"), None);
        assert_eq!(converted.notes.contains("unacknowledged messages count"), !is_certain, "{host}");
    }
    let both = convert("rabbitmq", "queueName: mail, hostFromEnv: MQ", &known(&[("host", "amqp")]));
    assert_eq!(both.settings["connectionString"], file("known/amqp"));
}

#[test]
fn a_setting_that_is_no_credential_is_read_from_its_secret() {
    let login = known(&[("sasl", "sasl"), ("tls", "tls"), ("username", "password"), ("password", "password")]);
    let kafka = convert("kafka", KAFKA, &login);
    assert_eq!(kafka.settings["sasl"]["mechanism"], "SCRAM-SHA-512");
    assert_eq!(kafka.settings.get("tls"), None);
    assert!(kafka.notes.contains("sasl is copied from the Secret known"), "{}", kafka.notes);

    let sqs = convert("aws-sqs-queue", SQS, &known(&[("awsRoleArn", "awsRoleArn")]));
    assert_eq!(sqs.settings["auth"]["aws"]["webIdentity"]["roleArn"], "arn:aws:iam::1:role/kept");
    assert_eq!(
        convert("redis", "listName: a, addressFromEnv: K_address", "").settings["url"],
        "redis://redis.shop:6379"
    );
}

#[test]
fn a_setting_that_cannot_be_read_from_its_secret_is_not_shown() {
    let cases = [
        ("kafka", KAFKA, secrets(&["sasl"]), "kubectl get secret login -n shop"),
        ("kafka", KAFKA, known(&[("sasl", "gone")]), "no key gone"),
        ("kafka", KAFKA, known(&[("sasl", "raw")]), "not base64"),
        ("kafka", KAFKA, known(&[("sasl", "password")]), "may be a credential"),
        ("aws-sqs-queue", SQS, known(&[("awsRoleArn", "password")]), "may be a credential"),
        ("redis", "listName: a", known(&[("address", "login")]), "may be a credential"),
        ("postgresql", POSTGRES, known(&[("host", "login")]), "may be a credential"),
        ("prometheus", PROMETHEUS, known(&[("authModes", "password")]), "may be a credential"),
        ("metrics-api", "valueLocation: n", known(&[("url", "http")]), "may be a credential"),
    ];
    for (kind, metadata, authentication, reason) in cases {
        let Err(Unfit(cause)) = try_convert(kind, metadata, &authentication) else { panic!("{authentication}") };
        assert!(cause.contains(reason) && !cause.contains("hunter2"), "{authentication}: {cause}");
    }
}

#[test]
fn each_database_trigger_looks_for_its_host_in_kedas_order() {
    let shared = "host: db.shop, port: '1', dbName: jobs, passwordFromEnv: PASSWORD";
    let other = "configMapTargetRef: [{parameter: host, name: places, key: host}]";
    let postgres = convert("postgresql", &format!("{POSTGRES}, {shared}, userName: me, sslmode: disable"), other);
    let mysql = convert("mysql", &format!("query: select 1, {shared}, username: me"), other);
    assert_eq!(postgres.settings["url"], "postgres://other.shop:1/jobs");
    assert_eq!(mysql.settings["url"], "mysql://db.shop:1/jobs");
    assert_eq!(mysql.settings["password"], file("env/password"));
}

#[test]
fn sqs_signs_in_as_whoever_keda_did() {
    let role = |name: &str| json!({"webIdentity": {"roleArn": format!("arn:aws:iam::1:role/{name}")}});
    let key = json!({"accessKey": {"id": file("login/awsAccessKeyId"), "secret": file("login/awsSecretAccessKey")}});
    let cases = [
        ("", "podIdentity: {provider: aws}", json!({"webIdentity": {}})),
        ("", "podIdentity: {provider: aws, roleArn: 'arn:aws:iam::1:role/own'}", role("own")),
        ("", "podIdentity: {provider: aws, identityOwner: workload}", role("web")),
        ("", "podIdentity: {provider: aws-eks}", role("web")),
        (", identityOwner: operator", "podIdentity: {provider: aws-eks}", json!({"webIdentity": {}})),
        (", awsAccessKeyID: hunter2", &secrets(&["awsAccessKeyId", "awsSecretAccessKey"]), key),
    ];
    for (more, authentication, aws) in cases {
        let converted = convert("aws-sqs-queue", &format!("{SQS}{more}"), authentication);
        assert_eq!(converted.settings, json!({"region": "eu-west-1", "auth": {"aws": aws}}), "{authentication}");
        assert_eq!((converted.keys, converted.target), (json!({"queue": "thumbnails"}), Some(5.0)));
    }
    let visible = convert("aws-sqs-queue", &format!("{SQS}, scaleOnInFlight: 'false', identityOwner: operator"), "");
    assert_eq!(visible.keys["measure"], "waiting");
}

#[test]
fn only_prometheus_sends_a_clouds_token() {
    let azure = json!({"azure": {"scopes": ["https://prometheus.monitor.azure.cn/.default"], "clientId": "c"}});
    let cases = [
        (", awsRegion: eu-west-1", "provider: aws", json!({"aws": {"region": "eu-west-1", "webIdentity": {}}})),
        ("", "provider: gcp", json!({"google": {}})),
        (", cloud: AzureChinaCloud", "provider: azure-workload, identityId: c", azure),
    ];
    for (more, identity, auth) in cases {
        let identity = format!("podIdentity: {{{identity}}}");
        assert_eq!(convert("prometheus", &format!("{PROMETHEUS}{more}"), &identity).settings["auth"], auth);
        let api = convert("metrics-api", "url: 'https://api.shop', valueLocation: n", &identity);
        assert_eq!(api.settings, json!({"url": "https://api.shop"}));
        assert!(api.notes.contains("the pod identity"), "{}", api.notes);
    }
}

#[test]
fn nats_logs_in_to_the_triggers_account() {
    let global = convert("nats-jetstream", &format!("{NATS}, account: $G"), "");
    assert_eq!(global.settings, json!({"url": "nats://nats.shop:4222"}));
    assert_eq!((global.keys, global.target), (json!({"stream": "CLICKS", "consumer": "counter"}), Some(10.0)));
    let named = convert("nats-jetstream", &format!("{NATS}, account: SHOP"), "");
    assert_eq!(named.settings["credentials"], file("web/t-credentials"));
}

#[test]
fn an_external_scaler_gets_all_its_metadata() {
    let metadata = "scalerAddress: 'dns:///scaler.shop:9090', org: shop, empty: '', shift: 'a<<1', apiToken: hunter2,
        db: 'redis://:hunter2@db', store: 'Host=a;Pwd=hunter2', passwordFromEnv: PASSWORD";
    let converted = convert("external", metadata, &secrets(&["caCert"]));
    let hidden = json!({
        "shift": "a<<1",
        "apiToken": file("web/t-apiToken"),
        "db": file("web/t-db"),
        "store": file("web/t-store"),
        "passwordFromEnv": file("env/password"),
    });
    let settings = json!({"url": "https://scaler.shop:9090", "tls": {"ca": file("login/caCert")}, "metadata": hidden});
    assert_eq!(converted.settings, settings);
    let plain = json!({"scalerAddress": "dns:///scaler.shop:9090", "org": "shop", "empty": ""});
    assert_eq!(converted.keys, json!({"name": "web", "namespace": "shop", "metadata": plain}));
    assert_eq!(converted.target, Some(2.5));
}

#[test]
fn what_would_give_another_number_is_refused() {
    let rabbitmq = "host: 'http://me:hunter2@mq.shop', queueName: mail";
    let cases = [
        ("kafka", "bootstrapServers: 'a:1', consumerGroup: g".into(), "names no topic"),
        ("kafka", format!("{KAFKA}, partitionLimitation: '1-3'"), "partitionLimitation"),
        ("kafka", format!("{KAFKA}, ensureEvenDistributionOfPartitions: 'true'"), "fewer replicas"),
        ("kafka", format!("{KAFKA}, sasl: gssapi"), "Kerberos"),
        ("kafka", format!("{KAFKA}, sasl: oauthbearer, saslTokenProvider: aws_msk_iam"), "MSK"),
        ("kafka", KAFKA.replace("a.shop", "me:hunter2@a.shop"), "HOST:PORT"),
        ("rabbitmq", format!("{rabbitmq}, mode: MessageRate, value: '1'"), "no rates"),
        ("rabbitmq", format!("{rabbitmq}, useRegex: 'true', operation: max"), "operation max"),
        ("rabbitmq", format!("{rabbitmq}, value: '1'"), "mode and value"),
        ("postgresql", format!("{POSTGRES}, connection: 'postgres://me:hunter2@db/a?search_path=b'"), "a parameter"),
        ("postgresql", format!("{POSTGRES}, connection: 'host=a,b dbname=c'"), "not one name"),
        ("kafka", KAFKA.replace("topic: orders", "topicFromEnv: PASSWORD"), "the Secret env"),
        ("mysql", "connectionString: 'me:hunter2@tcp(db)/a?time_zone=x'".into(), "a parameter"),
        ("mysql", "connectionString: 'me:hunter2@unix(/tmp/s)/a'".into(), "is not USER"),
        ("aws-sqs-queue", format!("{SQS}, scaleOnDelayed: 'true'"), "scaleOnDelayed"),
        ("aws-sqs-queue", SQS.into(), "neither an access key"),
        ("prometheus", format!("{PROMETHEUS}, credentialsFromEnv: PASSWORD"), "key file"),
        ("prometheus", format!("{PROMETHEUS}, identityOwner: operator"), "no awsRegion"),
        ("external", "scalerAddress: 'unix:///tmp/s'".into(), "HOST:PORT"),
    ];
    for (kind, metadata, reason) in cases {
        let Err(Unfit(cause)) = try_convert(kind, &metadata, "") else { panic!("{metadata} converts") };
        assert!(cause.contains(reason) && !cause.contains("hunter2"), "{metadata}: {cause}");
    }
}

#[test]
fn a_build_without_the_source_says_so() {
    let mut notes = Notes::default();
    let imported = super::import(Kinds::default(), &input("kafka", KAFKA, ""), Options::default(), &mut notes);
    assert!(notes.to_string().contains("left out: it needs the kafka source, which this build"), "{notes}");
    assert_eq!(imported.unwrap().hpas, "");
}
