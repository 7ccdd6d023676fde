//! The writes that a controller wants to make, and the events to record with them.

use std::time::Duration;

use crate::{ObjectRef, Write};

/// The result of reconciling one work item.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// Independent of each other: they may run in any order, and one may fail alone.
    pub steps: Vec<Step>,
    /// Events that depend on no write, such as the reason for a wait. A repeated one is recorded once.
    pub ongoing: Vec<Event>,
    /// How soon to requeue the item even if nothing changes.
    pub requeue_after: Option<Duration>,
}

impl Plan {
    /// Adds a step, or a single write as a step of its own.
    pub fn push(&mut self, step: impl Into<Step>) {
        self.steps.push(step.into());
    }

    /// The writes of all steps.
    pub fn writes(&self) -> impl Iterator<Item = &Write> {
        self.steps.iter().flat_map(|step| &step.writes)
    }
}

/// Writes that are sent in order, stopping at the first failure.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Step {
    /// A later write to the same object requires the `resourceVersion` that the earlier one produced.
    pub writes: Vec<Write>,
    /// Recorded once every write has succeeded.
    pub events: Vec<Event>,
}

impl Step {
    /// A step without events.
    pub fn of(writes: impl IntoIterator<Item = Write>) -> Self {
        Self { writes: writes.into_iter().collect(), events: Vec::new() }
    }

    /// Adds an event to record on success.
    #[must_use]
    pub fn with_event(mut self, event: Event) -> Self {
        self.events.push(event);
        self
    }
}

impl From<Write> for Step {
    fn from(write: Write) -> Self {
        Self::of([write])
    }
}

/// The `type` of a Kubernetes Event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub enum EventType {
    /// Needs no action.
    Normal,
    /// May need a user's attention.
    Warning,
}

/// Becomes a Kubernetes Event, a log line and an increment of a metric.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Event {
    /// The object that the event is about.
    pub subject: ObjectRef,
    /// The subject's, which `kubectl describe` filters by. If empty, that of the object that the step wrote.
    pub uid: String,
    /// The event's `type`.
    pub kind: EventType,
    /// One of a fixed set, since it labels a metric.
    pub reason: &'static str,
    /// What happened, for people.
    pub message: String,
}

impl Event {
    /// An event of type `Normal`.
    pub fn normal(
        subject: ObjectRef,
        uid: impl Into<String>,
        reason: &'static str,
        message: impl Into<String>,
    ) -> Self {
        Self { subject, uid: uid.into(), kind: EventType::Normal, reason, message: message.into() }
    }

    /// An event of type `Warning`.
    pub fn warning(
        subject: ObjectRef,
        uid: impl Into<String>,
        reason: &'static str,
        message: impl Into<String>,
    ) -> Self {
        Self { kind: EventType::Warning, ..Self::normal(subject, uid, reason, message) }
    }
}
