//! The two ways in which a file's bytes are carried and kept.

use crate::{MAX_ATTACHMENT_SIZE, MAX_FILE_SIZE, Obstacle, has_attachment_name};

/// Attachments that are text. They are compared and merged as notes are, which needs their earlier versions at hand.
const TEXT_ATTACHMENTS: [&str; 5] = ["svg", "canvas", "base", "excalidraw", "drawio"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FileKind {
    /// A note, or any other file of which each version is copied into the store and into a pack.
    Ordinary,
    /// It is read from where it lies, and kept only once it is replaced or deleted.
    BinaryAttachment,
}

impl FileKind {
    pub fn of(path: &str) -> FileKind {
        let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension);
        // Most files are notes, and need no further look.
        let is_binary = extension != "md"
            && has_attachment_name(path)
            && !TEXT_ATTACHMENTS.iter().any(|text| extension.eq_ignore_ascii_case(text));
        if is_binary { FileKind::BinaryAttachment } else { FileKind::Ordinary }
    }

    pub fn max_size(self) -> u64 {
        match self {
            FileKind::Ordinary => MAX_FILE_SIZE,
            FileKind::BinaryAttachment => MAX_ATTACHMENT_SIZE,
        }
    }

    pub(crate) fn too_large(self) -> Obstacle {
        match self {
            FileKind::Ordinary => Obstacle::TooLarge,
            FileKind::BinaryAttachment => Obstacle::AttachmentTooLarge,
        }
    }
}
