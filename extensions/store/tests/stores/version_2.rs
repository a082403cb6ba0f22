//! Sessions with every record that version 2 added. `version-2.db` never changes.

use std::path::Path;
use std::sync::Arc;

use foundry_runtime::store::Store;
use foundry_runtime::{Message, Session, StopReason};
use tempfile::TempDir;

use crate::place::Place;
use crate::scenario::Scenario::{self, Items, Loop, Nested, People, Workflows};
use crate::scenario::{self, rare};

/// Each with how many of its pauses were answered, and how many calls are left after the next.
const PAUSED: [(Scenario, usize, usize); 5] = [
    (Nested, 1, 4),
    (Loop, 1, 6),
    (Items, 0, 5),
    (Workflows, 0, 7),
    (People, 1, 5),
];
const FORMS: [&str; 2] = ["whole", "pruned"];

async fn open_copy() -> (TempDir, Arc<dyn Store>) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("sessions.db");
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/stores/version-2.db");
    std::fs::copy(stored, &path).unwrap();
    (folder, Place::Sqlite(path).open().await)
}

async fn log(store: &Arc<dyn Store>, session: &Session) -> String {
    let records = store.read(session.key().unwrap(), 0).await.unwrap();
    records.into_iter().map(|record| record.data).collect()
}

#[tokio::test]
async fn paused_runs_resume_and_repeat_no_call() {
    let (_folder, store) = open_copy().await;
    for (scenario, _, calls_left) in PAUSED {
        let (expected, _) = scenario::undisturbed(scenario).await;
        for form in FORMS {
            let owner = format!("{scenario:?} {form}");
            let session = scenario::session(&store, &owner);
            let (runner, calls) = scenario::watched(scenario);
            let result = scenario::finish(&runner, &session).await.unwrap();
            assert_eq!(calls().len(), calls_left, "{owner}");
            let outcome = scenario::outcome(&session).await;
            if !matches!(scenario, People) {
                assert_eq!(outcome, expected, "{owner}");
                continue;
            }
            // What a model is told of a correction may be reworded, and the digests with it.
            assert_eq!(result.text().matches("after fetch>").count(), 2, "{owner}");
            assert!(result.text().contains("reply to Which? reply to And then?"));
            for part in ["usage", "exposed_by", "stop_reason"] {
                assert_eq!(outcome[part], expected[part], "{owner}");
            }
        }
    }
}

#[tokio::test]
async fn the_rarer_records_are_read() {
    let (_folder, store) = open_copy().await;
    let mut logs = log(&store, &scenario::session(&store, "People whole")).await;
    for form in FORMS {
        let session = scenario::session(&store, &format!("rare {form}"));
        logs += &log(&store, &session).await;
        let history = session.history().await.unwrap();
        assert_eq!(history[0].exposed_by(), Some("input"));
        let file = history.iter().flat_map(Message::files).next().unwrap();
        assert_eq!(
            (file.name(), file.bytes().unwrap()),
            ("a.pdf", rare::PDF.to_vec())
        );

        let question = &session.pending_questions().await.unwrap()[0];
        assert_eq!(question.text(), "Open?");
        assert!(question.expires_at() > Some(question.made_at()));
        let asking = rare::asking();
        let result = asking.resume(&session).answers([question.answer(3)]).await;
        assert_eq!(result.unwrap().text(), "1 expired declined 3");

        // The clerk is still exposed, and knows of the calls that it made in the first run.
        let result = rare::clerk()
            .run("And now?")
            .session(&session)
            .await
            .unwrap();
        assert_eq!(*result.stop_reason(), StopReason::Completed);
        assert_eq!(result.exposed_by(), Some("input"));
        assert!(result.text().contains("took effect"), "{form}");
    }
    let fields = "$file files repeat each listed of_messages spent is_string quarantined by_rule \
                  calls nested_calls made_at expires_at editable exposed_by exposed question key nth given \
                  arguments value expired done too_many_items missing_value invalid_answer \
                  input_refused answer_refused corrected_arguments";
    for field in fields.split_whitespace() {
        assert!(logs.contains(&format!("\"{field}\":")), "{field}");
    }
    assert!(logs.contains("foundry.done") && logs.contains(r#""version":2"#));
}

/// How the database was made. A later version gets a file of its own.
#[tokio::test]
#[ignore = "writes a new database to the path in WRITE_DATABASE"]
async fn write() {
    let path = std::env::var("WRITE_DATABASE").unwrap();
    assert!(!Path::new(&path).exists());
    let place = Place::Sqlite(path.into());
    let store = place.open().await;
    for form in FORMS {
        let mut sessions = vec![scenario::session(&store, &format!("rare {form}"))];
        rare::fill(&sessions[0]).await;
        for (scenario, answered, _) in PAUSED {
            let session = scenario::session(&store, &format!("{scenario:?} {form}"));
            let runner = scenario::runner(scenario, drop);
            let mut paused = runner.run("go").session(&session).await.unwrap();
            for _ in 0..answered {
                let answers = scenario::answers(&paused);
                paused = runner.resume(&session).answers(answers).await.unwrap();
            }
            assert_eq!(*paused.stop_reason(), StopReason::Paused);
            sessions.push(session);
        }
        for session in sessions.iter().filter(|_| form == "pruned") {
            session.prune().await.unwrap();
        }
    }
    place
        .execute("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
        .await;
}
