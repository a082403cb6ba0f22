//! Handoffs, which a model sees as tools and the history does not see at all.

use std::sync::Arc;

use serde_json::json;

use crate::message::{Message, Part};
use crate::names;
use crate::session::record::Handoff;
use crate::spec::ToolSpec;
use crate::tool::parse_arguments;

pub(crate) fn handoff_spec(target: &str, when: &str) -> ToolSpec {
    let description = format!("Hands the conversation to {target}. {when}");
    let reason = json!({ "type": "string", "description": "What they need to know." });
    let parameters = json!({ "type": "object", "properties": { "reason": reason } });
    ToolSpec::new(
        names::handoff_tool(target),
        description.trim_end(),
        parameters,
    )
}

/// Takes the handoff calls out of a reply, and returns the first.
pub(super) fn take_handoff(reply: &mut Message, handoffs: &[Arc<ToolSpec>]) -> Option<Handoff> {
    let mut first = None;
    reply.parts.retain(|part| {
        let Part::ToolCall(call) = part else {
            return true;
        };
        let edge = handoffs.iter().position(|spec| spec.name == call.name);
        let Some(edge) = edge.filter(|_| !call.truncated) else {
            return true;
        };
        first.get_or_insert_with(|| {
            let arguments = parse_arguments(call, &handoffs[edge].parameters).unwrap_or_default();
            let reason = arguments["reason"]
                .as_str()
                .filter(|reason| !reason.trim().is_empty());
            Handoff {
                edge,
                reason: reason.map(str::to_owned),
            }
        });
        false
    });
    // Providers refuse reasoning that comes back without the call that it led to.
    if first.is_some() && reply.tool_calls().next().is_none() {
        reply
            .parts
            .retain(|part| !matches!(part, Part::Provider(_)));
    }
    first
}
