//! What a run is given besides its input.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::budget::Budget;
use super::{NestedRun, Turn};
use crate::error::ErrorKind;
use crate::message::{File, Message, Part, ProviderData, Redaction};
use crate::type_key::TypeKey;

/// The host's typed values.
#[derive(Clone, Default)]
pub(crate) struct Values(HashMap<TypeId, Arc<dyn Any + Send + Sync>>);

impl Values {
    pub(crate) fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        self.0.insert(TypeId::of::<T>(), Arc::new(value));
    }

    pub(crate) fn get<T: 'static>(&self) -> Option<&T> {
        self.0.get(&TypeId::of::<T>())?.downcast_ref()
    }

    pub(crate) fn share<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        Arc::clone(self.0.get(&TypeId::of::<T>())?).downcast().ok()
    }

    pub(crate) fn require(&self, needs: &[TypeKey]) -> Result<(), ErrorKind> {
        let missing = needs.iter().find(|key| !self.0.contains_key(&key.id));
        missing.map_or(Ok(()), |key| {
            let type_name = key.name.to_owned();
            Err(ErrorKind::MissingValue { type_name })
        })
    }
}

/// What the caller chose for a run.
#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) values: Values,
    pub(crate) cancellation: CancellationToken,
    /// The run's own budget, which joins `budgets` when it starts.
    pub(crate) budget: Option<u64>,
    /// Those of the runs and turns around it.
    pub(crate) budgets: Vec<Arc<Budget>>,
    /// Another engine schedules and retries the tasks, perhaps in other processes.
    pub(crate) is_external: bool,
    /// The events of nested runs go on this run's stream.
    pub(crate) nested_events: bool,
    pub(crate) tag: Option<Arc<str>>,
    pub(crate) requests_expire_in: Option<Duration>,
    /// That of the run around it, and once it has started all that applies to it.
    pub(crate) redaction: Option<Redaction>,
    pub(crate) nesting: Option<Arc<Nesting>>,
}

/// Where a nested run stands in the run around it.
pub(crate) struct Nesting {
    /// The turn that waits for it.
    pub(crate) outer: Turn,
    /// Its child session's name, under which the outer turn counts its usage.
    pub(crate) child: Option<String>,
    /// What its events are marked with.
    pub(crate) path: Vec<NestedRun>,
    pub(crate) inherited: Inherited,
}

/// What a workflow that stands as a node has from its place. It follows from the outer session, so
/// it is not stored again.
#[derive(Default)]
pub(crate) struct Inherited {
    /// The conversation before the run's input.
    pub(crate) earlier: Vec<Message>,
    /// The item that the node runs for.
    pub(crate) item: Option<Arc<Value>>,
    /// The files of the run's input.
    pub(crate) files: Vec<File>,
}

/// Marks the part that stands for an inherited file in a stored input. Its data is the file's index.
const INHERITED_FILE: &str = "foundry.inherited_file";

/// Takes the files out of a nested run's input, and leaves a reference to each.
pub(crate) fn take_files(input: &mut [Message]) -> Vec<File> {
    let mut files = Vec::new();
    for part in input.iter_mut().flat_map(|message| &mut message.parts) {
        if let Part::File(file) = part {
            let reference = ProviderData::new(INHERITED_FILE, files.len().into());
            files.push(file.clone());
            *part = Part::Provider(reference);
        }
    }
    files
}

impl Settings {
    pub(crate) fn earlier(&self) -> &[Message] {
        let nesting = self.nesting.as_ref();
        nesting.map_or(&[], |nesting| &nesting.inherited.earlier)
    }

    /// Puts the inherited files back where [`take_files`] left references.
    pub(crate) fn restore_files(&self, messages: &mut [Message]) {
        let Some(nesting) = &self.nesting else { return };
        for part in messages.iter_mut().flat_map(|message| &mut message.parts) {
            if let Part::Provider(ProviderData { provider, data }) = part
                && provider == INHERITED_FILE
                && let Some(index) = data.as_u64()
                && let Some(file) = nesting.inherited.files.get(index as usize)
            {
                *part = Part::File(file.clone());
            }
        }
    }

    pub(crate) fn item(&self) -> Option<&Arc<Value>> {
        self.nesting.as_ref()?.inherited.item.as_ref()
    }

    pub(crate) fn path(&self) -> &[NestedRun] {
        self.nesting.as_ref().map_or(&[], |nesting| &nesting.path)
    }
}

impl Turn {
    pub(crate) fn set_item(&self, index: usize) {
        self.0.item.get_or_init(|| index);
    }

    /// What its requests have as their [`tag`](crate::ChatRequest::tag).
    pub(crate) fn tag(&self) -> String {
        let settings = &self.0.scope.settings;
        let around = match &settings.nesting {
            Some(nesting) => nesting.outer.tag(),
            None => settings.tag.as_deref().unwrap_or_default().to_owned(),
        };
        match self.0.item.get() {
            Some(index) => format!("{around}/{index}"),
            None => around,
        }
    }

    pub(crate) fn redaction(&self) -> Option<&Redaction> {
        self.0.scope.settings.redaction.as_ref()
    }

    pub(crate) fn redact(&self, messages: &mut [Message]) {
        if let Some(redaction) = self.redaction() {
            redaction.messages(messages);
        }
    }

    /// For work under this turn: its values, its budgets and its cancellation. No engine retries
    /// such work, so its clients do.
    pub(crate) fn inner_settings(&self, nesting: Option<Nesting>) -> Settings {
        let own = &self.0.scope.settings;
        Settings {
            values: own.values.clone(),
            cancellation: self.cancellation().clone(),
            budget: None,
            budgets: self.budgets().cloned().collect(),
            is_external: false,
            nested_events: own.nested_events && nesting.is_some(),
            tag: own.tag.clone(),
            requests_expire_in: own.requests_expire_in,
            redaction: own.redaction.clone(),
            nesting: nesting.map(Arc::new),
        }
    }
}
