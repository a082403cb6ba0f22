//! What a model is told about skills, and the tools that it reaches them with.

use std::collections::BTreeMap;
use std::future::ready;
use std::sync::Arc;

use foundry_runtime::middleware::{Layer, Middleware, RunSetup};
use foundry_runtime::prelude::agent_function;
use foundry_runtime::{BoxFuture, Error, ToolContext, ToolError, ToolSpec, Turn};

use super::skill::Content;
use super::{LOADED, SCRIPT_TOOL, ScriptCall, Skill, Skills};
use crate::built_in::{Tools, respecified, tools_of, with_approval};
use crate::files::edit::Document;
use crate::text::{cut, escape, list, one_line};

const MAX_RESULT_BYTES: usize = 256 << 10;
/// Descriptions are bounded because every request carries them all. This fits 1,024 characters of
/// any script.
const MAX_DESCRIPTION_BYTES: usize = 4096;

pub(crate) struct SkillTools(Skills);

pub(crate) fn tools(skills: &Skills) -> Result<Tools, Error> {
    if skills.by_name.is_empty() {
        return Ok(Vec::new());
    }
    let all = tools_of(Arc::new(SkillTools(skills.clone())))?;
    let tools = all.into_iter().map(|tool| {
        if tool.spec().name == SCRIPT_TOOL {
            return with_approval(tool, !skills.run_without_approval);
        }
        with_approval(
            respecified(tool, ToolSpec::harmless),
            !skills.read_without_approval,
        )
    });
    Ok(tools.collect())
}

fn find<'a, T>(kind: &str, name: &str, all: &'a BTreeMap<String, T>) -> Result<&'a T, ToolError> {
    all.get(name).ok_or_else(|| {
        ToolError::invalid_call(format!("There is no {kind} `{name}`."))
            .with_suggestion(format!("There are: {}.", list(all.keys())))
    })
}

impl SkillTools {
    /// Returns a skill's instructions, and the names of its resources and scripts.
    #[agent_function(name = "load_skill", requires_approval)]
    pub(crate) fn load(
        &self,
        /// The skill's name.
        skill_name: &str,
        context: &ToolContext,
    ) -> Result<String, ToolError> {
        let skill: &Skill = find("skill", skill_name, &self.0.by_name)?;
        if !skill.allowed_tools().is_empty() {
            let note = |loaded: &mut Vec<String>| {
                if loaded.iter().all(|name| name != skill_name) {
                    loaded.push(skill_name.to_owned());
                }
            };
            context.turn().update_state(LOADED, note)?;
        }
        Ok(format!(
            "{}\n\nResources: {}\nScripts: {}",
            cut(skill.text.trim(), MAX_RESULT_BYTES),
            cut(&list(skill.resources.keys()), MAX_RESULT_BYTES),
            cut(&list(skill.scripts.keys()), MAX_RESULT_BYTES)
        ))
    }

    /// Returns one of the resources that a skill lists.
    #[agent_function(name = "read_skill_resource", requires_approval)]
    pub(crate) async fn read(
        &self,
        /// The skill's name.
        skill_name: &str,
        /// The resource's name, exactly as listed.
        resource_name: &str,
    ) -> Result<String, ToolError> {
        let skill = find("skill", skill_name, &self.0.by_name)?;
        // A skill's instructions often write `./name`, and often tell the model to read a script.
        let name = match skill.resources.contains_key(resource_name) {
            true => resource_name,
            false => resource_name.trim_start_matches("./"),
        };
        let resource = find("resource", name, &skill.resources);
        let resource = resource.or_else(|error| skill.scripts.get(name).ok_or(error))?;
        let text = Document::new(&resource.read(name).await?).text;
        Ok(cut(&text, MAX_RESULT_BYTES).into_owned())
    }

    /// Runs one of the scripts that a skill lists.
    #[agent_function(name = "run_skill_script", requires_approval)]
    pub(crate) async fn run(
        &self,
        /// The skill's name.
        skill_name: &str,
        /// The script's name, exactly as listed.
        script_name: &str,
        /// Its command-line arguments.
        arguments: Option<Vec<String>>,
        context: &ToolContext,
    ) -> Result<String, ToolError> {
        let skill = find("skill", skill_name, &self.0.by_name)?;
        let script = find("script", script_name, &skill.scripts)?;
        let Some(runner) = &self.0.runner else {
            let message = "Scripts cannot run here: the application has no script runner.";
            return Err(ToolError::new(message).with_suggestion("Do without the script."));
        };
        let call = ScriptCall {
            skill: skill_name.to_owned(),
            script: script_name.to_owned(),
            path: match script {
                Content::File { path, .. } => Some(path.clone()),
                Content::Text(_) => None,
            },
            source: script.read(script_name).await?,
            arguments: arguments.unwrap_or_default(),
            context: context.clone(),
        };
        Ok(cut(&runner(call).await?, MAX_RESULT_BYTES).into_owned())
    }
}

/// Names and descriptions only: a body costs tokens once it is loaded.
pub(crate) struct SkillIndex(String);

impl SkillIndex {
    pub(crate) fn new(skills: &Skills) -> Option<Self> {
        let entry = |skill: &Skill| {
            let about = one_line(skill.description());
            let (name, about) = (skill.name(), escape(&cut(&about, MAX_DESCRIPTION_BYTES)));
            format!("<skill><name>{name}</name><description>{about}</description></skill>\n")
        };
        let entries: String = skills.iter().map(entry).collect();
        (!entries.is_empty()).then(|| {
            Self(format!(
                "## Skills\nWhen a task fits one of these skills, call `load_skill` first and \
                 follow it. Read its resources and run its scripts only as needed.\n\
                 <skills>\n{entries}</skills>"
            ))
        })
    }
}

impl Middleware for SkillIndex {
    fn name(&self) -> Option<&str> {
        Some("harness.skills")
    }

    fn layer(&self) -> Layer {
        Layer::Context
    }

    fn before_run<'a>(
        &'a self,
        _: &'a Turn,
        setup: &'a mut RunSetup,
    ) -> BoxFuture<'a, Result<(), Error>> {
        setup.add_instructions(&self.0);
        Box::pin(ready(Ok(())))
    }
}
