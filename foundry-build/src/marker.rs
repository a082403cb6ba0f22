//! The attributes that declare something.

macro_rules! markers {
    ($($variant:ident $name:literal $example:literal,)*) => {
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(crate) enum Marker { $($variant,)* }

        impl Marker {
            pub(crate) fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub(crate) fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// A correct use, for the help of a malformed one.
            pub(crate) fn example(self) -> &'static str {
                match self { $(Self::$variant => concat!("#[", $name, "(", $example, ")]"),)* }
            }
        }
    };
}

markers! {
    Function "agent_function" "name = \"get_forecast\", group = \"weather\"",
    KernelFunction "kernel_function" "name = \"get_forecast\"",
    Parameter "param" "name = \"days_ahead\", default = 1",
    Group "agent_function_group" "\"weather\"",
    Agent "foundry_agent" "instructions = \"…\", function_types = [Tools]",
    Step "foundry_step" "name = \"word-count\"",
    Workflow "foundry_workflow" "\"research\", output = Findings",
    Handoff "agent_handoffs_to" "Target, when = \"…\"",
    ChatMember "agent_group_chat_member" "\"chat\", order = 1",
    SequenceMember "agent_sequence_member" "\"pipeline\", order = 1",
    GraphEntry "agent_graph_entry" "\"graph\", routing = first_matching",
    GraphEdge "agent_graph_edge" "\"graph\", Target, condition = method",
    GraphNode "agent_graph_node" "\"graph\", join = wait_any",
    GraphReducer "agent_graph_reducer" "\"graph\", method = reduce",
    ChatStop "agent_termination_condition" "KeywordTerminationCondition::new(\"DONE\")",
    RunStop "workflow_run_termination_condition" "KeywordTerminationCondition::new(\"DONE\")",
    Allow "foundry_allow" "FDRYMAF008",
}

/// The kind of item that a marker stands on.
#[derive(Clone, Copy)]
pub(crate) enum Home {
    Function,
    Parameter,
    Struct,
    /// A function or a struct.
    Declaration,
}

impl Marker {
    pub(crate) fn home(self) -> Home {
        match self {
            Self::Function | Self::KernelFunction => Home::Function,
            Self::Parameter => Home::Parameter,
            Self::Allow => Home::Declaration,
            _ => Home::Struct,
        }
    }
}

impl std::fmt::Display for Home {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Function => "a function",
            Self::Parameter => "a parameter",
            Self::Struct => "a struct",
            Self::Declaration => "a function or a struct",
        })
    }
}
