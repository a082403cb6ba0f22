//! What an evaluation's stored files share.

use std::fs;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::EvalError;

/// The format of baselines, journals and JSON reports.
pub(crate) const VERSION: u32 = 1;

/// Reads an object that has a `version`, and looks at that first.
pub(crate) fn parse_versioned<T: DeserializeOwned>(json: &str) -> Result<T, String> {
    #[derive(Deserialize)]
    struct Versioned {
        version: u32,
    }
    let Versioned { version } = serde_json::from_str(json).map_err(|error| error.to_string())?;
    if version != VERSION {
        return Err(format!(
            "it has version {version}, and this release reads version {VERSION}"
        ));
    }
    serde_json::from_str(json).map_err(|error| error.to_string())
}

/// Replaces the file in one step, so that a crash leaves the old one or the new.
pub(crate) fn replace(path: &Path, content: &str) -> Result<(), EvalError> {
    let draft = path.with_added_extension(format!("{}.tmp", std::process::id()));
    let written = fs::write(&draft, content).and_then(|()| fs::rename(&draft, path));
    if written.is_err() {
        let _ = fs::remove_file(&draft);
    }
    written.map_err(EvalError::io(path))
}
