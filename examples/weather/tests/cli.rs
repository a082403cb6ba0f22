//! The program itself, with and without model settings.

use std::process::Command;

/// Whether it succeeded, and what it printed to stdout and stderr.
fn weather(settings: &[(&str, &str)]) -> (bool, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_weather"));
    command.env_clear().envs(settings.iter().copied());
    let output = command.arg("Is it warm in Lisbon?").output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (
        output.status.success(),
        text(output.stdout),
        text(output.stderr),
    )
}

#[test]
fn without_settings_it_uses_the_script_and_says_so() {
    let (succeeded, stdout, stderr) = weather(&[]);
    assert!(succeeded && stderr.contains("scripted model"), "{stderr}");
    assert!(stdout.contains("22°C, sunny"), "{stdout}");
}

#[test]
fn with_some_settings_it_names_the_rest() {
    for (given, missing) in [
        (("OPENAI_API_KEY", "made-up"), "OPENAI_MODEL"),
        (("OPENAI_BASE_URL", "http://127.0.0.1:1/v1"), "OPENAI_MODEL"),
        (("OPENAI_MODEL", "small"), "OPENAI_API_KEY"),
    ] {
        let (succeeded, stdout, stderr) = weather(&[given]);
        assert!(!succeeded && stdout.is_empty(), "{stdout}");
        assert!(
            stderr.contains(missing) && stderr.lines().count() == 1,
            "{stderr}"
        );
    }
}
