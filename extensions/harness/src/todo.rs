//! The todo list.

use foundry_runtime::middleware::{Layer, Middleware, RunSetup};
use foundry_runtime::prelude::agent_function;
use foundry_runtime::{BoxFuture, Error, ToolContext, ToolError, Turn};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::notices::Topic;
use crate::text::{cut, is_blank, one_line};

pub(crate) const STATE: &str = "harness.todos";

const MAX_ITEMS: usize = 1000;
const MAX_TEXT_BYTES: usize = 4096;
/// Completed items would otherwise make each run's notice longer than the last.
const COMPLETED_IN_NOTICE: usize = 20;

const INSTRUCTIONS: &str = "\
## Todos
Use the `todos_` tools for work of several steps, and not for a simple request. Add the steps \
first, complete each as soon as it is done, and remove those that no longer apply.";

/// One item of an agent's todo list.
///
/// The model's tools are `todos_add`, `todos_complete`, `todos_remove`, `todos_get_remaining` and
/// `todos_get_all`. A list holds 1,000 items. Its notice has the open ones and the last 20
/// completed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TodoItem {
    /// From 1, and never reused in a session.
    pub id: u64,
    /// What is to be done.
    pub title: String,
    /// The details.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Whether it is done.
    pub is_complete: bool,
    /// What the agent said when it completed the item.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TodoList {
    pub(crate) items: Vec<TodoItem>,
    next_id: u64,
}

impl Default for TodoList {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            next_id: 1,
        }
    }
}

impl TodoItem {
    pub(crate) fn line(&self) -> String {
        let mark = if self.is_complete { "done" } else { "open" };
        let mut line = format!("- {} [{mark}] {}", self.id, one_line(&self.title));
        if let Some(description) = self.description.as_ref().filter(|_| !self.is_complete) {
            line = format!("{line}: {}", one_line(description));
        }
        line
    }
}

pub(crate) fn open_items(turn: &Turn) -> Result<Vec<TodoItem>, Error> {
    let mut items = turn.state::<TodoList>(STATE)?.items;
    items.retain(|item| !item.is_complete);
    Ok(items)
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct NewTodo {
    /// What is to be done, in a few words.
    title: String,
    /// The details.
    description: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct Completion {
    /// The item's id.
    id: u64,
    /// How it was done.
    reason: String,
}

fn tidy(text: &str) -> Option<String> {
    (!is_blank(text)).then(|| cut(text.trim(), MAX_TEXT_BYTES).into_owned())
}

pub(crate) struct Todos;

impl Todos {
    /// Adds items to the todo list, and returns them with their ids.
    #[agent_function(name = "todos_add")]
    pub(crate) fn add(
        &self,
        /// The items to add.
        todos: Vec<NewTodo>,
        context: &ToolContext,
    ) -> Result<Vec<TodoItem>, ToolError> {
        if todos.iter().any(|todo| is_blank(&todo.title)) {
            return Err(ToolError::invalid_call("Each `title` must have text."));
        }
        context.turn().update_state(STATE, |list: &mut TodoList| {
            if list.items.len() + todos.len() > MAX_ITEMS {
                let message = format!("The list holds at most {MAX_ITEMS} items.");
                return Err(ToolError::invalid_call(message).with_suggestion("Remove old ones."));
            }
            let item = |(todo, id): (&NewTodo, u64)| TodoItem {
                id,
                title: tidy(&todo.title).unwrap_or_default(),
                description: todo.description.as_deref().and_then(tidy),
                is_complete: false,
                reason: None,
            };
            let added: Vec<_> = todos.iter().zip(list.next_id..).map(item).collect();
            list.next_id += added.len() as u64;
            list.items.extend_from_slice(&added);
            Ok(added)
        })?
    }

    /// Marks items as done, and returns how many were open.
    #[agent_function(name = "todos_complete")]
    pub(crate) fn complete(
        &self,
        /// The items that are done.
        items: Vec<Completion>,
        context: &ToolContext,
    ) -> Result<usize, Error> {
        context.turn().update_state(STATE, |list: &mut TodoList| {
            let mut changed = 0;
            for item in list.items.iter_mut().filter(|item| !item.is_complete) {
                if let Some(done) = items.iter().find(|done| done.id == item.id) {
                    (item.is_complete, item.reason) = (true, tidy(&done.reason));
                    changed += 1;
                }
            }
            changed
        })
    }

    /// Removes items from the todo list, and returns how many there were.
    #[agent_function(name = "todos_remove")]
    pub(crate) fn remove(
        &self,
        /// The ids of the items.
        ids: Vec<u64>,
        context: &ToolContext,
    ) -> Result<usize, Error> {
        context.turn().update_state(STATE, |list: &mut TodoList| {
            let removed = list.items.extract_if(.., |item| ids.contains(&item.id));
            removed.count()
        })
    }

    /// Lists the items that are still open.
    #[agent_function(name = "todos_get_remaining")]
    pub(crate) fn remaining(&self, context: &ToolContext) -> Result<Vec<TodoItem>, Error> {
        open_items(context.turn())
    }

    /// Lists all items, open and done.
    #[agent_function(name = "todos_get_all")]
    pub(crate) fn all(&self, context: &ToolContext) -> Result<Vec<TodoItem>, Error> {
        Ok(context.turn().state::<TodoList>(STATE)?.items)
    }
}

/// The rest of the notice that starts with "Your todo list".
fn notice(items: &[TodoItem]) -> String {
    if items.is_empty() {
        return " is empty.".to_owned();
    }
    let completed = items.iter().filter(|item| item.is_complete);
    let hidden = completed
        .clone()
        .count()
        .saturating_sub(COMPLETED_IN_NOTICE);
    let first_shown = completed.map(|item| item.id).nth(hidden).unwrap_or(0);
    let shown = items
        .iter()
        .filter(|item| !item.is_complete || item.id >= first_shown);
    let mut lines = vec![":".to_owned()];
    lines.extend((hidden > 0).then(|| format!("({hidden} earlier items are done)")));
    lines.extend(shown.map(TodoItem::line));
    lines.join("\n")
}

impl Middleware for Todos {
    fn name(&self) -> Option<&str> {
        Some(STATE)
    }

    fn layer(&self) -> Layer {
        Layer::Context
    }

    fn before_run<'a>(
        &'a self,
        turn: &'a Turn,
        setup: &'a mut RunSetup,
    ) -> BoxFuture<'a, Result<(), Error>> {
        Box::pin(async move {
            setup.add_instructions(INSTRUCTIONS);
            let list: TodoList = turn.state(STATE)?;
            Topic::Todos.tell(setup, &notice(&list.items));
            Ok(())
        })
    }
}
