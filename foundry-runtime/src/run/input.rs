use crate::message::{Message, Source, mark_as_input};

/// What a run starts from: text, one message, or several.
#[derive(Clone, Debug, PartialEq)]
pub struct Input(pub(crate) Vec<Message>);

impl Input {
    /// Marks it as holding text that an outsider may have written.
    #[must_use]
    pub fn untrusted(mut self) -> Self {
        mark_as_input(&mut self.0);
        self
    }

    pub(super) fn exposed_by(mut self, source: Option<Source>) -> Self {
        for message in self
            .0
            .iter_mut()
            .filter(|message| message.exposed_by.is_none())
        {
            message.exposed_by.clone_from(&source);
        }
        self
    }
}

impl From<&str> for Input {
    fn from(text: &str) -> Self {
        Message::user(text).into()
    }
}

impl From<&String> for Input {
    fn from(text: &String) -> Self {
        Message::user(text).into()
    }
}

impl From<String> for Input {
    fn from(text: String) -> Self {
        Message::user(text).into()
    }
}

impl From<Message> for Input {
    fn from(message: Message) -> Self {
        Self(vec![message])
    }
}

impl From<Vec<Message>> for Input {
    fn from(messages: Vec<Message>) -> Self {
        Self(messages)
    }
}
