use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

use super::{SkillError, lenient};

/// Unknown keys are ignored: other programs add their own.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct FrontMatter {
    #[serde(default)]
    pub(super) name: String,
    pub(super) description: String,
    pub(super) license: Option<String>,
    pub(super) compatibility: Option<String>,
    #[serde(default, deserialize_with = "map_or_nothing")]
    pub(super) metadata: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "tool_names")]
    pub(super) allowed_tools: Vec<String>,
}

fn map_or_nothing<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<String, String>, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

fn tool_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "`allowed-tools` must be tool names")]
    enum Written {
        Line(String),
        List(Vec<String>),
    }
    let line = match Option::deserialize(deserializer)? {
        Some(Written::Line(line)) => line,
        Some(Written::List(names)) => return Ok(names),
        None => String::new(),
    };
    // An entry such as `Bash(git add:*)` has spaces of its own.
    let mut depth = 0_usize;
    let names = line.split(|character: char| {
        match character {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth == 0 && (character.is_whitespace() || character == ',')
    });
    Ok(names.filter(|n| !n.is_empty()).map(Into::into).collect())
}

/// The front matter, and what was wrong with it if it could still be read.
pub(super) fn read(file: &str) -> Result<(FrontMatter, Option<SkillError>), SkillError> {
    let is_fence = |line: &str| line.trim_end() == "---";
    let mut lines = file.lines();
    let blank = lines.clone().take_while(|l| l.trim().is_empty()).count();
    if !lines.nth(blank).is_some_and(is_fence) || !lines.clone().any(is_fence) {
        return Err(SkillError::NoFrontMatter);
    }
    // Padded, so that a line number in an error is that of the file.
    let mut yaml = "\n".repeat(blank + 1);
    yaml.extend(lines.take_while(|l| !is_fence(l)).flat_map(|l| [l, "\n"]));
    let fault = match serde_saphyr::from_str(&yaml) {
        Ok(front) => return Ok((front, None)),
        Err(error) => SkillError::FrontMatter(error.without_snippet().to_string()),
    };
    match lenient::read(&yaml) {
        Some(front) => Ok((front, Some(fault))),
        None => Err(fault),
    }
}

impl FrontMatter {
    pub(super) fn new(name: String, description: String) -> Self {
        Self {
            name,
            description,
            ..Self::default()
        }
    }

    /// The rules of the format that it breaks without harm.
    ///
    /// # Errors
    /// If a model could not be told of the skill, or could not name it.
    pub(super) fn check(&mut self) -> Result<Vec<SkillError>, SkillError> {
        let is_word = |word: &str| {
            !word.is_empty()
                && word
                    .chars()
                    .all(|c| c.is_alphanumeric() && !c.is_uppercase())
        };
        let (length, mut faults) = (self.name.chars().count(), Vec::new());
        if length > 64 || !self.name.split('-').all(is_word) {
            let fault = SkillError::InvalidName(self.name.clone());
            let is_markup = |c: char| c.is_control() || "<>&`".contains(c);
            if length > 256 || self.name.trim().is_empty() || self.name.contains(is_markup) {
                return Err(fault);
            }
            faults.push(fault);
        }
        self.description = self.description.trim().to_owned();
        if self.description.is_empty() {
            return Err(SkillError::NoDescription);
        }
        let compatibility = self.compatibility.as_deref().unwrap_or_default();
        for (field, text, limit) in [
            ("description", self.description.as_str(), 1024),
            ("compatibility", compatibility.trim(), 500),
        ] {
            if text.chars().count() > limit {
                faults.push(SkillError::TooLong { field, limit });
            }
        }
        Ok(faults)
    }
}
