//! Tells types apart by their traits, so that aliases and shadowed names cannot mislead.
//!
//! Each question is a method that several traits offer, on receivers with different numbers of
//! references. Method resolution takes the first whose bounds hold. That only works on concrete
//! types, which is why the entry points are macros.

use std::convert::Infallible;
use std::error::Error as StdError;
use std::fmt::Debug;
use std::future::{Ready, ready};
use std::marker::PhantomData;
use std::ops::Deref;

use serde::Serialize;
use serde_json::Value;

use crate::tool::ToolError;

const MAX_SOURCES: usize = 32;

pub type Outcome = Result<Value, ToolError>;

/// `Some(T::default)`, or `None` if `T` has no `Default`.
#[doc(hidden)]
#[macro_export]
macro_rules! __foundry_default_of {
    ($ty:ty) => {{
        #[allow(unused_imports)]
        use $crate::__private::{WithDefault as _, WithoutDefault as _};
        (&$crate::__private::Probe::<$ty>::NEW).foundry_default()
    }};
}

/// The [`Outcome`] of a call, whether or not it returns a `Result`.
#[doc(hidden)]
#[macro_export]
macro_rules! __foundry_outcome {
    ($returned:expr) => {
        $crate::__private::split!($returned).and_then($crate::__private::serialize)
    };
}

/// The data of a call or its [`ToolError`], whether or not it returns a `Result`.
#[doc(hidden)]
#[macro_export]
macro_rules! __foundry_split {
    ($returned:expr) => {{
        #[allow(unused_imports)]
        use $crate::__private::{
            BoxedError as _, ConvertibleError as _, DebugError as _, IsData as _, IsResult as _,
            LocalError as _, Probe,
        };
        match $returned {
            returned => match (&Probe::of(&returned)).foundry_split(returned) {
                ::core::result::Result::Ok(data) => ::core::result::Result::Ok(data),
                ::core::result::Result::Err(error) => {
                    ::core::result::Result::Err((&&&&Probe::of(&error)).foundry_convert(error))
                }
            },
        }
    }};
}

pub struct Probe<T>(PhantomData<fn() -> T>);

impl<T> Probe<T> {
    pub const NEW: Self = Self(PhantomData);

    pub fn of(_: &T) -> Self {
        Self::NEW
    }
}

pub fn serialize(data: impl Serialize) -> Outcome {
    serde_json::to_value(data).map_err(ToolError::internal)
}

pub trait WithDefault<T> {
    fn foundry_default(&self) -> Option<fn() -> T>;
}

impl<T: Default> WithDefault<T> for Probe<T> {
    fn foundry_default(&self) -> Option<fn() -> T> {
        Some(T::default)
    }
}

pub trait WithoutDefault<T> {
    fn foundry_default(&self) -> Option<fn() -> T> {
        None
    }
}

impl<T> WithoutDefault<T> for &Probe<T> {}

pub trait IsResult<T, E> {
    fn foundry_split(&self, returned: Result<T, E>) -> Result<T, E> {
        returned
    }
}

impl<T, E> IsResult<T, E> for Probe<Result<T, E>> {}

pub trait IsData<T> {
    fn foundry_split(&self, returned: T) -> Result<T, Infallible> {
        Ok(returned)
    }
}

impl<T> IsData<T> for &Probe<T> {}

pub struct Later;

impl Later {
    pub async fn then<F: Future, R>(
        self,
        future: F,
        finish: impl FnOnce(F::Output) -> Result<R, ToolError>,
    ) -> Result<R, ToolError> {
        finish(future.await)
    }
}

pub struct Now;

impl Now {
    pub fn then<T, R>(
        self,
        value: T,
        finish: impl FnOnce(T) -> Result<R, ToolError>,
    ) -> Ready<Result<R, ToolError>> {
        ready(finish(value))
    }
}

pub trait IsFuture {
    fn foundry_timing(&self) -> Later {
        Later
    }
}

impl<F: Future> IsFuture for Probe<F> {}

pub trait IsReady {
    fn foundry_timing(&self) -> Now {
        Now
    }
}

impl<T> IsReady for &Probe<T> {}

/// What an error container such as `anyhow::Error` or `Box<dyn Error>` dereferences to.
pub trait Contained {
    fn as_error(&self) -> &(dyn StdError + 'static);
}

macro_rules! contained {
    ($($ty:ty),*) => {$(
        impl Contained for $ty {
            fn as_error(&self) -> &(dyn StdError + 'static) {
                self
            }
        }
    )*};
}

contained!(
    dyn StdError,
    dyn StdError + Send,
    dyn StdError + Send + Sync,
    ToolError
);

// Comes first, because converting an `anyhow::Error` to a box hides the type of what it holds.
pub trait BoxedError<E> {
    fn foundry_convert(&self, error: E) -> ToolError;
}

impl<E: Deref<Target: Contained>> BoxedError<E> for &&&Probe<E> {
    fn foundry_convert(&self, error: E) -> ToolError {
        from_chain(error.as_error())
    }
}

pub trait ConvertibleError<E> {
    fn foundry_convert(&self, error: E) -> ToolError;
}

impl<E: Into<ToolError>> ConvertibleError<E> for &&Probe<E> {
    fn foundry_convert(&self, error: E) -> ToolError {
        error.into()
    }
}

/// An error that cannot leave its thread.
pub trait LocalError<E> {
    fn foundry_convert(&self, error: E) -> ToolError;
}

impl<E: StdError + 'static> LocalError<E> for &Probe<E> {
    fn foundry_convert(&self, error: E) -> ToolError {
        from_chain(&error)
    }
}

pub trait DebugError<E> {
    fn foundry_convert(&self, error: E) -> ToolError;
}

impl<E: Debug> DebugError<E> for Probe<E> {
    fn foundry_convert(&self, error: E) -> ToolError {
        ToolError::internal(format!("{error:?}"))
    }
}

/// The first `ToolError` among `error` and its sources, or else their text as a hidden cause.
fn from_chain(error: &(dyn StdError + 'static)) -> ToolError {
    let chain = || std::iter::successors(Some(error), |&error| error.source()).take(MAX_SOURCES);
    chain()
        .find_map(|error| error.downcast_ref::<ToolError>())
        .cloned()
        .unwrap_or_else(|| {
            ToolError::internal(
                chain()
                    .map(ToString::to_string)
                    .collect::<Vec<_>>()
                    .join(": "),
            )
        })
}
