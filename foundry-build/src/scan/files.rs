//! Source files, read at most once a run, and not at all while the cache knows them.

use super::outline::Outline;
use super::survey::{Survey, survey};
use crate::codec::{Blob, Codec, record};
use crate::digest::Digest;
use crate::digest::HashMap;
use crate::limits::MAX_FILE_BYTES;
use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};
use std::{fs, io};

/// Timestamps can be this coarse, so a younger file may change again and keep its stamp.
const TICK: Duration = Duration::from_secs(2);

pub(crate) type FileId = usize;

record! {
    struct Entry {
        /// A digest of the file's metadata, absent if the file was too young to trust it.
        stamp: Option<u64>,
        content: u64,
        survey: Survey,
        outline: Option<Blob>,
    }
}

pub(crate) struct File {
    pub(crate) path: PathBuf,
    /// Relative to the package, with forward slashes.
    pub(crate) name: Rc<str>,
    entry: Entry,
    /// Kept from the survey where the outline is likely to be wanted next.
    text: Option<String>,
    outline: Option<Rc<Outline>>,
}

impl File {
    pub(crate) fn survey(&self) -> &Survey {
        &self.entry.survey
    }

    pub(crate) fn has_text_of(&self, other: &Self) -> bool {
        self.entry.content == other.entry.content
    }
}

pub(crate) struct Files {
    package: PathBuf,
    /// Identifies the code that wrote the cache.
    format: u64,
    started: SystemTime,
    cached: HashMap<String, Entry>,
    is_dirty: bool,
    ids: HashMap<OsString, FileId>,
    pub(crate) list: Vec<File>,
}

impl Files {
    /// Starts from the cache at `cache`, unless that is absent, damaged or from other code.
    pub(crate) fn new(package: &Path, cache: &Path, format: u64) -> Self {
        let bytes = fs::read(cache).unwrap_or_default();
        let entries = bytes.split_first_chunk().and_then(|(sum, mut rest)| {
            (u64::from_le_bytes(*sum) == Digest::of(&(format, rest))).then_some(())?;
            Vec::<(String, Entry)>::decode(&mut rest)
        });
        let entries = entries.unwrap_or_default();
        Self {
            package: package.to_owned(),
            format,
            started: SystemTime::now(),
            is_dirty: false,
            ids: HashMap::with_capacity_and_hasher(entries.len(), Default::default()),
            list: Vec::with_capacity(entries.len()),
            cached: entries.into_iter().collect(),
        }
    }

    pub(crate) fn save(&self, cache: &Path) -> io::Result<()> {
        if !self.is_dirty {
            return Ok(());
        }
        let mut bytes = Vec::new();
        self.list.len().encode(&mut bytes);
        for file in &self.list {
            file.name.to_string().encode(&mut bytes);
            file.entry.encode(&mut bytes);
        }
        let sum = Digest::of(&(self.format, &bytes[..]));
        fs::write(cache, [&sum.to_le_bytes(), &bytes[..]].concat())
    }

    /// How diagnostics name `path`.
    pub(crate) fn name(&self, path: &Path) -> String {
        // Comparing by component is slow unoptimised, and nearly every path is this plain.
        let plain = path
            .to_str()
            .zip(self.package.to_str())
            .and_then(|(path, package)| {
                path.strip_prefix(package)?
                    .strip_prefix('/')
                    .filter(|rest| !rest.contains("./"))
            });
        if let Some(plain) = plain {
            return plain.to_owned();
        }
        let mut tidy = PathBuf::new();
        for part in path
            .strip_prefix(&self.package)
            .unwrap_or(path)
            .components()
        {
            match part {
                Component::CurDir => {}
                Component::ParentDir if self.can_leave(&tidy) => drop(tidy.pop()),
                part => tidy.push(part),
            }
        }
        tidy.to_string_lossy()
            .replace(std::path::MAIN_SEPARATOR, "/")
    }

    /// Whether `directory/..` is the same as the path without `directory`.
    fn can_leave(&self, directory: &Path) -> bool {
        directory.file_name().is_some() && !self.package.join(directory).is_symlink()
    }

