//! The limits past which source is refused with FDRYRS012. `docs/declarations.md` lists them.

pub(crate) const MAX_FILE_BYTES: u64 = 64 << 20;
/// Of brackets in a file, and of modules in a crate.
pub(crate) const MAX_NESTING: usize = 256;
/// Tokens in one path, type or expression of an import, a signature or an attribute.
pub(crate) const MAX_CHAIN: usize = 2048;
pub(crate) const MAX_MODULES: usize = 65_536;
/// Room for `syn` to recurse once for each token of the longest chain. Only the pages that are
/// touched cost memory.
pub(crate) const STACK_BYTES: usize = 256 << 20;

// Past these, an output says less, so that its cost stays in proportion to the source.

/// The most agents of a handoff whose members are listed.
pub(crate) const MAX_LISTED_MEMBERS: usize = 64;
/// The most unknown names in one target whose help looks for the name that was meant.
pub(crate) const MAX_SEARCHES: usize = 20;
