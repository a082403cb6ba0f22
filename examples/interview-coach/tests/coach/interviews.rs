//! Each story runs in both modes. The single agent gives the same replies, less the handoffs.

use serde_json::{Value, json};

use crate::coach::{Coach, MODES, Turn};
use crate::model::Reply::{Hang, Text};
use crate::model::{Reply, call, handoff};

const DATA: [&str; 5] = [
    "add_interview",
    "complete_interview",
    "get_interview",
    "list_interviews",
    "update_interview",
];
const DOCUMENTS: [&str; 2] = ["list_documents", "read_document"];

pub(crate) struct Story {
    pub(crate) coach: Coach,
    is_single: bool,
}

impl Story {
    /// An interview that has passed the reception, and waits for the first answer.
    pub(crate) async fn begin(mode: &str) -> Self {
        let story = Self {
            coach: Coach::start(mode).await,
            is_single: mode == "single",
        };
        let replies = [
            handoff("receptionist"),
            call("add_interview", json!({})),
            Text("Which role?"),
        ];
        let turn = story
            .turn("Hello", replies, &["triage > receptionist"])
            .await;
        assert!(turn.instructions(0).contains("no interview record yet"));

        let notes = json!({ "role": "SRE", "cv": "Rust, 4 years", "job_description": "On call" });
        let replies = [
            call("update_interview", notes),
            handoff("behavioural_interviewer"),
            call("get_interview", json!({})),
            Text("Tell me of a setback."),
        ];
        let transfers = ["receptionist > behavioural_interviewer"];
        let turn = story
            .turn("SRE. My CV: Rust, 4 years.", replies, &transfers)
            .await;
        assert!(
            turn.result(turn.requests.len() - 2)
                .contains("Rust, 4 years")
        );
        assert_eq!(turn.text(), "Tell me of a setback.");
        story
    }

    async fn turn(
        &self,
        text: &str,
        replies: impl IntoIterator<Item = Reply>,
        transfers: &[&str],
    ) -> Turn {
        let is_handoff =
            |reply: &Reply| matches!(reply, Reply::Call(name, _) if name.starts_with("handoff"));
        let replies = replies
            .into_iter()
            .filter(|reply| !(self.is_single && is_handoff(reply)));
        let turn = self.coach.say("ada", text, replies).await;
        assert_eq!(
            turn.transfers(),
            if self.is_single { &[] } else { transfers }
        );
        turn
    }

    fn assert_speaker(&self, turn: &Turn, agent: &str) {
        assert_eq!(turn.speaker(), if self.is_single { "coach" } else { agent });
    }

    pub(crate) async fn record(&self) -> Value {
        self.coach.read("ada", "interviews/1").await
    }
}

fn exchange(phase: &str, answer: &str) -> Value {
    json!({ "phase": phase, "question": "Why?", "answer": answer, "feedback": "Say more." })
}

fn save(phase: &str, answer: &str) -> Reply {
    call(
        "update_interview",
        json!({ "exchange": exchange(phase, answer) }),
    )
}

fn save_last(phase: &str, answer: &str) -> Reply {
    let change = json!({ "exchange": exchange(phase, answer), "finished_phase": phase });
    call("update_interview", change)
}

fn summarise() -> [Reply; 4] {
    [
        handoff("summariser"),
        call("get_interview", json!({})),
        call("complete_interview", json!({ "summary": "Promising." })),
        Text("Promising."),
    ]
}

#[tokio::test]
async fn a_whole_interview() {
    for mode in MODES {
        let story = Story::begin(mode).await;
        let turn = story
            .turn(
                "An outage.",
                [save("behavioural", "An outage."), Text("Then?")],
                &[],
            )
            .await;
        story.assert_speaker(&turn, "behavioural_interviewer");

        let replies = [
            save_last("behavioural", "直した。"),
            handoff("technical_interviewer"),
            Text("Why Rust?"),
        ];
        let transfers = ["behavioural_interviewer > technical_interviewer"];
        story.turn("直した。", replies, &transfers).await;

        let replies = [save_last("technical", "Types.")]
            .into_iter()
            .chain(summarise());
        let turn = story
            .turn("Types.", replies, &["technical_interviewer > summariser"])
            .await;
        assert!(turn.result(turn.requests.len() - 3).contains("An outage."));
        assert_eq!(turn.text(), "Promising.");
        story.assert_speaker(&turn, "summariser");

        let expected = json!({
            "id": 1, "role": "SRE", "cv": "Rust, 4 years", "job_description": "On call",
            "transcript": [
                exchange("behavioural", "An outage."),
                exchange("behavioural", "直した。"),
                exchange("technical", "Types."),
            ],
            "finished_phases": ["behavioural", "technical"],
            "summary": "Promising.", "is_complete": true,
        });
        assert_eq!(story.record().await, expected);
    }
}

