//! File memory: flat files that an agent keeps for one session.

use foundry_runtime::middleware::{Layer, Middleware, RunSetup};
use foundry_runtime::prelude::agent_function;
use foundry_runtime::{BoxFuture, Error, Session, ToolContext, ToolError, Turn};
use serde::{Deserialize, Serialize};

use super::edit::LineEdit;
use super::search::{self, MAX_LISTED, Matches};
use super::{FileEntry, FileError, FileErrorKind, Workspace, operations};
use crate::notices::Topic;
use crate::text::{cut, one_line, unique_id};

const STATE: &str = "harness.file_memory";
const INDEXED: usize = 50;
const MAX_DESCRIPTION_BYTES: usize = 500;

const INSTRUCTIONS: &str = "\
## Memory
The `file_memory_` tools keep your notes for this conversation, even after older messages are \
gone. Save plans, findings and long results there with a description, and look before you repeat \
work.";

/// Where a session's files are. The name is random, so that a session made under the id of a
/// deleted one starts empty.
#[derive(Serialize, Deserialize)]
struct Place {
    folder: String,
    /// The owner and id that it was made for. A fork has others.
    session: Option<(String, String)>,
}

fn identity(session: &Session) -> Option<(String, String)> {
    let key = session.key()?;
    Some((key.owner().to_owned(), key.id().to_owned()))
}

/// One session's memory. Descriptions lie apart, so that no file name is reserved.
struct Folder {
    files: Workspace,
    descriptions: Workspace,
}

impl Folder {
    async fn lines(&self, entries: &[FileEntry], most: usize) -> Result<String, FileError> {
        let mut lines = Vec::new();
        for FileEntry { name, .. } in entries.iter().take(most) {
            lines.push(match self.descriptions.read(name).await? {
                Some(description) => format!("- {name}: {description}"),
                None => format!("- {name}"),
            });
        }
        let more = entries.len() - lines.len();
        lines.extend((more > 0).then(|| format!("({more} more)")));
        Ok(lines.join("\n"))
    }

    async fn copy_to(&self, other: &Self) -> Result<(), FileError> {
        let pairs = [
            (&self.files, &other.files),
            (&self.descriptions, &other.descriptions),
        ];
        for (from, to) in pairs {
            for FileEntry { name, .. } in from.list("").await? {
                if let Some(text) = from.read(&name).await? {
                    to.write(&name, &text).await?;
                }
            }
        }
        Ok(())
    }
}

fn flat(name: &str) -> Result<&str, ToolError> {
    if name.contains(['/', '\\']) {
        let rule = FileErrorKind::InvalidPath("memory has no directories");
        return Err(rule.at(name).for_model());
    }
    Ok(name)
}

#[derive(Clone, Debug)]
pub(crate) struct FileMemory(pub(crate) Workspace);

impl FileMemory {
    fn folder(&self, place: &Place) -> Result<Folder, FileError> {
        let own = self.0.folder(&place.folder)?;
        Ok(Folder {
            files: own.folder("files")?,
            descriptions: own.folder("descriptions")?,
        })
    }

    /// Gives a new session a folder, and a fork a copy of its original's.
    async fn open(
        &self,
        session: &Session,
        agent: &str,
        known: Option<Place>,
    ) -> Result<Place, Error> {
        let original = match known {
            Some(place) if place.session == identity(session) => return Ok(place),
            other => other,
        };
        let place = Place {
            folder: unique_id(),
            session: identity(session),
        };
        if let Some(original) = original {
            let (from, to) = (self.folder(&original)?, self.folder(&place)?);
            from.copy_to(&to).await?;
        }
        // Rules go in the session and not in the turn's state, which a fresh iteration rolls back.
        session.set_state(agent, STATE, &place).await?;
        Ok(place)
    }

    async fn of_turn(&self, turn: &Turn) -> Result<Folder, Error> {
        let known = turn.state(STATE)?;
        Ok(self.folder(&self.open(turn.session(), turn.name(), known).await?)?)
    }

    pub(crate) async fn of_session(
        &self,
        session: &Session,
        agent: &str,
    ) -> Result<Workspace, Error> {
        let known = session.state(agent, STATE).await?;
        Ok(self.folder(&self.open(session, agent, known).await?)?.files)
    }

