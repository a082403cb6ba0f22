//! What may leave a quarantine, and the labels that say where untrusted text comes from.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::session::TaskOutput;

/// A type whose values cannot carry an outsider's words, and so may leave a quarantine.
///
/// It holds for `bool`, for enums without data, and for structs, enums, tuples and `Option`s of such
/// types: derive it. Strings, numbers and lists are not inert. To implement it by hand, say for an
/// order id that is checked as it is decoded, is your own claim.
#[diagnostic::on_unimplemented(
    message = "FDRYRS018: `{Self}` is not `Inert`, so it cannot leave a quarantine",
    note = "strings, numbers and lists can carry an outsider's words; use `bool`s and enums, and `#[derive(Inert)]`"
)]
pub trait Inert: Serialize {}

impl Inert for bool {}

impl Inert for () {}

impl<T: Inert> Inert for Option<T> {}

macro_rules! inert_tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        impl<$first: Inert, $($rest: Inert),*> Inert for ($first, $($rest,)*) {}
        inert_tuples!($($rest)*);
    };
}

inert_tuples!(A B C D E F G H I J K L);

/// Decodes an output and writes it out again. There is nothing if it is not of the type.
type Rewrite = fn(&TaskOutput) -> Option<Value>;

/// The labels of an agent or a step.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Trust {
    pub(crate) is_untrusted: bool,
    pub(crate) has_untrusted_input: bool,
    pub(crate) quarantine: Option<Rewrite>,
}

impl Trust {
    pub(crate) fn quarantined<T: Inert + DeserializeOwned>(self) -> Self {
        let rewrite: Rewrite = |output| serde_json::to_value(output.decode::<T>("").ok()?).ok();
        Self {
            quarantine: Some(rewrite),
            ..self
        }
    }
}
