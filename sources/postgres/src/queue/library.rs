//! Where each library keeps its jobs.
//!
//! A job that is due counts as waiting in whatever state it is: with no worker running, nothing promotes it.

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "PostgresLibrary")]
pub(crate) enum Library {
    PgBoss,
    GraphileWorker,
    River,
    Oban,
    SolidQueue,
    GoodJob,
}

/// In these queries `$1` is the queue's name, and `SCHEMA.` stands for the schema. The session is in UTC, as are
/// the columns that have no time zone.
pub(super) struct Layout {
    pub title: &'static str,
    /// The schema that the library makes for itself.
    pub schema: Option<&'static str>,
    /// A row for each waiting job, with the time at which it became due as `since`.
    pub waiting: &'static str,
    /// A row for each running job.
    pub running: &'static str,
    /// A row if the queue is paused. Absent where the tables do not tell.
    pub paused: Option<&'static str>,
    pub names: Names,
}

/// How to tell an idle queue from a misspelt one.
pub(super) enum Names {
    /// This table has the `name` of every queue.
    Listed(&'static str),
    /// This query has a row if the queue has a job, or has had a worker within a day.
    Registered(&'static str),
    /// This query has a row if the queue is in use, or was not long ago.
    Traced(&'static str),
}

impl Library {
    pub(super) fn layout(self) -> &'static Layout {
        match self {
            Self::PgBoss => &PG_BOSS,
            Self::GraphileWorker => &GRAPHILE_WORKER,
            Self::River => &RIVER,
            Self::Oban => &OBAN,
            Self::SolidQueue => &SOLID_QUEUE,
            Self::GoodJob => &GOOD_JOB,
        }
    }
}

/// Older versions have no `blocked` and no `paused_on`. Those names then find the columns of `fallback`.
const PG_BOSS: Layout = Layout {
    title: "pg-boss",
    schema: Some("pgboss"),
    waiting: "select since from (select false as blocked) fallback, lateral (
                  select start_after as since from SCHEMA.job
                  where name = $1::text and state < 'active' and start_after <= now() and not blocked
              ) due",
    running: "select from SCHEMA.job where name = $1::text and state = 'active'",
    paused: Some(
        "select from (select null::timestamptz as paused_on) fallback, lateral (
             select from SCHEMA.queue where name = $1::text and paused_on is not null
         ) paused",
    ),
    names: Names::Listed("SCHEMA.queue"),
};

/// `jobs` is a view. Row-level security hides the tables behind it from all but their owner.
/// A lock lapses after four hours.
const GRAPHILE_WORKER: Layout = Layout {
    title: "Graphile Worker",
    schema: Some("graphile_worker"),
    waiting: "select greatest(run_at, locked_at + interval '4 hours') as since from SCHEMA.jobs
              where task_identifier = $1::text and run_at <= now() and attempts < max_attempts
                  and (locked_at is null or locked_at < now() - interval '4 hours')",
    running: "select from SCHEMA.jobs where task_identifier = $1::text and locked_at >= now() - interval '4 hours'",
    paused: None,
    names: Names::Traced("select from SCHEMA.jobs where task_identifier = $1::text"),
};

/// A queue is in `river_queue` while it has workers, and for a day after.
const RIVER: Layout = Layout {
    title: "River",
    schema: None,
    waiting: "select scheduled_at as since from SCHEMA.river_job
              where queue = $1::text and state in ('available', 'retryable', 'scheduled') and scheduled_at <= now()",
    running: "select from SCHEMA.river_job where queue = $1::text and state = 'running'",
    paused: Some("select from SCHEMA.river_queue where name = $1::text and paused_at is not null"),
    names: Names::Registered(
        "select from SCHEMA.river_queue where name = $1::text
         union all select from SCHEMA.river_job where queue = $1::text",
    ),
};

/// A pause is kept in each worker's memory.
const OBAN: Layout = Layout {
    title: "Oban",
    schema: None,
    waiting: "select scheduled_at as since from SCHEMA.oban_jobs
              where queue = $1::text and attempt < max_attempts
                  and (state = 'available' or state in ('scheduled', 'retryable') and scheduled_at <= now())",
    running: "select from SCHEMA.oban_jobs where queue = $1::text and state = 'executing'",
    paused: None,
    names: Names::Traced("select from SCHEMA.oban_jobs where queue = $1::text"),
};

const SOLID_QUEUE: Layout = Layout {
    title: "Solid Queue",
    schema: None,
    waiting: "select created_at as since from SCHEMA.solid_queue_ready_executions where queue_name = $1::text
              union all select scheduled_at from SCHEMA.solid_queue_scheduled_executions
              where queue_name = $1::text and scheduled_at <= now()",
    running: "select from SCHEMA.solid_queue_claimed_executions claimed
              join SCHEMA.solid_queue_jobs jobs on jobs.id = claimed.job_id where jobs.queue_name = $1::text",
    paused: Some("select from SCHEMA.solid_queue_pauses where queue_name = $1::text"),
    names: Names::Traced("select from SCHEMA.solid_queue_jobs where queue_name = $1::text"),
};

/// A pause in `good_job_settings` binds only workers that run with `enable_pauses`, which no table records.
/// Before version 4, a job that is to run at once may have no `scheduled_at`.
const GOOD_JOB: Layout = Layout {
    title: "GoodJob",
    schema: None,
    waiting: "select coalesce(scheduled_at, created_at) as since from SCHEMA.good_jobs
              where queue_name = $1::text and finished_at is null and performed_at is null
                  and (scheduled_at <= now() or scheduled_at is null)",
    running: "select from SCHEMA.good_jobs
              where queue_name = $1::text and finished_at is null and performed_at is not null",
    paused: None,
    names: Names::Traced("select from SCHEMA.good_jobs where queue_name = $1::text"),
};
