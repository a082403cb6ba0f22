//! Running an agent or a workflow.

mod driver;
mod event;
mod external;
mod input;
mod lifecycle;
mod request;
mod result;
mod routing;
mod runner;
pub(crate) mod scope;
mod stage;
mod stream;
mod task;
mod turn;

pub use event::{Event, EventKind, GraphPosition};
pub use external::{ExternalRun, Progress};
pub use input::Input;
pub use request::Run;
pub use result::{RunResult, StopReason};
pub use runner::Runner;
pub use stage::{Branch, Stage, StageEdge, StageStatus, ToolFailure};
pub use stream::RunStream;
pub use turn::Turn;
