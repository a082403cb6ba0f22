use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use foundry_runtime::ToolError;

use super::front_matter::{self, FrontMatter};
use crate::{FileError, FileErrorKind, Workspace};

/// Instructions for one kind of task, with the resources and scripts that go with them.
///
/// A `SKILL.md` has these fields in its front matter:
///
/// | Field | Rule |
/// |---|---|
/// | `name` | 1 to 64 lowercase letters, digits and single inner hyphens; the directory's name |
/// | `description` | up to 1,024 characters |
/// | `license`, `compatibility`, `metadata` | optional; `compatibility` is up to 500 characters |
/// | `allowed-tools` | optional; once the skill is loaded your approval predicates see it, and it grants nothing itself |
///
/// A skill that breaks these rules loads with a warning, as does one with a list under `metadata`
/// or an unquoted colon in its description. One without a name takes its directory's. One without a
/// description is skipped.
#[derive(Clone, Debug)]
#[must_use]
pub struct Skill {
    front: FrontMatter,
    /// What `load_skill` returns: the whole `SKILL.md`, or the instructions given in code.
    pub(super) text: String,
    pub(super) resources: BTreeMap<String, Content>,
    pub(super) scripts: BTreeMap<String, Content>,
    /// The rules of the format that it breaks without harm.
    pub(super) faults: Vec<Arc<SkillError>>,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    Text(String),
    /// The file of this name in `folder`, which is at `path`.
    File {
        folder: Workspace,
        path: PathBuf,
    },
}

impl Content {
    pub(super) async fn read(&self, name: &str) -> Result<String, ToolError> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::File { folder, .. } => {
                let text = folder.read(name).await;
                let text = text.and_then(|text| text.ok_or(FileErrorKind::NotFound.at(name)));
                text.map_err(FileError::for_model)
            }
        }
    }
}

/// Why a skill is invalid, or which rule of the format it breaks.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SkillError {
    /// Its file or directory cannot be read.
    #[error("it {0}")]
    Unreadable(FileErrorKind),
    /// The file has no front matter, or it is not closed.
    #[error("it must start with front matter between two `---` lines")]
    NoFrontMatter,
    /// The YAML is malformed, or a field is missing or of the wrong type.
    #[error("its front matter is invalid: {0}")]
    FrontMatter(String),
    /// The name breaks the rule.
    #[error(
        "its `name`, {0:?}, must be 1 to 64 lowercase letters, digits and single inner hyphens"
    )]
    InvalidName(String),
    /// The name is not the directory's.
    #[error("its `name`, {name:?}, must be that of its directory, {directory:?}")]
    NameMismatch {
        /// The name in the front matter.
        name: String,
        /// The directory's name.
        directory: String,
    },
    /// The description is empty.
    #[error("its `description` is empty")]
    NoDescription,
    /// A field is too long.
    #[error("its `{field}` is over {limit} characters")]
    TooLong {
        /// The field.
        field: &'static str,
        /// The most characters that it may have.
        limit: usize,
    },
    /// It has so many files that only some are offered to the model.
    #[error("only the first {0} of its files are offered")]
    TooManyFiles(usize),
    /// An earlier skill has this name.
    #[error("an earlier skill is named `{0}`")]
    Duplicate(String),
}

impl Skill {
    /// A skill that is defined in code.
    ///
    /// # Errors
    /// If the name or the description breaks a rule of the format.
    pub fn new(
        name: impl Into<String>,
        description: impl Into<String>,
        instructions: impl Into<String>,
    ) -> Result<Self, SkillError> {
        let mut front = FrontMatter::new(name.into(), description.into());
        let faults = front.check()?;
        match faults.into_iter().next() {
            Some(fault) => Err(fault),
            None => Ok(Self::of(front, instructions.into(), [])),
        }
    }

    /// A skill from the text of a `SKILL.md`, such as one that `include_str!` brings in. A rule that
    /// it breaks without harm shows in [`Skills::warnings`](super::Skills::warnings).
    ///
    /// # Errors
    /// If its front matter gives no usable name or description.
    pub fn parse(file: &str) -> Result<Self, SkillError> {
        Self::parse_in(file, None)
    }

    /// A skill without a name takes that of its `directory`.
    pub(super) fn parse_in(file: &str, directory: Option<&str>) -> Result<Self, SkillError> {
        let text = file.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let (mut front, unread) = front_matter::read(&text)?;
        let mismatch = directory.filter(|it| *it != front.name).map(|directory| {
            let name = front.name.clone();
            if name.is_empty() {
                front.name = directory.to_owned();
            }
            let directory = directory.to_owned();
            SkillError::NameMismatch { name, directory }
        });
        let broken = front.check()?;
        Ok(Self::of(
            front,
            text,
            unread.into_iter().chain(broken).chain(mismatch),
        ))
    }

    fn of(front: FrontMatter, text: String, faults: impl IntoIterator<Item = SkillError>) -> Self {
        Self {
            front,
            text,
            resources: BTreeMap::new(),
            scripts: BTreeMap::new(),
            faults: faults.into_iter().map(Arc::new).collect(),
        }
    }

    /// Adds text that the model can ask for by name.
    pub fn resource(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.resources
            .insert(name.into(), Content::Text(text.into()));
        self
    }

    /// Adds a script for the [runner](super::Skills::script_runner).
    pub fn script(mut self, name: impl Into<String>, source: impl Into<String>) -> Self {
        self.scripts
            .insert(name.into(), Content::Text(source.into()));
        self
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.front.name
    }

    /// What it is for, and when to use it.
    pub fn description(&self) -> &str {
        &self.front.description
    }

    /// Its `license`.
    pub fn license(&self) -> Option<&str> {
        self.front.license.as_deref()
    }

    /// What it needs of its environment.
    pub fn compatibility(&self) -> Option<&str> {
        self.front.compatibility.as_deref()
    }

    /// Its `metadata`. A value that is a list or a map is given as its JSON.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.front.metadata
    }

    /// Its `allowed-tools`, which grant nothing by themselves: see
    /// [`GuardedCall`](crate::GuardedCall).
    pub fn allowed_tools(&self) -> &[String] {
        &self.front.allowed_tools
    }
}
