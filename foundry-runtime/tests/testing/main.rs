//! The test kit's own tests: each assertion holds when it should, and fails when it should.

mod contract;
mod declarations;
mod scenario;
mod schemas;

use std::panic::{AssertUnwindSafe, catch_unwind};

/// The message that `assertion` panics with.
#[track_caller]
fn failure<T>(assertion: impl FnOnce() -> T) -> String {
    let Err(panic) = catch_unwind(AssertUnwindSafe(assertion)) else {
        panic!("the assertion held");
    };
    *panic.downcast().unwrap()
}
