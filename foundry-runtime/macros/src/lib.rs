//! The marker attributes of Foundry. Use them through `foundry_runtime::prelude`.
//!
//! `foundry-build` reads these attributes from the source, checks them and generates the registry.
//! The macros only do what has to happen inside the compiler: they show the build script's errors
//! on the token that causes them, and compile the paths and expressions in an attribute in the
//! scope where they were written.

mod arguments;
mod expand;
mod helpers;
mod inert;
mod item;
mod registry;
mod scan;
mod unmarked;

use expand::{Role, expand};
use proc_macro::TokenStream;

/// Makes a free function, an associated function or a `&self` method a tool for agents.
///
/// | Argument | Meaning |
/// |---|---|
/// | `name = "…"` | the published name, in place of the function's |
/// | `description = "…"` | in place of the doc comment up to its first heading |
/// | `group = "…"` | a group that agents can name in `function_groups` |
/// | `requires_approval` | a call waits for the host's approval |
/// | `requires_approval = if_untrusted` | only once its agent has read untrusted text |
/// | `editable = [parameter]` | what a server's user may correct when approving |
/// | `untrusted` | its result or its error may hold text that an outsider wrote |
/// | `harmless` | an outsider who picks its arguments can do no harm |
/// | `blocking` | runs off the executor |
///
/// A parameter is any `Deserialize + JsonSchema` type, or a borrow of one, and is described by its
/// doc comment. `#[param(name = "…", description = "…", default = literal)]` adjusts it.
/// `&ToolContext` is injected. The function returns any `Serialize` type, or a `Result` of one.
#[proc_macro_attribute]
pub fn agent_function(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(Role::Function, arguments, item)
}

/// Makes a function part of the kernel plugin that is named after its type.
///
/// It takes `name`, `description` and `blocking`, and the same signatures as
/// [`macro@agent_function`]. A function may carry both.
#[proc_macro_attribute]
pub fn kernel_function(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(Role::Function, arguments, item)
}

/// Puts all agent functions of a struct in a group: `#[agent_function_group("weather")]`.
#[proc_macro_attribute]
pub fn agent_function_group(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(Role::Plain, arguments, item)
}

/// Declares a struct to be an agent.
///
/// | Argument | Meaning |
/// |---|---|
/// | `name = "…"` | the published name, in place of the struct's |
/// | `description = "…"` | in place of the doc comment up to its first heading |
/// | `instructions = EXPR` | any constant `&str`, which is sent as it is |
/// | `function_types = [Type]` | the agent functions of these types |
/// | `functions = [path]` | these agent functions |
/// | `function_groups = ["group"]` | the agent functions in these groups |
/// | `external_tools = ["set"]` | sets of tools that are bound at start-up |
/// | `delegates = [Agent, Workflow]` | these agents and `#[foundry_workflow]`s, as tools |
/// | `extra_instructions = method` | an associated function whose text follows the instructions |
/// | `output = Type` | the reply is decoded as this type |
/// | `untrusted` | its extra instructions or its answers may hold text that an outsider wrote |
/// | `untrusted_input` | so may the input of a run that starts here |
/// | `quarantine` | its `output` is `Inert`, so what it has read stops here |
/// | `client = "name"` | a named chat client |
/// | `temperature = 0.2`, `max_output_tokens = 500` | model settings |
///
/// With none of the five lists, the agent has every registered agent function. Otherwise it has
/// their union, so `function_types = []` means none.
#[proc_macro_attribute]
pub fn foundry_agent(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(Role::Agent, arguments, item)
}

/// Declares a struct to be plain code that stands in a sequence or a graph.
///
/// The struct has `fn run(&self, …) -> T`, which may be `async` and may return a `Result`. It takes
/// any of `OutputOf<Node>`, `Item<T>`, `Given<T>`, `&ToolContext` and `&Inputs`. `name = "…"` sets
/// the published name, and `output = T` the type that later nodes read. It takes `untrusted`,
/// `untrusted_input` and `quarantine` as an agent does.
#[proc_macro_attribute]
pub fn foundry_step(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(Role::Step, arguments, item)
}

/// Makes a struct stand for a declared workflow: `#[foundry_workflow("research")]`.
///
/// It can be a member wherever a step can, or a delegate. It takes `name`, `description`, and
/// `output = T` for the type of the workflow's answer.
#[proc_macro_attribute]
pub fn foundry_workflow(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(Role::Workflow, arguments, item)
}

