//! Stands in for the HPA controller and for kube-apiserver's watch: it scales both copies, and tells the server.

use std::sync::Arc;
use std::time::Duration;

use tidegauge_cluster::hpa_status::HpaStatus;
use tidegauge_engine::{HpaWatch, WatchedHpa};
use tidegauge_hpa::{Autoscaler, Controller};
use tidegauge_server::Stories;
use tokio::time::{Instant, MissedTickBehavior, interval};

use super::coupons::{self, Coupons, DEMAND, NAMESPACE, SYNC_PERIOD, WAIT_GOAL_SECONDS};
use super::hpa_client::HpaClient;
use super::shop::Shop;

const WATCH_TRUSTED_FOR: Duration = Duration::from_secs(30);

/// Makes both HPAs known at once, and keeps them syncing.
pub fn start(shop: Arc<Shop>, client: HpaClient, stories: Arc<Stories>) {
    for autoscaler in [coupons::on_cpu(), coupons::on_tidegauge()] {
        report(&stories, &autoscaler, HpaStatus::default());
    }
    tokio::spawn(keep_syncing(shop, client, stories));
}

async fn keep_syncing(shop: Arc<Shop>, client: HpaClient, stories: Arc<Stories>) {
    let (on_cpu, on_tidegauge) = (coupons::on_cpu(), coupons::on_tidegauge());
    let mut cpu_controller = Controller::new(&on_cpu);
    let mut tidegauge_controller = Controller::new(&on_tidegauge);
    let sync = |autoscaler: &Autoscaler, controller: &mut Controller<'_>, copy: &mut Coupons, total: Option<f64>| {
        report(&stories, autoscaler, copy.sync(controller, &autoscaler.metrics[0], total));
        stories.record_wait(NAMESPACE, &autoscaler.name, copy.service.wait(), WAIT_GOAL_SECONDS);
    };
    let mut syncs = interval(SYNC_PERIOD);
    syncs.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        syncs.tick().await;
        let demand = client.ask((NAMESPACE, DEMAND)).await;
        let mut copies = shop.copies();
        let cpu = copies.on_cpu.cpu();
        sync(&on_cpu, &mut cpu_controller, &mut copies.on_cpu, Some(cpu));
        sync(&on_tidegauge, &mut tidegauge_controller, &mut copies.on_tidegauge, demand);
    }
}

fn report(stories: &Stories, autoscaler: &Autoscaler, status: HpaStatus) {
    let watched = WatchedHpa { autoscaler: autoscaler.clone(), replicas: status.replicas() };
    stories.observe(NAMESPACE, &autoscaler.name, Some((autoscaler, status)));
    stories.engine().set_hpa(NAMESPACE, &autoscaler.name, Some(watched));
    stories.engine().hpas().set_watch(HpaWatch::CurrentUntil(Instant::now() + WATCH_TRUSTED_FOR));
}
