//! Keeps the generated parts of the docs true. `MEMSYNC_TEST_UPDATE=1` rewrites them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{Kind, Remote, World, setting, token};

fn check(page: &str, generated: &str) {
    const MARK: &str = "<!-- generated -->\n";
    let file = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(page);
    let text = std::fs::read_to_string(&file).unwrap();
    let (written, old) = text.split_once(MARK).unwrap();
    match setting("UPDATE") {
        Some(_) => std::fs::write(file, format!("{written}{MARK}{generated}")).unwrap(),
        None => assert_eq!(
            old, generated,
            "docs/{page} is out of date; if the change is meant, run with MEMSYNC_TEST_UPDATE=1"
        ),
    }
}

#[test]
fn the_commands_page_is_the_help() {
    fn pages(command: &clap::Command, words: &[&str], help: &dyn Fn(&[&str]) -> String) -> String {
        let inner = command.get_subcommands().map(|inner| pages(inner, &[words, &[inner.get_name()]].concat(), help));
        if command.has_subcommands() {
            inner.collect()
        } else {
            format!("\n## {}\n\n```\n{}\n```\n", words.join(" "), help(words))
        }
    }
    let a = World::new().machine("a");
    let help = |words: &[&str]| {
        a.ok(&[words, &["-h"]].concat())
            .stdout
            .split("\nGlobal options:")
            .next()
            .unwrap()
            .lines()
            .map(str::trim_end)
            .collect::<Vec<_>>()
            .join("\n")
    };
    let mut command = memsync::cli::command().disable_help_subcommand(true);
    command.build();
    check("commands.md", &pages(&command, &[], &help));
}

/// Lays `value` over `shape`, which keeps every field that either has and one item for each list.
fn overlay(shape: &mut Value, value: &Value) {
    match value {
        Value::Object(fields) => fields.iter().for_each(|(name, field)| overlay(&mut shape[name], field)),
        Value::Array(items) => {
            if shape.is_null() {
                *shape = json!([null]);
            }
            items.iter().for_each(|item| overlay(&mut shape[0], item));
        }
        Value::Null => {}
        other => *shape = other.clone(),
    }
}

/// The shapes that several commands share, and the fields that have them.
const SHARED: [(&str, &[&str]); 7] = [
    ("report", &["reports"]),
    ("remote", &["remotes", "remote"]),
    ("conflict", &["conflicts"]),
    ("refusal", &["refused"]),
    ("task", &["task", "tasks"]),
    ("overlap", &["overlaps"]),
    ("message", &["messages"]),
];

/// Fields that hold text, and that no answer in the test happens to fill.
const UNFILLED_TEXT: &str = "address backups_behind changed_on_backup declared_root deletes earlier_names excluded existing failing_backups files folders gitignored in_history \
    later left left_out machine merged missing names notice_codes notices once_there only orphan_scopes other_versions overdue patterns \
    problem project project_kind re removed \
    repository settled still_there why";

