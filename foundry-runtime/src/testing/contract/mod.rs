//! A snapshot of everything that is published to models.

mod alternatives;
mod compare;
mod flows;
mod schema;
mod snapshot;

use std::path::Path;
use std::{fmt, fs, io};

use self::snapshot::{FORMAT, Snapshot};
use crate::error::Error;
use crate::foundry::Registry;

const UPDATE: &str = "FOUNDRY_UPDATE_CONTRACT";

/// What a crate publishes to models: the names, descriptions and schemas of its agents, tools,
/// handoffs, outputs and kernel plugins, and the members of its workflows.
///
/// It is read from the declarations, so it needs no client and no tool instance.
///
/// ```no_run
/// # use foundry_runtime::testing::Contract;
/// # mod generated { pub fn registry() -> foundry_runtime::Registry { Default::default() } }
/// Contract::of(generated::registry())?.assert_matches("contract.json");
/// # Ok::<(), foundry_runtime::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Contract(Snapshot);

/// One difference between two [`Contract`]s.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// A call, reply or name that the earlier contract allowed may now be refused or ignored.
    pub is_breaking: bool,
    /// What changed, and where.
    pub description: String,
}

impl Contract {
    /// The contract of one crate's declarations. Of another crate's tools and agents it holds
    /// only the fact that they are used.
    ///
    /// # Errors
    /// If a parameter's default does not fit its type.
    pub fn of(registry: Registry) -> Result<Self, Error> {
        Ok(Self(Snapshot::of(registry)?))
    }

    /// Reads what [`to_json`](Self::to_json) wrote.
    ///
    /// # Errors
    /// If the text is not a contract, or is of a later format.
    pub fn from_json(text: &str) -> Result<Self, serde_json::Error> {
        let snapshot: Snapshot = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
        if snapshot.format != FORMAT {
            let message = format!("its format is {}, and not {FORMAT}", snapshot.format);
            return Err(serde::de::Error::custom(message));
        }
        Ok(Self(snapshot))
    }

    /// The contract as indented JSON, sorted by name.
    pub fn to_json(&self) -> String {
        format!("{:#}\n", serde_json::json!(self.0))
    }

    /// How this contract differs from an `earlier` one, breaking changes first.
    pub fn changes_since(&self, earlier: &Self) -> Vec<Change> {
        compare::changes(&earlier.0, &self.0)
    }

    /// Asserts that the file at `path` holds this contract. Under `cargo test` a relative path
    /// starts at the package. With `FOUNDRY_UPDATE_CONTRACT=1` the file is written instead.
    ///
    /// # Panics
    /// If the file is missing or differs. The message lists the changes, and says which would
    /// break a model's calls.
    #[track_caller]
    pub fn assert_matches(&self, path: impl AsRef<Path>) {
        let path = path.as_ref();
        let outcome = if std::env::var_os(UPDATE).is_some_and(|value| value == "1") {
            self.write(path)
                .map_err(|error| format!("cannot be written: {error}"))
        } else {
            self.check(path).map_err(|why| {
                format!("{why}\nTo accept the contract as it is now, run the test with {UPDATE}=1.")
            })
        };
        if let Err(why) = outcome {
            panic!("the contract in {} {why}", path.display());
        }
    }

    fn write(&self, path: &Path) -> io::Result<()> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, self.to_json())
    }

    fn check(&self, path: &Path) -> Result<(), String> {
        let unreadable = |error: &dyn fmt::Display| format!("cannot be read: {error}");
        let text = fs::read_to_string(path).map_err(|error| unreadable(&error))?;
        let earlier = Self::from_json(&text).map_err(|error| unreadable(&error))?;
        let changes = self.changes_since(&earlier);
        if changes.is_empty() {
            return Ok(());
        }
        let lines: Vec<_> = changes.iter().map(|change| format!("  {change}")).collect();
        Err(format!("has changed:\n{}", lines.join("\n")))
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let effect = if self.is_breaking {
            "BREAKING"
        } else {
            "compatible"
        };
        write!(f, "{effect}: {}", self.description)
    }
}
