//! What lies under the clients: HTTP/2, TLS, and the application's own reqwest.

mod http2;
mod http2_server;
mod own_reqwest;
pub(crate) mod tls;

use std::process::Command;

/// Runs some of this program's tests in a child, which has these variables and no others.
fn run_tests(arguments: &[&str], variables: &[(&str, &str)]) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(arguments)
        .env_clear()
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && !report.contains("ok. 0 passed"),
        "{report}"
    );
}
