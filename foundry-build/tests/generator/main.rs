//! The generator against the trees in `fixtures/`, in process and under real Cargo.

mod agreement;
mod cache;
mod cargo;
mod cases;
mod dep_info;
mod diagnostics;
mod edit_loop;
mod exposure;
mod golden;
mod growth;
mod manual;
mod mistakes;
mod package;
mod scan;
mod settings;
mod soundness;
mod wiring;
mod wiring_source;
