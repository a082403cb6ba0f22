//! A folder through which a test watches and holds the calls of any process.

use std::fs::{self, OpenOptions};
use std::io::Write as _;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug)]
pub struct Probe(pub PathBuf);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub process: u32,
    /// A tool, or for a model call its agent.
    pub name: String,
    /// The same when the same call is made again.
    pub key: String,
}

impl Probe {
    pub(crate) fn record(&self, name: &str, key: &str) {
        let call = Call {
            process: std::process::id(),
            name: name.to_owned(),
            key: key.to_owned(),
        };
        let line = serde_json::to_string(&call).unwrap() + "\n";
        let mut options = OpenOptions::new();
        let file = options.create(true).append(true).open(self.0.join("calls"));
        // The test may be over, and its folder gone.
        let _ = file.and_then(|mut file| file.write_all(line.as_bytes()));
    }

    pub fn calls(&self, name: &str) -> Vec<Call> {
        let text = fs::read_to_string(self.0.join("calls")).unwrap_or_default();
        let whole = text.split_inclusive('\n').filter(|l| l.ends_with('\n'));
        let calls = whole.map(|line| serde_json::from_str::<Call>(line).unwrap());
        calls.filter(|call| call.name == name).collect()
    }

    /// Lets calls of the `gate` tool return.
    pub fn open_gate(&self) {
        fs::write(self.0.join("open"), "").unwrap();
    }

    pub(crate) async fn wait_for_gate(&self) {
        while !self.0.join("open").exists() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }
}
