//! Compares a workspace with its remotes, carries the differences, settles conflicts and keeps history.
//!
//! Start with a [`Session`](session::Session). Nothing here prints, prompts or names a command.

// Each module uses only those in the groups above its own.
pub mod checkout;
mod lineage;
pub mod model;
pub mod paths;
pub mod secrets;
pub mod text;

pub mod credentials;
pub mod frontend;
pub mod notice;
pub mod reason;
mod references;
pub mod scope;
pub mod time;

pub mod config;
pub mod connector;
mod dry_run;
pub mod settings;
pub mod state;
pub mod workspace;

mod identity;

mod context;

pub mod exclusions;
pub mod files;
mod packs;
pub mod peek;
pub mod remotes;

pub mod sync;

pub mod history;
pub mod resolve;

pub mod session;
