//! A scan that starts from the cache gives what a cold one gives.

use crate::package::{OUTPUTS, Package, REGISTRY};
use fastrand::Rng;
use std::fs;
use std::time::Duration;

const FILES: [&str; 4] = ["a", "b", "c", "d"];

/// Every result has one length, so that no edit shows in a file's size.
fn contents(random: &mut Rng) -> String {
    let mut text = "\n".repeat(random.usize(..3));
    for _ in 0..random.usize(..4) {
        let (own, other, module) = (random.u8(..4), random.u8(..4), FILES[random.usize(..4)]);
        text += &match random.u8(..9) {
            0 | 1 => format!("#[foundry_agent] pub struct A{own};\n"),
            2 => format!(
                "#[foundry_agent] #[agent_handoffs_to(crate::{module}::A{other})] pub struct H{own};\n"
            ),
            3 => format!("pub use crate::{module}::*;\n"),
            4 => format!("/// Tool {other}.\n#[agent_function] pub fn f{own}(x: u8) {{}}\n"),
            5 => format!("pub struct A{own};\n"),
            6 => "pub use foundry_runtime::foundry_agent as renamed;\n".to_owned(),
            7 => format!("#[crate::{module}::renamed] pub struct R{own};\n"),
            _ => format!(
                "#[cfg({})] #[path = \"extra.rs\"] pub mod extra;\n",
                ["test", "all()"][usize::from(own % 2)]
            ),
        };
    }
    format!("{text:512}")
}

fn edit(package: &Package, random: &mut Rng) {
    let name = format!("src/{}.rs", FILES[random.usize(..4)]);
    match random.u8(..10) {
        0 => drop(fs::remove_file(package.path(&name))),
        1 => package.write(
            "src/extra.rs",
            format!("#[foundry_agent] pub struct E{};", random.u8(..4)),
        ),
        2 => drop(fs::rename(package.path(&name), package.path("src/a.rs"))),
        3 => damage(package, random),
        // An edit within one timestamp tick leaves the modification time as it was.
        _ => {
            let before = fs::metadata(package.path(&name)).and_then(|file| file.modified());
            package.write(&name, contents(random));
            if let Ok(time) = before {
                fs::File::options()
                    .write(true)
                    .open(package.path(&name))
                    .unwrap()
                    .set_modified(time)
                    .unwrap();
            }
        }
    }
}

fn damage(package: &Package, random: &mut Rng) {
    let name = random
        .choice(["foundry-scan.cache", "foundry-output.cache", "foundry.rs"])
        .unwrap();
    let path = package.path("out").join(name);
    let mut bytes = fs::read(&path).unwrap();
    let at = random.usize(..bytes.len());
    if random.bool() {
        bytes[at] ^= 1 << random.u8(..8);
    } else {
        bytes.truncate(at);
    }
    fs::write(path, bytes).unwrap();
}

#[test]
fn a_cached_scan_equals_a_cold_one_after_any_edits() {
    let mut random = Rng::with_seed(3);
    let root = format!("pub mod a; pub mod b; pub mod c; pub mod d; {REGISTRY}");
    let packages: Vec<_> = (0..30)
        .map(|_| Package::new(&[("src/lib.rs", &root), ("src/extra.rs", "")]))
        .collect();
    for package in &packages {
        FILES
            .iter()
            .for_each(|name| package.write(&format!("src/{name}.rs"), contents(&mut random)));
    }
    // The cache only goes by the metadata of files that are older than this.
    std::thread::sleep(Duration::from_millis(2100));
    for package in &packages {
        package.report();
        for _ in 0..10 {
            edit(package, &mut random);
            let cold = tempfile::tempdir().unwrap();
            let (cached, fresh) = (
                package.report(),
                package.config().out_dir(cold.path()).report().unwrap(),
            );
            assert_eq!(
                (cached.diagnostics, cached.sources),
                (fresh.diagnostics, fresh.sources)
            );
            for name in OUTPUTS.into_iter().chain(["foundry-markers.txt"]) {
                assert_eq!(
                    package.output(name),
                    fs::read_to_string(cold.path().join(name)).unwrap(),
                    "{name}"
                );
            }
        }
    }
}

#[test]
fn moving_declarations_leaves_the_registry_untouched() {
    let source = "#[foundry_agent] struct A;";
    let package = Package::new(&[("src/lib.rs", source)]);
    let written = || {
        fs::metadata(package.path("out/foundry.rs"))
            .unwrap()
            .modified()
            .unwrap()
    };
    package.report();
    let first = written();
    package.write("src/lib.rs", format!("fn new() {{}}\n{source}"));
    assert_eq!(package.report().diagnostics[0].line, 2);
    assert_eq!(written(), first);
}
