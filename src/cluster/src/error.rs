//! kube's errors, as one line for people.

use std::error::Error;

use kube::client::AuthError;
use tidegauge_source::text;

const MAX_MESSAGE_CHARS: usize = 400;

/// One line: kube-apiserver's own message, or the root cause of not reaching it.
pub fn describe(error: &kube::Error) -> String {
    if let Some(message) = causes(error).find_map(|cause| failed_login(cause.downcast_ref()?)) {
        return text::one_line(&message, MAX_MESSAGE_CHARS);
    }
    let message = match error {
        kube::Error::Api(status) => status.message.clone(),
        kube::Error::Service(_) | kube::Error::HyperError(_) => {
            format!("cannot reach kube-apiserver: {}", causes(error).last().unwrap_or(error))
        }
        _ => error.to_string(),
    };
    text::one_line(&message, MAX_MESSAGE_CHARS)
}

fn causes(error: &kube::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(Some(error as &dyn Error), |&cause| cause.source())
}

/// Our own words for the errors in which kube quotes a login plugin's output, which may hold a token.
fn failed_login(error: &AuthError) -> Option<String> {
    let problem = match error {
        AuthError::AuthExecRun { cmd, out } => {
            let program = cmd.split_whitespace().next().unwrap_or_default();
            format!("{program} failed ({})", out.status)
        }
        AuthError::AuthExecParse(_) | AuthError::ParseTokenKey(_) => "printed no valid credential".into(),
        _ => return None,
    };
    Some(format!("the kubeconfig's login plugin {problem}; run it by hand to see its output"))
}
