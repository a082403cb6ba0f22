//! A stand-in for a model, which knows one task: starting a changelog.

use foundry_runtime::ChatRequest;
use foundry_runtime::testing::Reply;
use serde_json::{Value, json};

const CHANGELOG: &str = "# Changelog\n\n## Unreleased\n\n- Start this changelog.\n";
const PLAN: &str = "Being a script, I know one task. I will start CHANGELOG.md and note it in \
                    NOTES.md. Say \"go\" if you agree.";

/// The ids in the todo list that the request carries.
fn open_todos(request: &ChatRequest) -> Vec<u64> {
    let texts = request.messages.iter().map(|message| message.text());
    let list = texts
        .filter(|text| text.starts_with("Your todo list"))
        .collect::<String>();
    let id = |line: &str| {
        line.strip_prefix("- ")?
            .split_once(" [open]")?
            .0
            .parse()
            .ok()
    };
    list.lines().filter_map(id).collect()
}

fn write(file: &str, content: &str) -> Reply {
    Reply::tool_call(
        "file_access_write",
        json!({ "file_name": file, "content": content }),
    )
}

pub fn reply(request: &ChatRequest) -> Reply {
    let open = open_todos(request);
    let offers = |tool| request.tool_names().contains(&tool);
    let last = request
        .messages
        .last()
        .and_then(|last| last.tool_results().next());
    let complete = |reason: &str| {
        let items: Value = open
            .iter()
            .map(|id| json!({ "id": id, "reason": reason }))
            .collect();
        Reply::tool_call("todos_complete", json!({ "items": items }))
    };
    let Some(last) = last else {
        return match (open.is_empty(), offers("file_access_write")) {
            (true, _) => Reply::tool_call("file_access_ls", json!({})),
            (false, false) => Reply::tool_call("mode_set", json!({ "mode": "execute" })),
            (false, true) => write("CHANGELOG.md", CHANGELOG),
        };
    };
    match last.name.as_str() {
        "file_access_write" if last.is_error => {
            Reply::tool_call("todos_remove", json!({ "ids": open }))
        }
        "todos_remove" => "That write did not happen, so I dropped the plan.".into(),
        _ if last.is_error => "Then I leave everything as it is.".into(),
        "file_access_ls" => Reply::tool_call("load_skill", json!({ "skill_name": "changelog" })),
        "load_skill" => {
            let todos =
                json!([{ "title": "Start CHANGELOG.md" }, { "title": "Note it in NOTES.md" }]);
            Reply::tool_call("todos_add", json!({ "todos": todos }))
        }
        "todos_add" => PLAN.into(),
        "mode_set" => write("CHANGELOG.md", CHANGELOG),
        "file_access_write" if last.content.contains("CHANGELOG") => {
            write("NOTES.md", "Changes are listed in CHANGELOG.md.\n")
        }
        "file_access_write" => complete("Written."),
        _ => "I wrote CHANGELOG.md and NOTES.md.".into(),
    }
}
