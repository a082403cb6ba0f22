//! The real program over HTTP, with a scripted model behind the real OpenAI client.

mod coach;
mod documents;
mod interviews;
mod live;
mod model;
mod ownership;
mod released;
mod repeats;
mod report;
mod start_up;
