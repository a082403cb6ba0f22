use foundry_harness::HarnessFeatureSelections;

use crate::support::{SWITCHES, selections};

fn read(name: &str, text: &str) -> Result<HarnessFeatureSelections, String> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(name);
    std::fs::write(&path, text).unwrap();
    HarnessFeatureSelections::from_file(path).map_err(|error| error.to_string())
}

/// Each format's file name and text, for these keys and values.
fn formats(pairs: &[(&str, &str)]) -> [(&'static str, String); 3] {
    let join = |line: fn(&str, &str) -> String, between| {
        let lines: Vec<_> = pairs.iter().map(|(key, value)| line(key, value)).collect();
        lines.join(between)
    };
    [
        (
            "a.toml",
            join(|key, value| format!("{key} = {value}"), " # été\n"),
        ),
        (
            "a.yaml",
            join(|key, value| format!("{key}: {value}"), " # été\n"),
        ),
        (
            "a.json",
            format!(
                "{{\n{}\n}}",
                join(|key, value| format!("\t\"{key}\":{value}"), ",\n")
            ),
        ),
    ]
}

fn pairs() -> Vec<(&'static str, &'static str)> {
    SWITCHES
        .into_iter()
        .zip(["true", "false"].into_iter().cycle())
        .collect()
}

#[test]
fn every_format_reads_the_same_however_it_is_saved() {
    for (name, text) in formats(&pairs()) {
        for saved in [format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")), text] {
            assert_eq!(
                read(name, &saved),
                Ok(selections(|index| index % 2 == 0)),
                "{name}"
            );
        }
    }
}

#[test]
fn a_key_that_is_missing_unknown_repeated_or_no_boolean_is_an_error() {
    let with = |pair| [pairs(), vec![pair]].concat();
    let mut mistyped = pairs();
    mistyped[12].1 = "3";
    for (pairs, named) in [
        (pairs()[..12].to_vec(), "enable_web_search"),
        (with(("enable_magic", "true")), "enable_magic"),
        (with(("enable_compaction", "true")), "enable_compaction"),
        (mistyped, "enable_web_search"),
    ] {
        for (name, text) in formats(&pairs) {
            let message = read(name, &text).unwrap_err();
            assert!(
                message.contains(name) && message.contains(named),
                "{message}"
            );
        }
    }
}
