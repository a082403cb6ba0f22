//! The middleware that comes with the runtime.

mod budget;
mod content;
mod fallback;
mod redact;
mod retry;
mod telemetry;
mod timeout;
mod tool_results;

pub use budget::TokenBudget;
pub use fallback::Fallback;
pub use redact::Redact;
pub use retry::Retry;
pub use telemetry::Telemetry;
pub use timeout::Timeout;
pub use tool_results::ToolResults;
