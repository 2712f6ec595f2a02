//! Triggers whose connection is in a Secret give KEDA's numbers on real servers.

use tidegauge_lab::Tidegauge;

use super::{BINARY, Imported, import_keda, scaled_object};

/// An authentication of this name, which takes `parameter` from that key of the Secret `login`.
fn authentication(name: &str, parameter: &str) -> String {
    let entry = format!("{{parameter: {parameter}, name: login, key: {name}}}");
    format!("---\n{{kind: TriggerAuthentication, metadata: {{name: {name}}}, spec: {{secretTargetRef: [{entry}]}}}}\n")
}

/// Serves the config with these keys in its copy of the Secret `login`, which is all that says where to connect.
async fn serve(imported: &Imported, keys: &[(&str, String)]) -> Tidegauge {
    let mut builder = Tidegauge::builder(BINARY, &imported.config.replace("/run/secrets/shop.login/", "./"));
    for (key, value) in keys {
        builder = builder.file(key, value);
    }
    builder.standalone().await
}

#[tokio::test(flavor = "multi_thread")]
#[cfg(feature = "postgres")]
#[ignore = "needs PostgreSQL: tests/setup/sql.sh"]
async fn postgres_is_read_through_either_form_of_connection() {
    let postgres = tidegauge_lab::Postgres::start().await;
    let tables = "create table tasks as select n % 3 = 0 as done from generate_series(1, 30) n;
        create user reader password 'hunter2 @/'; grant select on tasks to reader";
    postgres.run("postgres", tables).await;

    let query = "query: select count(*) from tasks where not done, targetQueryValue: '5'";
    let triggers = format!(
        "triggers: [{{type: postgresql, name: url, metadata: {{{query}}}, authenticationRef: {{name: url}}}},
          {{type: postgresql, name: keywords, metadata: {{{query}, connectionFromEnv: keywords}}}}]"
    );
    let workload = "---
kind: Deployment
metadata: {name: web, namespace: shop}
spec: {template: {spec: {containers: [{envFrom: [{secretRef: {name: login}}]}]}}}
";
    let input = [scaled_object("shop/web", &triggers), authentication("url", "connection"), workload.into()];
    let imported = import_keda(&input.concat()).await;
    imported.says(&["1 fully"]);

    let url = format!("{}?sslmode=disable", postgres.url("reader:hunter2%20%40%2F", "postgres"));
    let keywords = format!(
        "host=127.0.0.1 port={} user=reader password='hunter2 @/' dbname=postgres sslmode=disable",
        postgres.port
    );
    let server = serve(&imported, &[("url", url), ("keywords", keywords)]).await;
    server.wait_for_total("shop", "shop_web_url", 20.0).await;
    server.wait_for_total("shop", "shop_web_keywords", 20.0).await;
}

#[tokio::test(flavor = "multi_thread")]
#[cfg(feature = "rabbitmq")]
#[ignore = "slow: run tests/run --slow"]
async fn rabbitmq_is_read_in_the_virtual_host_of_its_url() {
    use serde_json::json;
    use tidegauge_lab::RabbitMq;

    let broker = RabbitMq::start().await;
    broker.add_vhost("shop").await;
    broker.admit(RabbitMq::READER, "shop").await;
    for (vhost, messages) in [("%2F", 5), ("shop", 9)] {
        broker.declare(vhost, "mail", json!({})).await;
        broker.publish(vhost, "mail", messages, json!({})).await;
    }
    let _worker = broker.hold_one("mail").await;

    let cases = [
        ("all", "root", "protocol: http", 5.0),
        ("ready", "root", "excludeUnacknowledged: 'true'", 4.0),
        ("in-url", "shop", "protocol: http", 9.0),
        ("overridden", "shop", "protocol: http, vhostName: /", 5.0),
    ];
    let triggers = cases.map(|(name, login, more, _)| {
        let metadata = format!("queueName: mail, mode: QueueLength, value: '2', {more}");
        format!("{{type: rabbitmq, name: {name}, metadata: {{{metadata}}}, authenticationRef: {{name: {login}}}}}")
    });
    let object = scaled_object("shop/web", &format!("triggers: [{}]", triggers.join(", ")));
    let imported =
        import_keda(&[object, authentication("root", "host"), authentication("shop", "host")].concat()).await;
    imported.says(&["1 fully"]);

    let root = broker.url().replace("://", &format!("://{}:{}@", RabbitMq::READER, RabbitMq::PASSWORD));
    let server = serve(&imported, &[("shop", format!("{root}/shop")), ("root", root)]).await;
    for (name, _, _, expected) in cases {
        server.wait_for_total("shop", &format!("shop_web_{name}"), expected).await;
    }
}
