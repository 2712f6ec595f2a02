//! A workload at zero replicas, and an HPA that is allowed to take it there.

use tidegauge_hpa::Autoscaler;

use super::finding::{Code, Finding};
use super::status::ControllerView;

/// For a workload at zero: the error says why its HPA is switched off.
pub fn require_waking(
    autoscaler: &Autoscaler,
    controller: &ControllerView,
    scaled_object: Option<&str>,
) -> Result<(), Finding> {
    let Autoscaler { scale_target: target, min_replicas, .. } = autoscaler;
    // Before 1.36 `minReplicas: 0` is enough, and from then on the controller says that it has stopped.
    if controller.has_scaled_to_zero() || (*min_replicas == 0 && !controller.gives_reason("ScalingDisabled")) {
        return Ok(());
    }
    if let Some(name) = scaled_object {
        let cause = format!(
            "{target} is at zero replicas, where KEDA keeps it while the ScaledObject {name} is idle or paused"
        );
        let fix = format!("if it should run, see its triggers and annotations: kubectl describe scaledobject {name}");
        return Err(Finding::note(Code::ZeroReplicas, cause).with_fix(fix));
    }
    let mut cause = format!("{target} is scaled to zero replicas, which switches its HPA off");
    if *min_replicas == 0 {
        cause.push_str(
            ": from Kubernetes 1.36, an HPA wakes only what it took to zero itself, and only while \
             kube-controller-manager has the feature gate HPAScaleToZero",
        );
    }
    Err(Finding::fault(
        Code::ZeroReplicas,
        cause,
        format!("kubectl scale {target} --replicas={}", min_replicas.max(&1)),
    ))
}

pub fn stuck_by_policy(autoscaler: &Autoscaler) -> Option<Finding> {
    if autoscaler.min_replicas > 0 || !autoscaler.scales_up_by_percent() {
        return None;
    }
    Some(Finding::fault(
        Code::Policy,
        "with minReplicas: 0 the workload never leaves zero: it scales up by Percent, and any percentage of 0 is 0",
        "add a policy of type Pods to behavior.scaleUp.policies, with selectPolicy: Max",
    ))
}

/// What `check` cannot see of the cluster, and what keeps the last pod.
pub fn needs(autoscaler: &Autoscaler) -> Vec<Finding> {
    if autoscaler.min_replicas > 0 {
        return Vec::new();
    }
    let mut notes = vec![Finding::note(
        Code::ZeroReplicas,
        "minReplicas: 0 needs Kubernetes 1.37, or the feature gate HPAScaleToZero on kube-apiserver and \
         kube-controller-manager. Deploy the workload with 1 replica or more: from 1.36, an HPA wakes only what it took \
         to zero itself",
    )];
    for metric in autoscaler.metrics.iter().filter(|metric| metric.is_per_pod()) {
        let cause = format!(
            "{} is measured on the pods, so it keeps the last one unless it is 0; only an External or Object metric \
             wakes the workload",
            metric.name
        );
        notes.push(Finding::note(Code::ZeroReplicas, cause));
    }
    notes
}
