//! Conditions that end a workflow early.

use std::fmt;

use crate::error::Error;
use crate::message::{Message, ToolCall};
use crate::problem::Problem;

/// One agent's complete turn.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct AgentResponse<'a> {
    /// The agent's published name.
    pub author: &'a str,
    /// Its last reply's text.
    pub text: &'a str,
    /// Its replies and tool results.
    pub messages: &'a [Message],
    /// The conversation before the turn.
    pub history: &'a [Message],
}

impl<'a> AgentResponse<'a> {
    /// A response of text alone, to test a condition with.
    pub fn new(author: &'a str, text: &'a str) -> Self {
        Self {
            author,
            text,
            messages: &[],
            history: &[],
        }
    }

    /// The tools that it called, in order.
    pub fn tool_calls(&self) -> impl Iterator<Item = &'a ToolCall> + use<'a> {
        self.messages.iter().flat_map(Message::tool_calls)
    }
}

/// Decides whether a workflow ends after a response. Any `Fn(&AgentResponse) -> bool` is one.
///
/// It is offered every agent's complete response, and never the user's input.
pub trait TerminationCondition: Send + Sync + 'static {
    /// Whether to end here.
    fn should_terminate(&self, response: &AgentResponse<'_>) -> bool;

    /// Names the condition in the run's [`StopReason`](crate::StopReason).
    fn describe(&self) -> String {
        "a custom condition".to_owned()
    }

    /// The one agent that it listens to, so that a misspelt name is found at start-up.
    fn listens_to(&self) -> Option<&str> {
        None
    }

    /// The one tool whose call it waits for, so that a misspelt name is found at start-up.
    fn waits_for_tool(&self) -> Option<&str> {
        None
    }
}

impl<F: Fn(&AgentResponse<'_>) -> bool + Send + Sync + 'static> TerminationCondition for F {
    fn should_terminate(&self, response: &AgentResponse<'_>) -> bool {
        self(response)
    }
}

impl fmt::Debug for dyn TerminationCondition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.describe())
    }
}

/// The one agent that a condition listens to, or all.
#[derive(Clone, Debug, Default)]
struct Speaker(Option<String>);

impl Speaker {
    fn wrote(&self, response: &AgentResponse<'_>) -> bool {
        self.0.as_ref().is_none_or(|agent| agent == response.author)
    }
}

/// Fires on a word, in the same letter case. For an approval, use [`verdict`](Self::verdict).
#[derive(Clone, Debug)]
pub struct KeywordTerminationCondition {
    keyword: String,
    is_verdict: bool,
    speaker: Speaker,
}

impl KeywordTerminationCondition {
    /// Fires when any agent writes `keyword` as a whole word, wherever it stands: `DONE` matches
    /// `NOT DONE`, but not `UNDONE`. An empty one never fires.
    pub fn new(keyword: impl Into<String>) -> Self {
        Self {
            keyword: keyword.into(),
            is_verdict: false,
            speaker: Speaker::default(),
        }
    }

    /// Fires when a reply ends with `keyword` on a line of its own, and has it nowhere else. So no
    /// reply that holds `NOT APPROVED` is the verdict `APPROVED`.
    ///
    /// Markdown emphasis and a closing `.` or `!` are ignored. A `not` that ends the line above
    /// still negates it.
    ///
    /// ```
    /// use foundry_runtime::{AgentResponse, KeywordTerminationCondition, TerminationCondition};
    ///
    /// let approved = KeywordTerminationCondition::verdict("APPROVED");
    /// let fires = |text| approved.should_terminate(&AgentResponse::new("reviewer", text));
    /// assert!(fires("The tests pass.\n**APPROVED**"));
    /// assert!(!fires("NOT APPROVED"));
    /// ```
    pub fn verdict(keyword: impl Into<String>) -> Self {
        Self {
            is_verdict: true,
            ..Self::new(keyword)
        }
    }

    /// Listens only to the agent with this published name.
    #[must_use]
    pub fn for_agent(self, name: impl Into<String>) -> Self {
        Self {
            speaker: Speaker(Some(name.into())),
            ..self
        }
    }
}

/// Whether two neighbouring characters belong to one word.
fn same_word(left: Option<char>, right: Option<char>) -> bool {
    // Thai, Lao, Myanmar, Khmer, kana and Han are written without spaces between words.
    let unspaced = |c: char| {
        matches!(c, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}'
            | '\u{3040}'..='\u{9fff}' | '\u{20000}'..='\u{3ffff}')
    };
    let in_word = |c: char| (c.is_alphanumeric() || c == '_') && !unspaced(c);
    left.is_some_and(in_word) && right.is_some_and(in_word)
}

