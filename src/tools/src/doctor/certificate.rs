//! An APIService's `caBundle`, and KEDA's claim on it.
//!
//! With `--enable-cert-rotation`, KEDA's operator watches the external metrics APIService by name. After every change
//! it writes its own CA into `caBundle`, whichever Service the object points at.

use k8s_openapi::api::authorization::v1::ResourceAttributes;

use super::adapter::{Adapter, Backend, EXTERNAL};
use super::finding::{Code, Finding};
use super::rights::access;
use tidegauge_cluster::inspect::{Inspector, ServiceAccount};
use tidegauge_cluster::pod::{Deployment, List};
use tidegauge_kit::pem;
use x509_parser::x509::X509Name;

const KEDA_OPERATORS: &str = "/apis/apps/v1/deployments?labelSelector=app%3Dkeda-operator";
const KEDA_ORGANIZATION: &str = "KEDAORG";
/// How the name of a CA starts that `tidegauge serve --service` made.
const OWN_AUTHORITY: &str = "tidegauge CA ";
const TAKE_OVER: &str =
    "helm upgrade tidegauge CHART --reuse-values --set apis.takeOver=true --take-ownership --force-conflicts";

fn stop_keda() -> String {
    format!(
        "run KEDA's operator (2.20 or later) with --enable-apiservice-patching=false, which is \
         certificates.operator.apiServicePatching.enabled=false in its chart. Every `helm upgrade` of KEDA points the \
         APIService back at KEDA, so follow it at once with: {TAKE_OVER}"
    )
}

fn take_back() -> String {
    format!("{TAKE_OVER}, now and after each upgrade of the other adapter")
}

/// The fault, if `message` says that kube-apiserver refused the adapter's certificate. The APIService stays
/// Available then, since its probe verifies nothing.
pub fn rejected(adapter: &Adapter, message: &str) -> Option<Finding> {
    if !message.contains("error trying to reach service") {
        return None;
    }
    let cause = &message[message.find("x509: ")?..];
    let (name, owner) = (adapter.name(), adapter.owner());
    let backend = adapter.backend.as_ref();
    if backend.is_some_and(|backend| !backend.name.contains("keda") && has_keda_authority(backend)) {
        let cause = format!("KEDA's operator has put its own CA into the caBundle of {name}, which points at {owner}");
        return Some(Finding::fault(Code::KedaOverwritesCaBundle, cause, stop_keda()));
    }
    if adapter.is_tidegauge == Some(false) && backend.is_some_and(has_own_authority) {
        let cause = format!(
            "the APIService {name} has tidegauge's CA but points at {owner}, as after a `helm upgrade` of that adapter, \
             so every HPA that uses it fails: {cause}"
        );
        return Some(Finding::fault(Code::ApiTakenBack, cause, take_back()));
    }
    let annotations = backend.and_then(|backend| backend.registration.metadata.annotations.as_ref());
    let injected = annotations.into_iter().flatten().find(|(key, _)| key.starts_with("cert-manager.io/inject-ca-from"));
    let fix = match injected {
        _ if cause.contains("expired") => "renew the adapter's certificate, and check the clocks".into(),
        _ if cause.contains("valid for") => "issue the adapter's certificate for the name SERVICE.NAMESPACE.svc".into(),
        Some((key, source)) => format!("cert-manager fills it from {source}; correct or remove the annotation {key}"),
        None => {
            "set caBundle to the CA that signed the adapter's certificate; `tidegauge serve --service` does that itself"
                .into()
        }
    };
    // With a certificate from elsewhere, nothing tells that the bundle is tidegauge's.
    let fix = match adapter.is_tidegauge {
        Some(true) => fix,
        _ => format!("{fix}. If tidegauge had taken this APIService over: {}", take_back()),
    };
    let cause = format!("the caBundle of the APIService {name} does not verify the certificate of {owner}: {cause}");
    Some(Finding::fault(Code::WrongCaBundle, cause, fix))
}

/// While KEDA and tidegauge overwrite each other, the bundle is right half of the time. So this looks at the operator.
pub async fn require_keda_at_rest(
    cluster: &Inspector,
    backend: &Backend,
    findings: &mut Vec<Finding>,
) -> Result<(), Finding> {
    // kube-apiserver refuses a bundle beside this flag, and behind KEDA's own Service its CA may be the right one.
    let skips_verification = backend.registration.spec.as_ref().and_then(|spec| spec.insecure_skip_tls_verify);
    if skips_verification == Some(true) || backend.name.contains("keda") {
        return Ok(());
    }
    let unchecked = |unread| Finding::unchecked("whether KEDA's operator overwrites the caBundle", unread);
    let operators = match cluster.get::<List<Deployment>>(KEDA_OPERATORS).await {
        Ok(operators) => operators.items,
        Err(unread) => {
            let has_keda = cluster.versions("keda.sh").await.is_ok();
            if has_keda {
                findings.push(unchecked(unread));
            }
            return Ok(());
        }
    };
    let name = format!("v1beta1.{EXTERNAL}");
    for account in operators.iter().filter_map(patching_account) {
        let update = ResourceAttributes {
            name: Some(name.clone()),
            ..access("update", "apiregistration.k8s.io", "apiservices")
        };
        match cluster.may(&account, update).await {
            Ok(false) => {}
            Ok(true) => {
                let cause = format!(
                    "KEDA's operator in namespace {} keeps writing its own CA into the caBundle of {name}, which points \
                     at the Service {backend}",
                    account.namespace
                );
                return Err(Finding::fault(Code::KedaOverwritesCaBundle, cause, stop_keda()));
            }
            Err(unread) => findings.push(unchecked(unread)),
        }
    }
    Ok(())
}

/// Who the operator runs as, if its flags make it write the bundle.
fn patching_account(operator: &Deployment) -> Option<ServiceAccount> {
    let pod = operator.spec.as_ref().filter(|spec| spec.replicas != Some(0))?.template.spec.as_ref()?;
    let flag = |name: &str| {
        let words =
            pod.containers.iter().flat_map(|container| container.command.iter().chain(&container.args).flatten());
        let value = words.filter_map(|word| word.strip_prefix(name)).next_back()?;
        Some(matches!(value.to_lowercase().as_str(), "" | "=true" | "=t" | "=1"))
    };
    let patches =
        flag("--enable-cert-rotation").unwrap_or(false) && flag("--enable-apiservice-patching").unwrap_or(true);
    if !patches {
        return None;
    }
    let name = pod.service_account_name.clone().unwrap_or_else(|| "default".into());
    Some(ServiceAccount { namespace: operator.metadata.namespace.clone()?, name })
}

fn has_keda_authority(backend: &Backend) -> bool {
    has_authority(backend, |name| {
        name.iter_organization().any(|part| part.as_str().is_ok_and(|part| part == KEDA_ORGANIZATION))
    })
}

fn has_own_authority(backend: &Backend) -> bool {
    has_authority(backend, |name| {
        name.iter_common_name().any(|part| part.as_str().is_ok_and(|part| part.starts_with(OWN_AUTHORITY)))
    })
}

fn has_authority(backend: &Backend, is_wanted: impl Fn(&X509Name<'_>) -> bool) -> bool {
    let bundle =
        backend.registration.spec.as_ref().and_then(|spec| pem::certificates(&spec.ca_bundle.as_ref()?.0).ok());
    let mut certificates = bundle.iter().flatten().filter_map(|der| x509_parser::parse_x509_certificate(der).ok());
    certificates.any(|(_, certificate)| is_wanted(certificate.subject()))
}
