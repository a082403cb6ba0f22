//! The AG-UI endpoint, in version 1.0 of the protocol.

mod content;
mod correction;
mod endpoint;
mod event;
mod exchange;
mod input;
mod intent;
mod interrupt;
mod notes;
mod relay;
mod reply;
mod resume;
mod shown;
mod steps;
mod summary;
mod thread;
mod transcript;
mod translate;

pub(crate) use endpoint::run;
pub(crate) use thread::Thread;