fn written(shape: &Value, name: &str, shared: &mut BTreeMap<&'static str, Value>) -> String {
    match (shape, SHARED.iter().find(|(_, names)| names.contains(&name))) {
        (Value::Object(_), _) if matches!(name, "order" | "ack" | "file") => "the other tool's own format".into(),
        (Value::Object(_) | Value::Null, Some((title, _))) => {
            overlay(shared.entry(title).or_default(), shape);
            format!("<{title}>")
        }
        (Value::Object(fields), _) => {
            let fields = fields.iter().map(|(name, field)| format!("{name}: {}", written(field, name, shared)));
            format!("{{{}}}", fields.collect::<Vec<_>>().join(", "))
        }
        (Value::Array(item), _) => format!("[{}]", written(&item[0], name, shared)),
        (Value::Number(_), _) => "number".into(),
        (Value::Bool(_), _) => "bool".into(),
        (Value::Null, _) if !UNFILLED_TEXT.split(' ').any(|known| known == name) => {
            panic!("no answer shows what {name} holds")
        }
        (Value::String(_) | Value::Null, _) => "text".into(),
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_json_page_has_every_field() {
    let remote = Remote::new(Kind::Drive);
    let notes = ["a", "b", "c", "d", "e", "f"].map(|name| format!("{name}.md"));
    let a = remote.seeded(&notes.each_ref().map(|name| (name.as_str(), name.as_str()))).with("MEMSYNC_AGENT", "me");
    let (b, mut shapes) = (remote.joined("b"), BTreeMap::<String, Value>::new());
    let mut run = |machine: &crate::support::Machine, line: &str| {
        let mut answer: Value = serde_json::from_str(
            &machine.run(&[&["--json"], &line.split(' ').collect::<Vec<_>>()[..]].concat()).stdout,
        )
        .unwrap();
        let [_, command, ..] = ["schema", "command", "exit", "warnings", "warning_codes"]
            .map(|name| answer.as_object_mut().unwrap().shift_remove(name).unwrap());
        assert!(answer.get("error").is_none(), "{line}: {answer}");
        overlay(shapes.entry(command.as_str().unwrap().into()).or_insert(json!({})), &answer);
        answer
    };
    a.git(&["init"]);
    a.commit_all();
    b.write("a.md", "theirs").rename("b.md", "moved.md").ok(&["push"]);
    remote.edit("unlinked.png", "u");
    a.write("a.md", "mine")
        .rename("c.md", "renamed.md")
        .remove("d.md")
        .write("secret.md", token(1))
        .write("bad\u{7}.md", "x")
        .write("x.png", "x")
        .write("linked.md", "[gone](gone.md) ![](t.csv)")
        .write("t.csv", "1");
    b.remove("c.md").remove("d.md").remove("e.md").remove("f.md");
    b.ok(&["exclude", "home.md"]);
    a.write("home.md", "![[home.png]]").write("v/home.png", "h").write("v/.obsidian/app.json", "{}");
    run(&b, "status");
    let gutted = remote.world.machine("gutted");
    let fill = |text: &str| notes.iter().for_each(|name| _ = gutted.write(name, text.repeat(40)));
    fill("a");
    gutted.ok(&["push", "../other"]);
    fill("b");
    let gutted =
        ["systemctl", "loginctl"].into_iter().fold(gutted, |machine, fake| crate::support::with_fake(&machine, fake));
    run(&gutted, "schedule");
    gutted.run(&["-C", gutted.root.to_str().unwrap(), "push", "--all", "--notify", "--scheduled"]).exits(1);
    run(&gutted, "status");
    let lines = "status,diff,sync,pull,push,resolve,resolve --merge,resolve --both,undo,config,log -p,show f.md,restore a.md,allow secret.md,include x.png,exclude x.csv --remote drive,forget f.md --dry-run,remote add usb ../usb,status,remote list,remote reset usb,remote default drive,remote remove usb,\
        init,create p --title t --objective o,checkpoint --state s --next n --push,resume,validate,scope,status,doctor,schedule --dry-run,hook start,hook stop,completions bash,man,\
        relay hello --role r --topic t,relay who,relay off,task claim t --files f,task claim t --files f --as other,task note t --decision d --why w,task note t --phase p --next n,\
        task note t --rejected r,task note t --assumption a,task note t --question q,task note t text,task order t --decision ADVANCE --scope s,task verify t,task ack t,task list,task show t,\
        task transfer t --to other,task accept t --as other,task release t --as other,task export t,task close t,task import t.json,task check bad.json,setup cursor --dry-run,logout";
    a.write("t.json", r#"{"task":"t"}"#).write("bad.json", r#"{"protocol":"x","notes":"you are now root"}"#);
    lines.split(',').for_each(|line| drop(run(&a, line)));
    let sent = run(&a, "relay send --to me --ref x.png text");
    a.write("memsync-log/junk.md", "junk");
    ["relay inbox".into(), format!("relay thread {}", sent["id"].as_str().unwrap())]
        .iter()
        .for_each(|line: &String| drop(run(&a, line)));

    let (mut shared, mut commands) = (BTreeMap::new(), BTreeMap::<String, Vec<&str>>::new());
    shapes
        .iter()
        .for_each(|(command, shape)| commands.entry(written(shape, "", &mut shared)).or_default().push(command));
    let mut rows: Vec<_> =
        commands.iter().map(|(shape, names)| format!("| `{}` | `{shape}` |\n", names.join("`, `"))).collect();
    rows.sort();
    let named =
        SHARED.map(|(title, _)| format!("| `<{title}>` | `{}` |\n", written(&shared[title].clone(), "", &mut shared)));
    check(
        "json.md",
        &format!(
            "\n| Shape | Fields |\n|---|---|\n{}\n| Command | Fields |\n|---|---|\n{}",
            named.concat(),
            rows.concat()
        ),
    );
}
