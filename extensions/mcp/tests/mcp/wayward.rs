//! A server that shares no code with the SDK, speaks the `initialize` protocol and misbehaves on
//! request.

use std::collections::BTreeMap;
use std::io::BufRead;

use foundry_mcp::{McpClient, McpClientBuilder, Stdio};
use serde_json::{Value, json};

pub(crate) const LONG_NAME: &str =
    "a_name_that_goes_on_for_rather_more_than_the_sixty_four_characters_allowed";
pub(crate) const TOOLS: [&str; 13] = [
    "status",
    "reply",
    "reject",
    "exit",
    "exit_once",
    "ignore",
    "freeze",
    "name",
    "files.read",
    "files/read",
    "files_read",
    "repo.list",
    LONG_NAME,
];
const PAGE: usize = 3;

#[derive(Default)]
pub(crate) struct Wayward {
    endless_list: bool,
    is_stateless: bool,
    calls: Vec<String>,
    cancelled: usize,
    is_frozen: bool,
}

impl Wayward {
    pub(crate) fn answer(&mut self, message: &Value) -> Option<Value> {
        let params = &message["params"];
        let outcome = match message["method"].as_str().filter(|_| !self.is_frozen)? {
            "server/discover" if self.is_stateless => Ok(json!({
                "supportedVersions": ["2026-07-28"],
                "capabilities": { "tools": {} },
                "resultType": "complete",
                "cacheScope": "private",
                "ttlMs": 0,
            })),
            "initialize" if !self.is_stateless => Ok(json!({
                "protocolVersion": "2025-06-18",
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "wayward", "version": "1" },
                "instructions": "Expect trouble.",
            })),
            "notifications/cancelled" => {
                self.cancelled += 1;
                return None;
            }
            "tools/list" => Ok(self.page(params["cursor"].as_str())),
            "tools/call" => self.call(params["name"].as_str()?, &params["arguments"])?,
            _ => Err(json!({ "code": -32601, "message": "Method not found" })),
        };
        let id = message.get("id")?;
        Some(match outcome {
            Ok(result) => json!({ "jsonrpc": "2.0", "id": id, "result": result }),
            Err(error) => json!({ "jsonrpc": "2.0", "id": id, "error": error }),
        })
    }

    fn page(&self, cursor: Option<&str>) -> Value {
        let start = cursor.map_or(0, |cursor| cursor.parse().unwrap());
        // Pages overlap by one, as they do when the list grows meanwhile.
        let tools = TOOLS.iter().skip(start).take(PAGE + 1).map(|&name| {
            json!({
                "name": name,
                "inputSchema": { "$schema": "http://json-schema.org/draft-07/schema#", "type": "object" },
                "annotations": { "idempotentHint": name == "exit_once", "readOnlyHint": name == "name" },
            })
        });
        let mut page = json!({ "tools": tools.collect::<Vec<_>>() });
        if self.endless_list || start + PAGE < TOOLS.len() {
            page["nextCursor"] = (start + PAGE).to_string().into();
        }
        page
    }

    fn call(&mut self, name: &str, arguments: &Value) -> Option<Result<Value, Value>> {
        self.calls.push(name.to_owned());
        Some(Ok(match name {
            "status" => json!({ "content": [], "structuredContent": {
                "pid": std::process::id(),
                "calls": self.calls,
                "cancelled": self.cancelled,
                "environment": std::env::vars().collect::<BTreeMap<_, _>>(),
                "folder": std::env::current_dir().unwrap(),
            }}),
            "reply" => arguments.clone(),
            "reject" => return Some(Err(arguments.clone())),
            "exit" => std::process::exit(1),
            "exit_once" if std::fs::File::create_new(arguments["marker"].as_str()?).is_ok() => {
                std::process::exit(1)
            }
            "ignore" => return None,
            "freeze" => {
                self.is_frozen = true;
                return None;
            }
            _ => json!({ "content": [{ "type": "text", "text": name }] }),
        }))
    }
}

/// This test program again, running only [`child`]. The harness's own lines on standard output
/// stand in for a server that logs there.
pub(crate) fn process(mood: &str) -> McpClientBuilder<Stdio> {
    McpClient::stdio(std::env::current_exe().unwrap())
        .args([
            "wayward::child",
            "--exact",
            "--ignored",
            "--nocapture",
            "--quiet",
        ])
        .env("WAYWARD", mood)
}

#[test]
#[ignore = "not a test: the child process of the stdio tests"]
fn child() {
    let mood = std::env::var("WAYWARD").expect("only the stdio tests start this");
    let mut server = Wayward {
        endless_list: mood == "endless",
        is_stateless: mood == "stateless",
        is_frozen: mood == "frozen",
        ..Wayward::default()
    };
    for line in std::io::stdin()
        .lock()
        .lines()
        .take_while(|_| mood != "dead")
    {
        if let Some(answer) = server.answer(&serde_json::from_str(&line.unwrap()).unwrap()) {
            println!("{answer}");
        }
    }
}
