//! Applying one plan, and what is remembered of it for the next.

use std::collections::HashMap;
use std::time::Duration;

use futures::{StreamExt, stream};
use gatewright_cluster::cache::Caches;
use gatewright_k8s::{Action, Event, ObjectRef, Plan, Precondition, Step, Write};
use gatewright_runtime::Backoff;
use tokio::time::{Instant, sleep};

use crate::events::{self, REPEAT_EVERY, Recurrence, fingerprint};
use crate::writer::{Applied, CONCURRENT_WRITES, Error, StepOutcome, Writer};

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(30);
/// A step that is needed this often in a row is being undone by someone, and is slowed down.
const SLOW_DOWN_AFTER: u32 = 10;
/// A refusal can quote a whole object.
const REFUSAL_CHARS: usize = 900;

/// A write that succeeded, and that the cache is expected to show.
pub struct Expectation {
    pub target: ObjectRef,
    change: Change,
}

enum Change {
    Created(String),
    Patched(String),
    /// With the version that the cache held before.
    Deleted(Option<String>),
}

impl Expectation {
    pub fn is_shown_by(&self, cached: Option<&str>) -> bool {
        match (&self.change, cached) {
            (Change::Created(_), None) => false,
            (_, None) => true,
            (Change::Deleted(before), cached) => before.as_deref() != cached,
            // Versions of one resource are decimal numbers that only grow.
            (Change::Created(written) | Change::Patched(written), Some(cached)) => {
                (cached.len(), cached) >= (written.len(), written.as_str())
            }
        }
    }
}

