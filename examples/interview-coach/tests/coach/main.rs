//! The real program over HTTP, with a scripted model behind the real OpenAI client.

mod coach;
mod interviews;
mod live;
mod model;
mod ownership;
mod start_up;
