//! The diagnostics that only rustc can make, as traits whose error messages carry the code.

use std::convert::Infallible;
use std::fmt::Display;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::agent::DeclaredAgent;
use crate::termination::TerminationCondition;
use crate::workflow::{Edge, Reducer};

#[diagnostic::on_unimplemented(
    message = "FDRYMAF001: handoff target `{Self}` is not an agent",
    label = "not an agent",
    note = "put `#[foundry_agent]` on it, in a crate that includes its own registry"
)]
pub trait HandoffTarget {}

#[diagnostic::do_not_recommend]
impl<A: DeclaredAgent> HandoffTarget for A {}

pub fn expect_agent<A: HandoffTarget>() {}

/// Generated for each type that has an agent function.
#[diagnostic::on_unimplemented(
    message = "FDRYMAF014: type `{Self}` has no agent function",
    label = "no agent function",
    note = "put `#[agent_function]` on one of its methods, in a crate that includes its own registry"
)]
pub trait ToolType {}

pub fn expect_tool_type<T: ToolType>() {}

pub type MadeCondition = Result<Arc<dyn TerminationCondition>, String>;

/// `Form` keeps the impls apart, and is inferred.
#[diagnostic::on_unimplemented(
    message = "FDRYMAF010: `{Self}` is not a `TerminationCondition`",
    label = "not a termination condition",
    note = "give a value such as `KeywordTerminationCondition::new(\"DONE\")`, or a `Result` of one"
)]
pub trait IntoCondition<Form> {
    fn into_condition(self) -> MadeCondition;
}

#[diagnostic::do_not_recommend]
impl<C: TerminationCondition> IntoCondition<()> for C {
    fn into_condition(self) -> MadeCondition {
        Ok(Arc::new(self))
    }
}

#[diagnostic::do_not_recommend]
impl<C: TerminationCondition, E: Display> IntoCondition<[E; 1]> for Result<C, E> {
    fn into_condition(self) -> MadeCondition {
        self.map_err(|error| error.to_string())?.into_condition()
    }
}

pub fn condition<Form>(value: impl IntoCondition<Form>) -> MadeCondition {
    value.into_condition()
}

/// The output of a node that declares no type for it.
pub enum Text {}

/// A node that declares `output` shadows this constant with one of its own.
pub trait NoOutput {
    const __FOUNDRY_OUTPUT: PhantomData<Text> = PhantomData;
}

impl<T> NoOutput for T {}

#[diagnostic::on_unimplemented(
    message = "FDRYMAF028: the condition method has the wrong signature",
    label = "this is `{Self}`",
    note = "write it as `fn(&str) -> bool`, or as `fn(&Output) -> bool` where the node declares `output`"
)]
pub trait ConditionMethod<Output, Form> {
    fn guard(self, edge: Edge) -> Edge;
}

#[diagnostic::do_not_recommend]
impl<Output, F: Fn(&str) -> bool + Send + Sync + 'static> ConditionMethod<Output, ()> for F {
    fn guard(self, edge: Edge) -> Edge {
        edge.condition(self)
    }
}

#[diagnostic::do_not_recommend]
impl<Output, F> ConditionMethod<Output, [Output; 1]> for F
where
    Output: DeserializeOwned,
    F: Fn(&Output) -> bool + Send + Sync + 'static,
{
    fn guard(self, edge: Edge) -> Edge {
        edge.output_condition(self)
    }
}

#[diagnostic::do_not_recommend]
impl<Element, F> ConditionMethod<Vec<Element>, [Element; 2]> for F
where
    Element: DeserializeOwned,
    F: Fn(&[Element]) -> bool + Send + Sync + 'static,
{
    fn guard(self, edge: Edge) -> Edge {
        edge.output_condition(move |list: &Vec<Element>| self(list))
    }
}

pub fn guard<Output, Form>(
    edge: Edge,
    _: PhantomData<Output>,
    method: impl ConditionMethod<Output, Form>,
) -> Edge {
    method.guard(edge)
}

/// Nothing implements it. With a single impl to try, rustc reports a mismatch of function types in
/// its own words; with a second, bounded by this, it uses the trait's message.
pub trait Decoy {
    fn never<T>(self) -> T;
}

