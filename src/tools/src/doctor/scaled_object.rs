//! The ScaledObject that owns an HPA. KEDA undoes any change to such an HPA, so a fix has to go to its owner.

use k8s_openapi::api::autoscaling::v2::HorizontalPodAutoscaler;

/// KEDA puts it on each of its HPAs.
const NAME_LABEL: &str = "scaledobject.keda.sh/name";

/// The name of the ScaledObject that KEDA made this HPA from.
pub fn owner_of(hpa: &HorizontalPodAutoscaler) -> Option<&str> {
    let mut owners = hpa.metadata.owner_references.iter().flatten();
    match owners.find(|owner| owner.kind == "ScaledObject" && owner.api_version.starts_with("keda.sh/")) {
        Some(owner) => Some(&owner.name),
        None => hpa.metadata.labels.as_ref()?.get(NAME_LABEL).map(String::as_str),
    }
}
