//! An ordinary application, with a made-up model, whose calls can be watched from another process.

mod digest;
mod model;
mod probe;
mod tools;
mod workflows;

use std::sync::Arc;

use foundry_runtime::{ChatClient, Foundry};

pub use model::model;
pub use probe::{Call, Probe};
pub use tools::Caller;

pub mod generated {
    include!(concat!(env!("OUT_DIR"), "/foundry.rs"));
}

pub fn foundry(probe: &Probe, model: Arc<dyn ChatClient>) -> Foundry {
    Foundry::builder(generated::registry())
        .chat_client(model)
        .provide(tools::Tools(probe.clone()))
        .build()
        .expect("the application is complete")
}