/// Lets an agent pass the conversation on: `#[agent_handoffs_to(Target, when = "…")]`.
///
/// Without `when`, the model goes by the target's description.
#[proc_macro_attribute]
pub fn agent_handoffs_to(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(Role::Handoff, arguments, item)
}

/// Adds an agent to a group chat: `#[agent_group_chat_member("chat", order = 1)]`.
///
/// `order` is 0 if left out, and ties go by published name.
#[proc_macro_attribute]
pub fn agent_group_chat_member(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(Role::Plain, arguments, item)
}

/// Adds an agent or a step to a sequence: `#[agent_sequence_member("pipeline", order = 1)]`.
///
/// It takes `sees` as [`macro@agent_graph_node`] does.
#[proc_macro_attribute]
pub fn agent_sequence_member(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(Role::Member("sequence"), arguments, item)
}

/// Makes an agent or a step the entry of a graph: `#[agent_graph_entry("graph")]`.
///
/// `routing` sets the graph's default: `all_matching`, `first_matching`, `exclusive_choice` or
/// `llm_choice`.
#[proc_macro_attribute]
pub fn agent_graph_entry(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(Role::Plain, arguments, item)
}

/// Adds an edge from this node: `#[agent_graph_edge("graph", Target)]`.
///
/// | Argument | Meaning |
/// |---|---|
/// | `condition = method` | an associated `fn(&str) -> bool`, or `fn(&Output) -> bool` |
/// | `when = "…"` | what the model picks the edge by, under `llm_choice` |
/// | `otherwise` | taken when no other edge is |
/// | `required = false` | the run can do without what the edge leads to |
/// | `repeat = 3` | leads back, at most this often each time that the loop is entered |
/// | `each = method` | runs the target for each item of an associated `fn(&Output) -> Vec<T>` |
/// | `max_items = 20` | the most items of `each`, in place of 256 |
///
/// A node's edges are tried top to bottom.
#[proc_macro_attribute]
pub fn agent_graph_edge(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(Role::Edge, arguments, item)
}

/// Adjusts a node: `#[agent_graph_node("graph", join = wait_any, routing = first_matching)]`.
///
/// `join` is `wait_all` unless set. `terminal` asserts that the node has no outgoing edges.
/// `sees = [input, Node]` lists what an agent or a workflow is shown, in place of the run's input
/// and what was delivered to it.
#[proc_macro_attribute]
pub fn agent_graph_node(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(Role::Member("graph"), arguments, item)
}

/// Makes a struct a node that merges outputs without a model: `#[agent_graph_reducer("graph")]`.
///
/// The struct has `fn reduce(inputs: &[String]) -> String`, or names another with `method = name`.
#[proc_macro_attribute]
pub fn agent_graph_reducer(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(Role::Reducer, arguments, item)
}

/// Ends the agent's group chats when a condition fires: `#[agent_termination_condition(EXPR)]`.
///
/// `EXPR` gives a `TerminationCondition`, or a `Result` of one. `workflow = "name"` limits it to
/// one chat.
#[proc_macro_attribute]
pub fn agent_termination_condition(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(Role::Stop("chat_stop"), arguments, item)
}

/// As [`macro@agent_termination_condition`], for the agent's workflows of every kind.
#[proc_macro_attribute]
pub fn workflow_run_termination_condition(
    arguments: TokenStream,
    item: TokenStream,
) -> TokenStream {
    expand(Role::Stop("run_stop"), arguments, item)
}

/// Silences warnings and notes about a declaration: `#[foundry_allow(FDRYMAF008)]`.
///
/// On a struct, it also covers the struct's functions. An error cannot be allowed.
#[proc_macro_attribute]
pub fn foundry_allow(arguments: TokenStream, item: TokenStream) -> TokenStream {
    expand(Role::Plain, arguments, item)
}

/// Implements `Inert` for a struct or an enum, provided that every field is `Inert`.
#[proc_macro_derive(Inert)]
pub fn inert(item: TokenStream) -> TokenStream {
    inert::derive(syn::parse_macro_input!(item)).into()
}

/// Includes the registry of the target that is being compiled.
#[doc(hidden)]
#[proc_macro]
pub fn include_registry(_: TokenStream) -> TokenStream {
    registry::include().into()
}

/// Refuses a registry in a target that it was not generated for, and shows the findings that no
/// attribute has the tokens for.
#[doc(hidden)]
#[proc_macro]
pub fn check_target(_: TokenStream) -> TokenStream {
    registry::check_target().into()
}
