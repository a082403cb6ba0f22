//! Stage one: from files to outlines, and from outlines to a module tree.

mod attributes;
pub(crate) mod codec;
pub(crate) mod files;
mod header;
mod items;
mod lexer;
pub(crate) mod outline;
pub(crate) mod position;
mod signature;
mod survey;
mod syntax;
pub(crate) mod tree;
