//! A real Apache Kafka cluster. `tests/setup/kafka.sh` installs it.

mod driver;

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

pub use driver::Transaction;

use crate::{Authority, Process, free_port, program, run, scratch, write_file};

const CLUSTER_ID: &str = "dGlkZWdhdWdlLWxhYi0wMQ";
/// A short life needs no optimizing compiler, and tests share few cores.
const JAVA_OPTIONS: [&str; 4] = ["-Xmx256m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"];

/// The ports that each broker listens on.
#[derive(Clone, Copy)]
pub enum KafkaListener {
    /// No TLS, no login, and every right.
    Open,
    /// PLAIN, SCRAM and OAUTHBEARER with unsigned tokens, without TLS.
    Sasl,
    /// The same logins over TLS.
    SaslTls,
    /// A client certificate, whose common name is the user.
    MutualTls,
}

/// Brokers on 127.0.0.1, numbered from 1. The first is also the controller.
pub struct Kafka {
    /// Signs the brokers' certificate, and those that they accept from clients.
    pub ca: Authority,
    nodes: Vec<Node>,
    _directory: TempDir,
}

struct Node {
    process: Process,
    ports: [u16; 4],
}

impl Kafka {
    /// The password of the users `reader` (PLAIN and SCRAM) and `newcomer` (PLAIN). Neither has a right at first.
    pub const PASSWORD: &str = "pässwörd with spaces";

    pub async fn start(brokers: usize) -> Self {
        let directory = scratch();
        let ca = Authority::new("kafka");
        let pair = ca.server(&["127.0.0.1", "kafka.test"]);
        write_file(&directory, "broker.pem", pair.key + &pair.certificate);
        ca.write(&directory, "ca");

        let controller_port = free_port();
        let mut nodes = Vec::new();
        for id in 1..=brokers {
            let ports = [free_port(), free_port(), free_port(), free_port()];
            let config = format!("{id}.properties");
            write_file(&directory, &config, properties(id, ports, controller_port, brokers));
            format_storage(directory.path(), id, &config).await;
            let mut command = java(directory.path(), "kafka.Kafka");
            command.arg(&config);
            nodes.push(Node { process: Process::spawn(command, directory.path().join(format!("{id}.log"))), ports });
        }
        for node in &nodes {
            node.process.wait_for_log("Kafka Server started").await;
        }
        Self { ca, nodes, _directory: directory }
    }

    /// `127.0.0.1:PORT` of a broker.
    pub fn address(&self, id: usize, listener: KafkaListener) -> String {
        format!("127.0.0.1:{}", self.nodes[id - 1].ports[listener as usize])
    }

    pub fn process(&self, id: usize) -> &Process {
        &self.nodes[id - 1].process
    }
}

fn java(directory: &Path, class: &str) -> Command {
    let mut command = Command::new(program("java-with-kafka"));
    command.current_dir(directory).env("LC_ALL", "C.UTF-8").args(JAVA_OPTIONS).arg(class);
    command
}

async fn format_storage(directory: &Path, id: usize, config: &str) {
    if id > 1 {
        // This is all that the tool would write for a mere broker, and it saves starting a JVM.
        let storage = directory.join(format!("data-{id}"));
        fs::create_dir(&storage).expect("a data directory");
        write_file(storage, "meta.properties", format!("version=1\ncluster.id={CLUSTER_ID}\nnode.id={id}\n"));
        return;
    }
    let mut command = java(directory, "kafka.tools.StorageTool");
    command.args(["format", "--cluster-id", CLUSTER_ID, "--config", config]);
    for mechanism in ["SCRAM-SHA-256", "SCRAM-SHA-512"] {
        command.arg("--add-scram").arg(format!("{mechanism}=[name=reader,password={}]", Kafka::PASSWORD));
    }
    run(&mut command.into(), "").await.success();
}

fn properties(id: usize, [open, sasl, sasl_tls, mutual_tls]: [u16; 4], controller: u16, brokers: usize) -> String {
    let advertised = format!(
        "OPEN://127.0.0.1:{open},SASL://127.0.0.1:{sasl},SASLTLS://127.0.0.1:{sasl_tls},MUTUAL://127.0.0.1:{mutual_tls}"
    );
    let role = match id {
        1 => format!("process.roles=broker,controller\nlisteners={advertised},CONTROLLER://127.0.0.1:{controller}"),
        _ => format!("process.roles=broker\nlisteners={advertised}"),
    };
    let logins = logins("sasl") + &logins("sasltls");
    format!(
        "{role}
        node.id={id}
        log.dirs=data-{id}
        advertised.listeners={advertised}
        controller.quorum.voters=1@127.0.0.1:{controller}
        controller.listener.names=CONTROLLER
        inter.broker.listener.name=OPEN
        listener.security.protocol.map=CONTROLLER:PLAINTEXT,OPEN:PLAINTEXT,SASL:SASL_PLAINTEXT,SASLTLS:SASL_SSL,MUTUAL:SSL

        authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
        super.users=User:ANONYMOUS
        {logins}
        ssl.keystore.type=PEM
        ssl.keystore.location=broker.pem
        ssl.truststore.type=PEM
        ssl.truststore.location=ca.crt
        ssl.principal.mapping.rules=RULE:^CN=(.*)$/$1/,DEFAULT
        listener.name.mutual.ssl.client.auth=required

        offsets.topic.num.partitions={brokers}
        offsets.topic.replication.factor={brokers}
        transaction.state.log.num.partitions=1
        transaction.state.log.replication.factor=1
        transaction.state.log.min.isr=1
        group.initial.rebalance.delay.ms=0
        num.network.threads=1
        num.io.threads=2
        log.index.size.max.bytes=4096
        log.initial.task.delay.ms=0
        log.retention.check.interval.ms=500
        log.cleaner.backoff.ms=500
        log.cleaner.dedupe.buffer.size=2000000
        "
    )
}

fn logins(listener: &str) -> String {
    // Java reads a properties file as Latin-1.
    let password: String = Kafka::PASSWORD.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
    let prefix = format!("listener.name.{listener}");
    let modules = "org.apache.kafka.common.security";
    format!(
        r#"{prefix}.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
        {prefix}.plain.sasl.jaas.config={modules}.plain.PlainLoginModule required \
            user_reader="{password}" user_newcomer="{password}";
        {prefix}.scram-sha-256.sasl.jaas.config={modules}.scram.ScramLoginModule required;
        {prefix}.scram-sha-512.sasl.jaas.config={modules}.scram.ScramLoginModule required;
        {prefix}.oauthbearer.sasl.jaas.config={modules}.oauthbearer.OAuthBearerLoginModule required \
            unsecuredLoginStringClaim_sub="broker";
        "#
    )
}
