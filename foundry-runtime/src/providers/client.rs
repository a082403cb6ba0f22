//! A codec and an endpoint, joined: the inside of every client.

use std::borrow::Cow;
use std::fmt;

use serde_json::{Map, Value};

use super::codec::{Call, Codec, Function, Reader};
use super::endpoint::{Endpoint, Exchange};
use super::output::{self, AnswerTool, OutputMode};
use super::schema;
use super::settings::{Settings, config_error};
use crate::chat::{
    ChatError, ChatRequest, ChatResponse, ClientInfo, Delta, DeltaSink, ToolChoice, WebSearch,
};

pub(crate) struct Client {
    codec: Box<dyn Codec>,
    endpoint: Endpoint,
    model: String,
    /// Reasoning is signed or encrypted for one server and model, and any other refuses it.
    origin: String,
    body_fields: Map<String, Value>,
    output_mode: OutputMode,
}

impl Client {
    pub(crate) fn new(
        codec: Box<dyn Codec>,
        endpoint: Endpoint,
        model: &str,
        settings: &Settings,
    ) -> Self {
        let host = endpoint.uri.authority().map_or("", |host| host.as_str());
        Self {
            origin: format!("{} {host} {model}", codec.name()),
            codec,
            endpoint,
            model: model.to_owned(),
            body_fields: settings.body_fields.clone(),
            output_mode: settings.output_mode.unwrap_or_default(),
        }
    }

    pub(crate) fn info(&self) -> ClientInfo {
        let uri = &self.endpoint.uri;
        let is_plain = uri.scheme_str() == Some("http");
        let port = uri.port_u16().unwrap_or(if is_plain { 80 } else { 443 });
        let host = uri.host().map(|host| host.trim_matches(['[', ']']));
        ClientInfo {
            server: host.map(|host| (host.to_owned(), port)),
            ..ClientInfo::new(self.endpoint.names.provider, &self.model)
        }
    }

    pub(crate) fn web_search(&self) -> WebSearch {
        if self.codec.hosts_web_search() {
            WebSearch::Hosted
        } else {
            WebSearch::Unsupported
        }
    }

    pub(crate) async fn complete(
        &self,
        request: &ChatRequest,
        sink: Option<&dyn DeltaSink>,
        headers: &[(&'static str, &'static str)],
    ) -> Result<ChatResponse, ChatError> {
        let (body, answer_tool) = self.encode(request, sink.is_some())?;
        // Text around the answer tool's call is not part of the answer.
        let reasoning_only = |delta: Delta<'_>| {
            if let (Some(sink), Delta::Reasoning(_)) = (sink, delta) {
                sink.send(delta);
            }
        };
        let live_sink = sink.map(|sink| {
            if answer_tool.is_some() {
                &reasoning_only
            } else {
                sink
            }
        });
        let reader = Reader::new(&self.origin, live_sink);
        let exchange = Exchange {
            body: Some(body.into()),
            headers,
            streamed: sink.is_some(),
            decoder: &|| self.codec.decoder(&reader),
            // A second attempt would word its answer anew, after text that cannot be taken back.
            may_retry: &|| !request.single_attempt && !reader.has_anything(),
        };
        let mut response = self.endpoint.call(&exchange).await?;
        if let Some(tool) = &answer_tool {
            tool.extract(&mut response);
        }
        if let Some(sink) = sink.filter(|_| answer_tool.is_some() || !reader.has_text()) {
            Reader::new("", Some(sink)).send(Delta::Text(&response.message.text()));
        }
        Ok(response)
    }

    fn encode(
        &self,
        request: &ChatRequest,
        stream: bool,
    ) -> Result<(Vec<u8>, Option<AnswerTool>), ChatError> {
        if request.web_search && !self.codec.hosts_web_search() {
            return Err(config_error(
                "Chat Completions has no hosted web search: use Responses",
            ));
        }
        let tools = request.tools.iter().map(|tool| Function {
            name: Cow::Borrowed(&tool.name),
            description: &tool.description,
            parameters: schema::portable(&tool.parameters),
        });
        let mut call = Call {
            request,
            model: &self.model,
            origin: &self.origin,
            instructions: Cow::Borrowed(&request.instructions),
            tools: tools.collect(),
            tool_choice: request.tool_choice.clone(),
            format: None,
            stream,
            body_fields: &self.body_fields,
        };
        let answer_tool = request.output.as_deref().and_then(|schema| {
            output::ask_for(
                schema,
                self.output_mode,
                self.codec.schema_support(),
                &mut call,
            )
        });
        if schema::is_gemini(&self.model) {
            for tool in &mut call.tools {
                tool.parameters = Cow::Owned(schema::for_gemini(&tool.parameters));
            }
        }
        // llama.cpp ignores a choice by name. Requiring the only tool means the same everywhere.
        if let ToolChoice::Named(name) = &call.tool_choice {
            call.tools.retain(|tool| tool.name == name.as_str());
            if call.tools.is_empty() {
                return Err(config_error(format!(
                    "the chosen tool `{name}` is not in the request"
                )));
            }
            call.tool_choice = ToolChoice::Required;
        }
        let body = self.codec.encode(&call);
        Ok((
            body.map_err(|e| config_error(format!("cannot write the request: {e}")))?,
            answer_tool,
        ))
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Client");
        fields
            .field("address", &self.endpoint.address())
            .field("model", &self.model);
        fields.finish_non_exhaustive()
    }
}

/// Implements `ChatClient` for a tuple struct around a [`Client`].
#[cfg(feature = "openai")]
macro_rules! delegate_chat_client {
    ($client:ty) => {
        impl $crate::chat::ChatClient for $client {
            fn complete<'a>(
                &'a self,
                request: &'a $crate::chat::ChatRequest,
                sink: Option<&'a dyn $crate::chat::DeltaSink>,
            ) -> $crate::future::BoxFuture<
                'a,
                Result<$crate::chat::ChatResponse, $crate::chat::ChatError>,
            > {
                Box::pin(self.0.complete(request, sink, &[]))
            }

            fn info(&self) -> $crate::chat::ClientInfo {
                self.0.info()
            }

            fn web_search(&self) -> $crate::chat::WebSearch {
                self.0.web_search()
            }
        }
    };
}
#[cfg(feature = "openai")]
pub(crate) use delegate_chat_client;
