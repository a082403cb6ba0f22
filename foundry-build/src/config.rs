use crate::cfg::Options;
use crate::error::Error;
use crate::manifest::TargetKind;
use crate::report::{Report, one_line};
use crate::rules::{Code, Severity};
use crate::settings::Settings;
use crate::{limits, pipeline};
use std::path::PathBuf;

const DIAGNOSTICS_DIR: &str = "FOUNDRY_DIAGNOSTICS_DIR";

/// Settings for the generator.
///
/// ```no_run
/// foundry_build::Config::new()
///     .deny("FDRYMAF012") // every tool must have a description
///     .allow("FDRYMAF008")
///     .scan_tests()
///     .generate();
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "call `generate` or `report`"]
pub struct Config {
    levels: Vec<(String, Option<Severity>)>,
    extra_targets: Vec<TargetKind>,
    options: Options,
    runtime_crate: Option<String>,
    diagnostics_dir: Option<PathBuf>,
    manifest_dir: Option<PathBuf>,
    out_dir: Option<PathBuf>,
}

impl Config {
    /// The settings of [`generate`](crate::generate).
    pub fn new() -> Self {
        Self::default()
    }

    /// Silences a warning or a note. An error cannot be allowed.
    pub fn allow(self, code: impl Into<String>) -> Self {
        self.level(code.into(), None)
    }

    /// Makes a note a warning.
    pub fn warn(self, code: impl Into<String>) -> Self {
        self.level(code.into(), Some(Severity::Warning))
    }

    /// Makes a warning or a note an error, except where `#[foundry_allow]` names it.
    pub fn deny(self, code: impl Into<String>) -> Self {
        self.level(code.into(), Some(Severity::Error))
    }

    fn level(mut self, code: String, level: Option<Severity>) -> Self {
        self.levels.push((code, level));
        self
    }

    /// Also scans integration tests. An edit to one then rebuilds the whole package.
    pub fn scan_tests(self) -> Self {
        self.scan(TargetKind::Test)
    }

    /// Also scans examples. An edit to one then rebuilds the whole package.
    pub fn scan_examples(self) -> Self {
        self.scan(TargetKind::Example)
    }

    /// Also scans benchmarks. An edit to one then rebuilds the whole package.
    pub fn scan_benches(self) -> Self {
        self.scan(TargetKind::Bench)
    }

    fn scan(mut self, kind: TargetKind) -> Self {
        if !self.extra_targets.contains(&kind) {
            self.extra_targets.push(kind);
        }
        self
    }

    /// Tells the scan that `cfg(name)` holds, as when the script prints `cargo::rustc-cfg=name`.
    ///
    /// Features, the platform and `--cfg` flags are known without this.
    pub fn cfg(mut self, name: &str) -> Self {
        self.options.set(name, None);
        self
    }

    /// Tells the scan that `cfg(name = "value")` holds.
    pub fn cfg_value(mut self, name: &str, value: &str) -> Self {
        self.options.set(name, Some(value));
        self
    }

    /// The path of `foundry_runtime`, such as `agents` or `my_sdk::runtime`.
    ///
    /// A rename with `package = "foundry-runtime"` in the package's own manifest is found without
    /// this.
    pub fn runtime_crate(mut self, path: impl Into<String>) -> Self {
        self.runtime_crate = Some(path.into());
        self
    }

    /// Also copies the graph page to `directory/<package>/AgentTopologyGraph.md`.
    ///
    /// A relative path starts at the package. `FOUNDRY_DIAGNOSTICS_DIR` overrides the setting.
    pub fn diagnostics_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.diagnostics_dir = Some(directory.into());
        self
    }

    /// The package to scan, in place of `CARGO_MANIFEST_DIR`.
    pub fn manifest_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.manifest_dir = Some(directory.into());
        self
    }

    /// Where outputs and the cache go, in place of `OUT_DIR`.
    pub fn out_dir(mut self, directory: impl Into<PathBuf>) -> Self {
        self.out_dir = Some(directory.into());
        self
    }

    /// Writes the outputs, and tells Cargo the warnings and what to watch.
    ///
    /// Errors in declarations are left for rustc, which shows them in the source. If the source
    /// cannot be read or the generator cannot run, Cargo fails the build with the cause.
    pub fn generate(&self) {
        println!("cargo::rerun-if-env-changed={DIAGNOSTICS_DIR}");
        match self.report() {
            Ok(report) => report.tell_cargo(),
            Err(error) => println!("cargo::error={}", one_line(&error.to_string())),
        }
    }

    /// Writes the outputs and returns the findings, without printing anything.
    ///
    /// # Errors
    ///
    /// If a setting is invalid, the manifest cannot be read, or an output cannot be written.
    pub fn report(&self) -> Result<Report, Error> {
        let settings = self.settings()?;
        // A thread of its own has a stack of known size, and takes `syn`'s source map with it.
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(limits::STACK_BYTES);
            let running = thread.spawn_scoped(scope, || pipeline::run(&settings));
            let finished = running.map_err(Error::io(&settings.manifest_dir))?.join();
            finished.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    fn settings(&self) -> Result<Settings, Error> {
        let variable = |name| {
            std::env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let directory = |given: &Option<PathBuf>, name| {
            let path = given
                .clone()
                .or_else(|| variable(name))
                .ok_or(Error::MissingVariable(name))?;
            std::path::absolute(&path).map_err(Error::io(&path))
        };
        let levels = self
            .levels
            .iter()
            .map(|(code, level)| match Code::adjustable(code) {
                Ok(code) => Ok((code, *level)),
                Err((cause, help)) => Err(Error::Setting(format!("{cause}; {help}"))),
            });
        let runtime_crate = self
            .runtime_crate
            .as_ref()
            .map(|path| path.trim_start_matches("::").replace('-', "_"));
        if let Some(path) = runtime_crate
            .as_ref()
            .filter(|path| syn::parse_str::<syn::Path>(path).is_err())
        {
            return Err(Error::Setting(format!(
                "`{path}` is not the path of a crate"
            )));
        }
        let mut options = self.options.clone();
        options.set_from_cargo();
        Ok(Settings {
            levels: levels.collect::<Result<_, _>>()?,
            extra_targets: self.extra_targets.clone(),
            options,
            runtime_crate,
            diagnostics_dir: variable(DIAGNOSTICS_DIR).or_else(|| self.diagnostics_dir.clone()),
            manifest_dir: directory(&self.manifest_dir, "CARGO_MANIFEST_DIR")?,
            out_dir: directory(&self.out_dir, "OUT_DIR")?,
        })
    }
}
