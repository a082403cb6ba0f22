//! A crash after an answer was saved, and before the candidate saw a reply.

use serde_json::{Value, json};

use crate::coach::MODES;
use crate::interviews::Story;
use crate::model::Reply::{Hang, Text};
use crate::model::{Reply, call};

fn exchange(question: &str, answer: &str, feedback: &str) -> Value {
    json!({ "phase": "behavioural", "question": question, "answer": answer, "feedback": feedback })
}

fn save(question: &str, answer: &str) -> Reply {
    call(
        "update_interview",
        json!({ "exchange": exchange(question, answer, "Seen.") }),
    )
}

impl Story {
    async fn crash_after(&mut self, said: &str, saving: Reply) {
        self.coach.model.script([saving, Hang]);
        let _stream = self.coach.send("ada", said).await;
        self.coach.model.hanging.notified().await;
        self.coach.restart().await;
    }

    async fn answer(&self, said: &str, saving: Reply) {
        let turn = self
            .coach
            .say("ada", said, [saving, Text("And then?")])
            .await;
        assert!(!turn.result(0).contains("error"), "{}", turn.result(0));
    }

    async fn answers(&self) -> Vec<Value> {
        let record = self.record().await;
        let transcript = record["transcript"].as_array().unwrap().iter();
        transcript
            .map(|exchange| exchange["answer"].clone())
            .collect()
    }
}

#[tokio::test]
async fn an_answer_sent_again_is_recorded_once_in_whatever_words_the_model_saves_it() {
    for mode in MODES {
        let mut story = Story::begin(mode).await;
        let last = |question, answer, feedback| {
            let exchange = exchange(question, answer, feedback);
            call(
                "update_interview",
                json!({ "exchange": exchange, "finished_phase": "behavioural" }),
            )
        };
        let said = "The site went down.";
        story
            .crash_after(said, last("A setback?", "An outage.", "Unseen."))
            .await;
        story
            .crash_after(said, last("What went wrong?", "Downtime.", "Unseen too."))
            .await;
        story
            .answer(
                "the site  went down",
                last("Tell me of a setback.", said, "Seen."),
            )
            .await;
        let expected = json!([exchange("A setback?", said, "Seen.")]);
        assert_eq!(story.record().await["transcript"], expected);
    }
}

#[tokio::test]
async fn another_message_after_a_crash_neither_doubles_an_answer_nor_loses_one() {
    let mut story = Story::begin("handoff").await;
    story
        .crash_after("An outage.", save("A setback?", "An outage."))
        .await;
    story
        .answer("Are you there?", save("Tell me of a setback.", "an outage"))
        .await;
    assert_eq!(story.answers().await, ["An outage."]);

    story
        .crash_after("I rolled back.", save("Then?", "I rolled back."))
        .await;
    story
        .answer("I wrote a report.", save("Then?", "I wrote a report."))
        .await;
    let both = "I rolled back.\n\nI wrote a report.";
    assert_eq!(story.answers().await, ["An outage.", both]);

    story
        .crash_after("Two days.", save("How long?", "Two days."))
        .await;
    story
        .answer("You forgot my team.", save("Who helped?", "My team."))
        .await;
    assert_eq!(
        story.answers().await,
        ["An outage.", both, "Two days.", "My team."]
    );
}

#[tokio::test]
async fn the_same_words_for_two_questions_are_two_answers() {
    let story = Story::begin("single").await;
    let said = "I do not know.";
    story.answer(said, save("A setback?", said)).await;
    story.answer(said, save("A conflict?", said)).await;
    let replies = [
        save("A choice?", said),
        save("A risk?", said),
        Text("I see."),
    ];
    story.coach.say("ada", said, replies).await;
    assert_eq!(story.answers().await, [said; 4]);
}
