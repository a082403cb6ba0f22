//! Settles every name and value in a template, and in those that it calls, before anything runs.

use std::sync::Arc;

use foundry_runtime::{Agent, Tool};
use serde_json::Value;

use crate::arguments::Arguments;
use crate::binding::{Given, bind};
use crate::plugin::{Body, Function};
use crate::template::{Block, Call, Operand, Template};
use crate::{Error, ErrorKind, Kernel, limits};

/// A template in which only the functions' results are still unknown.
pub(crate) struct Plan {
    pub(crate) template: Arc<Template>,
    pub(crate) pieces: Vec<Piece>,
}

pub(crate) enum Piece {
    Value(Arc<Value>),
    Call { call: PlannedCall, offset: usize },
}

pub(crate) struct PlannedCall {
    pub(crate) function: String,
    pub(crate) work: Work,
}

pub(crate) enum Work {
    Code(Arc<dyn Tool>, Arguments),
    Prompt(Agent, Plan),
}

#[derive(Default)]
pub(crate) struct Planner {
    calls: usize,
}

impl Planner {
    pub(crate) fn template(
        &mut self,
        kernel: &Kernel,
        template: &Arc<Template>,
        variables: &Arguments,
    ) -> Result<Plan, Error> {
        let pieces = template.blocks.iter().map(|block| match block {
            Block::Insert(operand) => evaluate(template, operand, variables).map(Piece::Value),
            Block::Call(call) => {
                let (planned, offset) =
                    (self.block(kernel, template, call, variables), call.offset);
                let call = planned.map_err(|error| template.locate(offset, error))?;
                Ok(Piece::Call { call, offset })
            }
        });
        Ok(Plan {
            pieces: pieces.collect::<Result<_, _>>()?,
            template: Arc::clone(template),
        })
    }

    /// A call by the host or a model, which has only its own arguments.
    pub(crate) fn invocation(
        &mut self,
        kernel: &Kernel,
        function: &Function,
        arguments: Arguments,
    ) -> Result<PlannedCall, Error> {
        let given = arguments
            .0
            .into_iter()
            .map(|(name, value)| (Some(name), value));
        self.call(kernel, function, given.collect(), &Arguments::default())
    }

    fn block(
        &mut self,
        kernel: &Kernel,
        template: &Template,
        call: &Call,
        variables: &Arguments,
    ) -> Result<PlannedCall, Error> {
        let function = kernel.find(call.plugin.as_deref(), &call.function)?;
        if function.spec().requires_approval {
            return Err(ErrorKind::RequiresApproval(function.name()).into());
        }
        let given = call.arguments.iter().map(|(name, operand)| {
            evaluate(template, operand, variables).map(|value| (name.clone(), value))
        });
        self.call(
            kernel,
            function,
            given.collect::<Result<_, _>>()?,
            variables,
        )
    }

    fn call(
        &mut self,
        kernel: &Kernel,
        function: &Function,
        given: Vec<Given>,
        variables: &Arguments,
    ) -> Result<PlannedCall, Error> {
        self.calls += 1;
        if self.calls > limits::CALLS {
            return Err(ErrorKind::TooManyCalls {
                limit: limits::CALLS,
            }
            .into());
        }
        let arguments = bind(function, given, variables)?;
        let work = match &function.body {
            Body::Code(tool) => Work::Code(Arc::clone(tool), arguments),
            Body::Prompt(prompt) => {
                let kernel = kernel.nested()?;
                let plan =
                    self.template(&kernel, &prompt.template, &prompt.with_defaults(arguments))?;
                Work::Prompt(
                    kernel.prompt_agent(prompt.options.clone(), prompt.calls_functions)?,
                    plan,
                )
            }
        };
        Ok(PlannedCall {
            function: function.name(),
            work,
        })
    }
}

fn evaluate(
    template: &Template,
    operand: &Operand,
    variables: &Arguments,
) -> Result<Arc<Value>, Error> {
    match operand {
        Operand::Text(text) => Ok(Arc::new(text.as_str().into())),
        Operand::Variable { name, offset } => {
            let missing = || template.locate(*offset, ErrorKind::MissingVariable(name.clone()));
            variables.get(name).cloned().ok_or_else(missing)
        }
    }
}
