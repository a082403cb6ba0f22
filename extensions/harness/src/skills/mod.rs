//! Skills: instructions, resources and scripts that a model loads when it needs them.

mod discovery;
mod front_matter;
mod lenient;
mod skill;
pub(crate) mod tools;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use discovery::{SkillWarning, SkippedSkill};
use foundry_runtime::{BoxFuture, Error, ToolContext, ToolError, Turn};
pub use skill::{Skill, SkillError};

use crate::FileError;
use crate::callback::Callback;

pub(crate) const READING_TOOLS: [&str; 2] = ["load_skill", "read_skill_resource"];
pub(crate) const SCRIPT_TOOL: &str = "run_skill_script";

/// The names of the loaded skills that have `allowed-tools`.
const LOADED: &str = "harness.loaded_skills";

type ScriptRunner =
    dyn Fn(ScriptCall) -> BoxFuture<'static, Result<String, ToolError>> + Send + Sync;

/// The skills of an agent. Of two with one name, the first wins.
///
/// The model's tools are `load_skill`, `read_skill_resource` and `run_skill_script`. Each returns
/// up to 256 KiB.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Skills {
    by_name: BTreeMap<String, Arc<Skill>>,
    skipped: Vec<SkippedSkill>,
    warnings: Vec<SkillWarning>,
    runner: Option<Callback<ScriptRunner>>,
    read_without_approval: bool,
    run_without_approval: bool,
}

/// A script that a model asks to have run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ScriptCall {
    /// The skill's name.
    pub skill: String,
    /// The script's name, which is one that the skill lists.
    pub script: String,
    /// Where it is, unless the skill is defined in code.
    pub path: Option<PathBuf>,
    /// Its text, as just read.
    pub source: String,
    /// The model's arguments. Pass them to a program as they are, and never through a shell.
    pub arguments: Vec<String>,
    /// The tool call's context.
    pub context: ToolContext,
}

impl Skills {
    /// No skills.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the skills in `root` and up to two levels below it, reading them now and only now. One
    /// that cannot be used is logged and listed in [`skipped`](Self::skipped), and one that only
    /// breaks a rule of the format in [`warnings`](Self::warnings).
    ///
    /// It never looks inside another skill or through a link. Of two with one name, the first
    /// without warnings wins.
    ///
    /// A skill's scripts are its files that end in py, js, sh, ps1, cs or csx. Its other text files
    /// are resources, at any depth and up to about 2,000. Key and `.env` files are left out, and so
    /// is what lies in hidden folders, `node_modules` or `venv`.
    ///
    /// # Errors
    /// If `root` cannot be opened.
    pub fn discover(mut self, root: impl AsRef<Path>) -> Result<Self, FileError> {
        discovery::search(root.as_ref(), &mut self)?;
        Ok(self)
    }

    /// Adds a skill that is defined in code.
    pub fn skill(mut self, skill: Skill) -> Self {
        let name = PathBuf::from(skill.name());
        self.add(name, Ok(skill));
        self
    }

    /// Runs scripts. Without it none ever runs. What it returns is what the model reads.
    pub fn script_runner<F>(
        mut self,
        runner: impl Fn(ScriptCall) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<String, ToolError>> + Send + 'static,
    {
        self.runner = Some(Callback(Arc::new(move |call| Box::pin(runner(call)))));
        self
    }

    /// Lets `load_skill` and `read_skill_resource` run unasked.
    pub fn read_without_approval(mut self) -> Self {
        self.read_without_approval = true;
        self
    }

    /// Lets `run_skill_script` run unasked.
    pub fn run_without_approval(mut self) -> Self {
        self.run_without_approval = true;
        self
    }

    /// The skills, by name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &Skill> {
        self.by_name.values().map(|skill| &**skill)
    }

    /// What was found and left out, and why.
    pub fn skipped(&self) -> &[SkippedSkill] {
        &self.skipped
    }

    /// The rules of the format that skills break, which were loaded all the same.
    pub fn warnings(&self) -> &[SkillWarning] {
        &self.warnings
    }

    fn add(&mut self, path: PathBuf, loaded: Result<Skill, SkillError>) {
        let cause = match loaded {
            Ok(skill) if self.by_name.contains_key(skill.name()) => {
                SkillError::Duplicate(skill.name().to_owned())
            }
            Ok(skill) => {
                for cause in skill.faults.iter().cloned() {
                    let path = path.clone();
                    let warning = SkillWarning { path, cause };
                    tracing::warn!("{warning}");
                    self.warnings.push(warning);
                }
                self.by_name.insert(skill.name().to_owned(), skill.into());
                return;
            }
            Err(cause) => cause,
        };
        let cause = Arc::new(cause);
        let skipped = SkippedSkill { path, cause };
        tracing::warn!("{skipped}");
        self.skipped.push(skipped);
    }

    pub(crate) fn tools_allowed_in(&self, turn: &Turn) -> Result<Vec<&str>, Error> {
        let loaded: Vec<String> = turn.state(LOADED)?;
        let skills = loaded.iter().filter_map(|name| self.by_name.get(name));
        let tools = skills.flat_map(|skill| skill.allowed_tools());
        Ok(tools.map(String::as_str).collect())
    }
}
