//! Cuts a response body into JSON documents: one for each server-sent event, or the whole body.
//!
//! The first byte decides which. Servers mislabel content types, and ignore or force streaming.

use std::num::NonZeroUsize;

use sse_core::{SseDecoder, SseEvent};

use crate::chat::{ChatError, ChatErrorKind as Kind};
use crate::providers::{failure, tally};

/// How much of a body is kept, to quote it when it turns out to be neither JSON nor events.
const QUOTED_BYTES: usize = 1024;

/// Builds a result from the documents of one response.
pub(crate) trait Decoder<T>: Send {
    /// Takes the data of one event, and says whether it was the last.
    fn event(&mut self, data: &str) -> Result<bool, ChatError>;

    /// Takes a body that is one JSON document.
    fn whole(&mut self, body: &str) -> Result<(), ChatError>;

    /// Ends the response, failing if it stopped early.
    fn finish(self: Box<Self>) -> Result<T, ChatError>;

    /// What the body of an error response stands for, if the protocol reads more in it than an error.
    fn rejected(self: Box<Self>, _body: &str) -> Option<Result<T, ChatError>> {
        None
    }
}

pub(crate) type BoxDecoder<'a, T> = Box<dyn Decoder<T> + 'a>;

enum Format {
    Unknown,
    Json,
    Events(Box<SseDecoder>),
}

pub(crate) struct Framer<'a, T> {
    decoder: BoxDecoder<'a, T>,
    format: Format,
    /// All of a JSON body, or the start of any other.
    kept: Vec<u8>,
    saw_event: bool,
    saw_last: bool,
}

impl<'a, T> Framer<'a, T> {
    pub(crate) fn new(decoder: BoxDecoder<'a, T>) -> Self {
        let format = Format::Unknown;
        Self {
            decoder,
            format,
            kept: Vec::new(),
            saw_event: false,
            saw_last: false,
        }
    }

    /// Takes the next bytes of the body, and says whether the last event has come.
    pub(crate) fn push(&mut self, mut bytes: &[u8]) -> Result<bool, ChatError> {
        if let Format::Unknown = self.format {
            bytes = bytes.trim_ascii_start();
            self.format = match bytes.first() {
                None => Format::Unknown,
                Some(b'{' | b'[') => Format::Json,
                // The transport limits the whole body, so one event needs no limit of its own.
                Some(_) => Format::Events(Box::new(SseDecoder::with_limit(NonZeroUsize::MAX))),
            };
        }
        let Format::Events(events) = &mut self.format else {
            self.kept.extend_from_slice(bytes);
            return Ok(false);
        };
        self.kept
            .extend_from_slice(&bytes[..bytes.len().min(QUOTED_BYTES - self.kept.len())]);
        while !self.saw_last
            && let Some(event) = events.next(&mut bytes)
        {
            if let Ok(SseEvent::Message(message)) = event
                && !message.data.trim().is_empty()
            {
                self.saw_event = true;
                self.saw_last = self.decoder.event(&tally::admit(message.data.trim())?)?;
            }
        }
        Ok(self.saw_last)
    }

    pub(crate) fn finish(mut self) -> Result<T, ChatError> {
        match self.format {
            Format::Unknown => return Err(failure::cut_short()),
            Format::Json => {
                let bytes = std::mem::take(&mut self.kept);
                // Checking is several times quicker than the lossy conversion.
                let body = String::from_utf8(bytes)
                    .unwrap_or_else(|bad| String::from_utf8_lossy(bad.as_bytes()).into_owned());
                self.decoder.whole(&tally::admit(&body)?)?;
            }
            Format::Events(_) => {
                // Some servers leave out the blank line that ends the last event.
                self.push(b"\n\n").map_err(|error| match error.kind {
                    Kind::Protocol => failure::cut_short(),
                    _ => error,
                })?;
                if !self.saw_event && !self.starts_like_events() {
                    let body = String::from_utf8_lossy(&self.kept);
                    let problem = format!("the reply is neither JSON nor events: {}", body.trim());
                    return Err(ChatError::new(Kind::Protocol, problem));
                }
            }
        }
        self.decoder.finish()
    }

    fn starts_like_events(&self) -> bool {
        let start = self.kept.trim_ascii_end();
        [":", "data:", "event:"]
            .iter()
            .any(|field| field.bytes().zip(start).all(|(a, b)| a == *b))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    impl Decoder<Vec<String>> for Vec<String> {
        fn event(&mut self, data: &str) -> Result<bool, ChatError> {
            self.whole(data).map(|()| false)
        }

        fn whole(&mut self, body: &str) -> Result<(), ChatError> {
            self.push(body.to_owned());
            Ok(())
        }

        fn finish(self: Box<Self>) -> Result<Vec<String>, ChatError> {
            Ok(*self)
        }
    }

    /// A codec sees only the documents, so equal documents mean an equal reply.
    fn assert_every_split_frames_alike(body: &str) {
        let documents = |offset| {
            let mut framer = Framer::new(Box::new(Vec::new()));
            let (head, tail) = body.as_bytes().split_at(offset);
            framer
                .push(head)
                .and_then(|_| framer.push(tail))
                .and_then(|_| framer.finish())
                .unwrap()
        };
        let mut expected: Vec<_> = body
            .lines()
            .filter_map(|l| l.strip_prefix("data: "))
            .collect();
        if expected.is_empty() {
            expected.push(body);
        }
        for offset in 0..=body.len() {
            assert_eq!(documents(offset), expected, "split at {offset}");
        }
    }

    #[test]
    fn every_split_of_a_small_body() {
        assert_every_split_frames_alike(": hi\r\nevent: a\r\ndata: \"雨\"\r\n\r\ndata: [DONE]");
        assert_every_split_frames_alike("{\"text\": \"雨\"}");
    }

    #[test]
    #[ignore = "needs FOUNDRY_WIRE_CORPUS"]
    fn every_split_of_the_corpus() {
        let folder = std::env::var("FOUNDRY_WIRE_CORPUS").expect("set FOUNDRY_WIRE_CORPUS");
        let files = std::fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path());
        let mut bodies = 0;
        for file in files.filter(|file| file.extension().is_some_and(|end| end == "json")) {
            let recording: Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
            for exchange in recording["exchanges"].as_array().unwrap() {
                assert_every_split_frames_alike(exchange["body"].as_str().unwrap());
                bodies += 1;
            }
        }
        assert_ne!(bodies, 0);
    }
}
