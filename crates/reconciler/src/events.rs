//! Reporting an event: as a log line, a count and a Kubernetes Event.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use gatewright_cluster::cache::Unreadable;
use gatewright_k8s::{Event, EventType, Resource, Write, timestamp};
use jiff::Timestamp;
use serde_json::json;

use crate::writer::{Error, Writer};

const EVENT: Resource = Resource::new("v1", "Event", "events");
/// How often an ongoing event is repeated. The API server keeps an event for an hour.
pub const REPEAT_EVERY: Duration = Duration::from_mins(30);

#[derive(Clone, Copy)]
pub enum Recurrence {
    /// Something happened. It gets a new event even if it has happened before.
    Once,
    /// A state that lasts. Its event has the same name on every replica, so a restart adds none.
    Ongoing,
}

pub fn unreadable(Unreadable { object, uid }: Unreadable) -> Event {
    let message = "Gatewright cannot decode this object, and leaves alone what depends on it. Correct or delete it; \
                   the reconciler's log says where decoding failed";
    Event::warning(object, uid, "ObjectUnreadable", message)
}

/// Logs, counts and creates an event, and says whether it now exists.
pub async fn report(
    writer: &Writer,
    controller: &'static str,
    event: &Event,
    recurrence: Recurrence,
) -> bool {
    let Event { subject: object, reason, message, .. } = event;
    let dry_run = writer.is_dry_run.then_some(true);
    match event.kind {
        EventType::Normal => tracing::info!(controller, reason, %object, dry_run, "{message}"),
        EventType::Warning => tracing::warn!(controller, reason, %object, dry_run, "{message}"),
    }
    writer.metrics.decisions.get_or_create(&[("controller", controller), ("reason", reason)]).inc();
    match writer.send(&creation(controller, event, recurrence, Timestamp::now()), None).await {
        Ok(_) | Err(Error::Conflict) => true,
        Err(error) => {
            tracing::warn!(controller, reason, %object, %error, "cannot record an event");
            false
        }
    }
}

fn creation(controller: &str, event: &Event, recurrence: Recurrence, now: Timestamp) -> Write {
    let period = match recurrence {
        Recurrence::Once => now.as_nanosecond(),
        Recurrence::Ongoing => i128::from(now.as_second()) / i128::from(REPEAT_EVERY.as_secs()),
    };
    let name = format!("gatewright-{:016x}", fingerprint(&(event, period)));
    let subject = &event.subject;
    let namespace = if subject.namespace.is_empty() { "default" } else { &subject.namespace };
    let (component, time) = (format!("gatewright-{controller}"), timestamp(now));
    let body = json!({
        "involvedObject": {
            "apiVersion": subject.resource.api_version,
            "kind": subject.resource.kind,
            "namespace": subject.namespace,
            "name": subject.name,
            "uid": event.uid,
        },
        "type": event.kind,
        "reason": event.reason,
        "message": event.message,
        "source": {"component": component},
        "reportingComponent": component,
        "firstTimestamp": time,
        "lastTimestamp": time,
        "count": 1,
    });
    Write::create(EVENT.within(namespace, name), body)
}

/// A hash that is the same in every process of one release.
pub fn fingerprint(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
