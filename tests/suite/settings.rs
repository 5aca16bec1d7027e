//! `config`.

use serde_json::json;

use crate::support::{Kind, Remote};

#[test]
fn a_setting_takes_effect_and_the_files_comments_stay() {
    let remote = Remote::new(Kind::Folder);
    let a = remote.seeded(&[("a.md", "a"), ("b.md", "b")]);
    a.configure("delete = false # asked for by the team");
    a.ok(&["config", "delete", "yes", "--dry-run"]).says("would be true");
    assert_eq!(a.ok(&["config", "delete"]).stdout, "false\n");
    a.ok(&["config", "delete", "Yes"]);
    a.ok(&["config", "keep-days", "30"]);
    a.remove("b.md").ok(&["push"]);
    assert_eq!(remote.files().len(), 1);
    assert!(a.read(".memsync/config.toml").starts_with("delete = true # asked for by the team\n"));

    a.ok(&["remote", "add", "usb", "../usb"]);
    a.ok(&["config", "default", "usb"]);
    let unnamed = a.with("MEMSYNC_MACHINE", "");
    unnamed.ok(&["config", "machine", "kitchen \"台所\""]);
    assert_eq!(
        unnamed.json(0, &["config"])["settings"],
        json!({ "default": "usb", "attachments": true, "delete": true, "merge": false, "check_secrets": true, "keep_days": 30, "machine": "kitchen \"台所\"" })
    );
}

#[test]
fn a_wrong_key_or_value_changes_nothing() {
    let a = Remote::new(Kind::Folder).seeded(&[("a.md", "a")]);
    let before = a.read(".memsync/config.toml");
    for (key, value, cause) in [
        ("delte", "true", "The settings are"),
        ("merge", "maybe", "true or false"),
        ("keep_days", "3 months", "a whole number"),
        ("default", "nowhere", "not a remote"),
        ("machine", " ", "a name"),
    ] {
        a.run(&["config", key, value]).exits(2).says(cause);
    }
    assert_eq!(a.read(".memsync/config.toml"), before);
}
