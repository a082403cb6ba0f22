//! Calls a step's `run`, or the method of `extra_instructions`, with whatever its parameters ask for.

use std::any::type_name;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use super::{Probe, witness};
use crate::agent::AgentOptions;
use crate::session::DeclaredNode;
use crate::spec::ToolSpec;
use crate::tool::{Given, ToolContext, ToolError};
use crate::workflow::{Inputs, Item, OutputOf, Step};

/// What can have a run refused for lack of a value.
pub trait Needs {
    fn needs<T: Send + Sync + 'static>(self) -> Self;
}

macro_rules! needs {
    ($($ty:ty),*) => {$(
        impl Needs for $ty {
            fn needs<T: Send + Sync + 'static>(self) -> Self {
                <$ty>::needs::<T>(self)
            }
        }
    )*};
}

needs!(AgentOptions, ToolSpec);

/// A parameter of a tool or of `extra_instructions`.
pub trait FromContext<'a>: Sized {
    fn declare<N: Needs>(taker: N) -> N {
        taker
    }

    fn take(context: &'a ToolContext) -> Result<Self, ToolError>;
}

impl<'a> FromContext<'a> for &'a ToolContext {
    fn take(context: &'a ToolContext) -> Result<Self, ToolError> {
        Ok(context)
    }
}

impl<T: Send + Sync + 'static> FromContext<'_> for Given<T> {
    fn declare<N: Needs>(taker: N) -> N {
        taker.needs::<T>()
    }

    fn take(context: &ToolContext) -> Result<Self, ToolError> {
        context.given()
    }
}

impl<T: Send + Sync + 'static> FromContext<'_> for Option<Given<T>> {
    fn take(context: &ToolContext) -> Result<Self, ToolError> {
        Ok(context.given().ok())
    }
}

/// A `Given` parameter of a tool. Like a [`Slot`](super::Slot), it has its type inferred.
pub struct GivenSlot<G>(PhantomData<fn() -> G>);

impl<G> Clone for GivenSlot<G> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<G> Copy for GivenSlot<G> {}

impl<G> GivenSlot<G> {
    pub const NEW: Self = Self(PhantomData);

    pub fn witness(&self) -> G {
        witness()
    }

    pub fn take<'a>(self, context: &'a ToolContext) -> Result<G, ToolError>
    where
        G: FromContext<'a>,
    {
        G::take(context)
    }
}

/// A parameter of a step's `run`.
pub trait FromInputs<'a>: Sized {
    fn declare(step: Step) -> Step {
        step
    }

    fn take(inputs: &'a Inputs) -> Result<Self, ToolError>;
}

macro_rules! from_inputs {
    ($([$($generics:tt)*] $ty:ty: |$inputs:ident| $take:expr $(, |$step:ident| $declare:expr)?;)*) => {$(
        impl<'a, $($generics)*> FromInputs<'a> for $ty {
            $(fn declare($step: Step) -> Step {
                $declare
            })?

            fn take($inputs: &'a Inputs) -> Result<Self, ToolError> {
                $take
            }
        }
    )*};
}

from_inputs! {
    [] &'a Inputs: |inputs| Ok(inputs);
    [] &'a ToolContext: |inputs| Ok(inputs.context());
    [T: DeserializeOwned] Item<T>: |inputs| Ok(inputs.item()?);
    [T: Send + Sync + 'static] Given<T>: |inputs| inputs.context().given(), |step| step.needs::<T>();
    [T: Send + Sync + 'static] Option<Given<T>>: |inputs| Ok(inputs.context().given().ok());
    [N: DeclaredNode] OutputOf<N>: |inputs| present(inputs.output_of()?), |step| step.reads(N::NODE);
    [N: DeclaredNode] Option<OutputOf<N>>: |inputs| Ok(inputs.output_of()?), |step| step.reads(N::NODE);
    [N: DeclaredNode] Vec<OutputOf<N>>: |inputs| present(inputs.outputs_of()?), |step| step.reads(N::NODE);
    [N: DeclaredNode] Option<Vec<OutputOf<N>>>: |inputs| Ok(inputs.outputs_of()?), |step| step.reads(N::NODE);
}

/// The build has proved that the output is there, but a stored run may come from older wiring.
fn present<T>(output: Option<T>) -> Result<T, ToolError> {
    let missing = || format!("the node of `{}` has not finished", type_name::<T>());
    output.ok_or_else(|| ToolError::internal(missing()))
}

/// `Form` is the parameters' types, which keeps the impls apart and is inferred.
#[diagnostic::on_unimplemented(
    message = "FDRYMAF029: the step's `run` method has the wrong signature",
    label = "its `run` is `{Self}`",
    note = "after `&self`, take any of `OutputOf<Node>`, `Item<T>`, `Given<T>`, `&ToolContext` and `&Inputs`"
)]
pub trait StepMethod<'a, This, Returned, Form> {
    fn declare(step: Step) -> Step;
    fn call(self, this: &'a This, inputs: &'a Inputs) -> Result<Returned, ToolError>;
}

#[diagnostic::on_unimplemented(
    message = "FDRYMAF029: the method of `extra_instructions` has the wrong signature",
    label = "this is `{Self}`",
    note = "take any of `Given<T>`, `Option<Given<T>>` and `&ToolContext`"
)]
pub trait InstructionsMethod<'a, Returned, Form> {
    fn declare(options: AgentOptions) -> AgentOptions;
    fn call(self, context: &'a ToolContext) -> Result<Returned, ToolError>;
}

