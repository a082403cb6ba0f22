//! Running an agent or a workflow.

mod active;
mod answer_stream;
mod driver;
mod external;
mod input;
mod nested;
mod progress;
mod request;
mod runner;
mod start;
mod stream;
mod task;

pub use answer_stream::{AnswerPiece, AnswerStream};
pub use external::ExternalRun;
pub use input::Input;
pub use progress::Progress;
pub use request::Run;
pub use runner::Runner;
pub use stream::RunStream;
