use std::sync::{Arc, OnceLock};

use super::declarations::{Declarations, Factory, FunctionDecl, FunctionKind, Instances};
use super::flows::Flows;
use crate::error::Error;
use crate::problem::{Problem, Problems, Warning};
use crate::sync::Mutex;
use crate::tool::Tool;
use crate::type_key::TypeKey;

/// What one crate declares. `generated::registry()` returns it, and the default is empty.
#[derive(Clone, Debug, Default)]
pub struct Registry {
    pub(crate) declarations: Option<Declarations>,
    pub(crate) flows: Flows,
}

impl Registry {
    pub(crate) fn from_declarations(declarations: Declarations) -> Self {
        Self {
            declarations: Some(declarations),
            flows: Flows::default(),
        }
    }

    #[doc(hidden)]
    #[must_use]
    pub fn with_flows(self, flows: Flows) -> Self {
        Self { flows, ..self }
    }
}

/// Declared functions as tools, for use without a model: in tests, a kernel or an MCP server.
///
/// Each tool type has one instance, which is made when a tool first needs it.
#[derive(Debug, Default)]
pub struct Toolbox {
    pub(super) registries: Vec<Declarations>,
    /// Those of all the registries.
    pub(super) flows: Flows,
    instances: Mutex<Instances>,
    /// Worked out at the first use, when all registries and instances are there.
    warnings: OnceLock<Vec<Warning>>,
}

/// A type with `#[kernel_function]` methods, or a module with such functions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PluginInfo {
    /// The published name.
    pub name: &'static str,
    /// The published names of its functions.
    pub functions: Vec<&'static str>,
    /// Its functions are methods, so it needs a `Default` or a provided instance.
    pub needs_instance: bool,
}

impl Toolbox {
    /// The functions of one crate.
    pub fn new(registry: Registry) -> Self {
        Self::default().registry(registry)
    }

    /// Adds another crate's.
    #[must_use]
    pub fn registry(mut self, registry: Registry) -> Self {
        let is_new =
            |new: &Declarations| self.registries.iter().all(|old| old.origin != new.origin);
        if let Some(new) = registry.declarations.filter(is_new) {
            self.registries.push(new);
            self.flows.extend(registry.flows);
            self.warnings.take();
        }
        self
    }

