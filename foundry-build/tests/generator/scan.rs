//! What the scan finds in odd trees, and what it refuses.

use crate::package::{OUTPUTS, Package, REGISTRY};

fn agent(name: &str) -> String {
    format!("#[foundry_agent] pub struct {name};")
}

#[track_caller]
fn assert_refused(package: &Package, file: &str, phrase: &str) {
    let found = package.report().diagnostics;
    let is_expected = matches!(&found[..], [only] if only.code == "FDRYRS012" && only.file.ends_with(file) && only.message.contains(phrase));
    assert!(is_expected, "{found:#?}");
    assert!(
        package
            .output("foundry.rs")
            .contains("no registry was generated")
    );
}

#[test]
fn modules_are_found_by_rustcs_rules() {
    let package = Package::new(&[
        (
            "src/lib.rs",
            r#"pub mod flat; pub mod r#type; #[path = "x/y.rs"] pub mod moved;
            pub mod inline { pub mod inner; #[path = "p.rs"] pub mod q; }
            #[path = "other"] pub mod renamed { pub mod leaf; }
            #[cfg_attr(any(), path = "no.rs")] #[cfg_attr(all(), path = "yes.rs")] pub mod chosen;
            #[cfg(any())] mod absent; pub mod disabled;"#,
        ),
        (
            "src/flat.rs",
            r#"pub mod child; #[path = "beside.rs"] pub mod b; pub mod i { #[path = "z.rs"] pub mod z; }"#,
        ),
        ("src/flat/child.rs", &agent("A")),
        ("src/beside.rs", &agent("B")),
        ("src/flat/i/z.rs", &agent("C")),
        ("src/type/mod.rs", "pub mod /* a comment */ child ;"),
        ("src/type/child.rs", &agent("D")),
        ("src/x/y.rs", "pub mod sibling;"),
        ("src/x/sibling.rs", &agent("E")),
        ("src/inline/inner.rs", &agent("F")),
        ("src/inline/p.rs", &agent("G")),
        ("src/other/leaf.rs", &agent("H")),
        ("src/yes.rs", &agent("I")),
        (
            "src/disabled.rs",
            &format!("#![cfg(any())]\n{} mod absent;", agent("Disabled")),
        ),
        ("src/unreached.rs", &agent("Unreached")),
    ]);
    assert_eq!(package.agents(package.config()).concat(), "ABCDEFGHI");
}

#[test]
fn targets_follow_the_manifest_and_cargos_conventions() {
    let package = Package::new(&[
        (
            "Cargo.toml",
            "[package]\nname = 'p'\n[lib]\npath = 'root.rs'\n[[bin]]\nname = 'tool'\npath = 'cli/run.rs'",
        ),
        ("root.rs", &agent("A")),
        ("cli/run.rs", &agent("B")),
        ("src/main.rs", &agent("C")),
        ("src/bin/one.rs", &agent("D")),
        ("src/bin/two/main.rs", &agent("E")),
        ("src/lib.rs", &agent("Replaced")),
        ("tests/t.rs", &agent("T")),
        ("examples/x/main.rs", &agent("X")),
    ]);
    assert_eq!(package.agents(package.config()).concat(), "ABCDE");
    assert_eq!(
        package.report().watched,
        ["src", "Cargo.toml", "root.rs", "cli/run.rs"].map(|name| package.path(name))
    );
    assert_eq!(
        package
            .agents(package.config().scan_tests().scan_examples().scan_benches())
            .concat(),
        "ABCDETX"
    );
    package.write(
        "Cargo.toml",
        "[package]\nname = 'p'\nautobins = false\nautolib = false\n[[bin]]\nname = 'one'",
    );
    assert_eq!(package.agents(package.config()), ["D"]);
}

#[test]
fn items_are_split_correctly_around_odd_syntax() {
    let source = r###"//! Inner docs,
        #![cfg_attr(all(), allow(unused))] #![no_std]
        /*! also between attributes. */
        #[cfg(all())] const A: S = S { a: 1 < 2 }; #[foundry_agent] struct A1;
        fn b<const N: usize>() -> Wrap<{ N > 1 }> where fn() -> u8: Copy { '}'; b'{'; '\''; "\"}"; } #[foundry_agent] struct A2;
        static C: &[u8] = br#"}"{"#; #[foundry_agent] struct A3;
        impl<'a, F: Fn(&'a u8) -> u8> !Send for X<'a, F> {} #[foundry_agent] struct A4;
        unsafe extern "C" { pub safe fn f(); } extern crate self as me; #[foundry_agent] struct A5;
        macro_rules! m { ($a:tt) => { mod nowhere; } } m!(x); a::b! { } #[foundry_agent] struct A6;
        use {::std::fmt, std::{self as s, io::*}}; type T<A = u8> where A: Copy = Vec<A>; #[foundry_agent] struct A7;
        struct Tuple<T>(pub (T, u8)) where T: Copy; union U { a: u8 } #[foundry_agent] struct A8;
        /**/ /***/ //// mod nowhere;
        trait Tr { type A<T>: Iterator<Item = T>; const B: u8; fn c(); } #[foundry_agent] struct A9;
    "###;
    let package = Package::new(&[("src/lib.rs", source)]);
    assert_eq!(
        package.agents(package.config()).concat(),
        "A1A2A3A4A5A6A7A8A9"
    );
    assert!(!package.output("foundry.rs").contains("no registry"));
}

