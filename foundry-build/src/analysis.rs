//! Runs the scan, the resolution and the checks for each target.

use crate::cfg::Builds;
use crate::finding::{Finding, Place};
use crate::manifest::Target;
use crate::model::{Model, Name};
use crate::report::{Diagnostic, in_order};
use crate::resolve::{self, Surroundings};
use crate::rules::Code;
use crate::scan::files::{self, FileId, Files};
use crate::scan::tree::Tree;
use crate::settings::Settings;
use std::path::PathBuf;

pub(crate) struct Analysis {
    pub(crate) target: Target,
    /// One for both builds, or the normal build's and then the test build's.
    pub(crate) variants: Vec<Variant>,
    /// Whether the target appears to include `foundry.rs`.
    pub(crate) has_registry: bool,
    pub(crate) sources: Vec<FileId>,
    /// Module files that are declared and not there.
    pub(crate) missing: Vec<PathBuf>,
}

pub(crate) struct Variant {
    pub(crate) builds: Builds,
    pub(crate) model: Model,
    pub(crate) diagnostics: Vec<Diagnostic>,
    pub(crate) seen: Vec<Name>,
    pub(crate) hints: resolve::Hints,
    /// The files that were read for an `include_str!`.
    pub(crate) included: Vec<PathBuf>,
    /// Where the source is not valid Rust, so that the model may lack something.
    pub(crate) broken: Option<Place>,
}

impl Analysis {
    pub(crate) fn of(
        target: &Target,
        files: &mut Files,
        settings: &Settings,
        around: &Surroundings<'_>,
    ) -> Self {
        let mut tree = Tree::walk(files, &settings.options, &target.root);
        let builds: &[_] = if resolve::depends_on_test(&tree) {
            &[Builds::NORMAL, Builds::TEST]
        } else {
            &[Builds::BOTH]
        };
        let variants = builds
            .iter()
            .map(|builds| Variant::of(&mut tree, *builds, settings, around))
            .collect();
        let reached = tree
            .modules
            .iter()
            .filter(|module| module.is_reached_normally);
        Self {
            target: target.clone(),
            variants,
            has_registry: tree
                .modules
                .iter()
                .any(|module| tree.files.list[module.file].survey().names_registry),
            sources: reached.map(|module| module.file).collect(),
            missing: tree.missing,
        }
    }
}

impl Variant {
    fn of(
        tree: &mut Tree<'_>,
        builds: Builds,
        settings: &Settings,
        around: &Surroundings<'_>,
    ) -> Self {
        let mut resolution = resolve::Resolution::default();
        if tree.refusals.is_empty() {
            let build = if builds == Builds::TEST {
                builds
            } else {
                Builds::NORMAL
            };
            resolution = resolve::resolve(tree, build, around);
        }
        let broken = tree
            .broken
            .iter()
            .filter(|(_, within)| within.meets(builds))
            .map(|(place, _)| place)
            .min();
        let mut findings = tree.refusals.clone();
        if findings.is_empty() && broken.is_none() {
            findings = resolution.findings;
            findings.extend(crate::check::check(
                &resolution.model,
                resolution.is_partial,
                around.may_add_tools,
            ));
        }
        Self {
            builds,
            model: resolution.model,
            diagnostics: Diagnostic::from_findings(findings, &settings.levels),
            seen: resolution.seen,
            hints: resolution.hints,
            included: resolution.included,
            broken: broken.cloned(),
        }
    }

    fn add(&mut self, finding: Finding, settings: &Settings) {
        let mut all = std::mem::take(&mut self.diagnostics);
        all.extend(Diagnostic::from_findings(vec![finding], &settings.levels));
        self.diagnostics = in_order(all);
    }

    pub(crate) fn errors(&self) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.is_error())
    }
}

const INCLUDE: &str =
    "add `mod generated { include!(concat!(env!(\"OUT_DIR\"), \"/foundry.rs\")); }`";

/// Reports a package that declares something, and includes the registry in none of its targets.
pub(crate) fn report_not_included(analyses: &mut [Analysis], settings: &Settings) {
    if analyses.iter().any(|analysis| analysis.has_registry) {
        return;
    }
    let declaring = analyses.iter_mut().find_map(|analysis| {
        let variant = analysis.variants.iter_mut().find(|v| !v.seen.is_empty())?;
        Some((&analysis.target, variant))
    });
    let Some((target, variant)) = declaring.filter(|(_, variant)| variant.broken.is_none()) else {
        return;
    };
    // Another crate's macro can hold the `include!`.
    if files::mentions(
        &settings.manifest_dir.join("src"),
        &["registry!", "foundry!"],
    ) {
        return;
    }
    let (model, name) = (&variant.model, &variant.seen[0]);
    let message = format!(
        "`{}` is in no registry: the package never includes `foundry.rs`",
        name.text
    );
    let root = target.root.file_name().unwrap_or_default().display();
    let help =
        format!("{INCLUDE} to {root}, and pass `generated::registry()` to `Foundry::builder`");
    let allowed = model.types.iter().flat_map(|ty| &ty.allowed);
    let allowed = allowed.chain(model.functions.iter().flat_map(|f| &f.allowed));
    let finding = Finding::new(Code::NoRegistry, &name.place, message).help(help);
    let finding = finding.unless(&allowed.copied().collect::<Vec<_>>());
    variant.add(finding, settings);
}

/// Reports declarations in a target that uses another target's registry, and has none of its own.
pub(crate) fn report_unregistered(analyses: &mut [Analysis], settings: &Settings) {
    let (with, without): (Vec<_>, Vec<_>) = analyses
        .iter_mut()
        .partition(|analysis| analysis.has_registry);
    if with.is_empty() {
        return;
    }
    let is_registered = |name: &Name| {
        let mut seen = with
            .iter()
            .flat_map(|analysis| &analysis.variants)
            .flat_map(|variant| &variant.seen);
        seen.any(|other| other.place == name.place)
    };
    for Analysis {
        target, variants, ..
    } in without
    {
        for variant in variants
            .iter_mut()
            .filter(|variant| variant.broken.is_none())
        {
            let Some(name) = variant.seen.iter().find(|name| !is_registered(name)) else {
                continue;
            };
            let (kind, target) = (target.kind.name(), &target.name);
            let message = format!(
                "`{}` is in no registry: {kind} `{target}` does not include one",
                name.text
            );
            let help = format!("{INCLUDE} to this target");
            let finding = Finding::new(Code::Unseen, &name.place, message).help(help);
            variant.add(finding, settings);
        }
    }
}
