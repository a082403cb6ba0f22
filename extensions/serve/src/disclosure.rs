//! How much of a run's inner workings a client gets to see.

/// How much a client sees of each tool call. Each level includes those before it.
///
/// An approval request always shows its arguments, because nobody can approve a call unseen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum ToolDetail {
    /// The tool's name, how long it took, and whether it failed.
    Names,
    /// The arguments that the model wrote, and its reason for a handoff.
    #[default]
    Arguments,
    /// Each tool's result, the names of its files, and each step's output. These often hold more
    /// than the user may see.
    Results,
}

#[derive(Debug, Default)]
pub(crate) struct Disclosure {
    pub(crate) tools: ToolDetail,
    pub(crate) reasoning: bool,
    pub(crate) reports: Vec<String>,
}

impl Disclosure {
    pub(crate) fn shows(&self, detail: ToolDetail) -> bool {
        self.tools >= detail
    }

    pub(crate) fn arguments(&self, arguments: &str) -> String {
        // Clients parse arguments, so none are written as an empty object.
        let shown = self.shows(ToolDetail::Arguments) && !arguments.is_empty();
        if shown { arguments } else { "{}" }.to_owned()
    }

    pub(crate) fn result(&self, content: &str) -> String {
        let shown = self.shows(ToolDetail::Results);
        if shown { content } else { "" }.to_owned()
    }
}
