//! Finds the skills in a directory.

use std::collections::VecDeque;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::skill::Content;
use super::{Skill, SkillError, Skills};
use crate::files::disk::Disk;
use crate::{FileError, FileErrorKind, FilePath, Workspace};

const FILE: &str = "SKILL.md";
const LEVELS: usize = 2;
/// The most files and directories that are looked at in one skill.
const MAX_ENTRIES: usize = 2000;
/// The endings of files that are known to be text. A file with another ending is read to find out.
const RESOURCES: [&str; 7] = ["md", "json", "yaml", "yml", "csv", "xml", "txt"];
const SCRIPTS: [&str; 6] = ["py", "js", "sh", "ps1", "cs", "csx"];

/// What installers and interpreters leave beside a skill's own files.
const FOREIGN: [&str; 3] = ["node_modules", "__pycache__", "venv"];
const SECRETS: [&str; 5] = ["pem", "key", "env", "ppk", "tfvars"];

/// A rule of the format that a loaded skill breaks. It displays as a message that names both.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SkillWarning {
    /// Its `SKILL.md`, or the name of one that is defined in code.
    pub path: PathBuf,
    /// The rule that it breaks.
    pub cause: Arc<SkillError>,
}

impl fmt::Display for SkillWarning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} was loaded, but {}", self.path.display(), self.cause)
    }
}

/// A skill that was left out. It displays as a message that names the file and the cause.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SkippedSkill {
    /// Its `SKILL.md`, or the name of one that is defined in code.
    pub path: PathBuf,
    /// Why it was left out.
    pub cause: Arc<SkillError>,
}

impl fmt::Display for SkippedSkill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} was skipped: {}", self.path.display(), self.cause)
    }
}

#[derive(Default)]
struct Listing {
    files: Vec<FilePath>,
    directories: Vec<FilePath>,
}

struct Search {
    disk: Disk,
    workspace: Workspace,
}

pub(super) fn search(root: &Path, found: &mut Skills) -> Result<(), FileError> {
    let disk = Disk::open(root)?;
    let workspace = Workspace::new(disk.clone());
    let mut all = Vec::new();
    Search { disk, workspace }.visit(&FilePath::default(), &mut all);
    // Of two with one name, a skill that keeps the rules wins over one that does not.
    all.sort_by_key(|(_, skill)| skill.as_ref().is_ok_and(|skill| !skill.faults.is_empty()));
    for (path, skill) in all {
        found.add(path, skill);
    }
    Ok(())
}

impl Search {
    fn location(&self, path: &FilePath) -> PathBuf {
        let mut location = self.disk.location.clone();
        location.extend(path.segments());
        location
    }

    /// Names are sorted, so that "the first" is the same on every file system.
    fn list(&self, directory: &FilePath) -> Result<Listing, FileErrorKind> {
        let mut entries = self.disk.list_now(directory)?;
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        let mut listing = Listing::default();
        for entry in entries {
            let kind = match entry.is_directory {
                true => &mut listing.directories,
                false => &mut listing.files,
            };
            kind.extend(FilePath::new(&entry.name));
        }
        Ok(listing)
    }

    fn visit(&self, directory: &FilePath, found: &mut Vec<(PathBuf, Result<Skill, SkillError>)>) {
        let mut listing = match self.list(directory) {
            Ok(listing) => listing,
            Err(kind) => {
                return found.push((self.location(directory), Err(SkillError::Unreadable(kind))));
            }
        };
        let is_skill = |name: &FilePath| name.as_str().eq_ignore_ascii_case(FILE);
        if let Some(index) = listing.files.iter().position(is_skill) {
            let file = directory.join(&listing.files.remove(index));
            found.push((self.location(&file), self.load(directory, &file, listing)));
        } else if directory.segments().count() < LEVELS {
            for name in &listing.directories {
                self.visit(&directory.join(name), found);
            }
        }
    }

    fn load(
        &self,
        directory: &FilePath,
        file: &FilePath,
        beside: Listing,
    ) -> Result<Skill, SkillError> {
        let text = self.disk.read_now(file).map_err(SkillError::Unreadable)?;
        let location = self.location(directory);
        let directory_name = location.file_name().unwrap_or_default().to_string_lossy();
        let mut skill = Skill::parse_in(&text, Some(&directory_name))?;
        let folder = self.workspace.folder(directory.as_str());
        let folder = folder.map_err(|error| SkillError::Unreadable(error.kind))?;
        let (names, is_whole) = self.files(directory, beside);
        skill
            .faults
            .extend((!is_whole).then(|| SkillError::TooManyFiles(names.len()).into()));
        for name in names {
            let file = directory.join(&name);
            let path = self.location(&file);
            let ending = path.extension().unwrap_or_default();
            let ends_in = |endings: &[&str]| endings.iter().any(|e| ending.eq_ignore_ascii_case(e));
            let is_text = || {
                self.disk
                    .read_now(&file)
                    .is_ok_and(|text| !text.contains('\0'))
            };
            let is_private = ends_in(&SECRETS)
                || name
                    .segments()
                    .any(|it| it.starts_with('.') || it.starts_with("id_"));
            let kind = if ends_in(&SCRIPTS) {
                &mut skill.scripts
            } else if ends_in(&RESOURCES) || (!is_private && is_text()) {
                &mut skill.resources
            } else {
                continue;
            };
            let folder = folder.clone();
            kind.insert(name.to_string(), Content::File { folder, path });
        }
        Ok(skill)
    }

    /// The files in a skill, nearest first, and whether that is all of them.
    fn files(&self, skill: &FilePath, beside: Listing) -> (Vec<FilePath>, bool) {
        let mut files = beside.files;
        let mut waiting = VecDeque::from(beside.directories);
        let mut listed = 0;
        while let Some(below) = waiting.pop_front() {
            listed += 1;
            // Past the limit, only the directories directly in the skill's are still listed.
            if files.len() + listed > MAX_ENTRIES && below.segments().count() > 1 {
                return (files, false);
            }
            let listing = self.list(&skill.join(&below)).unwrap_or_default();
            files.extend(listing.files.iter().map(|name| below.join(name)));
            let is_own = |name: &str| !name.starts_with('.') && !FOREIGN.contains(&name);
            let deeper = listing.directories.iter().map(|name| below.join(name));
            waiting.extend(deeper.filter(|path| path.segments().all(is_own)));
        }
        (files, true)
    }
}
