/// Why a client could not connect, or a server could not be built or run.
///
/// A failed tool call is a [`ToolError`](foundry_runtime::ToolError) instead.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The server's program is missing or cannot be run.
    #[error("cannot start the MCP server `{program}`: {cause}")]
    #[non_exhaustive]
    Start {
        /// The program, as it was given.
        program: String,
        /// What the system said.
        cause: std::io::Error,
    },

    /// The server could not be reached, failed the handshake or did not list its tools in time.
    #[error("cannot connect to the MCP server `{server}`: {reason}")]
    #[non_exhaustive]
    Connect {
        /// Its program or origin. Arguments, paths and queries can hold secrets and are left out.
        server: String,
        /// What went wrong.
        reason: String,
    },

    /// The server answered 401 or 403.
    #[error("the MCP server `{server}` refused the credentials: {reason}")]
    #[non_exhaustive]
    Refused {
        /// Its origin.
        server: String,
        /// What it said.
        reason: String,
    },

    /// The URL is not an `http` or `https` one.
    #[error("the MCP server's URL is invalid: {0}")]
    InvalidUrl(String),

    /// The header with this name has a name or a value that HTTP does not allow.
    #[error("the header `{0}` has an invalid name or value")]
    InvalidHeader(String),

    /// A setting names a tool that does not exist.
    #[error("there is no tool `{name}`; the tools are: {}", known.join(", "))]
    #[non_exhaustive]
    UnknownTool {
        /// The name in the setting.
        name: String,
        /// The names that exist.
        known: Vec<String>,
    },

    /// Two tools would have this name.
    #[error("two tools are named `{0}`")]
    DuplicateTool(String),

    /// These tools require approval, and MCP calls would run them without it.
    #[error(
        "these tools require approval, which an MCP call does not get: {}; leave them out with \
         `except`, or serve them anyway with `waive_approval`",
        .0.join(", ")
    )]
    RequiresApproval(Vec<String>),

    /// Serving stopped because of a fault.
    #[error("the MCP server stopped: {0}")]
    Serve(std::io::Error),
}

#[cfg(any(feature = "client", feature = "server"))]
impl Error {
    /// A misspelt name would silently leave a tool exposed or unguarded.
    pub(crate) fn check_names<'a>(
        named: impl IntoIterator<Item = &'a String>,
        known: &[&str],
    ) -> Result<(), Self> {
        let mut named = named.into_iter();
        match named.find(|name| !known.contains(&name.as_str())) {
            None => Ok(()),
            Some(name) => Err(Self::UnknownTool {
                name: name.clone(),
                known: known.iter().map(|&name| name.to_owned()).collect(),
            }),
        }
    }
}
