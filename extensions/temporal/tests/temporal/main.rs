//! Runs against a real Temporal server, PostgreSQL and worker processes: `make test-temporal`.

mod approvals;
mod cost;
mod failures;
mod fleet;
mod flows;
mod history;
mod lifecycle;
mod limits;
mod outage;
mod people;
mod topologies;
mod versions;
mod workers;
