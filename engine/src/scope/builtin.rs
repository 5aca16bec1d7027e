//! Names that are out of scope without anyone saying so.

use std::path::Path;

use memsync_providers::{folded, has_attachment_name};

/// Dependencies, caches and trash. Names that people also give to folders of notes, such as
/// `build`, `target` and `vendor`, are not here: leaving notes out silently is the worse mistake.
pub fn is_machine_folder(name: &str) -> bool {
    name.starts_with(".Trash")
        || matches!(
            name,
            "node_modules"
                | "bower_components"
                | "site-packages"
                | "__pycache__"
                | "__MACOSX"
                | ".venv"
                | "venv"
                | ".tox"
                | ".cache"
                | ".mypy_cache"
                | ".pytest_cache"
                | ".ruff_cache"
                | ".gradle"
                | ".next"
                | ".terraform"
                | ".hg"
                | ".svn"
                | ".jj"
                | ".trash"
                | ".stversions"
                | ".stfolder"
                | ".dropbox.cache"
                | ".tmp.drivedownload"
                | ".tmp.driveupload"
                | ".Spotlight-V100"
                | ".fseventsd"
                | ".TemporaryItems"
                | "$RECYCLE.BIN"
                | "System Volume Information"
                | "lost+found"
                | "@eaDir"
                | "#recycle"
        )
}

/// What editors, file managers and other tools leave beside the real files.
pub fn is_temporary_file(name: &str) -> bool {
    [".#", "~$", "._", ".~"].iter().any(|start| name.starts_with(start))
        || ["~", ".swp", ".swo", ".swx", ".tmp", ".drive-tmp"].iter().any(|end| name.ends_with(end))
        || (name.starts_with('#') && name.ends_with('#'))
        || matches!(name, ".DS_Store" | "Thumbs.db" | "desktop.ini")
}

/// Ignore files, sign-ins, and settings through which an agent runs programs. They never travel, since
/// whoever can write to a remote would otherwise choose what leaves this machine or runs on it.
/// `path` starts with the name of the workspace itself, which may be `.claude`.
pub fn is_control_file(path: &str) -> bool {
    // Folding is slow, and a vault has thousands of attachments, of which hardly any could be one.
    let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
    if has_attachment_name(path) && !folder.contains('.') && !path.contains(['~', ':', '\\']) {
        return false;
    }
    let names: Vec<String> = path.split(['/', '\\']).map(folded).collect();
    let Some((file, folders)) = names.split_last() else { return false };
    // NTFS also opens `settings.json` as `SETTIN~1.JSO`, and `.claude` as `CLAUDE~1`.
    let has_short_name = names[1..].iter().any(|name| {
        name.len() <= 12 && name.split_once('~').is_some_and(|(_, rest)| rest.starts_with(|c: char| c.is_ascii_digit()))
    });
    let agent_folder = folders
        .iter()
        .position(|name| matches!(name.as_str(), ".claude" | ".codex" | ".cursor" | ".gemini" | ".vscode"));
    has_short_name
        || file.starts_with("memsync-google-")
        || file.starts_with("memsync-git-login-")
        || matches!(file.as_str(), ".gitignore" | ".memsyncignore" | "cachedir.tag" | ".mcp.json" | ".claude.json")
        || agent_folder.is_some_and(|at| {
            folders[at..].iter().any(|name| name == "hooks")
                || matches!(
                    file.as_str(),
                    "settings.json"
                        | "settings.local.json"
                        | "hooks.json"
                        | "mcp.json"
                        | "tasks.json"
                        | "config.toml"
                        | "plugin.json"
                )
        })
}

/// Obsidian's record of open windows and recent files, which differs on each machine and changes all the time.
pub fn is_editor_state(path: &str) -> bool {
    let (folder, name) = path.rsplit_once('/').unwrap_or_default();
    folder.rsplit('/').next() == Some(".obsidian")
        && matches!(name, "workspace" | "workspace.json" | "workspace-mobile.json")
}

/// Where Obsidian and Logseq keep their settings, plugins, backups and trash.
pub fn is_editor_folder(path: &str) -> bool {
    let mut names = path.rsplit('/');
    match (names.next().unwrap_or(path), names.next()) {
        ("bak" | ".recycle" | "version-files", Some("logseq")) | (".logseq" | ".smart-env", _) => true,
        // People who keep other settings for their phone add an ending.
        (name, _) => name.starts_with(".obsidian"),
    }
}

/// Whether Obsidian or Logseq has opened this folder.
pub fn is_vault(folder: &Path) -> bool {
    folder.join(".obsidian").is_dir() || folder.join("logseq/config.edn").is_file()
}
