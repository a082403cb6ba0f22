//! Whether a node's `output` can be named through `OutputOf`.
//!
//! That takes an associated type, and rustc refuses one that is less visible than the node (E0446).
//! A `pub` agent with a private output is fine as long as nothing asks for that.

use super::Resolver;
use super::names::{Definition, Resolved};
use crate::finding::Finding;
use crate::model::TypeId;
use crate::rules::Code;
use crate::scan::outline::{TypeUse, Visibility};

pub(super) enum Closed {
    /// This type in the output needs this visibility, which is the node's.
    Hidden(Definition, String),
    /// A macro or another crate's glob supplies part of the output.
    Unknown,
}

/// Whether `name` is a type that needs no import.
pub(super) fn is_built_in(name: &str) -> bool {
    const NAMES: [&str; 22] = [
        "bool", "char", "str", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "u8",
        "u16", "u32", "u64", "u128", "usize", "Box", "Option", "Result", "String", "Vec",
    ];
    NAMES.contains(&name)
}

impl Resolver<'_, '_> {
    pub(super) fn output(&mut self, id: TypeId, node: &Definition, ty: &TypeUse) {
        let parts = self.parts(node.module, ty);
        let needed = self.names.scope(&node.item, node.module);
        let hidden = parts.iter().find_map(|part| {
            let Resolved::Item(found) = &part.resolved else {
                return None;
            };
            let own = self.names.scope(&found.item, found.module)?;
            let is_enough = needed.is_some_and(|needed| self.names.is_within(needed, own));
            (!is_enough).then_some(found)
        });
        let is_unknown = ty.is_opaque || parts.iter().any(|part| {
            part.is_opaque ||            matches!(&part.resolved, Resolved::Unknown(name) | Resolved::Missing(name) if !is_built_in(name))
        });
        let closed = match (hidden, &node.item.visibility) {
            // Whatever a module can name is visible throughout it.
            (_, Visibility::Private) => None,
            (Some(found), Visibility::Crate) => {
                Some(Closed::Hidden(found.clone(), "pub".to_owned()))
            }
            (Some(found), Visibility::In(_)) => {
                Some(Closed::Hidden(found.clone(), "pub(crate)".to_owned()))
            }
            (None, _) => is_unknown.then_some(Closed::Unknown),
        };
        match closed {
            Some(closed) => drop(self.closed_outputs.insert(id, closed)),
            None => self.out.hints.open_outputs.push(self.place_of(node)),
        }
    }

    pub(super) fn check_read_outputs(&mut self) {
        let types = &self.out.model.types;
        for read in types.iter().flat_map(|ty| ty.reads()) {
            let Some(id) = read.node.declared() else {
                continue;
            };
            let node = &types[id].ident;
            match self.closed_outputs.get(&id) {
                None => {}
                // The read cannot compile without the associated type, so rustc judges its visibility.
                Some(Closed::Unknown) => self.out.hints.open_outputs.push(node.place.clone()),
                Some(Closed::Hidden(found, needed)) => {
                    let message =
                        format!("the output of `{0}` is less visible than `{0}`", node.text);
                    let help = format!(
                        "make `{}` at {} `{needed}`",
                        found.item.name,
                        self.place_of(found)
                    );
                    let finding = Finding::new(Code::NotVisible, &read.place, message);
                    self.out.findings.push(finding.help(help));
                }
            }
        }
    }
}
