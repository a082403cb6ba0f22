//! The limits past which source is refused with FDRYRS012. `docs/declarations.md` lists them.

pub(crate) const MAX_FILE_BYTES: u64 = 64 << 20;
/// Of brackets in a file, and of modules in a crate.
pub(crate) const MAX_NESTING: usize = 256;
/// In one import, one signature, or the attributes of one item.
pub(crate) const MAX_HEADER_TOKENS: usize = 8192;
pub(crate) const MAX_MODULES: usize = 65_536;
/// Room for `syn` to recurse once for each token of the longest header. Only the pages that are
/// touched cost memory.
pub(crate) const STACK_BYTES: usize = 256 << 20;
