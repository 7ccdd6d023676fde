//! Where each object stands, for events, metrics and `gatewright status`.

use gatewright_k8s::{Event, ObjectRef};
use jiff::Timestamp;

/// How loudly a state is told while it lasts.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tone {
    /// Nothing is left to happen, or a write will tell of it.
    Quiet,
    Normal,
    /// A person has to act.
    Warning,
}

macro_rules! states {
    ($($name:ident $tone:ident,)*) => {
        /// Its name is an event's reason and a metric's label, so users match on it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum State { $($name,)* }

        impl State {
            pub const ALL: &[Self] = &[$(Self::$name,)*];

            pub const fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name),)* }
            }

            const fn tone(self) -> Tone {
                match self { $(Self::$name => Tone::$tone,)* }
            }
        }
    };
}

states! {
    OldOperator Normal,
    UnknownOperator Warning,
    LeftToBridge Normal,
    HaltsOperator Warning,
    MissingCrd Warning,
    Holding Warning,
    Held Normal,
    Abandoned Normal,
    Parking Quiet,
    CopyingState Normal,
    MissingPolicy Warning,
    Refused Warning,
    Creating Normal,
    Syncing Quiet,
    Conflict Warning,
    CarryingOver Normal,
    WouldRunAgain Warning,
    AwaitingOperator Normal,
    Verified Normal,
    Releasing Quiet,
    SourceGone Warning,
    TargetDeleted Warning,
    TakenOver Normal,
    Finalizing Quiet,
    Migrated Quiet,
    Pruning Normal,
    Done Quiet,
    Orphaned Quiet,
    StateLeft Warning,
    LegacyTaint Warning,
    LegacyIgnore Warning,
}

impl State {
    pub fn needs_a_person(self) -> bool {
        self.tone() == Tone::Warning
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectStatus {
    /// The legacy object, or else its target, or else the first node concerned.
    pub subject: ObjectRef,
    pub uid: String,
    /// The name of the object, also where the subject is a node. Empty if only nodes are concerned.
    pub name: String,
    pub state: State,
    /// Whole sentences. For a state that waits, they name the way out.
    pub message: String,
    /// The earliest time at which the legacy state may be pruned.
    pub window_ends: Option<Timestamp>,
}

impl ObjectStatus {
    pub(crate) fn ongoing_event(&self) -> Option<Event> {
        let decide = match self.state.tone() {
            Tone::Quiet => return None,
            Tone::Normal => Event::normal,
            Tone::Warning => Event::warning,
        };
        Some(decide(self.subject.clone(), &self.uid, self.state.name(), &self.message))
    }
}
