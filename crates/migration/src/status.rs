//! Each object's migration state, for events, metrics and `gatewright status`.

use gatewright_k8s::EventType::{self, Normal, Warning};
use gatewright_k8s::{Event, Metadata, ObjectRef, Resource};
use jiff::Timestamp;
use strum::{IntoStaticStr, VariantArray};

/// How many names a message lists.
pub(crate) const SHOWN: usize = 5;

/// One row for each state: its name, the event that is repeated while it lasts, and its meaning.
macro_rules! states {
    ($($name:ident $event:expr, $meaning:literal;)*) => {
        /// Its name is an event's reason and a metric's label, so users match on it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr, VariantArray)]
        pub enum State { $(#[doc = $meaning] $name,)* }

        impl State {
            const fn event_type(self) -> Option<EventType> {
                match self { $(Self::$name => $event,)* }
            }
        }
    };
}

states! {
    OldOperator Some(Normal), "A pre-rename operator runs, so nothing is migrated.";
    UnknownOperator Some(Warning), "It is not known which operator runs.";
    LeftToBridge Some(Normal), "The running operator migrates by itself.";
    HaltsOperator Some(Warning), "The Skyhook is unfinished, which stops an operator that has the bridge.";
    MissingCrd Some(Warning), "The new group's kind is not served.";
    Holding Some(Warning), "The Skyhook is unfinished, and keeps every object from being migrated.";
    Held Some(Normal), "Another Skyhook is `Holding`.";
    Abandoned Some(Normal), "A user has left the object out.";
    Parking None, "The NodeWright is being parked.";
    CopyingState Some(Normal), "The keys on nodes are being copied.";
    MissingPolicy Some(Warning), "Its DeploymentPolicy is not in the new group.";
    Refused Some(Warning), "The new group's rules deny the object.";
    Creating Some(Normal), "The target is being created.";
    Syncing None, "The target is being brought up to date.";
    Conflict Some(Warning), "Both specs have changed.";
    CarryingOver Some(Normal), "The status and ConfigMaps are being handed to the NodeWright.";
    WouldRunAgain Some(Warning), "The verification found a package that would run again.";
    AwaitingOperator Some(Normal), "The operator has not yet marked the NodeWright as paused.";
    Verified Some(Normal), "It waits for the other objects.";
    Releasing None, "The NodeWright is being unparked.";
    SourceGone Some(Warning), "The Skyhook was deleted while its NodeWright was parked.";
    TargetDeleted Some(Warning), "The NodeWright is being deleted, or is gone.";
    TakenOver Some(Normal), "A user has unparked the NodeWright.";
    Finalizing None, "The Skyhook's finalizer is being removed.";
    Migrated None, "The target is live, and the legacy state is still kept.";
    Pruning Some(Normal), "The legacy state is being deleted.";
    Done None, "No legacy state is left.";
    Orphaned None, "Only keys on nodes are left.";
    StateLeft Some(Warning), "Legacy state that was never copied is kept.";
    LegacyTaint Some(Warning), "Nodes have the old runtime-required taint.";
    LegacyIgnore Some(Warning), "Nodes are excluded by the old label alone.";
}

impl State {
    /// Whether the state lasts until a user acts.
    pub fn needs_attention(self) -> bool {
        self.event_type() == Some(Warning)
    }
}

/// The migration state of one Skyhook name or policy, or a warning about nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectStatus {
    /// The legacy object, or else its target, or else the first node concerned.
    pub subject: ObjectRef,
    /// The subject's, by which `kubectl describe` finds its events.
    pub uid: String,
    /// The name of the object, also where the subject is a node. Empty if only nodes are concerned.
    pub name: String,
    /// Shown as the step in `gatewright status`.
    pub state: State,
    /// Whole sentences. For a state that waits, they include the remedy.
    pub message: String,
    /// The earliest time at which the legacy state may be pruned.
    pub window_ends: Option<Timestamp>,
}

impl ObjectStatus {
    pub(crate) fn new(resource: Resource, metadata: &Metadata, state: State, message: String) -> Self {
        let (uid, name) = (metadata.uid.clone(), metadata.name.clone());
        Self { subject: metadata.reference(resource), uid, name, state, message, window_ends: None }
    }

    pub(crate) fn ongoing_event(&self) -> Option<Event> {
        let event = Event::normal(self.subject.clone(), &self.uid, self.state.into(), &self.message);
        Some(Event { kind: self.state.event_type()?, ..event })
    }
}
