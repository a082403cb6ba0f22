//! Runs the cases, a few at a time.

use std::collections::{BTreeSet, HashSet};
use std::fmt;
use std::future::pending;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use foundry_runtime::{CancellationToken, ChatClient, Foundry, Run, Runner};
use futures_util::StreamExt as _;
use futures_util::stream::FuturesUnordered;

use crate::attempt::Attempt;
use crate::baseline::{Baseline, UPDATE};
use crate::case::Case;
use crate::check::{Check, Kind};
use crate::cost::Prices;
use crate::coverage::Topology;
use crate::error::EvalError;
use crate::folder::Folder;
use crate::play::Player;
use crate::progress::ProgressBar;
use crate::report::Report;

const CONCURRENCY: usize = 4;
const TIMEOUT: Duration = Duration::from_secs(300);

/// Cases to put to an agent or workflow, and how.
#[must_use = "an evaluation does nothing until it is run"]
pub struct Evaluation {
    player: Player,
    cases: Vec<Case>,
    checks: Vec<Check>,
    declared: Option<Foundry>,
    repeats: u32,
    max_concurrency: usize,
    baseline: Option<PathBuf>,
    folder: Option<PathBuf>,
    cancellation: CancellationToken,
}

impl Evaluation {
    /// Puts `cases` to an agent or workflow.
    pub fn new(runner: impl Into<Runner>, cases: impl IntoIterator<Item = Case>) -> Self {
        Self {
            player: Player {
                runner: runner.into(),
                each_run: Vec::new(),
                timeout: TIMEOUT,
                judge: None,
                prices: Prices::default(),
            },
            cases: cases.into_iter().collect(),
            checks: Vec::new(),
            declared: None,
            repeats: 1,
            max_concurrency: CONCURRENCY,
            baseline: None,
            folder: None,
            cancellation: CancellationToken::new(),
        }
    }

    /// Adds a check of every case, as [`Case::check_overall`] does.
    pub fn check(mut self, check: Check) -> Self {
        self.checks.push(check);
        self
    }

    /// The model that grades each [`Check::judge`].
    pub fn judge(mut self, client: impl ChatClient) -> Self {
        self.player.judge = Some(Arc::new(client));
        self
    }

    /// What tokens cost: the bundled prices unless set.
    pub fn prices(mut self, prices: Prices) -> Self {
        self.player.prices = prices;
        self
    }

    /// Applies `setting` to every run of every case, to give it values or a budget.
    pub fn each_run(mut self, setting: impl Fn(&Case, Run) -> Run + Send + Sync + 'static) -> Self {
        self.player.each_run.push(Arc::new(setting));
        self
    }

    /// How often each case is tried: once unless set, and at least once.
    pub fn repeats(mut self, repeats: u32) -> Self {
        self.repeats = repeats.max(1);
        self
    }

    /// The most attempts that run at once: 4 unless set, and at least 1.
    pub fn max_concurrency(mut self, attempts: usize) -> Self {
        self.max_concurrency = attempts.max(1);
        self
    }

