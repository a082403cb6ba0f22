//! A codec and an endpoint, joined: the inside of every client.

use std::borrow::Cow;
use std::fmt;

use hyper::body::Bytes;
use serde_json::{Map, Value};

use super::codec::{Call, Codec, Function, Reader};
use super::endpoint::{Endpoint, Exchange};
use super::output::{self, AnswerTool, OutputMode};
use super::quirks::{self, Quirk, Quirks, SharedQuirks};
use super::settings::{Settings, config_error};
use super::{files, schema, thinking};
use crate::chat::{ChatError, ChatRequest, ChatResponse, ToolChoice};
use crate::client::{ClientInfo, Delta, DeltaSink, WebSearch};

pub(crate) struct Client {
    route: Route,
    /// For the requests that the model refuses on `route`, which is then Chat Completions.
    responses: Option<Route>,
    model: String,
    info: ClientInfo,
    output_mode: Option<OutputMode>,
    quirks: SharedQuirks,
}

/// One protocol at its address.
struct Route {
    codec: Box<dyn Codec>,
    endpoint: Endpoint,
    /// Reasoning is signed or encrypted for one server and model, and any other refuses it.
    origin: String,
    body_fields: Map<String, Value>,
}

/// A request that is ready to be sent.
struct Prepared<'a> {
    route: &'a Route,
    quirks: Quirks,
    body: Bytes,
    streamed: bool,
    answer_tool: Option<AnswerTool>,
}

impl Route {
    fn new(
        codec: Box<dyn Codec>,
        endpoint: Endpoint,
        model: &str,
        body_fields: Map<String, Value>,
    ) -> Self {
        let host = endpoint.uri.authority().map_or("", |host| host.as_str());
        Self {
            origin: format!("{} {host} {model}", codec.name()),
            codec,
            endpoint,
            body_fields,
        }
    }
}

impl Client {
    pub(crate) fn new(
        codec: Box<dyn Codec>,
        endpoint: Endpoint,
        model: &str,
        settings: &Settings,
    ) -> Self {
        let host = endpoint.uri.host().unwrap_or_default();
        Self {
            quirks: SharedQuirks::new(quirks::known(host, model, &settings.body_fields)),
            info: describe(&endpoint, model),
            route: Route::new(codec, endpoint, model, settings.body_fields.clone()),
            responses: None,
            model: model.to_owned(),
            output_mode: settings.output_mode,
        }
    }

    /// Lets the client turn to Responses where the model needs that.
    #[cfg(feature = "openai")]
    pub(crate) fn or_responses(
        mut self,
        codec: Box<dyn Codec>,
        endpoint: Endpoint,
        body_fields: Map<String, Value>,
    ) -> Self {
        self.responses = Some(Route::new(codec, endpoint, &self.model, body_fields));
        self
    }

    /// Adds a quirk that the client's own settings bring.
    #[cfg(any(feature = "anthropic", feature = "copilot"))]
    pub(crate) fn assume(&self, quirk: Quirk) {
        self.quirks.add(Quirks::default().with(quirk));
    }

    pub(crate) fn info(&self) -> ClientInfo {
        self.info.clone()
    }

    pub(crate) fn web_search(&self) -> WebSearch {
        if self.route.codec.hosts_web_search() {
            WebSearch::Hosted
        } else {
            WebSearch::Unsupported
        }
    }

    /// Makes the call. Where the server refuses something that the client can do without, it is
    /// made again without that, as all later calls are once it has worked.
    pub(crate) async fn complete(
        &self,
        request: &ChatRequest,
        sink: Option<&dyn DeltaSink>,
        headers: &[(&'static str, &'static str)],
    ) -> Result<ChatResponse, ChatError> {
        let mut prepared = self.prepare(request, sink.is_some(), self.quirks.get())?;
        let mut refusal: Option<Box<ChatError>> = None;
        loop {
            let error = match prepared.send(request, sink, headers).await {
                Ok(response) => {
                    if refusal.is_some() {
                        self.quirks.add(prepared.quirks);
                    }
                    return Ok(response);
                }
                Err(error) => error,
            };
            let adapted = quirks::named_in(&error).find_map(|quirk| {
                let quirks = Some(prepared.quirks.with(quirk)).filter(|q| *q != prepared.quirks)?;
                let adapted = self.prepare(request, sink.is_some(), quirks).ok()?;
                // What the user has set stays in the body, and so its refusal stands.
                (adapted.body != prepared.body).then_some((quirk, adapted))
            });
            let Some((quirk, adapted)) = adapted else {
                let error = name_refused_file(error, request, prepared.quirks);
                // A gateway may pass on the advice to use Responses, and not serve it.
                let is_unserved = matches!(error.status, Some(404 | 405));
                return Err(refusal
                    .filter(|_| is_unserved)
                    .map_or(error, |first| *first));
            };
            tracing::info!(model = self.model, ?quirk, "adapting a refused request");
            (prepared, refusal) = (adapted, Some(Box::new(error)));
        }
    }

    fn route_for(&self, request: &ChatRequest, quirks: Quirks) -> &Route {
        let has_tools = !request.tools.is_empty()
            || (request.output.is_some() && self.output_mode == Some(OutputMode::Tool));
        let must_move = quirks.has(Quirk::NeedsResponses)
            || (has_tools && quirks.has(Quirk::ToolsNeedResponses));
        let responses = self.responses.as_ref().filter(|_| must_move);
        responses.unwrap_or(&self.route)
    }

