//! Stands in for a model: it plans by keyword, and passes on what the tools say.

use foundry_runtime::ChatRequest;
use foundry_runtime::testing::Reply;
use serde_json::json;

pub(crate) fn reply(request: &ChatRequest) -> Reply {
    if let Some(result) = request.last_tool_result() {
        return Reply::text(format!("I found {}", result.content));
    }
    let question = request.last_user_text().to_lowercase();
    let mut stations = ["harbour", "market", "university"].into_iter();
    let station = stations
        .find(|name| question.contains(name))
        .unwrap_or_default();
    let item = request
        .messages
        .last()
        .filter(|last| last.author.as_deref() == Some("outliner"));
    let wants_figures = item.is_some_and(|item| item.text().contains("How many"));
    match request.agent.as_str() {
        "planner" => Reply::output(json!({
            "needs_notes": question.contains("why"),
            "needs_figures": question.contains("trips"),
        })),
        "outliner" => {
            let questions = [
                ("trips", format!("How many trips start at the {station}?")),
                ("why", format!("What happened at the {station}?")),
            ];
            let wanted = questions
                .into_iter()
                .filter(|(word, _)| question.contains(word));
            Reply::output(json!({ "questions": Vec::from_iter(wanted.map(|(_, text)| text)) }))
        }
        "librarian" | "researcher" if !wants_figures => {
            Reply::tool_call("search_notes", json!({ "query": station }))
        }
        "analyst" | "researcher" => Reply::tool_call("count_trips", json!({ "station": station })),
        _ => {
            let reports = request
                .messages
                .iter()
                .filter(|message| message.author.is_some());
            let reports: Vec<_> = reports.map(|message| message.text()).collect();
            Reply::text(format!("My colleagues report:\n{}", reports.join("\n")))
        }
    }
}
