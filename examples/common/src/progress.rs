use std::collections::HashMap;

use foundry_runtime::{Error, Event, EventKind, RunResult, RunStream};

const PREVIEW_CHARACTERS: usize = 90;

/// Prints a run's events as they happen, and returns its result.
///
/// # Errors
/// If the run fails.
pub async fn follow(mut stream: RunStream) -> Result<RunResult, Error> {
    // Branches of a graph write at once, so each one's text is shown a whole line at a time.
    let mut unfinished_lines = HashMap::<String, String>::new();
    while let Some(Event { source, kind, .. }) = stream.next_event().await {
        let line = unfinished_lines.entry(source.clone()).or_default();
        match kind {
            EventKind::TextDelta { text, .. } => {
                line.push_str(&text);
                if let Some(end) = line.rfind('\n') {
                    show(&source, line.drain(..=end).as_str());
                }
            }
            EventKind::ModelCallFinished { .. } => show(&source, &std::mem::take(line)),
            other => show(&source, &describe(other).unwrap_or_default()),
        }
    }
    stream.into_result().await
}

fn describe(kind: EventKind) -> Option<String> {
    Some(match kind {
        EventKind::AgentStarted | EventKind::StepStarted => "· starts".to_owned(),
        EventKind::ToolCallStarted {
            tool, arguments, ..
        } => format!("→ {tool} {}", preview(&arguments)),
        EventKind::ToolCallFinished { content, .. } => format!("← {}", preview(&content)),
        EventKind::Handoff { to, .. } => format!("· hands off to {to}"),
        EventKind::WorkflowFinished {
            stop_reason, usage, ..
        } => format!("· {stop_reason:?}, {} tokens", usage.total_tokens()),
        _ => return None,
    })
}

fn show(source: &str, text: &str) {
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        // A model's control characters would be commands to the terminal.
        println!("{source:>16} │ {}", line.replace(char::is_control, " "));
    }
}

fn preview(text: &str) -> String {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match text.char_indices().nth(PREVIEW_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}
