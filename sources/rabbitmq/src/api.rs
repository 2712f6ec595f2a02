//! The calls to the management API.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tidegauge_kit::client::{Endpoint, Reply, Request, StatusCode};
use tidegauge_source::{ErrorKind, SourceError};

use crate::queue::{Queue, View};

/// The most that the broker allows.
const PAGE_SIZE: usize = 500;
const MAX_QUEUES: usize = 10_000;
/// Room for 8 KiB about each queue of a page.
const MAX_REPLY_MIB: usize = 4;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

const LIVE_COUNTS: &str = "disable_stats=true&enable_queue_totals=true\
                           &columns=name,vhost,type,state,messages_ready,messages_unacknowledged";
const STATISTICS: &str = "columns=name,vhost,type,state,messages_ready,head_message_timestamp,arguments";
/// From the broker's definitions, with no call to a queue.
const NAMES: &str = "disable_stats=true&columns=name,vhost";

#[derive(Deserialize)]
struct Page {
    filtered_count: usize,
    items: Vec<Queue>,
}

/// One virtual host, in one view. Its calls have no common timeout.
pub struct VirtualHost<'a> {
    pub endpoint: &'a Endpoint,
    pub name: String,
    pub view: View,
}

impl VirtualHost<'_> {
    pub async fn queue(&self, name: &str) -> Result<Queue, SourceError> {
        let path = format!("/api/queues/{}/{}?{}", encode(&self.name), encode(name), self.fields());
        let queue: Queue = self.get(&path, "there is no such queue or virtual host").await?;
        self.check_owns(&queue)?;
        if !queue.is_quorum() || self.view == View::Statistics {
            return Ok(queue);
        }
        // Asked for one quorum queue, any node but its leader answers 0. A list is gathered from the leaders.
        let mut namesakes = self.list(&format!("^{}$", escape_for_pattern(name))).await?;
        namesakes.remove(name).ok_or_else(incomplete)
    }

    /// In the order of their names.
    pub async fn queues_that_match(&self, pattern: &str) -> Result<Vec<Queue>, SourceError> {
        let queues = self.list(pattern).await?;
        // A live list leaves out a queue that has crashed or is changing its leader, and does not say so.
        if self.view == View::Live && self.page(pattern, NAMES, 1).await?.filtered_count != queues.len() {
            return Err(incomplete());
        }
        Ok(queues.into_values().collect())
    }

    async fn list(&self, pattern: &str) -> Result<BTreeMap<String, Queue>, SourceError> {
        let first = self.page(pattern, self.fields(), 1).await?;
        let total = first.filtered_count;
        if total > MAX_QUEUES {
            let message = format!("the pattern matches more than {MAX_QUEUES} queues; narrow it");
            return Err(SourceError::new(ErrorKind::TooLarge, message));
        }
        let mut pages = vec![first];
        for number in 2..=total.div_ceil(PAGE_SIZE) {
            pages.push(self.page(pattern, self.fields(), number).await?);
        }

        let mut queues = BTreeMap::new();
        for page in pages {
            // A queue that comes or goes between two calls shifts the others from one page to the next.
            if page.filtered_count != total {
                return Err(incomplete());
            }
            for queue in page.items {
                self.check_owns(&queue)?;
                queues.insert(queue.name.clone(), queue);
            }
        }
        if queues.len() != total {
            return Err(incomplete());
        }
        Ok(queues)
    }

    /// Without `page`, the broker would ignore the pattern.
    async fn page(&self, pattern: &str, fields: &str, number: usize) -> Result<Page, SourceError> {
        let (vhost, pattern) = (encode(&self.name), encode(pattern));
        let path =
            format!("/api/queues/{vhost}?{fields}&use_regex=true&name={pattern}&page={number}&page_size={PAGE_SIZE}");
        let page: Page = self.get(&path, "there is no such virtual host").await?;
        if page.items.len() > PAGE_SIZE {
            return Err(SourceError::new(ErrorKind::TooLarge, "a page has more queues than were asked for"));
        }
        Ok(page)
    }

    fn fields(&self) -> &'static str {
        match self.view {
            View::Live => LIVE_COUNTS,
            View::Statistics => STATISTICS,
        }
    }

    /// For the name `detailed`, the API lists the queues of every virtual host.
    fn check_owns(&self, queue: &Queue) -> Result<(), SourceError> {
        if queue.vhost != self.name {
            return Err(SourceError::new(ErrorKind::BadReply, "the reply has queues of another virtual host"));
        }
        Ok(())
    }

    async fn get<T: DeserializeOwned + Send + 'static>(
        &self,
        path: &str,
        when_not_found: &str,
    ) -> Result<T, SourceError> {
        let request = Request::get(self.endpoint.url(path)?, "application/json");
        let reply = self.endpoint.send_for_at_most(request, MAX_REPLY_MIB).await?;
        if reply.status != StatusCode::OK {
            let path = path.split('?').next().unwrap_or_default();
            let error = refusal(&reply, when_not_found);
            return Err(SourceError::new(error.kind(), format!("{}{path}: {error}", self.endpoint.address())));
        }
        reply.parse(|reply| reply.json()).await?
    }
}

/// In the broker's regular expressions, a backslash makes any punctuation stand for itself. `<` and `>` need none.
pub fn escape_for_pattern(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if character.is_ascii_punctuation() && !matches!(character, '<' | '>') {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

fn refusal(reply: &Reply, when_not_found: &str) -> SourceError {
    let error = reply.error();
    let advice = match reply.status {
        StatusCode::NOT_FOUND => format!("{when_not_found}, or url is not the management API"),
        // Only the broker's own words tell this from other bad requests.
        StatusCode::BAD_REQUEST if error.to_string().contains("Pagination") => {
            "the pattern is not a regular expression, or queues went while their list was read".into()
        }
        StatusCode::UNAUTHORIZED => {
            "check the password, and that the user has the tag management and permissions in the virtual host".into()
        }
        _ => return error,
    };
    SourceError::new(error.kind(), format!("{error}; {advice}"))
}

fn incomplete() -> SourceError {
    SourceError::new(ErrorKind::Partial, "the list of queues is incomplete, or changed while it was read")
}
