use std::time::Duration;

use super::service::{Service, Tally};

fn at(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

#[test]
fn a_backlog_builds_until_new_pods_are_ready_and_then_drains() {
    let mut service = Service::new(1, 100.0, at(30));
    service.scale_to(4);
    service.run_until(at(60), 200.0);
    // One pod does half of what comes, so the oldest job's wait passes 0.5 s at 1 s and is 15 s at 30 s.
    // Four pods then take a second off it each second.
    let Tally { slow_seconds, longest_wait, pod_minutes, .. } = service.tally;
    assert!((slow_seconds - 43.5).abs() <= 0.2, "{slow_seconds}");
    assert_eq!((longest_wait, pod_minutes, service.backlog, service.arrived), (15.0, 4.0, 0.0, 12_000.0));
}

#[test]
fn a_scale_down_takes_starting_pods_first() {
    let mut service = Service::new(5, 100.0, at(30));
    service.scale_to(8);
    service.scale_to(6);
    assert_eq!(service.ready, 5);
    service.run_until(at(30), 0.0);
    assert_eq!(service.ready, 6);
    service.scale_to(2);
    service.scale_to(3);
    assert_eq!((service.ready, service.tally.reversals), (2, 2));
}
