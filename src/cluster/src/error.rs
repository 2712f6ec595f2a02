//! kube's errors, as one line for people.

use std::error::Error;

use tidegauge_source::text;

const MAX_MESSAGE_CHARS: usize = 400;

/// One line: kube-apiserver's own message, or the root cause of not reaching it.
pub fn describe(error: &kube::Error) -> String {
    let message = match error {
        kube::Error::Api(status) => status.message.clone(),
        kube::Error::Service(_) | kube::Error::HyperError(_) => {
            let causes = std::iter::successors(Some(error as &dyn Error), |&cause| cause.source());
            format!("cannot reach kube-apiserver: {}", causes.last().unwrap_or(error))
        }
        _ => error.to_string(),
    };
    text::one_line(&message, MAX_MESSAGE_CHARS)
}
