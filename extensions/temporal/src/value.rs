//! Values that travel from the caller to tools on workers.

use std::collections::{BTreeMap, HashMap};

use foundry_runtime::Error;
use foundry_runtime::topology::ExternalRun;
use serde::de::DeserializeOwned;
use serde_json::Value;

type Decoder = fn(ExternalRun, &Value) -> Result<ExternalRun, serde_json::Error>;

/// The types of value that a worker accepts.
#[derive(Default)]
pub(crate) struct Decoders(HashMap<String, Decoder>);

impl Decoders {
    pub(crate) fn add<T: DeserializeOwned + Send + Sync + 'static>(&mut self, name: String) {
        let decode: Decoder = |run, value| Ok(run.value(T::deserialize(value)?));
        self.0.insert(name, decode);
    }

    /// Refuses a value that it cannot pass on: a tool must not run as nobody in particular.
    pub(crate) fn give(
        &self,
        run: ExternalRun,
        values: &BTreeMap<String, Value>,
    ) -> Result<ExternalRun, Error> {
        values.iter().try_fold(run, |run, (name, value)| {
            let subject = format!("the value `{name}`");
            let Some(decode) = self.0.get(name) else {
                let cause = "the worker does not know its type; add it with `Worker::accept`";
                return Err(Error::middleware(&subject, cause));
            };
            decode(run, value).map_err(|error| Error::middleware(&subject, error))
        })
    }
}
