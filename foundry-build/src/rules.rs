//! Every rule, in one table. `docs/diagnostics.md` is generated from it.

use std::fmt;

/// How much a finding weighs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// Appears only in `diagnostics.json` and on the graph page.
    Note,
    /// Cargo prints it, and the build goes on.
    Warning,
    /// Fails the build.
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
}

/// One check that the build makes.
#[derive(Debug)]
#[non_exhaustive]
pub struct Rule {
    /// For example `FDRYMAF001`.
    pub code: &'static str,
    /// The level when nothing allows or denies it. An error cannot be allowed.
    pub severity: Severity,
    /// What the rule finds, in a line of Markdown.
    pub summary: &'static str,
    /// Why it matters, in Markdown.
    pub explanation: &'static str,
}

impl Rule {
    /// Every rule, in the order of its code.
    pub fn all() -> &'static [Rule] {
        RULES
    }

    /// The codes that are no longer reported, with what they stood for.
    pub fn retired() -> &'static [(&'static str, &'static str)] {
        &[
            (
                "FDRYMAF015",
                "Tool result turned into a string. Results are serialised for you.",
            ),
            (
                "FDRYMAF025",
                "`wait_any` on the wrong executor. There is only one executor.",
            ),
        ]
    }
}

macro_rules! rules {
    ($($name:ident $code:literal $severity:ident $summary:literal $explanation:literal)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) enum Code { $($name,)* }

        const CODES: &[Code] = &[$(Code::$name,)*];

        static RULES: &[Rule] = &[$(Rule {
            code: $code,
            severity: Severity::$severity,
            summary: $summary,
            explanation: $explanation,
        },)*];
    };
}

impl Code {
    pub(crate) fn rule(self) -> &'static Rule {
        &RULES[self as usize]
    }

    /// The code of a warning or a note, or why `text` is not one and what to write.
    pub(crate) fn adjustable(text: &str) -> Result<Self, (String, String)> {
        let adjustable = || RULES.iter().filter(|rule| rule.severity != Severity::Error);
        match CODES.iter().find(|code| code.rule().code == text) {
            Some(code) if code.rule().severity != Severity::Error => Ok(*code),
            Some(_) => Err((
                format!("`{text}` is an error, and its level cannot be changed"),
                "fix the declaration: it could not take effect as it is".to_owned(),
            )),
            None if Rule::retired().iter().any(|(code, _)| *code == text) => Err((
                format!("`{text}` is retired, and never reported"),
                "remove it".to_owned(),
            )),
            None => Err((
                format!("`{text}` is not a diagnostic code"),
                crate::suggest::nearest_or(text, adjustable().map(|rule| rule.code), "remove it"),
            )),
        }
    }

    /// Whether the rule reports that something is missing. A malformed attribute is left out of the
    /// model, so beside one such a finding may be false.
    pub(crate) fn is_about_absence(self) -> bool {
        use Code::*;
        matches!(
            self,
            LoneChatMember | UnknownGroup | OrderGap | UnusedAgent | IdleCondition | NoFunctions
        ) || matches!(
            self,
            NoEntry | EdgeTarget | EdgeSource | Unreachable | AllOptional
        ) || matches!(
            self,
            CannotTakePart
                | MissingTool
                | NotUpstream
                | UnsureRead
                | LoopOrList
                | Unguarded
                | NotInert
                | DeadCondition
                | UnlistedApproval
                | IdleSetting
        )
    }
}

