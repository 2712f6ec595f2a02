//! The cases that run on a real cluster. They share it, since starting it costs more than all of them.

mod access;
mod age;
mod lag;

use serde_json::{Value, json};
use tidegauge_lab::{Kafka, KafkaListener, eventually};

use crate::support::{Reader, assert_says, keys, value};

/// The cluster, and a source that may describe every topic and group and do nothing else.
struct Cluster {
    kafka: Kafka,
    reader: Reader,
}

macro_rules! run_cases {
    ($cluster:expr, $($case:path),* $(,)?) => {
        $(
            println!("{}", stringify!($case));
            $case($cluster).await;
        )*
    };
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Kafka: tests/run --slow"]
async fn reads_a_real_cluster() {
    let kafka = Kafka::start(2).await;
    kafka.allow_describing_topic("reader", "*").await;
    kafka.allow_describing_group("reader", "*").await;
    let brokers = [2, 1].map(|id| kafka.address(id, KafkaListener::Sasl));
    let reader = Reader::new(json!({"brokers": brokers, "sasl": login("SCRAM-SHA-512", Kafka::PASSWORD.into())}));
    let cluster = Cluster { kafka, reader };
    run_cases!(
        &cluster,
        lag::adds_up_partitions_and_topics,
        lag::partitions_that_were_never_written_have_none,
        lag::a_misspelt_group_is_an_error_and_a_new_one_no_data,
        lag::a_partition_with_no_commit_makes_a_lower_bound,
        lag::expired_records_do_not_count,
        lag::a_stuck_consumer_keeps_its_lag,
        lag::is_not_capped_at_the_partitions,
        lag::in_one_partition_is_whole_and_gets_a_warning,
        lag::warns_when_each_partition_has_its_consumer,
        lag::a_transaction_marker_is_no_work,
        lag::an_open_transaction_counts_by_isolation_level,
        lag::a_commit_past_the_end_is_an_error,
        age::is_that_of_the_oldest_unread_record,
        age::follows_compaction_while_lag_is_an_upper_bound,
        age::skips_the_marker_of_an_old_transaction,
        age::is_a_lower_bound_behind_a_record_from_the_future,
        access::every_mechanism_logs_in_and_rotates,
        access::fetches_its_token_with_client_credentials,
        access::tls_checks_both_sides,
        access::a_wrong_listener_names_the_missing_setting,
        access::describe_is_all_that_it_needs,
        access::creates_no_topic,
        survives_the_loss_of_a_leader_and_coordinator,
    );
}

fn login(mechanism: &str, password: Value) -> Value {
    json!({"mechanism": mechanism, "username": "reader", "password": password})
}

impl Cluster {
    /// A topic and a group of one name. Each partition is given as its records and the group's offset.
    async fn seed(&self, name: &str, partitions: &[(i32, Option<i64>)]) {
        self.kafka.create_topic(name, partitions.len() as i32).await;
        for (index, &(records, committed)) in (0..).zip(partitions) {
            if records > 0 {
                self.kafka.produce(name, index, records, 0).await;
            }
            if let Some(offset) = committed {
                self.kafka.commit(name, name, index, offset).await;
            }
        }
    }
}

/// It ends broker 2, so it runs last.
async fn survives_the_loss_of_a_leader_and_coordinator(Cluster { kafka, reader }: &Cluster) {
    let mut group = String::from("moved");
    while kafka.coordinator(&group).await != 2 {
        group.push('a');
    }
    for (topic, brokers) in [("replicated", &[2, 1][..]), ("single", &[2])] {
        kafka.create_topic_on(topic, brokers, &[]).await;
        kafka.produce(topic, 0, 50, 0).await;
        kafka.commit(&group, topic, 0, 8).await;
    }
    let replicated = keys("replicated", json!({"group": group}));
    let both = json!({"group": group, "topic": ["replicated", "single"]});
    assert_eq!(reader.value(&both).await, 84.0);

    kafka.process(2).kill();
    // Until the election, every reading is an error. The first one after it is right.
    let reading = eventually("a new leader", async || reader.read(&replicated).await).await;
    assert_eq!(value(&reading), 42.0);
    assert_eq!(kafka.coordinator(&group).await, 1);
    assert_says(reader.error(&both).await, "partition 0 of topic single has no leader");
}
