//! File access: seven tools on a tree that is shared with the user.

use std::future::ready;
use std::sync::Arc;

use foundry_runtime::middleware::{Layer, Middleware, RunSetup};
use foundry_runtime::prelude::agent_function;
use foundry_runtime::{BoxFuture, Error, ToolError, Turn};

use super::edit::LineEdit;
use super::search::{self, MAX_LISTED, Matches};
use super::{Workspace, operations};
use crate::built_in::{Tools, respecified, tools_of, with_approval};

/// Which file-access tools there are, and which need approval. By default there are all seven, and
/// all need it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct FileAccessOptions {
    read_only: bool,
    read_without_approval: bool,
    write_without_approval: bool,
    is_untrusted: bool,
}

impl FileAccessOptions {
    /// The tools that change nothing.
    pub const READING_TOOLS: [&str; 3] = ["file_access_read", "file_access_ls", "file_access_grep"];

    /// The tools that change files.
    pub const WRITING_TOOLS: [&str; 4] = [
        "file_access_write",
        "file_access_delete",
        "file_access_replace",
        "file_access_replace_lines",
    ];

    /// All seven tools, each needing approval.
    pub fn new() -> Self {
        Self::default()
    }

    /// Removes the tools that change files.
    pub fn read_only(mut self) -> Self {
        self.read_only = true;
        self
    }

    /// Lets the tools that change nothing run unasked.
    pub fn read_without_approval(mut self) -> Self {
        self.read_without_approval = true;
        self
    }

    /// Lets the tools that change files run unasked.
    pub fn write_without_approval(mut self) -> Self {
        self.write_without_approval = true;
        self
    }

    /// Says that outsiders may have written the files or their names, so that an agent which reads,
    /// lists or searches them is exposed.
    pub fn untrusted(mut self) -> Self {
        self.is_untrusted = true;
        self
    }

    pub(crate) fn tools(self, files: &Workspace) -> Result<Tools, Error> {
        let all = tools_of(Arc::new(FileAccess(files.clone())))?;
        let tools = all.into_iter().filter_map(|tool| {
            if Self::READING_TOOLS.contains(&tool.spec().name.as_str()) {
                let tool = respecified(tool, |spec| match self.is_untrusted {
                    true => spec.harmless().untrusted(),
                    false => spec.harmless(),
                });
                return Some(with_approval(tool, !self.read_without_approval));
            }
            (!self.read_only).then(|| with_approval(tool, !self.write_without_approval))
        });
        Ok(tools.collect())
    }
}

pub(crate) struct FileAccess(Workspace);

impl FileAccess {
    /// Writes a text file in the shared folder, and makes its directories.
    #[agent_function(name = "file_access_write", requires_approval)]
    pub(crate) async fn write(
        &self,
        /// The file's path, relative to the shared folder.
        file_name: &str,
        /// The whole text.
        content: &str,
        /// Whether to replace a file that exists.
        #[param(default = false)]
        overwrite: bool,
    ) -> Result<String, ToolError> {
        operations::write(&self.0, file_name, content, overwrite).await
    }

    /// Reads a text file in the shared folder, up to 64 KiB at a time.
    #[agent_function(name = "file_access_read", requires_approval)]
    pub(crate) async fn read(
        &self,
        /// The file's path, relative to the shared folder.
        file_name: &str,
        /// The first line to return, from 1.
        start_line: Option<usize>,
    ) -> Result<String, ToolError> {
        operations::read(&self.0, file_name, start_line).await
    }

    /// Deletes a file in the shared folder.
    #[agent_function(name = "file_access_delete", requires_approval)]
    pub(crate) async fn delete(
        &self,
        /// The file's path, relative to the shared folder.
        file_name: &str,
    ) -> Result<String, ToolError> {
        operations::delete(&self.0, file_name).await
    }

    /// Lists one directory of the shared folder. Directories come first, and end in `/`.
    #[agent_function(name = "file_access_ls", requires_approval)]
    pub(crate) async fn ls(
        &self,
        /// The directory. Leave it out for the top.
        directory: Option<&str>,
        /// Only names that match this, such as `*.md`.
        glob_pattern: Option<&str>,
    ) -> Result<String, ToolError> {
        let entries = match search::list(&self.0, directory, glob_pattern).await? {
            Ok(entries) if entries.is_empty() => return Ok("There are no files.".to_owned()),
            Ok(entries) => entries,
            Err(not_found) => return Ok(not_found),
        };
        let shown = entries.iter().take(MAX_LISTED);
        let mut lines: Vec<_> = shown
            .map(|entry| {
                [
                    entry.name.as_str(),
                    if entry.is_directory { "/" } else { "" },
                ]
                .concat()
            })
            .collect();
        let more = entries.len() - lines.len();
        lines.extend((more > 0).then(|| format!("[{more} more: narrow `glob_pattern`.]")));
        Ok(lines.join("\n"))
    }

    /// Finds lines in the shared folder and its directories, except `.git`, ignoring case.
    #[agent_function(name = "file_access_grep", requires_approval)]
    pub(crate) async fn grep(
        &self,
        /// A regular expression.
        regex_pattern: &str,
        /// Only files that match this, such as `*.md`.
        glob_pattern: Option<&str>,
        /// Only below this directory.
        directory: Option<&str>,
    ) -> Result<Matches, ToolError> {
        search::grep(&self.0, regex_pattern, glob_pattern, directory).await
    }

    /// Replaces text in a file of the shared folder.
    #[agent_function(name = "file_access_replace", requires_approval)]
    pub(crate) async fn replace(
        &self,
        /// The file's path, relative to the shared folder.
        file_name: &str,
        /// The exact text to replace.
        old_string: &str,
        /// What takes its place.
        new_string: &str,
        /// Whether to replace every occurrence. Otherwise there must be exactly one.
        #[param(default = false)]
        replace_all: bool,
    ) -> Result<String, ToolError> {
        operations::edit(&self.0, file_name, |text| {
            text.replace(old_string, new_string, replace_all)
        })
        .await
    }

    /// Replaces or deletes lines in a file of the shared folder.
    #[agent_function(name = "file_access_replace_lines", requires_approval)]
    pub(crate) async fn replace_lines(
        &self,
        /// The file's path, relative to the shared folder.
        file_name: &str,
        /// The changes, all numbered as the file is now.
        edits: Vec<LineEdit>,
    ) -> Result<String, ToolError> {
        operations::edit(&self.0, file_name, |text| text.replace_lines(&edits)).await
    }
}

pub(crate) struct FileAccessInstructions;

impl Middleware for FileAccessInstructions {
    fn name(&self) -> Option<&str> {
        Some("harness.file_access")
    }

    fn layer(&self) -> Layer {
        Layer::Context
    }

    fn before_run<'a>(
        &'a self,
        _: &'a Turn,
        setup: &'a mut RunSetup,
    ) -> BoxFuture<'a, Result<(), Error>> {
        setup.add_instructions(
            "## Files\nThe `file_access_` tools work on a folder that you share with the user. \
             Paths are relative to it. Change only what the task calls for.",
        );
        Box::pin(ready(Ok(())))
    }
}
