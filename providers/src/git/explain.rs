//! Git's failures in plain words.

use super::Location;
use crate::{Error, ErrorKind};

/// Removes the credentials from every URL in `text`. An SSH user name is no secret, and stays.
pub fn redact(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut clean = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_ssh = clean.ends_with("ssh");
        clean.push_str("://");
        let word = piece.split(char::is_whitespace).next().unwrap_or_default();
        let authority = word.split('/').next().unwrap_or_default();
        // A password typed with a bare slash in it ends at the first @ instead.
        let has_password = authority
            .rsplit_once(':')
            .is_some_and(|(_, port)| !port.chars().all(|c| c.is_ascii_digit()) && !port.ends_with(']'));
        let end = authority.rfind('@').or_else(|| word.find('@').filter(|_| has_password));
        match end {
            Some(at) if !is_ssh || piece[..at].contains(':') => clean.push_str(&piece[at + 1..]),
            _ => clean.push_str(piece),
        }
    }
    clean
}

/// What a person should see of Git's output: no credentials and no progress meters.
pub(super) fn detail(output: &str) -> String {
    let is_progress = |line: &str| {
        line.contains("% (")
            || ["objects: ", "Delta compression", "Total "]
                .iter()
                .any(|word| line.contains(word) && !line.contains("error"))
    };
    let lines: Vec<_> =
        output.split(['\n', '\r']).map(str::trim_end).filter(|line| !line.is_empty() && !is_progress(line)).collect();
    redact(&lines[lines.len().saturating_sub(20)..].join("\n"))
}

/// The error for a Git command that failed on this machine's own data.
pub(super) fn local_failure(output: &str) -> Error {
    if output.contains("No space left on device")
        || output.contains("Disk quota exceeded")
        || output.contains("Out of diskspace")
    {
        Error::new(ErrorKind::DiskFull, "the disk is full").detail(detail(output))
    } else {
        Error::new(ErrorKind::Io, "Git failed").detail(detail(output))
    }
}

/// The error for a Git command that talked to the remote.
pub(super) fn remote_failure(location: &Location, output: &str) -> Error {
    let lowered = output.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| lowered.contains(phrase));
    let (kind, message, hint) = if local_failure(output).kind == ErrorKind::DiskFull {
        return local_failure(output);
    } else if says(&["host key verification failed"]) {
        (
            ErrorKind::Denied,
            format!("SSH does not know or trust the server of {location}"),
            "Connect once with `ssh` on a terminal, and check the key that it shows.",
        )
    } else if says(&["permission denied (", "too many authentication failures"]) {
        (
            ErrorKind::SignInNeeded,
            format!("no access to {location}: the server accepted no SSH key"),
            "Add your key to the server. Without a terminal, the key must be in an SSH agent or have no passphrase.",
        )
    } else if says(&[
        "authentication failed",
        "could not read username",
        "could not read password",
        "unable to get password",
        "returned error: 401",
    ]) {
        (
            ErrorKind::SignInNeeded,
            format!("no access to {location}: the password or token is missing or wrong"),
            "Run the command once on a terminal, with a Git credential helper set up to remember the answer.",
        )
    } else if says(&["protected branch", "hook declined", "[remote rejected]", "repository rule violations"]) {
        (
            ErrorKind::Denied,
            format!("{location} refused the push: the branch is protected, or a rule of the server forbids it"),
            "Use a branch that you may write to: add #BRANCH to the address.",
        )
    } else if says(&[
        "returned error: 403",
        "permission denied",
        "permission to ",
        "access denied",
        "dubious ownership",
    ]) {
        (
            ErrorKind::Denied,
            format!("no access to {location}"),
            "Ask its owner for access, or check which account Git uses.",
        )
    } else if says(&[
        "repository not found",
        "does not appear to be a git repository",
        "' not found",
        "not a git repository",
        "returned error: 404",
        "could not be found",
    ]) {
        (
            ErrorKind::NeverUsed,
            format!("there is no such repository as {location}, or this account may not see it"),
            "Check the address. A hosted repository must first be created on its website.",
        )
    } else {
        (
            ErrorKind::Unreachable,
            format!("cannot reach {location}"),
            "Check the address and the network, then try again.",
        )
    };
    Error::new(kind, message).detail(detail(output)).hint(hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_removed_from_urls() {
        for (text, clean) in [
            ("https://me:pw@host/a.git", "https://host/a.git"),
            ("for 'https://token@host': no", "for 'https://host': no"),
            ("http://me:p@ss@host:80/a@b", "http://host:80/a@b"),
            ("https://me:p/w@host/a", "https://host/a"),
            ("https://host:8443/a@b", "https://host:8443/a@b"),
            ("ssh://git@host/a ssh://git:pw@host/a", "ssh://git@host/a ssh://host/a"),
        ] {
            assert_eq!(redact(text), clean);
        }
    }
}