    /// How long an attempt's turns may take together, and then each call of the judge: five minutes
    /// unless set.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.player.timeout = timeout;
        self
    }

    /// Compares with the baseline in this file. With `FOUNDRY_UPDATE_BASELINE=1`, writes it instead.
    pub fn baseline(mut self, path: impl Into<PathBuf>) -> Self {
        self.baseline = Some(path.into());
        self
    }

    /// Keeps `report.html`, `report.json` and `junit.xml` in this folder as it goes, in the place of
    /// any earlier ones. Each attempt is added to `attempts.jsonl` as it ends, for [`Report::read`].
    pub fn save_to(mut self, folder: impl Into<PathBuf>) -> Self {
        self.folder = Some(folder.into());
        self
    }

    /// Measures coverage against every agent and workflow that `foundry` declares, and not only
    /// those that the runner holds. A workflow that a tool's or step's code starts needs this.
    pub fn covering(mut self, foundry: &Foundry) -> Self {
        self.declared = Some(foundry.clone());
        self
    }

    /// Stops when `token` is cancelled, with an incomplete report.
    pub fn cancellation(mut self, token: CancellationToken) -> Self {
        self.cancellation = token;
        self
    }

    /// Runs every case, with a progress bar if standard error is a terminal. A case that goes wrong
    /// does not stop the others. If the future is dropped, the folder has what had ended.
    ///
    /// # Errors
    /// If there are no cases, one cannot be checked, or the baseline or the folder cannot be used.
    /// Cases that fail are no error: put the report to a [`Gate`](crate::Gate).
    pub async fn run(mut self) -> Result<Report, EvalError> {
        for case in &mut self.cases {
            case.overall.extend_from_slice(&self.checks);
        }
        self.validate()?;
        let is_update = std::env::var_os(UPDATE).is_some_and(|value| value == "1");
        let compared = self.baseline.as_deref().filter(|_| !is_update);
        let baseline = compared.map(Baseline::read).transpose()?;
        let topology = Topology::of(&self.player.runner, self.declared.as_ref());
        let mut report = Report::new(
            self.player.runner.name(),
            &self.cases,
            self.repeats,
            &topology,
        );
        (report.0.baseline, report.0.warnings) = (baseline, self.warnings(&topology));
        let folder = self
            .folder
            .as_deref()
            .map(|path| Folder::open(path, &report));
        let mut kept = Kept {
            folder: folder.transpose()?,
            report,
        };
        let cases: Vec<_> = self.cases.drain(..).map(Arc::new).collect();
        self.play_all(&cases, &topology, &mut kept).await?;
        let mut report = kept.finish()?;
        if let Some(path) = self.baseline.filter(|_| is_update && report.is_complete()) {
            report.save_baseline(path)?;
            report.0.baseline = Some(Baseline::of(report.cases(), self.repeats));
        }
        Ok(report)
    }

    /// Every case has its first repeat before any has its second, so an interruption leaves the most.
    async fn play_all(
        &self,
        cases: &[Arc<Case>],
        topology: &Topology,
        kept: &mut Kept,
    ) -> Result<(), EvalError> {
        let total = cases.len().saturating_mul(self.repeats as usize);
        let (mut bar, mut waiting, mut running) =
            (ProgressBar::new(total), 0..total, FuturesUnordered::new());
        loop {
            for number in waiting.by_ref().take(self.max_concurrency - running.len()) {
                let (case, repeat) = (number % cases.len(), (number / cases.len()) as u32 + 1);
                running.push(async move {
                    (
                        case,
                        self.player.attempt(&cases[case], repeat, topology).await,
                    )
                });
            }
            let refresh_at = kept.folder.as_ref().and_then(Folder::refresh_at);
            let refresh = async {
                match refresh_at {
                    Some(at) => tokio::time::sleep_until(at).await,
                    None => pending().await,
                }
            };
            tokio::select! {
                biased;
                () = self.cancellation.cancelled() => return Ok(()),
                () = refresh => kept.refresh()?,
                ended = running.next() => {
                    let Some((case, attempt)) = ended else { return Ok(()) };
                    bar.count(attempt.outcome);
                    kept.add(case, attempt)?;
                }
            }
        }
    }

    fn validate(&self) -> Result<(), EvalError> {
        let mut names = HashSet::new();
        for case in &self.cases {
            let needs_judge = case
                .checks()
                .any(|check| matches!(check.kind, Kind::Judge(_)));
            if !names.insert(case.name()) {
                return Err(case.error("another case has this name"));
            } else if let Some(fault) = case.fault() {
                return Err(case.error(fault));
            } else if case.checks().next().is_none() {
                return Err(case.error("it has no checks, so anything would pass"));
            } else if needs_judge && self.player.judge.is_none() {
                return Err(case.error("it has a rubric, and the evaluation has no `judge`"));
            }
        }
        match self.cases.is_empty() {
            true => Err(EvalError::NoCases),
            false => Ok(()),
        }
    }

    /// A misspelled tool is never called. It is not refused, since middleware can add any tool.
    fn warnings(&self, topology: &Topology) -> Vec<String> {
        let tools = self
            .cases
            .iter()
            .flat_map(Case::checks)
            .filter_map(|check| match &check.kind {
                Kind::NotCalled(tool) => Some(tool.as_str()),
                _ => None,
            });
        let unlisted = tools
            .collect::<BTreeSet<_>>()
            .into_iter()
            .filter(|tool| !topology.has_tool(tool));
        let warning = |tool| {
            format!(
                "no agent lists the tool `{tool}`, so `not_called` may hold for the wrong reason"
            )
        };
        unlisted.map(warning).collect()
    }
}

/// The report so far. Its folder is brought up to date also when the evaluation is dropped.
struct Kept {
    report: Report,
    folder: Option<Folder>,
}

impl Kept {
    fn add(&mut self, case: usize, attempt: Attempt) -> Result<(), EvalError> {
        let recorded = self
            .folder
            .as_mut()
            .map_or(Ok(()), |folder| folder.record(case, &attempt));
        self.report.add(case, attempt);
        recorded
    }

    fn refresh(&mut self) -> Result<(), EvalError> {
        let behind = self
            .folder
            .as_mut()
            .filter(|folder| folder.refresh_at().is_some());
        behind.map_or(Ok(()), |folder| folder.refresh(&self.report))
    }

    fn finish(mut self) -> Result<Report, EvalError> {
        self.refresh()?;
        Ok(Report(std::mem::take(&mut self.report.0)))
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        // Nobody is left to tell of a failure, and the journal has the attempts.
        let _ = self.refresh();
    }
}

impl fmt::Debug for Evaluation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Evaluation")
            .field("runner", &self.player.runner.name())
            .field("cases", &self.cases.len())
            .finish_non_exhaustive()
    }
}