    fn prepare(
        &self,
        request: &ChatRequest,
        stream: bool,
        quirks: Quirks,
    ) -> Result<Prepared<'_>, ChatError> {
        let route = self.route_for(request, quirks);
        let on_route = match quirks.has(Quirk::NoPdfsInChat) && route.codec.name() == "chat" {
            true => quirks.with(Quirk::NoPdfs),
            false => quirks,
        };
        files::check(request, on_route)?;
        if request.web_search && !route.codec.hosts_web_search() {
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
            quirks: on_route,
            origin: &route.origin,
            instructions: Cow::Borrowed(&request.instructions),
            tools: tools.collect(),
            tool_choice: request.tool_choice.clone(),
            format: None,
            stream,
            body_fields: &route.body_fields,
        };
        let support = route.codec.schema_support();
        let answer_tool = (request.output.as_deref())
            .and_then(|schema| output::ask_for(schema, self.output_mode, support, &mut call));
        if schema::is_gemini(&self.model) {
            for tool in &mut call.tools {
                tool.parameters = Cow::Owned(schema::for_gemini(&tool.parameters));
            }
        }
        settle_tool_choice(&mut call)?;
        call.stream |= route.codec.must_stream(&call);
        let body = route.codec.encode(&call);
        let body = body.map_err(|e| config_error(format!("cannot write the request: {e}")))?;
        Ok(Prepared {
            route,
            quirks,
            body: body.into(),
            streamed: call.stream,
            answer_tool,
        })
    }
}

fn describe(Endpoint { uri, names, .. }: &Endpoint, model: &str) -> ClientInfo {
    let is_plain = uri.scheme_str() == Some("http");
    let port = uri.port_u16().unwrap_or(if is_plain { 80 } else { 443 });
    let host = uri.host().map(|host| host.trim_matches(['[', ']']));
    ClientInfo {
        server: host.map(|host| (host.to_owned(), port)),
        ..ClientInfo::new(names.provider, model)
    }
}

/// A server that refuses a kind of file does not say which file it was.
fn name_refused_file(mut error: ChatError, request: &ChatRequest, quirks: Quirks) -> ChatError {
    let refusal = |quirk| files::check(request, quirks.with(quirk)).err();
    let refusal = quirks::named_in(&error).find_map(refusal);
    if let Some(refusal) = refusal {
        error.message = format!("{refusal} ({error})");
        error.kind = refusal.kind;
    }
    error
}

fn settle_tool_choice(call: &mut Call<'_>) -> Result<(), ChatError> {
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
    let is_forced = call.tool_choice == ToolChoice::Required && !call.tools.is_empty();
    if is_forced && call.quirks.has(Quirk::NoForcedTool) {
        call.tool_choice = ToolChoice::Auto;
        call.instruct("Reply by calling a tool.");
    }
    Ok(())
}

impl Prepared<'_> {
    async fn send(
        &self,
        request: &ChatRequest,
        sink: Option<&dyn DeltaSink>,
        headers: &[(&'static str, &'static str)],
    ) -> Result<ChatResponse, ChatError> {
        // Text around the answer tool's call is not part of the answer.
        let reasoning_only = |delta: Delta<'_>| {
            if let (Some(sink), Delta::Reasoning(_)) = (sink, delta) {
                sink.send(delta);
            }
        };
        let live_sink = sink.map(|sink| match self.answer_tool {
            Some(_) => &reasoning_only,
            None => sink,
        });
        let reader = Reader::new(&self.route.origin, request, live_sink);
        let exchange = Exchange {
            body: Some(self.body.clone()),
            headers,
            streamed: self.streamed,
            decoder: &|| self.route.codec.decoder(reader.restart()),
            // A second attempt would word its answer anew, after text that cannot be taken back.
            may_retry: &|wait| {
                let may = !request.single_attempt && !reader.has_anything();
                if let Some(sink) = sink.filter(|_| may) {
                    sink.retrying(wait);
                }
                may
            },
        };
        let mut response = self.route.endpoint.call(&exchange).await?;
        thinking::set_apart(&mut response, request, &self.route.origin);
        if let Some(tool) = &self.answer_tool {
            tool.extract(&mut response);
        }
        if let Some(sink) = sink.filter(|_| self.answer_tool.is_some() || !reader.has_text()) {
            let text = response.message.text();
            if !text.is_empty() {
                sink.send(Delta::Text(&text));
            }
        }
        Ok(response)
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Client");
        fields
            .field("address", &self.route.endpoint.address())
            .field("model", &self.model);
        fields.finish_non_exhaustive()
    }
}

/// Implements `ChatClient` for a tuple struct around a [`Client`].
#[cfg(feature = "openai")]
macro_rules! delegate_chat_client {
    ($client:ty) => {
        impl $crate::client::ChatClient for $client {
            fn complete<'a>(
                &'a self,
                request: &'a $crate::chat::ChatRequest,
                sink: Option<&'a dyn $crate::client::DeltaSink>,
            ) -> $crate::future::BoxFuture<
                'a,
                Result<$crate::chat::ChatResponse, $crate::chat::ChatError>,
            > {
                Box::pin(self.0.complete(request, sink, &[]))
            }

            fn info(&self) -> $crate::client::ClientInfo {
                self.0.info()
            }

            fn web_search(&self) -> $crate::client::WebSearch {
                self.0.web_search()
            }
        }
    };
}
#[cfg(feature = "openai")]
pub(crate) use delegate_chat_client;
