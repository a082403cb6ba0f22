use crate::message::Message;

/// What a run starts from: text, one message, or several.
#[derive(Clone, Debug, PartialEq)]
pub struct Input(pub(crate) Vec<Message>);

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
