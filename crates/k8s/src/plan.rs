//! Writes in the order that they need, with what to tell users about them.

use std::time::Duration;

use crate::{ObjectRef, Write};

/// What to do next about one unit of work.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// Independent of each other: they may run in any order, and one may fail alone.
    pub steps: Vec<Step>,
    /// What holds without any write, such as the reason for a wait. Repeats are reported once.
    pub ongoing: Vec<Event>,
    /// When to plan again even if nothing changes.
    pub revisit: Option<Duration>,
}

impl Plan {
    pub fn push(&mut self, step: impl Into<Step>) {
        self.steps.push(step.into());
    }

    pub fn writes(&self) -> impl Iterator<Item = &Write> {
        self.steps.iter().flat_map(|step| &step.writes)
    }
}

/// Writes that go in order and stop at the first failure.
///
/// A later write to the same object is tied to the version that the earlier one produced.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Step {
    pub writes: Vec<Write>,
    /// Reported once every write has succeeded.
    pub events: Vec<Event>,
}

impl Step {
    pub fn of(writes: impl IntoIterator<Item = Write>) -> Self {
        Self { writes: writes.into_iter().collect(), events: Vec::new() }
    }

    #[must_use]
    pub fn reporting(mut self, event: Event) -> Self {
        self.events.push(event);
        self
    }
}

impl From<Write> for Step {
    fn from(write: Write) -> Self {
        Self::of([write])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub enum EventType {
    Normal,
    Warning,
}

/// Something that users should hear of. It becomes an event, a log line and a count.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Event {
    pub subject: ObjectRef,
    /// `kubectl describe` finds events by it. Left empty, it is that of the object which the step wrote.
    pub uid: String,
    pub kind: EventType,
    /// One of a closed set, since it labels a metric.
    pub reason: &'static str,
    pub message: String,
}

impl Event {
    pub fn normal(
        subject: ObjectRef,
        uid: impl Into<String>,
        reason: &'static str,
        message: impl Into<String>,
    ) -> Self {
        Self { subject, uid: uid.into(), kind: EventType::Normal, reason, message: message.into() }
    }

    pub fn warning(
        subject: ObjectRef,
        uid: impl Into<String>,
        reason: &'static str,
        message: impl Into<String>,
    ) -> Self {
        Self { kind: EventType::Warning, ..Self::normal(subject, uid, reason, message) }
    }
}