/// Implements both traits for these parameters, and for each shorter list.
macro_rules! methods {
    () => { methods!(@impl); };
    ($first:ident $($rest:ident)*) => {
        methods!(@impl $first $($rest)*);
        methods!($($rest)*);
    };
    (@impl $($P:ident)*) => {
        #[diagnostic::do_not_recommend]
        #[allow(unused_variables)]
        impl<'a, This: 'a, Returned, Method, $($P: FromInputs<'a>),*> StepMethod<'a, This, Returned, ($($P,)*)> for Method
        where
            Method: FnOnce(&'a This, $($P),*) -> Returned,
        {
            fn declare(step: Step) -> Step {
                $(let step = $P::declare(step);)*
                step
            }

            fn call(self, this: &'a This, inputs: &'a Inputs) -> Result<Returned, ToolError> {
                Ok(self(this, $($P::take(inputs)?),*))
            }
        }

        #[diagnostic::do_not_recommend]
        #[allow(unused_variables)]
        impl<'a, Returned, Method, $($P: FromContext<'a>),*> InstructionsMethod<'a, Returned, ($($P,)*)> for Method
        where
            Method: FnOnce($($P),*) -> Returned,
        {
            fn declare(options: AgentOptions) -> AgentOptions {
                $(let options = $P::declare(options);)*
                options
            }

            fn call(self, context: &'a ToolContext) -> Result<Returned, ToolError> {
                Ok(self($($P::take(context)?),*))
            }
        }
    };
}

methods!(A B C D E F G H I J K L M N O P);

/// Settles a generic parameter of `run`, such as `&impl Debug`, as `&Inputs`. It asks as
/// `dispatch` does, and does nothing for any other method.
pub trait TakesInputs<This, Returned> {
    fn foundry_settle(&self) {}
}

impl<'a, This, Returned, Method> TakesInputs<&'a This, Returned> for Probe<Method> where
    Method: FnOnce(&'a This, &'a Inputs) -> Returned
{
}

pub trait TakesOthers {
    fn foundry_settle(&self) {}
}

impl<Method> TakesOthers for &Probe<Method> {}

/// A method, and what it needs. Both come from one function so that rustc objects only once.
pub struct Injected<Call, Taker> {
    pub call: Call,
    pub declare: fn(Taker) -> Taker,
}

type CallStep<'a, Method, This, Returned> =
    fn(Method, &'a This, &'a Inputs) -> Result<Returned, ToolError>;

pub fn step_method<'a, This, Returned, Form, Method: StepMethod<'a, This, Returned, Form>>(
    method: Method,
) -> (Method, Injected<CallStep<'a, Method, This, Returned>, Step>) {
    (
        method,
        Injected {
            call: Method::call,
            declare: Method::declare,
        },
    )
}

type CallInstructions<'a, Method, Returned> =
    fn(Method, &'a ToolContext) -> Result<Returned, ToolError>;

pub fn instructions_method<'a, Returned, Form, Method: InstructionsMethod<'a, Returned, Form>>(
    method: Method,
) -> (
    Method,
    Injected<CallInstructions<'a, Method, Returned>, AgentOptions>,
) {
    (
        method,
        Injected {
            call: Method::call,
            declare: Method::declare,
        },
    )
}

/// The step that calls `$run`, whether or not that is `async`.
#[doc(hidden)]
#[macro_export]
macro_rules! __foundry_step {
    ($name:expr, $instances:expr, $run:expr, $make:ident $(, $output:expr)?) => {{
        #[allow(unused_imports)]
        use $crate::__private::{
            IsFuture as _, IsReady as _, Probe, TakesInputs as _, TakesOthers as _,
        };
        let this = $instances.get($crate::__private::default_of!(Self))?;
        let step = $crate::Step::$make($name, move |inputs| {
            let this = ::std::sync::Arc::clone(&this);
            async move {
                let running = {
                    // With `$run` as the argument, rustc puts a wrong signature on the user's token.
                    let (method, injected) = $crate::__private::step_method($run);
                    (&Probe::of(&method)).foundry_settle();
                    let returned = (injected.call)(method, &*this, &inputs)?;
                    let timing = (&Probe::of(&returned)).foundry_timing();
                    timing.then(returned, |value| {
                        let data = $crate::__private::split!(value)?;
                        $(let data = $crate::__private::expect_output($output, data);)?
                        $crate::__private::serialize(data)
                    })
                };
                running.await
            }
        });
        let (method, injected) = $crate::__private::step_method($run);
        (&Probe::of(&method)).foundry_settle();
        (injected.declare)(step)
    }};
}

/// The options, with instructions from `$method`, whether or not that is `async`.
#[doc(hidden)]
#[macro_export]
macro_rules! __foundry_extra_instructions {
    ($options:expr, $method:expr) => {{
        #[allow(unused_imports)]
        use $crate::__private::{IsFuture as _, IsReady as _, Probe};
        let options = $options.extra_instructions(|context| async move {
            let running = {
                let (method, injected) = $crate::__private::instructions_method($method);
                let returned = (injected.call)(method, &context)?;
                let timing = (&Probe::of(&returned)).foundry_timing();
                timing.then(returned, |value| {
                    let text = $crate::__private::split!(value)?;
                    ::core::result::Result::Ok($crate::__private::expect_text($method, text))
                })
            };
            running.await
        });
        ($crate::__private::instructions_method($method).1.declare)(options)
    }};
}

/// Lets `OutputOf` name a node that declares no `output`.
#[doc(hidden)]
#[macro_export]
macro_rules! __foundry_text_node {
    ($node:ty, $name:literal) => {
        impl $crate::flow::DeclaredNode for $node {
            const NODE: &'static str = $name;
            const IS_TYPED: bool = false;
            type Output = ::std::string::String;
        }
    };
}