    /// Writes a memory file, in place of any of that name.
    #[agent_function(name = "file_memory_write")]
    pub(crate) async fn write(
        &self,
        /// A plain name, such as `plan.md`.
        file_name: &str,
        /// The whole text.
        content: &str,
        /// What it holds, in a sentence, for your index.
        description: Option<&str>,
        context: &ToolContext,
    ) -> Result<String, ToolError> {
        let (folder, name) = (self.of_turn(context.turn()).await?, flat(file_name)?);
        let answer = operations::write(&folder.files, name, content, true).await?;
        match description.map(one_line).filter(|text| !text.is_empty()) {
            Some(text) => {
                let text = cut(&text, MAX_DESCRIPTION_BYTES);
                folder.descriptions.write(name, &text).await?;
            }
            None => drop(folder.descriptions.delete(name).await?),
        }
        Ok(answer)
    }

    /// Reads a memory file, up to 64 KiB at a time.
    #[agent_function(name = "file_memory_read")]
    pub(crate) async fn read(
        &self,
        /// The file's name.
        file_name: &str,
        /// The first line to return, from 1.
        start_line: Option<usize>,
        context: &ToolContext,
    ) -> Result<String, ToolError> {
        let folder = self.of_turn(context.turn()).await?;
        operations::read(&folder.files, flat(file_name)?, start_line).await
    }

    /// Deletes a memory file.
    #[agent_function(name = "file_memory_delete")]
    pub(crate) async fn delete(
        &self,
        /// The file's name.
        file_name: &str,
        context: &ToolContext,
    ) -> Result<String, ToolError> {
        let folder = self.of_turn(context.turn()).await?;
        let answer = operations::delete(&folder.files, flat(file_name)?).await?;
        folder.descriptions.delete(file_name).await?;
        Ok(answer)
    }

    /// Lists the memory files with their descriptions.
    #[agent_function(name = "file_memory_ls")]
    pub(crate) async fn ls(
        &self,
        /// Only names that match this, such as `*.md`.
        glob_pattern: Option<&str>,
        context: &ToolContext,
    ) -> Result<String, ToolError> {
        let folder = self.of_turn(context.turn()).await?;
        let entries = search::list(&folder.files, None, glob_pattern).await?;
        match entries.unwrap_or_default().as_slice() {
            [] => Ok("There are no files.".to_owned()),
            entries => Ok(folder.lines(entries, MAX_LISTED).await?),
        }
    }

    /// Finds lines in the memory files, ignoring case.
    #[agent_function(name = "file_memory_grep")]
    pub(crate) async fn grep(
        &self,
        /// A regular expression.
        regex_pattern: &str,
        /// Only files that match this, such as `*.md`.
        glob_pattern: Option<&str>,
        context: &ToolContext,
    ) -> Result<Matches, ToolError> {
        let folder = self.of_turn(context.turn()).await?;
        search::grep(&folder.files, regex_pattern, glob_pattern, None).await
    }

    /// Replaces text in a memory file.
    #[agent_function(name = "file_memory_replace")]
    pub(crate) async fn replace(
        &self,
        /// The file's name.
        file_name: &str,
        /// The exact text to replace.
        old_string: &str,
        /// What takes its place.
        new_string: &str,
        /// Whether to replace every occurrence. Otherwise there must be exactly one.
        #[param(default = false)]
        replace_all: bool,
        context: &ToolContext,
    ) -> Result<String, ToolError> {
        let folder = self.of_turn(context.turn()).await?;
        operations::edit(&folder.files, flat(file_name)?, |text| {
            text.replace(old_string, new_string, replace_all)
        })
        .await
    }

    /// Replaces or deletes lines in a memory file.
    #[agent_function(name = "file_memory_replace_lines")]
    pub(crate) async fn replace_lines(
        &self,
        /// The file's name.
        file_name: &str,
        /// The changes, all numbered as the file is now.
        edits: Vec<LineEdit>,
        context: &ToolContext,
    ) -> Result<String, ToolError> {
        let (folder, name) = (self.of_turn(context.turn()).await?, flat(file_name)?);
        operations::edit(&folder.files, name, |text| text.replace_lines(&edits)).await
    }
}

impl Middleware for FileMemory {
    fn name(&self) -> Option<&str> {
        Some(STATE)
    }

    fn layer(&self) -> Layer {
        Layer::Context
    }

    fn before_run<'a>(
        &'a self,
        turn: &'a Turn,
        setup: &'a mut RunSetup,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            setup.add_instructions(INSTRUCTIONS);
            let folder = self.of_turn(turn).await?;
            let entries = folder.files.list("").await?;
            let index = match entries.is_empty() {
                true => String::new(),
                false => folder.lines(&entries, INDEXED).await?,
            };
            Topic::Memory.list(setup, &index);
            Ok(())
        })
    }
}
