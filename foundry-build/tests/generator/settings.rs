//! `Config`.

use crate::package::Package;
use foundry_build::{Config, Error, Severity};

const SOURCE: &str = "#[agent_function] fn a() {}\n#[foundry_allow(FDRYMAF012)] #[agent_function] fn b() {}\n\
                      #[foundry_agent] struct A;";

#[test]
fn levels_apply_except_where_an_item_allows() {
    let package = Package::new(&[("src/lib.rs", SOURCE)]);
    let levels = |config: Config| {
        let found = config.report().unwrap().diagnostics;
        let levels: Vec<_> = found
            .into_iter()
            .map(|found| (found.line, found.severity))
            .collect();
        (levels, package.output("foundry.rs").contains("no registry"))
    };
    assert_eq!(
        levels(package.config()),
        (vec![(1, Severity::Warning), (3, Severity::Note)], false)
    );
    let strict = package.config().deny("FDRYMAF012").warn("FDRYMAF008");
    assert_eq!(
        levels(strict),
        (vec![(1, Severity::Error), (3, Severity::Warning)], true)
    );
    assert_eq!(
        levels(package.config().allow("FDRYMAF012").allow("FDRYMAF008")),
        (vec![], false)
    );
}

#[test]
fn a_bad_setting_is_named() {
    let package = Package::new(&[("src/lib.rs", "")]);
    for (config, phrase) in [
        (
            package.config().allow("FDRYMAF001"),
            "`FDRYMAF001` is an error",
        ),
        (
            package.config().deny("FDRYMAF12"),
            "did you mean `FDRYMAF012`?",
        ),
        (package.config().runtime_crate("a b"), "`a b`"),
    ] {
        let error = config.report().unwrap_err();
        assert!(
            matches!(error, Error::Setting(_)) && error.to_string().contains(phrase),
            "{error}"
        );
    }
}

#[test]
fn extra_cfgs_and_the_runtime_path_are_used() {
    let source = "#[cfg(all(gpu, not(level = \"1\"), level = \"2\"))] #[foundry_agent] struct A;";
    let package = Package::new(&[("src/lib.rs", source)]);
    assert_eq!(package.agents(package.config().cfg("gpu")), [""; 0]);
    assert_eq!(
        package.agents(
            package
                .config()
                .cfg("gpu")
                .cfg_value("level", "2")
                .runtime_crate("my-sdk::rt")
        ),
        ["A"]
    );
    assert!(package.output("foundry.rs").contains("use ::my_sdk::rt::"));
}

#[test]
fn a_name_cannot_start_a_cargo_instruction() {
    let package = Package::new(&[(
        "src/lib.rs",
        r#"#[foundry_agent(name = "a\ncargo::rustc-cfg=x")] struct A;"#,
    )]);
    let found = package.report().diagnostics;
    assert!(found.iter().any(|found| found.message.contains("cargo::")));
    assert!(found.iter().all(|found| !found.to_string().contains('\n')));
}