#[tokio::test]
async fn an_early_finish() {
    for mode in MODES {
        let story = Story::begin(mode).await;
        let replies = [handoff("triage")].into_iter().chain(summarise());
        let transfers = ["behavioural_interviewer > triage", "triage > summariser"];
        story.turn("Let us stop.", replies, &transfers).await;

        let turn = story
            .turn(
                "One more.",
                [save("technical", "Late."), Text("Done.")],
                &[],
            )
            .await;
        assert!(turn.instructions(0).contains("It is complete."));
        assert!(turn.result(0).contains("cannot change"));
        let record = story.record().await;
        assert_eq!(record["summary"], "Promising.");
        assert_eq!(
            (&record["transcript"], &record["is_complete"]),
            (&json!([]), &json!(true))
        );
    }
}

#[tokio::test]
async fn an_out_of_order_request_goes_through_triage_and_no_phase_repeats() {
    for mode in MODES {
        let story = Story::begin(mode).await;
        let replies = [
            handoff("triage"),
            handoff("technical_interviewer"),
            Text("Why Rust?"),
        ];
        let transfers = [
            "behavioural_interviewer > triage",
            "triage > technical_interviewer",
        ];
        story
            .turn("Technical first, please.", replies, &transfers)
            .await;

        let replies = [
            save_last("technical", "Types."),
            handoff("triage"),
            handoff("behavioural_interviewer"),
            save("technical", "Again."),
            Text("Back to setbacks."),
        ];
        let transfers = [
            "technical_interviewer > triage",
            "triage > behavioural_interviewer",
        ];
        let turn = story.turn("Types.", replies, &transfers).await;
        assert!(
            turn.instructions(1)
                .contains("Finished: reception, technical.")
        );
        assert!(
            turn.result(turn.requests.len() - 2)
                .contains("technical phase is finished")
        );
        if !story.is_single {
            let left = [
                "handoff_to_behavioural_interviewer",
                "handoff_to_receptionist",
                "handoff_to_summariser",
            ];
            assert_eq!(turn.offered(2), left);
        }
        assert_eq!(
            story.record().await["transcript"],
            json!([exchange("technical", "Types.")])
        );
    }
}

#[tokio::test]
async fn a_restart_between_turns_and_another_in_the_middle_of_one() {
    for mode in MODES {
        let mut story = Story::begin(mode).await;
        story.coach.restart().await;

        story
            .coach
            .model
            .script([save("behavioural", "An outage."), Hang]);
        let _stream = story.coach.send("ada", "The site went down.").await;
        story.coach.model.hanging.notified().await;
        story.coach.restart().await;

        let turn = story
            .turn("Are you there?", [Text("Yes. And then?")], &[])
            .await;
        story.assert_speaker(&turn, "behavioural_interviewer");
        let history = turn.requests[0]["messages"].to_string();
        assert!(
            history.contains("Tell me of a setback.") && history.contains("The site went down.")
        );
        assert!(turn.instructions(0).contains("Answers saved: 1."));
        let transcript = &story.record().await["transcript"];
        assert_eq!(*transcript, json!([exchange("behavioural", "An outage.")]));
    }
}

#[tokio::test]
async fn a_transfer_along_an_undeclared_edge_is_refused() {
    for mode in MODES {
        let story = Story::begin(mode).await;
        let replies = [handoff("summariser"), Text("Let us go on.")];
        let turn = story.coach.say("ada", "Skip to the end.", replies).await;
        assert!(turn.transfers().is_empty());
        let refusal: Value = turn.result(0).parse().unwrap();
        assert!(
            refusal["error"]["message"]
                .to_string()
                .contains("handoff_to_summariser")
        );
        story.assert_speaker(&turn, "behavioural_interviewer");
    }
}

#[tokio::test]
async fn each_agent_has_exactly_its_tools_and_edges() {
    let sorted = |tools: &[&[&str]], targets: &[&str]| {
        let handoffs = targets.iter().map(|target| format!("handoff_to_{target}"));
        let mut names: Vec<_> = tools
            .concat()
            .into_iter()
            .map(String::from)
            .chain(handoffs)
            .collect();
        names.sort();
        names
    };
    let turn = Coach::start("single")
        .await
        .say("ada", "Hi", [Text("Hi.")])
        .await;
    assert_eq!(turn.offered(0), sorted(&[&DATA, &DOCUMENTS], &[]));

    let agents @ [_, behavioural, technical, summariser] = [
        "receptionist",
        "behavioural_interviewer",
        "technical_interviewer",
        "summariser",
    ];
    let replies = agents.map(handoff).into_iter().chain([Text("Hi.")]);
    let turn = Coach::start("handoff")
        .await
        .say("ada", "Hi", replies)
        .await;
    assert_eq!(turn.offered(0), sorted(&[], &agents));
    assert_eq!(
        turn.offered(1),
        sorted(&[&DATA, &DOCUMENTS], &[behavioural, "triage"])
    );
    assert_eq!(turn.offered(2), sorted(&[&DATA], &[technical, "triage"]));
    assert_eq!(turn.offered(3), sorted(&[&DATA], &[summariser, "triage"]));
    assert_eq!(turn.offered(4), sorted(&[&DATA], &["triage"]));
}