#[diagnostic::on_unimplemented(
    message = "FDRYMAF029: the reducer method has the wrong signature",
    label = "this is `{Self}`",
    note = "write it as `fn(&[String]) -> String`"
)]
pub trait ReducerMethod<Form> {
    fn into_reducer(self, name: &str) -> Reducer;
}

#[diagnostic::do_not_recommend]
impl<F: Fn(&[String]) -> String + Send + Sync + 'static> ReducerMethod<()> for F {
    fn into_reducer(self, name: &str) -> Reducer {
        Reducer::new(name, self)
    }
}

#[diagnostic::do_not_recommend]
impl<F: Decoy> ReducerMethod<Infallible> for F {
    fn into_reducer(self, _: &str) -> Reducer {
        self.never()
    }
}

pub fn reducer<Form>(name: &str, method: impl ReducerMethod<Form>) -> Reducer {
    method.into_reducer(name)
}

#[diagnostic::on_unimplemented(
    message = "FDRYMAF028: the method of `each` has the wrong signature",
    label = "this is `{Self}`",
    note = "write it as `fn(&Output) -> Vec<T>`, or take `&str` where there is no `output`; `T` is `Serialize + DeserializeOwned`"
)]
pub trait ListMethod<Output, Form> {
    fn each(self, edge: Edge) -> Edge;
}

#[diagnostic::do_not_recommend]
impl<Output, F, T> ListMethod<Output, (T,)> for F
where
    T: Serialize + DeserializeOwned + 'static,
    F: Fn(&str) -> Vec<T> + Send + Sync + 'static,
{
    fn each(self, edge: Edge) -> Edge {
        edge.each_in_text(self)
    }
}

#[diagnostic::do_not_recommend]
impl<Output, F, T> ListMethod<Output, [T; 1]> for F
where
    Output: DeserializeOwned,
    T: Serialize + DeserializeOwned + 'static,
    F: Fn(&Output) -> Vec<T> + Send + Sync + 'static,
{
    fn each(self, edge: Edge) -> Edge {
        edge.each(self)
    }
}

#[diagnostic::do_not_recommend]
impl<Element, F, T> ListMethod<Vec<Element>, [T; 2]> for F
where
    Element: DeserializeOwned,
    T: Serialize + DeserializeOwned + 'static,
    F: Fn(&[Element]) -> Vec<T> + Send + Sync + 'static,
{
    fn each(self, edge: Edge) -> Edge {
        edge.each(move |list: &Vec<Element>| self(list))
    }
}

pub fn each<Output, Form>(
    edge: Edge,
    _: PhantomData<Output>,
    method: impl ListMethod<Output, Form>,
) -> Edge {
    method.each(edge)
}

#[diagnostic::on_unimplemented(
    message = "FDRYMAF029: the step's `run` returns `{Returned}`, which is not its `output`",
    label = "the declared output",
    note = "return this type, or a `Result` of it"
)]
pub trait IsReturned<Returned, Form> {}

#[diagnostic::do_not_recommend]
impl<T> IsReturned<T, ()> for PhantomData<T> {}

#[diagnostic::do_not_recommend]
impl<T, Returned: Decoy> IsReturned<Returned, Infallible> for PhantomData<T> {}

pub fn expect_output<Declared: IsReturned<T, Form>, T, Form>(_: Declared, returned: T) -> T {
    returned
}

#[diagnostic::on_unimplemented(
    message = "FDRYMAF029: the method of `extra_instructions` returns `{Returned}`, which is not text",
    label = "this method",
    note = "return a `String`, or a `Result` of one"
)]
pub trait ReturnsText<Returned> {
    fn text(returned: Returned) -> String;
}

#[diagnostic::do_not_recommend]
impl<Method, Returned: Into<String>> ReturnsText<Returned> for Method {
    fn text(returned: Returned) -> String {
        returned.into()
    }
}

pub fn expect_text<Method: ReturnsText<T>, T>(_: Method, returned: T) -> String {
    Method::text(returned)
}

/// Generated for each `#[foundry_workflow]`.
#[diagnostic::on_unimplemented(
    message = "FDRYRS010: delegate `{Self}` is not an agent or a workflow",
    label = "not an agent or a workflow",
    note = "put `#[foundry_agent]` or `#[foundry_workflow]` on it, in a crate that includes its own registry"
)]
pub trait Delegate {}

#[diagnostic::do_not_recommend]
impl<A: DeclaredAgent> Delegate for A {}

pub fn expect_delegate<D: Delegate>() {}
