use std::sync::Arc;

use super::Session;
use super::journal::Backing;
use crate::error::Error;
use crate::message::Redaction;
use crate::store::{MemoryStore, SessionInfo, SessionKey, Store};

/// The sessions in one [`Store`]. Each is reached through its owner, and only so.
#[derive(Clone, Debug)]
pub struct Sessions {
    store: Arc<dyn Store>,
    pub(crate) redaction: Option<Redaction>,
}

impl Sessions {
    /// The sessions in `store`.
    pub fn new(store: impl Store) -> Self {
        Self {
            store: Arc::new(store),
            redaction: None,
        }
    }

    /// Sessions that last as long as the process.
    pub fn in_memory() -> Self {
        Self::new(MemoryStore::new())
    }

    /// The session `id` of `owner`, which is empty if it is new. Nothing is read or written yet.
    ///
    /// # Errors
    /// If either is empty, over 256 bytes, or has a control character.
    pub fn open(&self, owner: impl Into<String>, id: impl Into<String>) -> Result<Session, Error> {
        let key = SessionKey::new(owner, id)?;
        Ok(Session::stored(
            Backing {
                store: Arc::clone(&self.store),
                key,
            },
            self.redaction.clone(),
        ))
    }

    /// The sessions of `owner`, most recently used first.
    ///
    /// # Errors
    /// If the store cannot be read.
    pub async fn list(&self, owner: &str) -> Result<Vec<SessionInfo>, Error> {
        SessionKey::check("owner", owner)?;
        let mut sessions = self.store.list(owner).await?;
        sessions.retain(|session| !SessionKey::is_child_id(&session.id));
        sessions.sort_by(|a, b| (b.updated_at, &a.id).cmp(&(a.updated_at, &b.id)));
        Ok(sessions)
    }
}
