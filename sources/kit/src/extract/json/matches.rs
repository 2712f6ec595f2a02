//! What a path finds in a document, and where it stops when it finds nothing.

use jsonpath_rust::parser::model::{Segment, Selector};
use tidegauge_source::SourceError;

use super::found::Match;
use super::path::Path;
use super::walk::Walker;

pub(super) struct Miss {
    pub why: String,
    /// The path reached the collection that it picks from, and there was nothing to pick: a count of zero.
    pub is_empty_collection: bool,
}

impl Walker {
    pub(super) fn all<'a>(&mut self, path: &Path, from: &Match<'a>) -> Result<Vec<Match<'a>>, SourceError> {
        self.follow(&path.query.segments, from)
    }

    /// As [`Self::all`], but a path that names one list stands for the items of that list.
    pub(super) fn items<'a>(&mut self, path: &Path, from: &Match<'a>) -> Result<Vec<Match<'a>>, SourceError> {
        let found = self.all(path, from)?;
        match found.as_slice() {
            [list] if path.is_definite() && list.value.is_list() => {
                self.follow(&[Segment::Selector(Selector::Wildcard)], list)
            }
            _ => Ok(found),
        }
    }

    /// Names the deepest step that matched, and what is there.
    pub(super) fn miss(&mut self, path: &Path, from: &Match) -> Result<Miss, SourceError> {
        let mut reached = vec![from.clone()];
        let mut failed_step = None;
        for step in &path.query.segments {
            let further = self.step(step, &reached, from.value)?;
            if further.is_empty() {
                failed_step = Some(step);
                break;
            }
            reached = further;
        }
        let first = &reached[0];
        // Where the step is the asker's namespace, the keys are the names of other tenants.
        let is_private =
            failed_step.zip(path.tenant.as_ref()).is_some_and(|(step, tenant)| step.to_string().contains(tenant));
        let contents = if is_private { format!("is {}", first.kind()) } else { first.contents() };
        let picks = failed_step.is_none_or(picks_from_collection);
        Ok(Miss {
            why: format!("{path} matches nothing: {} {contents}", first.place()),
            is_empty_collection: picks && reached.iter().all(|found| found.value.is_collection()),
        })
    }

    /// In `$.queues[*].depth`, says so if some queue has no `depth`: JSONPath itself would pass over it.
    pub(super) fn passed_over(
        &mut self,
        path: &Path,
        from: &Match,
        found: usize,
    ) -> Result<Option<String>, SourceError> {
        let steps = &path.query.segments;
        let Some(last) = steps.iter().rposition(|step| !is_definite(step)) else { return Ok(None) };
        let (picking, rest) = steps.split_at(last + 1);
        if rest.is_empty() || !picks_from_collection(&steps[last]) {
            return Ok(None);
        }
        let picked = self.follow(picking, from)?;
        if picked.len() <= found {
            return Ok(None);
        }
        for item in &picked {
            if self.follow(rest, item)?.is_empty() {
                return Ok(Some(format!("{path} leaves out {}, which {}", item.place(), item.contents())));
            }
        }
        Ok(None)
    }
}

impl Path {
    /// It can match one value at most.
    pub(super) fn is_definite(&self) -> bool {
        self.query.segments.iter().all(is_definite)
    }

    /// It looks at each value of a document once at most.
    pub(super) fn is_plain(&self) -> bool {
        let is_plain = |step: &Segment| matches!(step, Segment::Selector(one) if !matches!(one, Selector::Filter(_)));
        self.query.segments.iter().all(is_plain)
    }
}

fn is_definite(step: &Segment) -> bool {
    matches!(step, Segment::Selector(Selector::Name(_) | Selector::Index(_)))
}

fn picks_from_collection(step: &Segment) -> bool {
    matches!(step, Segment::Selector(Selector::Wildcard | Selector::Slice(..) | Selector::Filter(_)))
}
