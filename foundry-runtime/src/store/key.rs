use super::StoreError;

const MAX_BYTES: usize = 256;

/// Joins a child's name to its parent's id. No caller's id can hold it.
const CHILD_SEPARATOR: char = '\u{1f}';

/// Names a session. The same id under another owner is another session.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SessionKey {
    owner: String,
    id: String,
}

impl SessionKey {
    /// The session `id` of `owner`.
    ///
    /// # Errors
    /// If either is empty, over 256 bytes, or has a control character.
    pub fn new(owner: impl Into<String>, id: impl Into<String>) -> Result<Self, StoreError> {
        let key = Self {
            owner: owner.into(),
            id: id.into(),
        };
        Self::check("owner", &key.owner)?;
        Self::check("id", &key.id)?;
        Ok(key)
    }

    pub(crate) fn check(part: &str, text: &str) -> Result<(), StoreError> {
        if (1..=MAX_BYTES).contains(&text.len()) && !text.contains(char::is_control) {
            return Ok(());
        }
        Err(StoreError::InvalidKey {
            part: part.to_owned(),
        })
    }

    /// Whose session it is.
    pub fn owner(&self) -> &str {
        &self.owner
    }

    /// Its id. A child session's is its parent's, U+001F and its own name, and may be longer than
    /// 256 bytes.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// What the ids of its children, and of theirs, start with.
    pub fn child_prefix(&self) -> String {
        format!("{}{CHILD_SEPARATOR}", self.id)
    }

    pub(crate) fn child(&self, name: &str) -> Self {
        self.sibling(self.child_prefix() + name)
    }

    /// The key of a listed session of the same owner.
    pub(crate) fn sibling(&self, id: String) -> Self {
        Self {
            owner: self.owner.clone(),
            id,
        }
    }

    pub(crate) fn is_child_id(id: &str) -> bool {
        id.contains(CHILD_SEPARATOR)
    }
}
