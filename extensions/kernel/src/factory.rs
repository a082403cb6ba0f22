use std::collections::HashSet;

use foundry_runtime::Foundry;

use crate::plugin::Body;
use crate::{Error, ErrorKind, Kernel, Plugin, names};

/// Makes kernels of a [`Foundry`]'s declared plugins and of those that are added here.
///
/// Kernels use the foundry's clients and middleware, and share its instances with its agents.
#[derive(Clone, Debug)]
pub struct KernelFactory {
    foundry: Foundry,
    added: Vec<Plugin>,
}

impl KernelFactory {
    /// A factory of the declared plugins.
    pub fn new(foundry: &Foundry) -> Self {
        Self {
            foundry: foundry.clone(),
            added: Vec::new(),
        }
    }

    /// Adds a plugin.
    #[must_use]
    pub fn plugin(mut self, plugin: Plugin) -> Self {
        self.added.push(plugin);
        self
    }

    /// A kernel with every plugin.
    ///
    /// # Errors
    /// If a plugin lacks its instance, a name is invalid or taken, or a prompt function calls a
    /// function that the kernel does not have.
    pub fn create(&self) -> Result<Kernel, Error> {
        self.create_with(self.names())
    }

    /// A kernel with only these plugins. The others need no instance.
    ///
    /// # Errors
    /// As [`create`](Self::create), or if there is no plugin of one of the names.
    pub fn create_with(
        &self,
        plugins: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Kernel, Error> {
        let known = self.names();
        let (mut functions, mut chosen) = (Vec::new(), HashSet::new());
        for name in plugins {
            let name = name.as_ref().to_owned();
            match names::matching(&name, &known, |known| known)[..] {
                [only] if chosen.insert(only) => {
                    let plugin = self.make(only)?;
                    check_names(&plugin)?;
                    functions.extend(plugin.functions);
                }
                [_] => {}
                [] => return Err(ErrorKind::UnknownPlugin { name, known }.into()),
                _ => return Err(ErrorKind::DuplicateName(name).into()),
            }
        }
        let kernel = Kernel::new(self.foundry.clone(), functions);
        for function in kernel.all() {
            let Body::Prompt(prompt) = &function.body else {
                continue;
            };
            for call in prompt.template.calls() {
                let found = kernel.find(call.plugin.as_deref(), &call.function);
                found.map_err(|error| prompt.template.locate(call.offset, error))?;
            }
        }
        Ok(kernel)
    }

    fn names(&self) -> Vec<String> {
        let declared = self.foundry.toolbox().plugins().into_iter();
        let added = self.added.iter().map(|plugin| plugin.name.clone());
        declared
            .map(|plugin| plugin.name.to_owned())
            .chain(added)
            .collect()
    }

    fn make(&self, name: &str) -> Result<Plugin, Error> {
        if let Some(added) = self.added.iter().find(|plugin| plugin.name == name) {
            return Ok(added.clone());
        }
        let tools = self.foundry.toolbox().plugin(name)?;
        Ok(tools.into_iter().fold(Plugin::new(name), Plugin::function))
    }
}

fn check_names(plugin: &Plugin) -> Result<(), ErrorKind> {
    let functions = plugin.functions.iter();
    let mut all = functions
        .clone()
        .map(|function| &function.spec().name)
        .chain([&plugin.name]);
    if let Some(name) =
        all.find(|name| name.is_empty() || !name.chars().all(names::is_name_character))
    {
        return Err(ErrorKind::InvalidName(name.clone()));
    }
    let mut seen = HashSet::new();
    match functions
        .map(|function| function.name())
        .find(|name| !seen.insert(name.clone()))
    {
        Some(name) => Err(ErrorKind::DuplicateName(name)),
        None => Ok(()),
    }
}