rules! {
    HandoffTarget "FDRYMAF001" Error "Handoff target is not an agent"
    "Only an agent can take over a conversation. A target in another crate is checked by rustc, \
     under this code."

    LoneChatMember "FDRYMAF002" Error "Group chat has fewer than two members"
    "One agent would only talk to itself. The usual cause is a chat name that is spelt in two ways."

    HandoffSource "FDRYMAF003" Error "Handoff source is not an agent"
    "A handoff is a tool that a model calls, so only an agent can make one."

    HandoffCycle "FDRYMAF004" Warning "Handoff cycle"
    "Agents can pass a request round until the transfer limit ends the run. Where every cycle goes \
     through one triage agent, it is only a note."

    UnknownGroup "FDRYMAF005" Error "`function_groups` names no declared group"
    "The agent would start without the tools that it was meant to have. For a group in another \
     crate, use `external_tools`."

    DuplicateOrder "FDRYMAF006" Error "Two sequence members share an order"
    "Nothing would say which of them runs first."

    OrderGap "FDRYMAF007" Warning "Gap in a sequence's orders"
    "A gap often means that a member was removed, or names the sequence differently. Orders may \
     start at any number."

    UnusedAgent "FDRYMAF008" Note "Agent is in no topology"
    "The agent can still be run alone, or serve as another's tool."

    IdleCondition "FDRYMAF009" Error "Workflow termination condition on a type that is in no workflow"
    "The condition would never be asked. The same holds when `workflow` names one that the agent \
     is not in."

    NotACondition "FDRYMAF010" Error "Termination expression is not a `TerminationCondition`"
    "The expression must give a value that implements the trait, or a `Result` of one. rustc makes \
     this check, so the finding is absent from `diagnostics.json`."

    RunConditionInChat "FDRYMAF011" Note "Group-chat member uses the workflow-level condition"
    "It works, but it also applies to the agent's other workflows. \
     `#[agent_termination_condition]` is limited to its chats."

    UndescribedFunction "FDRYMAF012" Warning "Function has no description"
    "A model picks a tool by its description: the doc comment up to the first heading, or \
     `description`."

    UndescribedParameter "FDRYMAF013" Warning "Model-supplied parameter has no description"
    "The model has only the name and the type to go by. `&ToolContext` needs none."

    NoFunctions "FDRYMAF014" Error "`function_types` or `functions` entry has no agent function"
    "The entry would give the agent nothing. The same holds for a group without functions. A type \
     in another crate is checked by rustc, under this code."

    GraphCycle "FDRYMAF016" Error "Cycle without `repeat` in a graph"
    "A node in a cycle would wait for itself. The finding lists the cycle edge by edge. To loop, \
     put `repeat = N` on the edge that leads back."

    NoEntry "FDRYMAF017" Error "Graph has no entry"
    "A run needs a node to start at. This is also what a misspelt graph name looks like."

    SeveralEntries "FDRYMAF018" Error "Graph has several entries"
    "A run starts at one node. To start several at once, fan out from a step."

    EdgeTarget "FDRYMAF019" Error "Edge target is not an agent, a step, or a reducer of that graph"
    "Nothing could run there. A graph is declared within one crate."

    EdgeSource "FDRYMAF020" Error "Edge source is not an agent, a step, or a reducer of that graph"
    "The type never runs, so the edge would never be taken."

    EntryKind "FDRYMAF021" Error "Graph entry is not an agent or a step"
    "The entry gets the run's input. A reducer only merges the outputs of other nodes."

    Unreachable "FDRYMAF022" Warning "Node cannot be reached from the entry"
    "The node never runs, and is left out of the generated workflow."

    AllOptional "FDRYMAF024" Warning "Every edge of a fan-out is optional"
    "All branches could fail, and the run would still succeed."

    TerminalWithEdges "FDRYMAF027" Error "`terminal` node has outgoing edges"
    "`terminal` asserts that the node is a leaf."

    ConditionMethod "FDRYMAF028" Error "Condition's or list's method is missing or has the wrong signature"
    "A condition is an associated function of the edge's source: `fn(&str) -> bool`, or \
     `fn(&Output) -> bool` where that declares `output`. The method of `each` takes the same, and \
     returns a `Vec`. rustc checks the types, under this code."

    NodeMethod "FDRYMAF029" Error
    "Method of a reducer, a step or `extra_instructions` is missing or has the wrong signature"
    "A reducer is `fn(&[String]) -> String`. The others take [typed data](declarations.md#typed-data), \
     and a step returns its `output`. rustc checks some of the types, under this code."

    JsonInString "FDRYMAF030" Note "String parameter carries JSON"
    "The parameter is named `*_json`, or described as a JSON object or array. With a struct or a \
     `Vec` the model gets a schema, and bad input is refused for you."

    DuplicateAgentName "FDRYMAF031" Error "Two agents publish one name"
    "Transcripts, handoff tools, conditions and look-up all go by the published name. Steps share \
     the same names, and so do the reducers of a graph."

    BlankName "FDRYMAF032" Error "Published name is blank"
    "This covers agents, steps, functions, parameters, groups and workflows."

    DuplicateFunctionName "FDRYMAF033" Error
    "Two functions of one type, or two parameters of one function, publish one name"
    "The model could not tell them apart."

    Malformed "FDRYRS001" Error "Malformed attribute"
    "An unknown or repeated key, a value of the wrong kind, a missing argument, or an attribute on \
     the wrong kind of item."

    NotVisible "FDRYRS002" Error "Declaration is not visible from the generated module"
    "Generated code calls your functions by their paths. The declaration, the types in its \
     signature and each `mod` on the way must be visible there, or be re-exported. A condition, \
     reducer or step method only has to be visible where its struct is declared. For \
     `OutputOf<Node>`, the `output` must be as visible as the node."

    UnsupportedSignature "FDRYRS003" Error "Unsupported signature"
    "No wrapper can be made for type or const generics, `impl Trait`, `&mut self`, `self`, \
     `unsafe`, a method of a trait, or a parameter that cannot be decoded into."

    Unseen "FDRYRS004" Error "Declaration that the scan cannot see"
    "The scan reads modules, and does not expand macros. A declaration in a function body, in a \
     macro's output or in a target without a registry would be left out."

    DuplicateTool "FDRYRS005" Error "One agent resolves two tools with one name"
    "Handoff tools count. An agent that names no tools has every function."

    RefusedName "FDRYRS006" Error "Name that providers refuse"
    "The name of a tool or of a workflow's member is 1 to 64 of `A-Z a-z 0-9 _ -`. A handoff target's name counts with \
     `handoff_to_` before it, and a kernel function's with its plugin and a hyphen."

    DuplicateMethod "FDRYRS007" Error "Two workflows generate one method name"
    "Method names are in snake case, so `\"code-review\"` and `\"code_review\"` collide."

    Repeated "FDRYRS008" Error "Repeated edge, handoff or membership"
    "The second one could only contradict the first."

    Routing "FDRYRS009" Error "Routing that cannot work"
    "An edge behind an unconditional one in `first_matching`, an unconditional one beside others \
     in `exclusive_choice`, an `otherwise` that is doubled or can never be taken, `when` or \
     `condition` in the wrong mode, or `llm_choice` on a node that is not an agent."

    CannotTakePart "FDRYRS010" Error "Membership, setting, condition or delegate that cannot take part"
    "Chats are for agents, sequences for agents and steps, and a group-chat condition for a member \
     of that chat. A step takes no `sees`. A delegate is an agent or a `#[foundry_workflow]`, which \
     names one workflow of its crate."

    MissingTool "FDRYRS011" Warning "Instructions name a tool that the agent does not have"
    "Literal instructions name a declared tool in backticks, but the tool is outside the agent's \
     scope."

    Unreadable "FDRYRS012" Error "Source cannot be read, or is past a limit"
    "A file that is not UTF-8, a module that includes itself, or source past a stated limit of \
     size or nesting. The build script fails at once."

    NotUpstream "FDRYRS013" Error "`OutputOf` or `sees` names a node that is not upstream"
    "The node must come before this one in each of its workflows. `repeat` edges do not count."

    UnsureRead "FDRYRS014" Error "`OutputOf` does not fit how its node runs"
    "A node that may not have [finished](declarations.md#typed-data) is read as an `Option`. One that \
     runs for each item is read as a `Vec`, and no other is."

    LoopOrList "FDRYRS015" Error "`repeat`, `each` or `Item` that cannot work"
    "It breaks a rule of [loops and lists](declarations.md#loops-and-lists), or its bound is 0."

    SelfContaining "FDRYRS016" Error "Workflow or delegate that contains itself"
    "Nothing would bound its depth. To do something again, use `repeat`."

    Unguarded "FDRYRS017" Error "Untrusted text can reach a function that runs without approval"
    "Whoever wrote that text can have an agent that reads it call the function. The finding names a \
     shortest path. Only what is labelled `untrusted` or `untrusted_input` counts as a source."

    NotInert "FDRYRS018" Error "`quarantine` without an `Inert` output"
    "Only `bool`s, enums, and what is made of them carry none of an outsider's words. rustc checks \
     the type, under this code."

    DeadCondition "FDRYRS019" Warning "Termination condition that can never fire"
    "Its tool or its `for_agent` is in none of its workflows, or its keyword cannot occur. Names that \
     the build cannot see are checked [at run time](#at-run-time)."

    NegatedKeyword "FDRYRS020" Warning "Keyword of approval that also fires on a rejection"
    "`new(\"APPROVED\")` matches \"NOT APPROVED\", and the rejected draft goes out. `verdict` cannot."

    UnlistedApproval "FDRYRS021" Warning "Agent without a tool list gets a tool that requires approval"
    "An agent that lists no tools has every function, including any that is added later."

    Placeholder "FDRYRS022" Warning "Placeholder in instructions"
    "Instructions are sent as they are. Braces in backticks, quotes, JSON or `{{…}}` do not count."

    NoOtherwise "FDRYRS023" Warning "Typed node whose edges all have conditions"
    "If none holds, its JSON becomes the answer. Under `exclusive_choice` the run fails instead."

    NoRegistry "FDRYRS024" Warning "Package has no registry"
    "It has no `build.rs` that calls `foundry_build::generate()`, or never includes `foundry.rs`. \
     Its declarations are then unchecked or unusable."

    IdleSetting "FDRYRS025" Warning "Setting that does nothing where it stands"
    "`wait_any` where no branches meet, `routing` on a leaf, or `untrusted_input` on a later step."
}
