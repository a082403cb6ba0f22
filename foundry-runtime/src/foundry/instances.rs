//! The one instance of each tool type and step type.

#![allow(missing_docs)]

use std::any::{Any, TypeId, type_name};
use std::collections::HashMap;
use std::sync::Arc;

use crate::problem::Problem;
use crate::spec::ToolSpec;
use crate::type_key::TypeKey;

type Shared = Arc<dyn Any + Send + Sync>;

#[derive(Clone, Debug, Default)]
pub struct Instances {
    /// In the order that the application gave them. Of two for one type, the later wins.
    provided: Vec<(TypeKey, Shared)>,
    defaults: HashMap<TypeId, Shared>,
    /// Where this is set, a method leaves its spec here and no instance is made.
    pub(crate) described: Option<Vec<ToolSpec>>,
    /// While describing: the types that would have served as the instance.
    accepted: Vec<TypeId>,
}

impl Instances {
    /// For a factory that is called only to learn what it would make, and from what.
    pub(super) fn describing() -> Self {
        Self {
            described: Some(Vec::new()),
            ..Self::default()
        }
    }

    pub(super) fn accepts(&self, provided: TypeKey) -> bool {
        self.accepted.contains(&provided.id)
    }

    pub(super) fn provide<T: Send + Sync + 'static>(&mut self, instance: Arc<T>) {
        let key = TypeKey::of::<T>();
        self.provided.retain(|(earlier, _)| *earlier != key);
        self.provided.push((key, instance));
    }

    pub(super) fn provided(&self) -> Vec<TypeKey> {
        self.provided.iter().map(|(key, _)| *key).collect()
    }

    /// The `T` or `Arc<T>` that was provided, or else the default, which is made once.
    pub fn get<T: Send + Sync + 'static>(
        &mut self,
        default: Option<fn() -> T>,
    ) -> Result<Arc<T>, Problem> {
        let missing = || Problem::MissingInstance(type_name::<T>().to_owned());
        if self.described.is_some() {
            self.accepted = vec![TypeId::of::<T>(), TypeId::of::<Arc<T>>()];
            return Err(missing());
        }
        let provided = self.provided.iter().rev().map(|(_, instance)| instance);
        for instance in provided.chain(self.defaults.get(&TypeId::of::<T>())) {
            if let Some(shared) = instance.downcast_ref::<Arc<T>>() {
                return Ok(Arc::clone(shared));
            }
            if let Ok(instance) = Arc::clone(instance).downcast() {
                return Ok(instance);
            }
        }
        let instance = Arc::new(default.ok_or_else(missing)?());
        self.defaults
            .insert(TypeId::of::<T>(), Arc::clone(&instance) as Shared);
        Ok(instance)
    }
}
