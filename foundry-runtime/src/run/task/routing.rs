//! Which edges a node follows, given its output.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::json;

use super::Assignment;
use crate::agent::Agent;
use crate::chat::{ChatRequest, OutputSchema};
use crate::error::{Error, ErrorKind};
use crate::machine::{NodeShape, Routing};
use crate::message::Message;
use crate::middleware::ModelCall;
use crate::output;
use crate::session::view::labelled;
use crate::turn::Turn;

const CHOICE_ATTEMPTS: usize = 2;

#[derive(Default)]
pub(super) struct Chosen {
    pub(super) edges: Vec<usize>,
    /// The `repeat` edges that only their bounds kept from being taken.
    pub(super) spent: Vec<usize>,
}

impl Assignment<'_> {
    pub(super) async fn route(&self, output: &str, is_string: bool) -> Result<Chosen, Error> {
        let (wiring, spent) = (self.wiring(), &self.handed.spent[..]);
        // An item's edges are followed once, for all the items together.
        if wiring.edges.is_empty() || self.duty.item().is_some() {
            return Ok(Chosen::default());
        }
        let is_open = |edge: &usize| !spent.contains(edge);
        let mut chosen = Chosen::default();
        if let (Routing::LlmChoice, Some(agent)) = (wiring.routing, self.node.agent()) {
            let open: Vec<_> = (0..wiring.edges.len()).filter(is_open).collect();
            let choice = Box::pin(self.let_model_choose(agent, &open, output)).await?;
            chosen
                .edges
                .extend(choice.or_else(|| self.otherwise(spent)));
            chosen.spent = spent.to_vec();
        } else {
            chosen.edges = self.passing(output, is_string, &[])?;
            while let Some(&refused) = chosen.edges.first().filter(|edge| !is_open(edge)) {
                chosen.spent.push(refused);
                chosen.edges = self.passing(output, is_string, &chosen.spent)?;
            }
        }
        let needs_one = matches!(
            wiring.routing,
            Routing::ExclusiveChoice | Routing::LlmChoice
        );
        if needs_one && chosen.edges.len() != 1 && spent.len() < wiring.edges.len() {
            let chosen = chosen
                .edges
                .iter()
                .map(|&edge| self.target(edge).to_owned());
            return Err(ErrorKind::Routing {
                node: self.turn.name().to_owned(),
                chosen: chosen.collect(),
            }
            .into());
        }
        Ok(chosen)
    }

    fn wiring(&self) -> &NodeShape {
        &self.assigner.shape.nodes[self.turn.task().node]
    }

    fn target(&self, edge: usize) -> &str {
        &self.assigner.shape.nodes[self.wiring().edges[edge].target].name
    }

    /// The edges that the conditions choose, as if those in `removed` were not there.
    fn passing(
        &self,
        output: &str,
        is_string: bool,
        removed: &[usize],
    ) -> Result<Vec<usize>, Error> {
        let (wiring, mut chosen) = (self.wiring(), Vec::with_capacity(1));
        for (index, (edge, route)) in wiring.edges.iter().zip(&self.node.routes).enumerate() {
            let condition = route.condition.as_ref();
            let passes =
                || condition.map_or(Ok(true), |test| test(self.turn.name(), output, is_string));
            if edge.otherwise || removed.contains(&index) || !passes()? {
                continue;
            }
            if edge.repeat.is_some() || wiring.routing == Routing::FirstMatching {
                return Ok(vec![index]);
            }
            chosen.push(index);
        }
        if chosen.is_empty() {
            chosen.extend(self.otherwise(removed));
        }
        Ok(chosen)
    }

    fn otherwise(&self, removed: &[usize]) -> Option<usize> {
        let edge = self.wiring().edges.iter().position(|edge| edge.otherwise);
        edge.filter(|edge| !removed.contains(edge))
    }

    async fn let_model_choose(
        &self,
        agent: &Agent,
        open: &[usize],
        output: &str,
    ) -> Result<Option<usize>, Error> {
        if open.len() <= 1 {
            return Ok(open.first().copied());
        }
        let option = |&edge: &usize| (self.target(edge), &*self.node.routes[edge].when);
        let options: Vec<_> = open.iter().map(option).collect();
        let mut shown = Vec::new();
        if self.sees_input() {
            shown.push(Message::user(&self.assigner.input().text));
        }
        if self.node.sees.is_some() {
            shown.extend(self.briefing());
        }
        shown.push(labelled(self.turn.name(), output));
        let choice = ask(&self.turn, agent, &options, shown).await?;
        Ok(choice.map(|option| open[option]))
    }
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
    shown: Vec<Message>,
) -> Result<Option<usize>, Error> {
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
    let mut request = ChatRequest::new(shown);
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
