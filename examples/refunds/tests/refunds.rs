//! Each command is a process of its own.

use std::process::Command;

use tempfile::TempDir;

struct Shop(TempDir);

impl Shop {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn run(&self, command: &str) -> Result<String, String> {
        let output = Command::new(env!("CARGO_BIN_EXE_refunds"))
            .args(command.split(' '))
            .env_clear()
            .env("REFUNDS_DIR", self.0.path())
            .output()
            .unwrap();
        match output.status.success() {
            true => Ok(String::from_utf8(output.stdout).unwrap()),
            false => Err(String::from_utf8(output.stderr).unwrap()),
        }
    }

    /// Returns the request's id.
    fn ask(&self) -> String {
        let printed = self.run("ask Please refund order 1001").unwrap();
        let id = printed
            .lines()
            .find_map(|line| line.split_once("-- approve "));
        id.unwrap().1.to_owned()
    }

    fn payments(&self) -> usize {
        std::fs::read_dir(self.0.path().join("paid/1001")).map_or(0, Iterator::count)
    }
}

#[test]
fn a_later_start_approves_and_pays_once() {
    let shop = Shop::new();
    let id = shop.ask();
    assert!(shop.run("pending").unwrap().contains(&id));
    assert!(
        shop.run("approve invented")
            .unwrap_err()
            .contains("no approval request")
    );
    assert_eq!(shop.payments(), 0);

    let approve = format!("approve {id}");
    assert!(shop.run(&approve).unwrap().contains("Refunded €49.90"));
    assert!(shop.run(&approve).is_err());
    shop.run("resume").unwrap();
    let again = shop.run(&format!("approve {}", shop.ask())).unwrap();
    assert!(again.contains("refunded before"));
    assert_eq!(shop.payments(), 1);
}

#[test]
fn a_denial_pays_nothing_and_gives_its_reason() {
    let shop = Shop::new();
    let denied = shop.run(&format!("deny {} Too late", shop.ask())).unwrap();
    assert!(denied.contains("not approved. Too late"));
    assert_eq!(shop.payments(), 0);
    assert!(shop.run("log").unwrap().contains("ApprovalAnswered"));
    shop.run("forget").unwrap();
    assert_eq!(shop.run("log").unwrap(), "");
}
