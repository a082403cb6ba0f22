//! The stores against real databases. Tests named `postgres` run under `scripts/with-postgres`.

mod conformance;
mod place;
