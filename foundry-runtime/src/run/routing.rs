//! Which edges a node follows, given its output.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use crate::agent::Agent;
use crate::chat::{ChatRequest, OutputSchema};
use crate::error::{Error, ErrorKind};
use crate::machine::{Routing, Shape};
use crate::message::Message;
use crate::middleware::ModelCall;
use crate::output;
use crate::session::view::labelled;
use crate::turn::Turn;
use crate::workflow::PlanNode;

const CHOICE_ATTEMPTS: usize = 2;

pub(super) async fn choose(
    turn: &Turn,
    shape: &Shape,
    node: &PlanNode,
    input: impl FnOnce() -> Arc<str>,
    output: &str,
) -> Result<Vec<usize>, Error> {
    let wiring = &shape.nodes[turn.task().node];
    if wiring.edges.is_empty() {
        return Ok(Vec::new());
    }
    let target = |edge: usize| shape.nodes[wiring.edges[edge].target].name.as_str();
    let mut chosen = Vec::new();
    if let (Routing::LlmChoice, Some(agent)) = (wiring.routing, node.agent()) {
        let options = node
            .routes
            .iter()
            .enumerate()
            .map(|(edge, route)| (target(edge), &*route.when));
        let options: Vec<_> = options.collect();
        chosen.extend(Box::pin(ask(turn, agent, &options, &input(), output)).await?);
    } else {
        for (edge, route) in node.routes.iter().enumerate() {
            let passes = || {
                route
                    .condition
                    .as_ref()
                    .map_or(Ok(true), |test| test(turn.name(), output))
            };
            if !wiring.edges[edge].otherwise && passes()? {
                chosen.push(edge);
                if wiring.routing == Routing::FirstMatching {
                    break;
                }
            }
        }
    }
    if chosen.is_empty() {
        chosen.extend(wiring.edges.iter().position(|edge| edge.otherwise));
    }
    if matches!(
        wiring.routing,
        Routing::ExclusiveChoice | Routing::LlmChoice
    ) && chosen.len() != 1
    {
        let chosen = chosen
            .into_iter()
            .map(|edge| target(edge).to_owned())
            .collect();
        return Err(ErrorKind::Routing {
            node: turn.name().to_owned(),
            chosen,
        }
        .into());
    }
    Ok(chosen)
}

#[derive(Deserialize)]
struct Choice {
    next: String,
}

/// Has the model pick one of `options`, each a target's name and when to take it.
async fn ask(
    turn: &Turn,
    agent: &Agent,
    options: &[(&str, &str)],
    input: &str,
    output: &str,
) -> Result<Option<usize>, Error> {
    if options.len() == 1 {
        return Ok(Some(0));
    }
    let names: Vec<_> = options.iter().map(|(name, _)| *name).collect();
    let schema = json!({
        "type": "object",
        "properties": { "next": { "type": "string", "enum": names } },
        "required": ["next"],
        "additionalProperties": false,
    });
    let list: Vec<_> = options
        .iter()
        .map(|(name, when)| format!("- {name}: {when}"))
        .collect();
    let mut request = ChatRequest::new([Message::user(input), labelled(turn.name(), output)]);
    request.output = Some(Arc::new(OutputSchema::new("route", schema)));
    request.instructions = format!(
        "Read the request and the work so far, and choose who goes next:\n{}\n\
         Reply with only {{\"next\": \"<name>\"}}.",
        list.join("\n")
    );
    for _ in 0..CHOICE_ATTEMPTS {
        let call = ModelCall::new(Arc::clone(agent.client()), request.clone());
        let reply = turn.call_model(call).await?.message.text();
        let choice = output::decode(turn.name(), &reply).map(|choice: Choice| choice.next);
        let choice = choice.as_deref().unwrap_or(&reply).trim();
        if let Some(edge) = names.iter().position(|name| *name == choice) {
            return Ok(Some(edge));
        }
        request.messages.push(Message::user(format!(
            "Choose one of: {}.",
            names.join(", ")
        )));
    }
    Ok(None)
}
