//! A number of pods, with the sum that led to it.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    pub pods: f64,
    pub basis: Basis,
    /// Why it must not scale a workload down.
    pub doubt: Option<Doubt>,
    pub more_pods_may_not_help: bool,
    pub waiting: f64,
    pub ready: f64,
    /// Jobs a second, at their recent peak.
    pub arrivals: Option<f64>,
    /// Jobs a second that a busy pod does.
    pub pod_rate: Option<f64>,
    pub startup_seconds: f64,
    pub goal_seconds: f64,
    /// How long jobs wait now, where the signals show it.
    pub wait_seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    Idle,
    /// Each part is in pods.
    Sum {
        arrivals: f64,
        spare: f64,
        backlog: f64,
        clear_seconds: f64,
    },
    /// Hardly any work waits, and it is not known how many pods are spare.
    PodsSuffice,
    /// Work waits, and no pod's rate explains it.
    Guess,
    FullQueue,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// It has only just begun to watch the queue.
    Filling,
    PodRateUnknown,
    NoReadyPods,
    /// Work waits, and no counter says how much comes.
    NoCounter,
    FullQueue,
    /// A signal was an estimate a moment ago.
    Signals,
}

impl Estimate {
    /// The sum in words, a line for each step.
    pub fn explain(&self) -> Vec<String> {
        let Self { pods, waiting, ready, startup_seconds, .. } = *self;
        let mut lines = Vec::new();
        if let Some(arrivals) = self.arrivals {
            lines.push(format!("{} jobs arrive a second, at their recent peak", short(arrivals)));
        }
        lines.push(format!("{} jobs wait, and {ready} pods are ready", short(waiting)));
        lines.push(match self.pod_rate {
            Some(rate) => format!("a pod does {} jobs a second, and starts in {startup_seconds:.0}s", short(rate)),
            None => "what a pod can do is not known yet".into(),
        });
        let reason = match self.basis {
            Basis::Idle => "the queue is idle".into(),
            Basis::Sum { arrivals, spare, backlog, clear_seconds } => format!(
                "the arrivals take {} pods, {} are to spare, and {} clear the backlog in {clear_seconds:.0}s",
                short(arrivals),
                short(spare),
                short(backlog)
            ),
            Basis::PodsSuffice => "the ready pods keep up, and fewer are tried step by step".into(),
            Basis::Guess => "the ready pods do not keep up, so more are tried".into(),
            Basis::FullQueue => "the queue looks full, which hides how much arrives".into(),
        };
        lines.push(format!("{reason}; hence {} pods", short(pods)));
        lines
    }
}

fn short(number: f64) -> f64 {
    if number >= 100.0 { number.round() } else { (number * 1e3).round() / 1e3 }
}
