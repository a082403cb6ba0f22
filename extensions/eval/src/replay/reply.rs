//! How one call ended, as the file keeps it, and playing that back.

use std::time::Duration;

use foundry_runtime::{
    ChatError, ChatErrorKind, ChatResponse, Delta, DeltaSink, FinishReason, Message, Usage,
};
use serde::{Deserialize, Serialize};

use super::places::Asker;

/// How long a call that was abandoned waits to be abandoned again, as by the winner of a race.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Reply {
    #[serde(flatten)]
    pub(super) asker: Asker,
    #[serde(flatten)]
    outcome: Outcome,
    #[serde(default, skip_serializing_if = "Stream::is_empty")]
    stream: Stream,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Outcome {
    /// Without the reply's id, which is new every time.
    Answer {
        message: Message,
        finish_reason: FinishReason,
        #[serde(default)]
        usage: Usage,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        model: Option<String>,
    },
    /// Without the error's text, in which a server or a client may quote a key or a header.
    Failure {
        kind: ChatErrorKind,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        status: Option<u16>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        should_retry: Option<bool>,
    },
    /// The caller stopped waiting.
    Abandoned {},
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Stream {
    /// All that was streamed. Left out when that is just the answer's text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    passages: Vec<Passage>,
    /// The characters in each piece, such as `3 5 1`: one line, however the server cut the text.
    pieces: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Passage {
    Text(String),
    Reasoning(String),
}

impl Stream {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn push(&mut self, delta: Delta<'_>) {
        let (Delta::Text(piece) | Delta::Reasoning(piece)) = delta else {
            return;
        };
        if piece.is_empty() {
            return;
        }
        match (self.passages.last_mut(), delta) {
            (Some(Passage::Text(text)), Delta::Text(_))
            | (Some(Passage::Reasoning(text)), Delta::Reasoning(_)) => text.push_str(piece),
            (_, Delta::Text(_)) => self.passages.push(Passage::Text(piece.into())),
            _ => self.passages.push(Passage::Reasoning(piece.into())),
        }
        if !self.pieces.is_empty() {
            self.pieces.push(' ');
        }
        self.pieces.push_str(&piece.chars().count().to_string());
    }

    /// Sends the recorded pieces, and word by word whatever they do not cover.
    async fn play(&self, answer: String, sink: &dyn DeltaSink) {
        let only_answer = [Passage::Text(answer)];
        let passages = if self.passages.is_empty() {
            &only_answer[..]
        } else {
            &self.passages
        };
        let mut lengths = self.pieces.split(' ');
        for passage in passages {
            let (Passage::Text(text) | Passage::Reasoning(text)) = passage;
            let mut rest = text.as_str();
            while !rest.is_empty() {
                let end = match lengths.next().and_then(|length| length.parse().ok()) {
                    Some(length) => rest.char_indices().nth(length).map(|(at, _)| at),
                    None => rest.find(' ').map(|space| space + 1),
                };
                let piece;
                (piece, rest) = rest.split_at(end.unwrap_or(rest.len()));
                sink.send(match passage {
                    Passage::Text(_) => Delta::Text(piece),
                    Passage::Reasoning(_) => Delta::Reasoning(piece),
                });
                // The listener gets each piece before the next, and can cancel half-way.
                tokio::task::yield_now().await;
            }
        }
    }
}

impl Reply {
    pub(super) fn new(ended: Result<&ChatResponse, &ChatError>, mut stream: Stream) -> Self {
        let outcome = match ended {
            Ok(response) => {
                if stream.passages == [Passage::Text(response.message.text())] {
                    stream.passages.clear();
                }
                Outcome::Answer {
                    message: response.message.clone(),
                    finish_reason: response.finish_reason.clone(),
                    usage: response.usage,
                    model: response.model.clone(),
                }
            }
            Err(error) => Outcome::Failure {
                kind: error.kind,
                status: error.status,
                should_retry: error.should_retry,
            },
        };
        Self {
            asker: Asker::default(),
            outcome,
            stream,
        }
    }

    pub(super) fn abandoned() -> Self {
        Self {
            asker: Asker::default(),
            outcome: Outcome::Abandoned {},
            stream: Stream::default(),
        }
    }

    pub(super) fn message_mut(&mut self) -> Option<&mut Message> {
        match &mut self.outcome {
            Outcome::Answer { message, .. } => Some(message),
            _ => None,
        }
    }

    pub(super) fn is_answer(&self) -> bool {
        matches!(self.outcome, Outcome::Answer { .. })
    }

    pub(super) fn is_failure(&self) -> bool {
        matches!(self.outcome, Outcome::Failure { .. })
    }

    pub(super) async fn play(
        &self,
        sink: Option<&dyn DeltaSink>,
    ) -> Result<ChatResponse, ChatError> {
        let ended = self.ended().await;
        if let Some(sink) = sink {
            let answer = ended.as_ref().map(|response| response.message.text());
            self.stream.play(answer.unwrap_or_default(), sink).await;
        }
        ended
    }

    async fn ended(&self) -> Result<ChatResponse, ChatError> {
        match self.outcome.clone() {
            Outcome::Answer {
                message,
                finish_reason,
                usage,
                model,
            } => {
                let mut response = ChatResponse::new(message);
                (response.finish_reason, response.usage, response.model) =
                    (finish_reason, usage, model);
                Ok(response)
            }
            Outcome::Failure {
                kind,
                status,
                should_retry,
            } => {
                let code = status
                    .map(|status| format!(", status {status}"))
                    .unwrap_or_default();
                let message = format!("this call failed when it was recorded ({kind:?}{code})");
                let mut error = ChatError::new(kind, message);
                (error.status, error.should_retry) = (status, should_retry);
                Err(error)
            }
            Outcome::Abandoned {} => {
                tokio::time::sleep(PATIENCE).await;
                let message = "this call was abandoned before its reply when it was recorded";
                Err(ChatError::new(ChatErrorKind::Timeout, message))
            }
        }
    }
}
