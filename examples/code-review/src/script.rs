//! Stands in for a model: it trusts the checker, and knows two fixes.

use foundry_runtime::ChatRequest;
use foundry_runtime::testing::Reply;
use serde_json::json;

pub(crate) fn reply(request: &ChatRequest) -> Reply {
    let result = request.last_tool_result();
    let result = result.map(|result| (result.name.as_str(), result.content.as_str()));
    match (request.agent.as_str(), result) {
        ("reviewer" | "inspector", None) => Reply::tool_call("check_code", json!({})),
        ("inspector", Some((_, findings))) => Reply::text(format!(r#"{{"findings":{findings}}}"#)),
        ("fixer", None) if request.messages.len() == 1 => Reply::text("Here is the code."),
        ("reviewer", Some((_, "[]"))) => Reply::text("No findings are left.\nAPPROVED"),
        ("reviewer", Some((_, findings))) => Reply::text(format!("Please fix {findings}")),
        (_, None) => Reply::tool_call("read_code", json!({})),
        (_, Some(("read_code", code))) => fix(code),
        (_, Some(_)) => Reply::text("Please look again."),
    }
}

fn fix(code: &str) -> Reply {
    let edits = code.split_inclusive('\n').filter_map(|old| {
        let is_debugging = old.trim_start().starts_with("dbg!");
        let new = if is_debugging {
            String::new()
        } else {
            old.replace(".unwrap()", "?")
        };
        (new != old).then(|| json!({ "old": old, "new": new }))
    });
    edits.fold(Reply::text("I will fix what I can."), |reply, edit| {
        reply.and_tool_call("replace_code", edit)
    })
}
