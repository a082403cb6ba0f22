//! Finds the skills in a directory.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::skill::Content;
use super::{Skill, SkillError, Skills};
use crate::files::disk::Disk;
use crate::{FileError, FileErrorKind, FilePath, Workspace};

const FILE: &str = "SKILL.md";
const LEVELS: usize = 2;
const RESOURCES: [&str; 7] = ["md", "json", "yaml", "yml", "csv", "xml", "txt"];
const SCRIPTS: [&str; 6] = ["py", "js", "sh", "ps1", "cs", "csx"];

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
    Search { disk, workspace }.visit(&FilePath::default(), found);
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

    fn visit(&self, directory: &FilePath, found: &mut Skills) {
        let mut listing = match self.list(directory) {
            Ok(listing) => listing,
            Err(kind) => {
                return found.add(self.location(directory), Err(SkillError::Unreadable(kind)));
            }
        };
        let is_skill = |name: &FilePath| name.as_str().eq_ignore_ascii_case(FILE);
        if let Some(index) = listing.files.iter().position(is_skill) {
            let file = directory.join(&listing.files.remove(index));
            found.add(self.location(&file), self.load(directory, &file, listing));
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
        mut beside: Listing,
    ) -> Result<Skill, SkillError> {
        let mut skill = Skill::parse(&self.disk.read_now(file).map_err(SkillError::Unreadable)?)?;
        let location = self.location(directory);
        let directory_name = location.file_name().unwrap_or_default().to_string_lossy();
        if skill.name() != directory_name {
            return Err(SkillError::NameMismatch {
                name: skill.name().to_owned(),
                directory: directory_name.into_owned(),
            });
        }
        for below in &beside.directories {
            let names = self.list(&directory.join(below)).unwrap_or_default().files;
            beside
                .files
                .extend(names.iter().map(|name| below.join(name)));
        }
        let folder = self.workspace.folder(directory.as_str());
        let folder = folder.map_err(|error| SkillError::Unreadable(error.kind))?;
        for name in beside.files {
            let path = self.location(&directory.join(&name));
            let ending = path.extension().unwrap_or_default();
            let ends_in = |endings: &[&str]| endings.iter().any(|e| ending.eq_ignore_ascii_case(e));
            let kind = match (ends_in(&RESOURCES), ends_in(&SCRIPTS)) {
                (true, _) => &mut skill.resources,
                (_, true) => &mut skill.scripts,
                _ => continue,
            };
            let folder = folder.clone();
            kind.insert(name.to_string(), Content::File { folder, path });
        }
        Ok(skill)
    }
}
