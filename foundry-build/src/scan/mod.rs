//! Stage one: from files to outlines, and from outlines to a module tree.

mod attributes;
#[cfg(test)]
mod differential;
pub(crate) mod files;
mod header;
mod items;
mod lexer;
pub(crate) mod outline;
mod signature;
mod survey;
pub(crate) mod syntax;
pub(crate) mod tree;
