//! The ways of asking for a structured reply.

use std::borrow::Cow;

use super::codec::{Call, Format, Function, SchemaSupport};
use super::quirks::Quirk;
use super::schema::{self, Target};
use crate::chat::{ChatResponse, FinishReason, OutputSchema, ToolChoice};
use crate::message::Part;
use crate::output::json;

/// How a client asks for a reply that follows a schema.
///
/// A client that is given none uses `Native`, or another where the server refuses that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputMode {
    /// Through the protocol's own field, in strict mode where the schema allows. A schema that the
    /// provider would refuse goes into the instructions.
    #[default]
    Native,
    /// As the arguments of an extra tool, for servers that lack that field or cannot combine it
    /// with tools. The caller still gets text, in one piece.
    Tool,
    /// In the instructions alone, so that nothing enforces the schema.
    Instructions,
}

/// The tool whose arguments stand for the reply in [`OutputMode::Tool`].
pub(crate) struct AnswerTool {
    name: String,
    /// Arguments are always an object, so any other value is the argument `value`.
    wraps_value: bool,
}

/// Makes `call` ask for `output`.
pub(crate) fn ask_for<'a>(
    output: &'a OutputSchema,
    chosen: Option<OutputMode>,
    support: SchemaSupport,
    call: &mut Call<'a>,
) -> Option<AnswerTool> {
    let quirks = call.quirks;
    let mode = match chosen {
        Some(mode) => mode,
        None if quirks.has(Quirk::NoSchemaBesideTools) && !call.tools.is_empty() => {
            OutputMode::Tool
        }
        None if quirks.has(Quirk::NoSchema) => OutputMode::Instructions,
        None => OutputMode::Native,
    };
    match mode {
        OutputMode::Tool => return Some(AnswerTool::add(output, call)),
        OutputMode::Native => call.format = native(output, support, call.model),
        OutputMode::Instructions => {}
    }
    if call.format.is_none() || quirks.has(Quirk::HidesSchema) {
        call.instruct(&schema::instruction(&output.schema));
    }
    None
}

fn native<'a>(output: &'a OutputSchema, support: SchemaSupport, model: &str) -> Option<Format<'a>> {
    let target = match support {
        #[cfg(feature = "openai")]
        SchemaSupport::Any if schema::is_gemini(model) => Target::Gemini,
        #[cfg(feature = "openai")]
        SchemaSupport::Any => Target::Compatible,
        #[cfg(feature = "openai")]
        SchemaSupport::Objects => Target::OpenAi,
        #[cfg(feature = "anthropic")]
        SchemaSupport::Strict => Target::anthropic(model),
    };
    let (schema, strict) = schema::for_output(&output.schema, target)?;
    Some(Format {
        name: &output.name,
        schema: Cow::Owned(schema),
        strict,
    })
}

impl AnswerTool {
    fn add<'a>(output: &'a OutputSchema, call: &mut Call<'a>) -> Self {
        let mut name = String::from("final_answer");
        while call.tools.iter().any(|tool| tool.name == name) {
            name.push('_');
        }
        let wraps_value = output.schema["type"] != "object";
        let parameters = if wraps_value {
            Cow::Owned(schema::wrapped(&output.schema))
        } else {
            schema::portable(&output.schema)
        };
        let description = "Gives the final answer.";
        call.tools.push(Function {
            name: name.clone().into(),
            description,
            parameters,
        });
        match call.tool_choice {
            ToolChoice::Auto => call.tool_choice = ToolChoice::Required,
            ToolChoice::None => call.tool_choice = ToolChoice::Named(name.clone()),
            ToolChoice::Required | ToolChoice::Named(_) => {}
        }
        call.instruct(&format!("Give your final answer by calling {name}."));
        Self { name, wraps_value }
    }

    /// Turns the call of this tool into the reply's text. Beside other calls it came too early.
    pub(crate) fn extract(&self, response: &mut ChatResponse) {
        let message = &mut response.message;
        let answer = message
            .tool_calls()
            .find(|call| call.name == self.name)
            .cloned();
        message
            .parts
            .retain(|part| !matches!(part, Part::ToolCall(call) if call.name == self.name));
        let Some(answer) = answer.filter(|_| message.tool_calls().next().is_none()) else {
            return;
        };
        let arguments = self.wraps_value.then(|| json::read(&answer.arguments).ok());
        let value = arguments
            .flatten()
            .and_then(|it| Some(it.get("value")?.to_string()));
        let text = value.unwrap_or(answer.arguments);
        message.parts.retain(|part| !matches!(part, Part::Text(_)));
        message.parts.push(Part::Text(text));
        if !answer.truncated {
            response.finish_reason = FinishReason::Stop;
        }
    }
}
