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
        id_for(
            "approve",
            &self.run("ask Please refund order 1001").unwrap(),
        )
    }

    /// Gives `command`, and answers the question that follows.
    fn by_card(&self, command: &str) -> String {
        let question = id_for("answer", &self.run(command).unwrap());
        self.run(&format!("answer {question} card")).unwrap()
    }

    fn payments(&self) -> usize {
        std::fs::read_dir(self.0.path().join("paid/1001")).map_or(0, Iterator::count)
    }
}

/// The id in the line that offers `command`.
fn id_for(command: &str, printed: &str) -> String {
    let (_, rest) = printed.split_once(&format!("-- {command} ")).unwrap();
    rest.split_whitespace().next().unwrap().to_owned()
}

#[test]
fn later_starts_correct_the_amount_and_answer_the_question() {
    let shop = Shop::new();
    shop.run(&format!("correct {} 2000", shop.ask())).unwrap();
    let question = id_for("answer", &shop.run("pending").unwrap());
    let refused = shop.run(&format!("answer {question} cash")).unwrap_err();
    assert!(
        refused.contains(r#"must be one of ["card","voucher"]"#),
        "{refused}"
    );
    assert_eq!(shop.payments(), 0);
    let paid = shop.run(&format!("answer {question} voucher")).unwrap();
    assert!(
        paid.contains("Refunded €20.00 for order 1001, by Voucher."),
        "{paid}"
    );
    assert_eq!(shop.payments(), 1);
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
    assert!(shop.by_card(&approve).contains("Refunded €49.90"));
    assert!(shop.run(&approve).is_err());
    shop.run("resume").unwrap();
    let again = shop.by_card(&format!("approve {}", shop.ask()));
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
