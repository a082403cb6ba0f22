//! Hosts a Foundry agent or workflow behind one [AG-UI](https://docs.ag-ui.com) endpoint, with
//! streaming, tool events, handoffs, approvals, questions and stored sessions, and a page to watch
//! it on.
//!
//! ```no_run
//! use foundry_serve::{Page, Server};
//!
//! # async fn host(agent: foundry_runtime::Agent) -> Result<(), foundry_serve::Error> {
//! Server::builder(agent).page(Page::new()).build()?.serve_local(8080).await
//! # }
//! ```
//!
//! | Route | What it does |
//! |---|---|
//! | `POST /agent` | Takes an AG-UI run input, and streams the run's events. |
//! | `GET /threads` | Lists the caller's conversations. |
//! | `GET`, `DELETE /threads/{id}` | Reads or removes one. |
//! | `POST /uploads?name=…` | Hands a file to the [`uploads`](ServerBuilder::uploads) hook. |
//! | `DELETE /uploads?name=…` | Hands its name to [`on_upload_removed`](ServerBuilder::on_upload_removed). |
//! | `GET /`, `/page/…` | The [`Page`]. |

mod admission;
mod agui;
mod body;
mod builder;
mod cache;
mod caller;
mod connections;
mod disclosure;
mod error;
mod failure;
mod guard;
mod page;
mod rejection;
mod server;
mod threads;
mod titles;
mod upload;

pub use builder::ServerBuilder;
pub use caller::Caller;
pub use disclosure::ToolDetail;
pub use error::Error;
pub use failure::Failure;
pub use page::Page;
pub use rejection::Rejection;
pub use server::Server;
pub use upload::Upload;
