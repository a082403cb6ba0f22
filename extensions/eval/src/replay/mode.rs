use std::str::FromStr;

use super::ReplayError;

/// Where a [`Recording`](crate::Recording)'s replies come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReplayMode {
    /// From the models. They replace the recorded ones.
    Record,
    /// From the file, which is never written. A request that it lacks fails.
    #[default]
    Replay,
    /// From the file, and from the models for what it lacks or has only as a failure.
    RecordMissing,
}

impl ReplayMode {
    /// The mode that `FOUNDRY_REPLAY` names: `record`, `replay` or `missing`. Unset, it is `replay`.
    ///
    /// # Errors
    /// If it is set to anything else.
    pub fn from_env() -> Result<Self, ReplayError> {
        match std::env::var_os("FOUNDRY_REPLAY") {
            Some(name) if !name.is_empty() => name.to_string_lossy().parse(),
            _ => Ok(Self::default()),
        }
    }
}

impl FromStr for ReplayMode {
    type Err = ReplayError;

    fn from_str(name: &str) -> Result<Self, ReplayError> {
        match name.trim().to_ascii_lowercase().as_str() {
            "record" => Ok(Self::Record),
            "replay" => Ok(Self::Replay),
            "missing" => Ok(Self::RecordMissing),
            _ => Err(ReplayError::UnknownMode { name: name.into() }),
        }
    }
}
