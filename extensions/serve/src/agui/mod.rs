//! The AG-UI endpoint, in version 1.0 of the protocol.

mod content;
mod correction;
mod denial;
mod ending;
mod endpoint;
mod event;
mod exchange;
mod input;
mod intent;
mod interrupt;
mod notes;
mod recorder;
mod relay;
mod reply;
mod resume;
mod shown;
mod start;
mod steps;
mod summary;
mod thread;
mod transcript;
mod translate;
mod turn;
mod turns;

pub(crate) use endpoint::run;
pub(crate) use notes::KEEPER;
pub(crate) use shown::is_from_user;
pub(crate) use thread::Thread;
