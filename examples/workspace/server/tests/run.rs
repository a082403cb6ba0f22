use std::io::Write as _;
use std::process::{Command, Stdio};

#[test]
fn a_handoff_reaches_another_crates_agent_and_its_tools() {
    let mut server = Command::new(env!("CARGO_BIN_EXE_workspace-server"));
    let server = server
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut server = server.spawn().unwrap();
    server
        .stdin
        .take()
        .unwrap()
        .write_all("A lamp, please.\n".repeat(3).as_bytes())
        .unwrap();
    let output = String::from_utf8(server.wait_with_output().unwrap().stdout).unwrap();
    let [first, second, third] = output.lines().collect::<Vec<_>>()[..] else {
        panic!("{output}")
    };
    assert_eq!(
        [first, second],
        ["The warehouse says: 1", "The warehouse says: 0"]
    );
    assert!(third.contains("Only 0 in stock."), "{third}");
}
