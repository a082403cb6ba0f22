use crate::ErrorKind;

/// How deeply prompt functions may nest, whether a template or a model calls them.
pub(crate) const NESTING: usize = 8;

/// Function calls in one rendering, those of nested templates included.
pub(crate) const CALLS: usize = 1000;

/// The bytes of a template, and of the text that it renders to.
pub(crate) const BYTES: usize = 16 << 20;

pub(crate) fn check_size(bytes: usize) -> Result<(), ErrorKind> {
    if bytes > BYTES {
        return Err(ErrorKind::TooLarge { limit: BYTES });
    }
    Ok(())
}
