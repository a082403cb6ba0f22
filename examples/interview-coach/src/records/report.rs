//! Records as Markdown, for the candidate to read.

use super::record::{Phase, Record};

const NO_RECORD: &str =
    "This conversation has no record yet. It begins when you talk to the coach.";

/// The conversation's record, and then those that no conversation leads to any more.
pub(super) fn report(current: Option<&Record>, orphans: &[Record]) -> String {
    let mut blocks = current.map_or_else(|| vec![NO_RECORD.to_owned()], describe);
    for record in orphans {
        blocks.extend(["---", "*From a conversation that you deleted:*"].map(String::from));
        blocks.extend(describe(record));
    }
    blocks.join("\n\n")
}

fn describe(record: &Record) -> Vec<String> {
    let role = record.role.as_deref().unwrap_or("Role not chosen yet");
    let role = role.split_whitespace().collect::<Vec<_>>().join(" ");
    let state = match record.is_complete {
        true => "This interview is complete.",
        false => "This interview is not finished.",
    };
    let section = |title: &str, text: &Option<String>| {
        let text = text.as_deref();
        text.map(|text| format!("## {title}\n\n{}", quoted(text)))
    };
    let mut blocks = vec![format!("# {}", literal(&role)), state.to_owned()];
    blocks.extend(section("Summary", &record.summary));
    blocks.extend(questions(
        record,
        Phase::Behavioural,
        "Behavioural questions",
    ));
    blocks.extend(questions(record, Phase::Technical, "Technical questions"));
    blocks.extend(section("Notes on your CV", &record.cv));
    blocks.extend(section(
        "Notes on the job description",
        &record.job_description,
    ));
    blocks
}

fn questions(record: &Record, phase: Phase, title: &str) -> Vec<String> {
    let mut blocks = vec![format!("## {title}")];
    let exchanges = record.transcript.iter().filter(|e| e.phase == phase);
    for (number, exchange) in (1..).zip(exchanges) {
        blocks.extend([
            format!("### Question {number}"),
            quoted(&exchange.question),
            "*Your answer*".to_owned(),
            quoted(&literal(&exchange.answer)),
            "*Feedback*".to_owned(),
            quoted(&exchange.feedback),
        ]);
    }
    if blocks.len() == 1 {
        let is_over = record.is_complete || record.finished_phases.contains(&phase);
        blocks.push(
            if is_over {
                "Skipped."
            } else {
                "None answered yet."
            }
            .to_owned(),
        );
    }
    blocks
}

/// The coach's own Markdown, in a quote so that nothing that it leaves open reaches further.
fn quoted(markdown: &str) -> String {
    let markdown = markdown.trim().replace("\r\n", "\n");
    format!("> {}", markdown.replace(['\r', '\n'], "\n> "))
}

/// Markdown that shows exactly these characters.
fn literal(text: &str) -> String {
    let (mut markdown, mut is_line_start) = (String::new(), true);
    for letter in text.trim().chars() {
        match letter {
            ' ' | '\t' if is_line_start => markdown += &format!("&#{};", u32::from(letter)),
            _ if letter.is_ascii_punctuation() => markdown.extend(['\\', letter]),
            _ => markdown.push(letter),
        }
        is_line_start = matches!(letter, '\r' | '\n');
    }
    markdown
}
