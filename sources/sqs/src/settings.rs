//! The keys under `sources.NAME.sqs`.

use tidegauge_kit::client::{Auth, Endpoint, aws_url, check_aws_region, http_settings};
use tidegauge_source::SettingErrors;

const SERVICE: &str = "sqs";

http_settings! {
    /// Amazon SQS in one region.
    #[schemars(rename = "SqsSettings")]
    pub struct Settings {
        /// The region of the queues, such as `eu-west-1`.
        pub(crate) region: String,
        /// Another endpoint than the region's public one.
        url: Option<String>,
    }
}

impl Settings {
    pub(crate) fn endpoint(&self) -> Result<Endpoint, SettingErrors> {
        check_aws_region(&self.region)?;
        let mut errors = SettingErrors::default();
        let mut client = self.client();
        match &mut client.auth {
            Some(Auth::Aws(aws)) => {
                aws.service.get_or_insert_with(|| SERVICE.to_owned());
                if *aws.region.get_or_insert_with(|| self.region.clone()) != self.region {
                    errors.push("auth.aws.region", "this is not the source's region", "remove it");
                }
            }
            _ if self.url.is_none() => {
                errors.push("", "SQS needs a sign-in to AWS", "add one, such as auth: {aws: {podIdentity: {}}}");
            }
            _ => {}
        }
        let url = self.url.clone().unwrap_or_else(|| aws_url(SERVICE, &self.region));
        let endpoint = errors.keep(Endpoint::for_source(&url, &client));
        errors.or(endpoint)
    }
}
