//! One run of the generator, from the manifest to the files in `OUT_DIR`.

use crate::analysis::{self, Analysis};
use crate::digest::Digest;
use crate::emit::{self, code};
use crate::error::Error;
use crate::manifest::{Manifest, TargetKind};
use crate::report::{Report, in_order};
use crate::resolve::Surroundings;
use crate::scan::files::{self, Files};
use crate::settings::Settings;
use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

const SCAN_CACHE: &str = "foundry-scan.cache";
const OUTPUT_CACHE: &str = "foundry-output.cache";
/// The graph page without its findings.
const PAGE_CACHE: &str = "foundry-page.cache";

pub(crate) fn run(settings: &Settings) -> Result<Report, Error> {
    let (package, out) = (&settings.manifest_dir, &settings.out_dir);
    let manifest = Manifest::read(package, &settings.extra_targets)?;
    let runtime = settings
        .runtime_crate
        .as_deref()
        .or(manifest.runtime.as_deref())
        .unwrap_or("foundry_runtime");
    fs::create_dir_all(out).map_err(Error::io(out))?;

    let cache = out.join(SCAN_CACHE);
    let generator = generator_identity();
    let mut files = Files::new(package, &cache, generator);
    let adders = ["middleware", "replace_agent", ".registry("];
    let may_add_tools = LazyCell::new(|| files::mentions(&package.join("src"), &adders));
    let around = Surroundings {
        may_add_tools: &|| *may_add_tools,
        package: &manifest.package,
        crates: &manifest.dependencies,
        runtime,
    };
    let analyses = manifest
        .targets
        .iter()
        .map(|target| Analysis::of(target, &mut files, settings, &around));
    let mut analyses: Vec<_> = analyses.collect();
    files.save(&cache).map_err(Error::io(&cache))?;
    analysis::report_unregistered(&mut analyses, settings);
    // A crate that re-exports the runtime may also include the registry for its users.
    if manifest.has_runtime {
        analysis::report_not_included(&mut analyses, settings);
    }

    let variants = analyses.iter().flat_map(|analysis| &analysis.variants);
    let diagnostics = in_order(
        variants
            .flat_map(|variant| variant.diagnostics.clone())
            .collect(),
    );
    let output = emit::Output::new(&manifest.package, runtime, &analyses);
    let wiring = write_registries(out, &output, generator)?;
    write(
        &out.join("diagnostics.json"),
        &emit::json::diagnostics(&diagnostics),
    )?;
    write(
        &out.join("foundry-markers.txt"),
        &emit::markers::table(&output, package),
    )?;
    let page = emit::page::with_findings(wiring, &diagnostics);
    write(&out.join(emit::PAGE), &page)?;
    if let Some(directory) = &settings.diagnostics_dir {
        let directory = package.join(directory).join(&manifest.package);
        fs::create_dir_all(&directory).map_err(Error::io(&directory))?;
        write(&directory.join(emit::PAGE), &page)?;
    }

    let mut sources: Vec<_> = analyses
        .iter()
        .flat_map(|analysis| analysis.sources.clone())
        .collect();
    sources.sort_unstable();
    sources.dedup();
    Ok(Report {
        diagnostics,
        sources: sources
            .into_iter()
            .map(|id| files.list[id].path.clone())
            .collect(),
        watched: watched(settings, &files, &analyses),
    })
}

/// Identifies this build of the generator, so that it never reads another's caches. The generator
/// is linked into the build script, so the executable's size and time stand for its code.
fn generator_identity() -> u64 {
    let executable = std::env::current_exe().and_then(fs::metadata).ok();
    Digest::of(&(
        env!("CARGO_PKG_VERSION"),
        executable.map(|file| (file.len(), file.modified().ok())),
    ))
}

/// Writes the outputs that hold no positions. They are the slow ones to make, so they are left
/// alone while they are intact and the models are the same. Returns the graph page's wiring.
fn write_registries(
    out: &Path,
    output: &emit::Output<'_>,
    generator: u64,
) -> Result<String, Error> {
    let stubs: Vec<_> = output
        .analyses
        .iter()
        .flat_map(|a| &a.variants)
        .map(code::failure)
        .collect();
    let models = output.analyses.iter().map(|analysis| {
        let variants = analysis
            .variants
            .iter()
            .map(|variant| (variant.builds, variant.seen.is_empty(), &variant.model));
        (
            &analysis.target,
            analysis.has_registry,
            variants.collect::<Vec<_>>(),
        )
    });
    let inputs = Digest::of(&(
        generator,
        output.package,
        output.runtime,
        stubs,
        models.collect::<Vec<_>>(),
    ));
    let names: BTreeSet<_> = output
        .registries
        .iter()
        .map(|(name, _)| name.as_str())
        .chain([emit::ENTRY, "topology.json", PAGE_CACHE])
        .collect();
    let seal = || {
        let contents: Vec<_> = names
            .iter()
            .map(|name| fs::read(out.join(name)).ok())
            .collect();
        format!("{:016x}", Digest::of(&(inputs, contents)))
    };
    if fs::read_to_string(out.join(OUTPUT_CACHE)).is_ok_and(|sealed| sealed == seal())
        && let Ok(wiring) = fs::read_to_string(out.join(PAGE_CACHE))
    {
        return Ok(wiring);
    }
    for (name, analysis) in &output.registries {
        write(&out.join(name), &code::registry(output, analysis))?;
    }
    if output.registries.len() != 1 {
        write(&out.join(emit::ENTRY), &code::selector(output))?;
    }
    write(&out.join("topology.json"), &emit::json::topology(output))?;
    let wiring = emit::page::wiring(output);
    write(&out.join(PAGE_CACHE), &wiring)?;
    write(&out.join(OUTPUT_CACHE), &seal())?;
    Ok(wiring)
}

/// Leaves an unchanged file alone, so that editors and watchers see no change.
fn write(path: &Path, contents: &str) -> Result<(), Error> {
    if fs::read(path).is_ok_and(|old| old == contents.as_bytes()) {
        return Ok(());
    }
    fs::write(path, contents).map_err(Error::io(path))
}

/// Cargo watches a directory with all that is in it, which is how a new binary gets noticed. It
/// reruns the script at every build if a watched path does not exist.
fn watched(settings: &Settings, files: &Files, analyses: &[Analysis]) -> Vec<PathBuf> {
    let package = &settings.manifest_dir;
    let kinds = [TargetKind::Library].iter().chain(&settings.extra_targets);
    let directories: Vec<_> = kinds
        .map(|kind| kind.directory())
        .filter(|name| package.join(name).is_dir())
        .collect();
    let mut paths: Vec<_> = directories
        .iter()
        .chain(&["Cargo.toml"])
        .map(|name| package.join(name))
        .collect();
    let is_covered = |name: &str| {
        name.split_once('/')
            .is_some_and(|(top, _)| directories.contains(&top))
    };
    paths.extend(
        files
            .list
            .iter()
            .filter(|file| !is_covered(&file.name))
            .map(|file| file.path.clone()),
    );
    // The build fails until a missing module is there, so running every time costs nothing.
    let missing = analyses.iter().flat_map(|analysis| &analysis.missing);
    let variants = analyses.iter().flat_map(|analysis| &analysis.variants);
    paths.extend(
        missing
            .chain(variants.flat_map(|variant| &variant.included))
            .filter(|path| !is_covered(&files.name(path)))
            .cloned(),
    );
    paths
}
