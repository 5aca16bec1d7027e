//! The workspace's remotes: their addresses and kinds, and choosing, saving and connecting to them.

mod address;
mod edit;
mod kinds;
mod logins;
mod lookup;
mod reach;
mod remote;

pub use self::address::{ADDRESS_HINT, Address};
pub use self::edit::RemoteEditor;
pub use self::kinds::Kind;
pub(crate) use self::logins::Logins;
pub use self::lookup::Remotes;
pub(crate) use self::reach::Reach;
pub use self::remote::{Remote, RemoteInfo};
