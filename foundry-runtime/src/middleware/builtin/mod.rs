//! The middleware that comes with the runtime.

mod budget;
mod content;
mod fallback;
mod retry;
mod telemetry;
mod timeout;
mod tool_results;

pub use budget::TokenBudget;
pub use fallback::Fallback;
pub use retry::Retry;
pub use telemetry::Telemetry;
pub use timeout::Timeout;
pub use tool_results::ToolResults;
