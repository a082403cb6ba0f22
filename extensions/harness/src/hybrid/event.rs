use foundry_runtime::{Event, EventKind};
use serde::{Deserialize, Serialize};

pub(super) const NAME: &str = "hybrid_compaction";

/// One step in assembling a request, as a run's stream reports it. It never holds content.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AssemblyEvent {
    /// The same in all events of one request.
    pub assembly_id: String,
    /// Which step it is.
    pub phase: AssemblyPhase,
    /// The size of the request as it came.
    pub original_bytes: usize,
    /// Its size now.
    pub bytes: usize,
    /// The limit.
    pub hard_limit_bytes: usize,
    /// How often the reducer has been asked.
    pub attempts: usize,
    /// How it ended. The first event has none.
    pub outcome: Option<Outcome>,
}

/// The steps of an assembly: `Started`, and then `Completed` and `Composed`, or `Terminated`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AssemblyPhase {
    /// A request has been measured.
    Started,
    /// Its messages are decided.
    Completed,
    /// It goes to the provider.
    Composed,
    /// It is not sent.
    Terminated,
}

/// How an assembly ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The request was sent as it came.
    WithinLimit,
    /// The reducer's proposal was sent.
    Reduced,
    /// Only the protected messages were sent.
    PreservationFallback,
    /// Nothing could be sent.
    Irreducible,
    /// The reducer failed, or invented tool content.
    ReducerFailed,
}

impl AssemblyEvent {
    /// Reads a run's event, if it is one of these.
    pub fn from_event(event: &Event) -> Option<Self> {
        match &event.kind {
            EventKind::Custom { name, data, .. } if name == NAME => Self::deserialize(data).ok(),
            _ => None,
        }
    }
}