fn has_word(text: &str, keyword: &str) -> bool {
    text.match_indices(keyword).any(|(start, _)| {
        let (before, after) = (&text[..start], &text[start + keyword.len()..]);
        !same_word(before.chars().next_back(), keyword.chars().next())
            && !same_word(keyword.chars().next_back(), after.chars().next())
    })
}

fn is_verdict(text: &str, keyword: &str) -> bool {
    let Some((before, after)) = text.split_once(keyword) else {
        return false;
    };
    let is_markup = |c: char| c.is_whitespace() || matches!(c, '*' | '_' | '`' | '#');
    let is_closing = |c: char| is_markup(c) || matches!(c, '.' | '!' | '。' | '！');
    let (above, same_line) = before.rsplit_once('\n').unwrap_or(("", before));
    // A line break can fall inside "not yet APPROVED" or "cannot be APPROVED".
    let last_word = above.trim_end_matches(is_markup).rsplit(is_markup).next();
    let last_word = last_word.unwrap_or_default().to_lowercase();
    let is_negated = ["not", "never", "yet", "be", "been"].contains(&last_word.as_str())
        || last_word.ends_with("n't")
        || last_word.ends_with("n’t");
    same_line.chars().all(is_markup) && after.chars().all(is_closing) && !is_negated
}

impl TerminationCondition for KeywordTerminationCondition {
    fn should_terminate(&self, response: &AgentResponse<'_>) -> bool {
        let is_in = if self.is_verdict {
            is_verdict
        } else {
            has_word
        };
        !self.keyword.is_empty()
            && self.speaker.wrote(response)
            && is_in(response.text, &self.keyword)
    }

    fn describe(&self) -> String {
        let noun = if self.is_verdict {
            "verdict"
        } else {
            "keyword"
        };
        format!("the {noun} `{}`", self.keyword)
    }

    fn listens_to(&self) -> Option<&str> {
        self.speaker.0.as_deref()
    }
}

/// Fires when a response's text matches a pattern, in the syntax of the `regex-lite` crate.
#[derive(Clone, Debug)]
pub struct RegexTerminationCondition {
    pattern: regex_lite::Regex,
    speaker: Speaker,
}

impl RegexTerminationCondition {
    /// Fires when any agent's text matches `pattern`.
    ///
    /// # Errors
    /// If the pattern is invalid.
    pub fn new(pattern: &str) -> Result<Self, Error> {
        match regex_lite::Regex::new(pattern) {
            Ok(pattern) => Ok(Self {
                pattern,
                speaker: Speaker::default(),
            }),
            Err(error) => Err(Problem::InvalidCondition(format!("`{pattern}`: {error}")).into()),
        }
    }

    /// Listens only to the agent with this published name.
    #[must_use]
    pub fn for_agent(self, name: impl Into<String>) -> Self {
        Self {
            speaker: Speaker(Some(name.into())),
            ..self
        }
    }
}

impl TerminationCondition for RegexTerminationCondition {
    fn should_terminate(&self, response: &AgentResponse<'_>) -> bool {
        self.speaker.wrote(response) && self.pattern.is_match(response.text)
    }

    fn describe(&self) -> String {
        format!("the pattern `{}`", self.pattern)
    }

    fn listens_to(&self) -> Option<&str> {
        self.speaker.0.as_deref()
    }
}

/// Fires after a turn in which a tool was called and succeeded.
#[derive(Clone, Debug)]
pub struct ToolCallTerminationCondition {
    tool: String,
    speaker: Speaker,
}

impl ToolCallTerminationCondition {
    /// Fires when any agent has called the tool with this published name.
    pub fn new(tool: impl Into<String>) -> Self {
        Self {
            tool: tool.into(),
            speaker: Speaker::default(),
        }
    }

    /// Listens only to the agent with this published name.
    #[must_use]
    pub fn for_agent(self, name: impl Into<String>) -> Self {
        Self {
            speaker: Speaker(Some(name.into())),
            ..self
        }
    }
}

impl TerminationCondition for ToolCallTerminationCondition {
    fn should_terminate(&self, response: &AgentResponse<'_>) -> bool {
        let mut results = response.messages.iter().flat_map(Message::tool_results);
        self.speaker.wrote(response) && results.any(|r| r.name == self.tool && !r.is_error)
    }

    fn describe(&self) -> String {
        format!("a call of `{}`", self.tool)
    }

    fn waits_for_tool(&self) -> Option<&str> {
        Some(&self.tool)
    }

    fn listens_to(&self) -> Option<&str> {
        self.speaker.0.as_deref()
    }
}