#[test]
fn how_a_file_is_saved_changes_nothing() {
    let source = "#[foundry_agent] struct A;\n/// Größe,\n/// twice.\n#[agent_function(name = r\"a\")]\n\
                  fn f(/* 世界 */\tx: u8, #[param(description = r\"two\nlines\")] y: u8) {}\n";
    let outputs = |text: &str| {
        let package = Package::new(&[("src/lib.rs", text)]);
        package.report();
        OUTPUTS.map(|name| package.output(name))
    };
    assert_eq!(
        outputs(source),
        outputs(&format!("\u{feff}{}", source.replace('\n', "\r\n")))
    );
    assert_eq!(
        outputs(&format!("\n{source}")),
        outputs(&format!("#!/usr/bin/env -S it's (\n{source}"))
    );
}

#[test]
fn a_syntax_error_gives_no_findings_and_no_registry() {
    let lone = "#[foundry_agent] #[agent_group_chat_member(\"c\")] struct A; mod other;";
    for other in [
        Some("fn f() {"),
        Some("}"),
        Some("#[agent_function] fn f(a u8) {}"),
        None,
    ] {
        let package = Package::new(&[("src/lib.rs", lone)]);
        other.inspect(|text| package.write("src/other.rs", text));
        assert_eq!(package.report().diagnostics, [], "{other:?}");
        assert!(
            package
                .output("foundry.rs")
                .contains("no registry was generated"),
            "{other:?}"
        );
    }
}

#[test]
fn no_truncated_or_mangled_source_makes_it_panic() {
    let cases = crate::cases::Case::all();
    let mut random = fastrand::Rng::with_seed(7);
    let package = Package::new(&[]);
    for _ in 0..400 {
        let mut source: Vec<char> = cases[random.usize(..cases.len())]
            .main_rs()
            .chars()
            .collect();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..source.len());
            match random.u8(..8) {
                0 => source.truncate(at + 1),
                1..4 => source[at] = ' ',
                _ => source.insert(
                    at,
                    random
                        .choice("#\"'\\/*r:;,<>=&1é🦀\0".chars().collect::<Vec<_>>())
                        .unwrap(),
                ),
            }
        }
        package.write("src/main.rs", String::from_iter(&source));
        let outcome = std::panic::catch_unwind(|| package.report());
        assert!(outcome.is_ok(), "{}", String::from_iter(source));
    }
}

#[test]
fn a_file_that_is_not_utf8_is_refused() {
    let package = Package::new(&[("src/lib.rs", "mod latin;")]);
    package.write("src/latin.rs", b"// caf\xe9");
    assert_refused(&package, "src/latin.rs", "UTF-8");
}

#[test]
fn a_path_cycle_is_refused() {
    let package = Package::new(&[
        ("src/lib.rs", "mod a;"),
        ("src/a.rs", "#[path = \"b.rs\"] mod b;"),
        ("src/b.rs", "#[path = \"../src/a.rs\"] mod a;"),
    ]);
    assert_refused(&package, "src/b.rs", "includes src/a.rs in itself");
}

#[test]
fn modules_that_multiply_are_refused() {
    let package = Package::new(&[("src/lib.rs", "mod m0;"), ("src/m40.rs", "")]);
    for level in 0..40 {
        let next = format!("#[path = \"m{}.rs\"]", level + 1);
        package.write(
            &format!("src/m{level}.rs"),
            format!("{next} mod a; {next} mod b;"),
        );
    }
    assert_refused(&package, ".rs", "over 65536 modules");
}