/// Steps of consecutive plans are the same step if their first write has the same object and verb.
type StepId = (ObjectRef, &'static str);

/// The last try of a step.
///
/// The same writes are not sent again before `retry_at`, whether they failed, met a conflict that the
/// cache does not show yet, or succeeded without effect.
struct Attempt {
    writes: u64,
    /// Never, in a dry run.
    retry_at: Option<Instant>,
    backoff: Backoff,
    ended: Instant,
    in_a_row: u32,
    failure: Option<Error>,
}

impl Attempt {
    fn new() -> Self {
        let backoff = Backoff::new(FIRST_RETRY, LAST_RETRY);
        Self { writes: 0, retry_at: None, backoff, ended: Instant::now(), in_a_row: 0, failure: None }
    }

    /// For a step whose writes have changed: they are due at once. After a failure they wait a little,
    /// since only a version or a timestamp may differ.
    fn retry_sooner(&mut self) {
        let pause = if self.failure.is_some() { FIRST_RETRY } else { Duration::ZERO };
        self.retry_at = Some(self.ended + pause);
    }
}

/// What is kept of one unit of work between its plans.
#[derive(Default)]
pub struct History {
    attempts: HashMap<StepId, Attempt>,
    /// When each ongoing event, by its fingerprint, is to be reported again.
    reported: HashMap<u64, Instant>,
    requeue_after: Option<Instant>,
    plan_backoff: Option<Backoff>,
    /// This unit's share of the gauge of failing steps.
    failing: i64,
}

struct DueStep {
    id: StepId,
    step: Step,
    attempt: Attempt,
    /// For each deletion among the writes, the cached version.
    before: Vec<Option<String>>,
}

/// The part of a plan that is due.
pub struct Round {
    steps: Vec<DueStep>,
    ongoing: Vec<Event>,
}

impl History {
    pub fn is_empty(&self) -> bool {
        self.attempts.is_empty() && self.reported.is_empty() && self.plan_backoff.is_none()
    }

    pub fn next_wake(&self) -> Option<Instant> {
        if self.plan_backoff.is_some() {
            return self.requeue_after;
        }
        let retries = self.attempts.values().filter_map(|attempt| attempt.retry_at);
        retries.chain(self.reported.values().copied()).chain(self.requeue_after).min()
    }

    pub fn plan_failed(&mut self) {
        let backoff = self.plan_backoff.get_or_insert_with(|| Backoff::new(FIRST_RETRY, LAST_RETRY));
        self.requeue_after = Some(Instant::now() + backoff.next_delay());
    }

    /// Picks what is due, and forgets what the plan no longer asks for.
    pub fn select(&mut self, plan: Plan, writer: &Writer, caches: &Caches) -> Round {
        let now = Instant::now();
        self.plan_backoff = None;
        self.requeue_after = plan.requeue_after.and_then(|delay| now.checked_add(delay));

        let mut ongoing = plan.ongoing;
        let mut earlier = std::mem::take(&mut self.attempts);
        let mut steps = Vec::new();
        for step in plan.steps {
            let Some(first) = step.writes.first() else {
                ongoing.extend(step.events);
                continue;
            };
            let id = (first.target.clone(), first.verb());
            let content = if writer.is_dry_run {
                fingerprint(&step.writes.iter().map(Write::to_string).collect::<Vec<_>>())
            } else {
                fingerprint(&step.writes)
            };
            let mut attempt = earlier.remove(&id).unwrap_or_else(Attempt::new);
            if attempt.writes != content {
                attempt.retry_sooner();
            }
            if attempt.retry_at.is_none_or(|retry_at| retry_at > Instant::now()) {
                self.attempts.insert(id, attempt);
                continue;
            }
            let version_before = |write: &Write| match write.action {
                Action::Delete(_) => caches.version(&write.target),
                _ => None,
            };
            let before = step.writes.iter().map(version_before).collect();
            steps.push(DueStep { id, step, attempt: Attempt { writes: content, ..attempt }, before });
        }

        let earlier = std::mem::take(&mut self.reported);
        ongoing.retain(|event| {
            let id = fingerprint(event);
            let quiet_until = earlier.get(&id).copied().filter(|until| now < *until);
            let is_first = self.reported.insert(id, quiet_until.unwrap_or(now + REPEAT_EVERY)).is_none();
            is_first && quiet_until.is_none()
        });
        Round { steps, ongoing }
    }
}

impl Round {
    pub async fn run(
        self,
        writer: &Writer,
        controller: &'static str,
        history: &mut History,
    ) -> Vec<Expectation> {
        let mut expectations = Vec::new();
        let mut steps = stream::iter(self.steps)
            .map(|due| due.run(writer, controller))
            .buffer_unordered(CONCURRENT_WRITES);
        while let Some((id, attempt, written)) = steps.next().await {
            history.attempts.insert(id, attempt);
            expectations.extend(written);
        }

        let report = |event: Event| async move {
            let is_recorded = events::report(writer, controller, &event, Recurrence::Ongoing).await;
            (fingerprint(&event), is_recorded)
        };
        let mut reports = stream::iter(self.ongoing).map(report).buffer_unordered(CONCURRENT_WRITES);
        while let Some((id, is_recorded)) = reports.next().await {
            if !is_recorded {
                history.reported.insert(id, Instant::now() + LAST_RETRY);
            }
        }

        let failing = history.attempts.values().map(|attempt| i64::from(attempt.failure.is_some())).sum();
        let change = failing - std::mem::replace(&mut history.failing, failing);
        writer.metrics.failing_steps.get_or_create(&[("controller", controller)]).inc_by(change);
        expectations
    }
}

impl DueStep {
    async fn run(self, writer: &Writer, controller: &'static str) -> (StepId, Attempt, Vec<Expectation>) {
        let Self { id, step, mut attempt, before } = self;
        if attempt.in_a_row >= SLOW_DOWN_AFTER {
            sleep(FIRST_RETRY).await;
        }
        let StepOutcome { applied, error } = writer.apply_step(controller, &step).await;
        attempt.in_a_row = if error.is_none() { attempt.in_a_row.saturating_add(1) } else { 0 };
        attempt.ended = Instant::now();
        attempt.retry_at = (!writer.is_dry_run).then(|| attempt.ended + attempt.backoff.next_delay());
        match error {
            // Nothing has happened, and an event may quote the values that a dry run must not show.
            None if writer.is_dry_run => {}
            None => {
                attempt.failure = None;
                for event in &step.events {
                    let event = with_uid(event, &step, &applied);
                    events::report(writer, controller, &event, Recurrence::Once).await;
                }
            }
            Some(Error::Conflict | Error::NotLeading) => {}
            Some(error) => {
                if attempt.failure.as_ref() != Some(&error) {
                    report_failure(writer, controller, &step, &step.writes[applied.len()], &error).await;
                }
                attempt.failure = Some(error);
            }
        }
        let expectations =
            step.writes.into_iter().zip(applied).zip(before).filter_map(|((write, applied), before)| {
                let Applied::Done { version, .. } = applied else { return None };
                let change = match write.action {
                    Action::Create(_) => Change::Created(version?),
                    Action::Patch { .. } => Change::Patched(version?),
                    Action::Delete(_) => Change::Deleted(before),
                };
                Some(Expectation { target: write.target, change })
            });
        (id, attempt, expectations.collect())
    }
}

/// Fills in the uid of a subject that did not exist when the plan was made.
fn with_uid(event: &Event, step: &Step, applied: &[Applied]) -> Event {
    let written = step.writes.iter().zip(applied).find(|(write, _)| write.target == event.subject);
    match written {
        Some((_, Applied::Done { uid: Some(uid), .. })) if event.uid.is_empty() => {
            Event { uid: uid.clone(), ..event.clone() }
        }
        _ => event.clone(),
    }
}

async fn report_failure(
    writer: &Writer,
    controller: &'static str,
    step: &Step,
    write: &Write,
    error: &Error,
) {
    let (verb, object) = (write.verb(), &write.target);
    if !matches!(error, Error::Refused { .. }) {
        tracing::warn!(controller, verb, %object, %error, "cannot write");
        return;
    }
    // The subject of the step's event is where users look, and it exists even when a create fails.
    let (subject, uid) = match (step.events.first(), write.precondition()) {
        (Some(event), _) => (&event.subject, event.uid.as_str()),
        (None, Some(Precondition::Uid(uid))) => (object, uid.as_str()),
        (None, _) => (object, ""),
    };
    let why: String = error.to_string().chars().take(REFUSAL_CHARS).collect();
    let message = format!("Cannot {verb} {object}, and will try again: {why}");
    let event = Event::warning(subject.clone(), uid, "WriteRefused", message);
    events::report(writer, controller, &event, Recurrence::Ongoing).await;
}

#[cfg(test)]
mod tests {
    use gatewright_k8s::Resource;

    use super::*;

    fn shows(change: Change, cached: Option<&str>) -> bool {
        Expectation { target: Resource::NODE.named("a"), change }.is_shown_by(cached)
    }

    #[test]
    fn a_write_is_seen_at_its_version_or_a_later_one() {
        let patched = || Change::Patched("100".into());
        assert!(!shows(patched(), Some("99")));
        assert!(shows(patched(), Some("100")));
        assert!(shows(patched(), Some("1000")));
        assert!(shows(patched(), None), "the patch may have taken the object out of the cache's selector");
        assert!(!shows(Change::Created("100".into()), None));
    }

    #[test]
    fn a_deletion_is_seen_once_the_object_is_gone_or_has_changed() {
        let deleted = || Change::Deleted(Some("7".into()));
        assert!(!shows(deleted(), Some("7")));
        assert!(shows(deleted(), Some("8")));
        assert!(shows(deleted(), None));
    }
}
