use std::any::{TypeId, type_name};

/// Identifies a declared type or function, also across crates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TypeKey {
    pub(crate) id: TypeId,
    pub(crate) name: &'static str,
}

impl TypeKey {
    /// The key of `T`.
    pub fn of<T: 'static>() -> Self {
        Self {
            id: TypeId::of::<T>(),
            name: type_name::<T>(),
        }
    }

    /// The key of a function: every function item has a type of its own.
    pub fn of_function<F: 'static>(_function: F) -> Self {
        Self::of::<F>()
    }
}
