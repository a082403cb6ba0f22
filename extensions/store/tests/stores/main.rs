//! The stores against real databases. Tests named `postgres` run under `scripts/with-postgres`.

mod child;
mod conformance;
mod crashes;
mod damage;
mod place;
mod postgres;
mod processes;
mod proxy;
mod scenario;
mod soak;
mod sqlite;
mod trial;
mod version_1;
mod version_2;
