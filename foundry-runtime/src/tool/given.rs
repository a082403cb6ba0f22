use std::any::type_name;
use std::ops::Deref;
use std::sync::Arc;

use super::{ToolContext, ToolError};
use crate::error::{Error, ErrorKind};

/// A value that the host gave the run with [`Run::value`](crate::Run::value), as a parameter of a
/// tool, a step or `extra_instructions`.
///
/// A run that lacks it is refused before its first model call. `Option<Given<T>>` may be absent.
#[derive(Debug)]
pub struct Given<T>(Arc<T>);

impl<T> Given<T> {
    /// Wraps a value, to call a function with in a test.
    pub fn new(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T> Clone for Given<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Deref for Given<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl ToolContext {
    /// The value of this type that the host gave the run.
    ///
    /// # Errors
    /// If it gave none. The host is told the type's name, and the model only that the call failed.
    pub fn given<T: Send + Sync + 'static>(&self) -> Result<Given<T>, ToolError> {
        let value = self.turn().scope().settings.values.share();
        value.map(Given).ok_or_else(|| {
            let type_name = type_name::<T>().to_owned();
            ToolError::internal(Error::from(ErrorKind::MissingValue { type_name }))
        })
    }
}