    pub(crate) fn open(&mut self, path: &Path) -> io::Result<FileId> {
        if let Some(id) = self.ids.get(path.as_os_str()) {
            return Ok(*id);
        }
        let metadata = fs::metadata(path)?;
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if metadata.len() > MAX_FILE_BYTES {
            return Err(io::Error::other(format!(
                "it is larger than {} MiB",
                MAX_FILE_BYTES >> 20
            )));
        }
        let name = self.name(path);
        let stamp = self.stamp(&metadata);
        let (entry, text) = match self.cached.remove(&name) {
            Some(entry) if stamp.is_some() && entry.stamp == stamp => (entry, None),
            known => {
                self.is_dirty = true;
                let text = read(path)?;
                let content = Digest::of(&text);
                let entry = match known {
                    Some(entry) if entry.content == content => Entry { stamp, ..entry },
                    _ => Entry {
                        stamp,
                        content,
                        survey: survey(&text),
                        outline: None,
                    },
                };
                let is_wanted = entry.survey.has_modules || !entry.survey.attributes.is_empty();
                (entry, is_wanted.then_some(text))
            }
        };
        self.ids.insert(path.into(), self.list.len());
        self.list.push(File {
            path: path.to_owned(),
            name: name.into(),
            entry,
            text,
            outline: None,
        });
        Ok(self.list.len() - 1)
    }

    fn stamp(&self, metadata: &fs::Metadata) -> Option<u64> {
        let modified = metadata.modified().ok()?;
        // Tools can put the modification time back, but not the time of the inode's last change.
        #[cfg(unix)]
        let (changed, identity) = {
            use std::os::unix::fs::MetadataExt as _;
            let seconds = Duration::from_secs(metadata.ctime().try_into().ok()?);
            (
                SystemTime::UNIX_EPOCH.checked_add(seconds)?,
                (metadata.ino(), metadata.ctime_nsec()),
            )
        };
        #[cfg(not(unix))]
        let (changed, identity) = (modified, ());
        let age = self.started.duration_since(modified.max(changed)).ok()?;
        (age > TICK).then(|| Digest::of(&(metadata.len(), modified, changed, identity)))
    }

    pub(crate) fn outline(&mut self, id: FileId) -> io::Result<Rc<Outline>> {
        let file = &mut self.list[id];
        if let Some(outline) = &file.outline {
            return Ok(outline.clone());
        }
        let cached = file
            .entry
            .outline
            .as_ref()
            .and_then(|blob| Outline::decode(&mut &blob.0[..]));
        let outline = match cached {
            Some(outline) => outline,
            None => {
                let text = file.text.take().map_or_else(|| read(&file.path), Ok)?;
                if Digest::of(&text) != file.entry.content {
                    file.entry.stamp = None;
                    return Err(io::Error::other("it changed while it was being scanned"));
                }
                let outline = super::items::outline(&text);
                let mut bytes = Vec::new();
                outline.encode(&mut bytes);
                file.entry.outline = Some(Blob(bytes));
                self.is_dirty = true;
                outline
            }
        };
        Ok(file.outline.insert(Rc::new(outline)).clone())
    }
}

/// The text as rustc sees it: without a byte order mark, and with plain line ends.
fn read(path: &Path) -> io::Result<String> {
    let mut text = fs::read_to_string(path)?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(if text.as_bytes().contains(&b'\r') {
        text.replace("\r\n", "\n")
    } else {
        text
    })
}

/// Whether any Rust file under `directory` holds one of `phrases`. It reads them all without the
/// cache, so it is only for making sure of a finding.
pub(crate) fn mentions(directory: &Path, phrases: &[&str]) -> bool {
    let entries = walkdir::WalkDir::new(directory).into_iter().flatten();
    let mut sources = entries.filter(|entry| {
        let is_readable = |file: fs::Metadata| file.is_file() && file.len() <= MAX_FILE_BYTES;
        entry.path().extension() == Some("rs".as_ref())
            && fs::metadata(entry.path()).is_ok_and(is_readable)
    });
    sources.any(|entry| {
        read(entry.path()).is_ok_and(|text| phrases.iter().any(|phrase| text.contains(phrase)))
    })
}