#[cfg(unix)]
#[test]
fn symlink_loops_are_refused_only_where_a_module_leads_into_them() {
    use std::os::unix::fs::symlink;
    let package = Package::new(&[
        ("src/lib.rs", &agent("A")),
        ("src/ring/mod.rs", "mod again;"),
    ]);
    symlink(".", package.path("src/ring/again")).unwrap();
    symlink("knot.rs", package.path("src/knot.rs")).unwrap();
    symlink("bin", package.path("src/bin")).unwrap();
    assert_eq!(package.agents(package.config()), ["A"]);
    package.write("src/lib.rs", "mod knot;");
    assert_refused(&package, "src/knot.rs", "symbolic links");
    package.write("src/lib.rs", "mod ring;");
    assert_refused(&package, "src/ring/mod.rs", "in itself");
}

#[test]
fn absurd_nesting_is_refused() {
    let tool = |ty: String| format!("#[agent_function] fn f(a: {ty}) {{}}");
    for (source, phrase) in [
        (
            format!("fn f() {}{}", "{".repeat(100_000), "}".repeat(100_000)),
            "nest more than 256",
        ),
        (
            format!("{}{}", "mod a {".repeat(10_000), "}".repeat(10_000)),
            "nest more than 256",
        ),
        (tool(format!("{}u8", "&".repeat(100_000))), "2048 tokens"),
        (
            tool(format!("{}u8{}", "Vec<".repeat(50_000), ">".repeat(50_000))),
            "2048 tokens",
        ),
        (
            format!("use {}a; {}", "a::".repeat(100_000), agent("A")),
            "2048 tokens",
        ),
    ] {
        assert_refused(
            &Package::new(&[("src/lib.rs", &source)]),
            "src/lib.rs",
            phrase,
        );
    }
}

#[test]
fn the_deepest_source_within_the_limits_fits_the_stack() {
    let chains = ["-", "!", "&", "|| ", "return ", "a = "].map(|link| {
        format!(
            "#[foundry_agent(instructions = {}a)] struct A;",
            link.repeat(
                2000 / link
                    .split_whitespace()
                    .count()
                    .max(link.matches('|').count())
            )
        )
    });
    let types = [
        format!("{}u8", "&".repeat(2000)),
        format!("{}u8{}", "V<".repeat(660), ">".repeat(660)),
    ];
    for source in chains
        .into_iter()
        .chain(types.map(|ty| format!("#[agent_function] fn f(a: {ty}) {{}}")))
    {
        let found = Package::new(&[("src/lib.rs", &source)])
            .report()
            .diagnostics;
        assert!(!found.is_empty() && found.iter().all(|found| found.code != "FDRYRS012"));
    }
}

#[test]
fn cycles_of_globs_imports_and_aliases_end() {
    let globs: String = (0..40)
        .map(|other| format!("pub use crate::m{other}::*; use outside{other}::*;"))
        .collect();
    let modules: String = (0..40)
        .map(|index| format!("pub mod m{index} {{ {globs} }}\n"))
        .collect();
    let source = format!(
        "{modules} use self::X as Y; use self::Y as X; type P = Q; type Q = P;\n\
         #[foundry_agent] #[agent_graph_entry(\"g\")] #[agent_graph_edge(\"g\", m0::Nobody)]\n\
         #[agent_handoffs_to(X)] #[agent_handoffs_to(P)] struct A;"
    );
    let found = Package::new(&[("src/lib.rs", &source)])
        .report()
        .diagnostics;
    assert_eq!(
        found.iter().map(|found| found.code).collect::<Vec<_>>(),
        ["FDRYMAF019", "FDRYMAF001", "FDRYMAF001"]
    );
}

#[test]
fn declarations_in_a_target_without_a_registry_are_an_error() {
    let package = Package::new(&[("src/lib.rs", REGISTRY), ("src/main.rs", &agent("A"))]);
    let errors: Vec<_> = package
        .report()
        .diagnostics
        .into_iter()
        .map(|found| found.code)
        .collect();
    assert!(errors.contains(&"FDRYRS004"), "{errors:?}");
}

#[test]
fn visibility_is_judged_from_where_the_registry_is_included() {
    let package = Package::new(&[
        ("src/lib.rs", "mod inner;"),
        (
            "src/inner.rs",
            &format!("#[foundry_agent] struct A; {REGISTRY}"),
        ),
    ]);
    assert_eq!(package.agents(package.config()), ["A"]);
}

#[test]
fn long_lists_are_no_nesting() {
    let names: Vec<_> = (0..5000)
        .map(|index| format!("a::N{index} as M{index}"))
        .collect();
    let groups: String = (0..1000)
        .map(|index| format!("/// Line.\n#[agent_function_group(\"g{index}\")]"))
        .collect();
    let source = format!(
        "use outside::{{{}}}; {groups} {}",
        names.join(", "),
        agent("A")
    );
    let package = Package::new(&[("src/lib.rs", &source)]);
    assert_eq!(package.agents(package.config()), ["A"]);
}
