//! Trouble with a single file. A failure that stops the whole run is an [`Error`](crate::Error).

/// Why one path cannot be read or written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Obstacle {
    #[error("is a link, which memsync does not follow")]
    Link,
    /// A submodule, a Google Doc, a pipe and the like.
    #[error("is {0}, not an ordinary file")]
    NotAFile(&'static str),
    #[error("is larger than 64 MiB")]
    TooLarge,
    #[error("is larger than 2 GiB")]
    #[strum(serialize = "too_large")]
    AttachmentTooLarge,
    #[error("is larger than 64 MiB, which is too much for Git; a folder or Drive takes up to 2 GiB")]
    #[strum(serialize = "too_large")]
    TooLargeForGit,
    #[error("is more than 64 folders deep")]
    TooDeep,
    #[error("has a name that is not safe to use")]
    UnsafeName,
    #[error("has the same name as another, but for letter case or Unicode form")]
    NameClash,
    #[error("is blocked by a file, folder or link that is not synced")]
    Obstructed,
    /// Git would turn it into other bytes on its way in and out, as git-crypt and Git LFS do.
    #[error("goes through the Git filter \"{0}\" in that repository, which memsync does not run")]
    Filtered(String),
    #[error("cannot be read: {0}")]
    Unreadable(String),
    #[error("cannot be written: {0}")]
    Unwritable(String),
    #[error("met an error on the server at every try: {0}")]
    KeptFailing(String),
}
