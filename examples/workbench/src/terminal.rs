//! What the user sees and types.

use std::io::{IsTerminal as _, Write as _};

use foundry_runtime::{
    ApprovalAnswer, ApprovalRequest, Error, EventKind, Remember, Run, RunResult,
};
use serde_json::Value;

const PREVIEW_CHARACTERS: usize = 72;

fn show(text: &str) {
    // A model's control characters would be commands to the terminal.
    let text = text.replace(
        |c: char| c.is_control() && c != '\n' && c != '\t',
        "\u{fffd}",
    );
    let mut out = std::io::stdout();
    let _ = out.write_all(text.as_bytes()).and_then(|()| out.flush());
}

pub fn say(text: &str) {
    show(&format!("{text}\n"));
}

/// The next line, or none at the end of the input.
pub fn ask(prompt: &str) -> Option<String> {
    show(prompt);
    let line = std::io::stdin().lines().next().and_then(Result::ok);
    if line.is_none() || !std::io::stdin().is_terminal() {
        say(line.as_deref().unwrap_or_default());
    }
    Some(line?.trim().to_owned())
}

fn preview(text: &str) -> String {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    match text.char_indices().nth(PREVIEW_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// Shows a run as it happens.
pub async fn follow(run: Run) -> Result<RunResult, Error> {
    let (mut stream, mut is_mid_line) = (run.stream(), false);
    while let Some(event) = stream.next_event().await {
        match event.kind {
            EventKind::TextDelta { text, .. } => {
                is_mid_line = !text.ends_with('\n');
                show(&text);
            }
            _ if std::mem::take(&mut is_mid_line) => say(""),
            EventKind::ToolCallFinished { tool, content, .. } => {
                say(&format!("  · {}", preview(&format!("{tool}: {content}"))));
            }
            _ => {}
        }
    }
    stream.into_result().await
}

/// Shows the whole call and asks about it. There is no answer at the end of the input.
pub fn approve(request: &ApprovalRequest, remembers: bool) -> Option<ApprovalAnswer> {
    say(&format!(
        "\n{} wants to call {}",
        request.agent(),
        request.tool()
    ));
    for (name, value) in request.arguments().as_object().into_iter().flatten() {
        let text = match value {
            Value::String(text) => text.trim_end().replace('\n', "\n    │ "),
            other => other.to_string(),
        };
        let gap = if text.contains('\n') {
            "\n    │ "
        } else {
            " "
        };
        say(&format!("  {}:{gap}{text}", name.escape_debug()));
    }
    let prompt = match remembers {
        true => "Allow it? [y]es, [n]o, [a]lways for this tool, ne[v]er: ",
        false => "Allow it? [y]es, [n]o: ",
    };
    let refusal = || request.deny("The user said no.");
    loop {
        return Some(match ask(prompt)?.to_lowercase().as_str() {
            "y" | "yes" => request.approve(),
            "n" | "no" => refusal(),
            "a" | "always" if remembers => request.approve().remember(Remember::Tool),
            "v" | "never" if remembers => refusal().remember(Remember::Tool),
            _ => continue,
        });
    }
}