    /// Supplies the instance of a tool type that has no `Default`, or replaces the default. An
    /// `Arc` of the type serves as well.
    #[must_use]
    pub fn provide<T: Send + Sync + 'static>(self, instance: T) -> Self {
        self.provide_shared(Arc::new(instance))
    }

    /// As [`provide`](Self::provide), for an instance that the application keeps using.
    #[must_use]
    pub fn provide_shared<T: Send + Sync + 'static>(mut self, instance: Arc<T>) -> Self {
        self.instances.lock().provide(instance);
        self.warnings.take();
        self
    }

    /// The provided instances that no declared function or step takes.
    pub fn warnings(&self) -> Vec<Warning> {
        self.report_unused().to_vec()
    }

    pub(super) fn report_unused(&self) -> &[Warning] {
        self.warnings.get_or_init(|| {
            let provided = self.instances.lock().provided();
            let unused = provided.into_iter().filter_map(|key| self.unused(key));
            unused.inspect(Warning::report).collect()
        })
    }

    fn unused(&self, provided: TypeKey) -> Option<Warning> {
        // Only a factory knows the id of an `Arc` of its type. Going by names first spares
        // nearly all of them the call.
        let is_part = |ty: &TypeKey| provided.name.contains(ty.name);
        let mut asked = Instances::describing();
        let mut wrapped = None;
        for function in self.functions() {
            if let Some(owner) = function.owner.filter(is_part) {
                let _ = (function.make)(&mut asked);
                if asked.accepts(provided) {
                    return None;
                }
                wrapped = wrapped.or(asked.accepts(owner).then_some(owner));
            }
        }
        let steps = self.registries.iter().flat_map(|registry| &registry.steps);
        for step in steps.filter(|step| is_part(&step.key)) {
            let _ = (step.make)(&mut asked);
            if asked.accepts(provided) {
                return None;
            }
            wrapped = Some(step.key);
        }
        let name = provided.name;
        let message = format!(
            "the provided `{name}` is never used: it is the `&self` of no declared function or step"
        );
        let is_argument = |ty: &TypeKey| {
            name.trim_end_matches('>').ends_with(ty.name) || name.contains(&format!("{},", ty.name))
        };
        let help = match wrapped.filter(is_argument) {
            Some(ty) => format!("provide the `{}` itself, or an `Arc` of it", ty.name),
            None => "add its crate's `.registry(…)`; a value for `Given<T>` or `ToolContext` goes to the run's `.value(…)`".to_owned(),
        };
        Some(Warning::new(Warning::IDLE_SETTING, message, help))
    }

    /// Every agent function.
    ///
    /// # Errors
    /// Names each type that lacks an instance.
    pub fn all(&self) -> Result<Vec<Arc<dyn Tool>>, Error> {
        Ok(self.make_all(self.agent_functions())?)
    }

    /// The agent functions of `T`.
    ///
    /// # Errors
    /// If it has none in these registries, or lacks an instance.
    pub fn of_type<T: 'static>(&self) -> Result<Vec<Arc<dyn Tool>>, Error> {
        Ok(self.make_all(self.functions_of(TypeKey::of::<T>())?)?)
    }

    /// The agent functions in a group.
    ///
    /// # Errors
    /// Unless exactly one registry has the group, or if a type lacks an instance.
    pub fn group(&self, name: &str) -> Result<Vec<Arc<dyn Tool>>, Error> {
        let functions = self.functions_in_group(name, |_| true);
        Ok(self.make_all(functions.map_err(|problem| problem.among(self.group_names()))?)?)
    }

    /// The agent function with this published name.
    ///
    /// # Errors
    /// Unless exactly one has the name, or if its type lacks an instance.
    pub fn tool(&self, name: &str) -> Result<Arc<dyn Tool>, Error> {
        let function = super::only(name, self.agent_functions(), |function| function.name)?;
        Ok(self.make(function.make)?)
    }

    /// The kernel plugins, in the order that they were declared.
    pub fn plugins(&self) -> Vec<PluginInfo> {
        let mut plugins = Vec::<PluginInfo>::new();
        for function in self.functions() {
            let FunctionKind::Kernel {
                plugin: name,
                needs_instance,
            } = function.kind
            else {
                continue;
            };
            match plugins.iter_mut().find(|plugin| plugin.name == name) {
                Some(plugin) => {
                    plugin.functions.push(function.name);
                    plugin.needs_instance |= needs_instance;
                }
                None => plugins.push(PluginInfo {
                    name,
                    functions: vec![function.name],
                    needs_instance,
                }),
            }
        }
        plugins
    }

    /// The functions of the kernel plugin with this name.
    ///
    /// # Errors
    /// If there is no such plugin, or it lacks an instance.
    pub fn plugin(&self, name: &str) -> Result<Vec<Arc<dyn Tool>>, Error> {
        super::only(name, self.plugins().iter(), |plugin| plugin.name)?;
        let functions = self.functions().filter(
            |function| matches!(function.kind, FunctionKind::Kernel { plugin, .. } if plugin == name),
        );
        Ok(self.make_all(functions)?)
    }

    fn functions(&self) -> impl Iterator<Item = &FunctionDecl> + Clone {
        self.registries
            .iter()
            .flat_map(|registry| &registry.functions)
    }

    pub(super) fn group_names(&self) -> impl Iterator<Item = &str> {
        let functions = self.agent_functions();
        functions.flat_map(|function| function.groups).copied()
    }

    pub(super) fn agent_functions(&self) -> impl Iterator<Item = &FunctionDecl> + Clone {
        self.functions()
            .filter(|function| function.kind == FunctionKind::Agent)
    }

    /// The function with this key, or the functions of the type with it.
    pub(super) fn functions_of(&self, key: TypeKey) -> Result<Vec<&FunctionDecl>, Problem> {
        let matching = self
            .agent_functions()
            .filter(|f| f.key == key || f.owner == Some(key));
        let functions: Vec<_> = matching.collect();
        if functions.is_empty() {
            return Err(Problem::NotRegistered(key.name.to_owned()));
        }
        Ok(functions)
    }

    /// The group's functions, from the one registry that has it among those that `origin` accepts.
    pub(super) fn functions_in_group(
        &self,
        group: &str,
        origin: impl Fn(&str) -> bool,
    ) -> Result<Vec<&FunctionDecl>, Problem> {
        let is_member =
            |f: &&FunctionDecl| f.kind == FunctionKind::Agent && f.groups.contains(&group);
        let registries = self
            .registries
            .iter()
            .filter(|registry| origin(registry.origin));
        let sets = registries.map(|registry| registry.functions.iter().filter(is_member).collect());
        let mut sets = sets.filter(|set: &Vec<_>| !set.is_empty());
        match (sets.next(), sets.next()) {
            (Some(only), None) => Ok(only),
            (None, _) => Err(Problem::MissingToolSet(group.to_owned())),
            _ => Err(Problem::AmbiguousToolSet(group.to_owned())),
        }
    }

    pub(super) fn make<T>(&self, factory: Factory<T>) -> Result<T, Problem> {
        self.report_unused();
        factory(&mut self.instances.lock())
    }

    fn make_all<'a>(
        &self,
        functions: impl IntoIterator<Item = &'a FunctionDecl>,
    ) -> Result<Vec<Arc<dyn Tool>>, Problems> {
        let mut problems = Problems::default();
        let made = functions
            .into_iter()
            .filter_map(|f| problems.take(self.make(f.make)))
            .collect();
        problems.into_result().map(|()| made)
    }
}
