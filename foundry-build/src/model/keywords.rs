//! The settings that are written as words.

/// An enum whose variants are written as words in attributes and outputs.
pub(crate) trait Keyword: Copy + 'static {
    const ALL: &'static [Self];
    fn word(self) -> &'static str;
}

macro_rules! keywords {
    ($($name:ident { $($variant:ident $word:literal)* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) enum $name { $($variant,)* }

        impl Keyword for $name {
            const ALL: &'static [Self] = &[$(Self::$variant,)*];

            fn word(self) -> &'static str {
                match self { $(Self::$variant => $word,)* }
            }
        }
    )*};
}

keywords! {
    Routing {
        AllMatching "all_matching" FirstMatching "first_matching"
        ExclusiveChoice "exclusive_choice" LlmChoice "llm_choice"
    }
    Join { WaitAll "wait_all" WaitAny "wait_any" }
    WorkflowKind { Handoff "handoff" GroupChat "group_chat" Sequence "sequential" Graph "graph" }
    FunctionKind { Agent "agent" Kernel "kernel" }
}

impl WorkflowKind {
    pub(crate) fn noun(self) -> &'static str {
        match self {
            Self::Handoff => "handoff",
            Self::GroupChat => "group chat",
            Self::Sequence => "sequence",
            Self::Graph => "graph",
        }
    }
}
