//! The harness, through its public API and a scripted model.

#[macro_use]
mod support;

mod always_on;
mod approvals;
mod attachments;
mod background;
mod background_requests;
mod combinations;
mod compaction;
mod compaction_properties;
mod construction;
mod evaluation;
mod exposure;
mod file_access;
#[cfg(unix)]
mod file_confinement;
mod file_memory;
mod hybrid;
mod iterative;
mod modes;
mod notices;
mod report;
mod restart;
mod selections_file;
mod skills;
mod telemetry;
mod todos;
mod web_search;
