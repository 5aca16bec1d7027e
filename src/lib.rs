//! Keeps a folder of Markdown memory in step with a Git remote, Google Drive or another folder,
//! and never loses an edit.
//!
//! Find a [`Workspace`], open a [`Session`] on it, and call what you need. Nothing here prints or
//! prompts: a [`Frontend`] is told of progress and asked the few questions there are.

mod address;
mod frontend;
mod links;
mod markdown;
mod remotes;
mod scope;
mod session;
mod state;

mod workspace;

pub mod account;
pub mod cli;
pub mod code;
pub mod mcp;
pub mod memory;
pub mod recover;
pub mod sync;
pub mod team;
pub mod text;
pub mod time;
pub mod unattended;

pub use address::Address;
pub use frontend::{FirstContact, FirstContactAnswer, Frontend, Unattended};
pub use memsync_providers as providers;
pub use memsync_providers::{Content, Error, ErrorKind, Hash, RelPath, Result};
pub use remotes::{Remote, RemoteInfo, Role};
pub use scope::Patterns;
pub use session::Session;
pub use state::{Config, Health};
pub use sync::Side;
pub use workspace::Workspace;
