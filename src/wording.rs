//! The commands that people and agents are pointed to. The layers below say only what kind of step it is.

use memsync_engine::notice::Notice;
use memsync_engine::reason::Reason;
use memsync_engine::remotes::ADDRESS_HINT;
use memsync_providers::{Error, ErrorKind, Remedy};

use crate::shell::shell_word;

/// What to do about an error, if anything can be said.
pub fn advice(error: &Error) -> Option<String> {
    let parts: Vec<String> = error.hint.iter().cloned().chain(error.remedies.iter().map(remedy)).collect();
    if !parts.is_empty() {
        return Some(parts.join(" "));
    }
    match error.kind {
        ErrorKind::DiskFull => Some("Free some space and run the command again. Nothing was lost.".into()),
        ErrorKind::Busy => Some("Try again when the other run has finished.".into()),
        ErrorKind::DamagedState => Some("`memsync doctor` repairs it. Your notes are not affected.".into()),
        _ => None,
    }
}

/// The error as it goes into JSON, with all of the advice as its hint.
pub fn with_advice(error: &Error) -> Error {
    Error { hint: advice(error), remedies: Vec::new(), ..error.clone() }
}

pub fn notice(notice: &Notice) -> String {
    notice.remedy().map_or_else(|| notice.to_string(), |next| format!("{notice} {}", remedy(&next)))
}

/// The rest of a sentence that starts with the path.
pub fn reason(reason: &Reason) -> String {
    reason.remedy().map_or_else(|| reason.to_string(), |next| format!("{reason}; {}", remedy(&next)))
}

const AUDIENCE_PAGE: &str = "https://console.cloud.google.com/auth/audience";

pub fn remedy(remedy: &Remedy) -> String {
    use Remedy::*;
    let words = match remedy {
        AddRemote => &format!("Run `memsync push ADDRESS`. {ADDRESS_HINT}"),
        StartWorkspace => {
            "Start with `memsync push ADDRESS` or `memsync pull ADDRESS`. If your notes should be here, check that \
             their disk is connected."
        }
        AddPartialRemote => "To send only a part, use `memsync remote add NAME ADDRESS --only FOLDER` there.",
        ListRemotes => "`memsync remote list` shows them.",
        ListExclusions => "`memsync exclude` lists them. A line of .memsyncignore is removed in that file.",
        ListIncluded => "`memsync include` lists what is.",
        RemoveExclusion { pattern } => &format!("`memsync exclude --remove {}` lifts that.", shell_word(pattern)),
        MakeDefault { remote } => &format!("`memsync remote default {remote}` makes that one the default."),
        RemoveRemote { remote } => &format!("`memsync remote remove {remote}` makes room."),
        ResetRemote { remote } => &format!(
            "Nothing was transferred. If this is as it should be, `memsync remote reset {remote}` accepts what is there now."
        ),
        PushFirst => "Check the address, or run `memsync push` with it on the machine that has the notes.",
        ConfirmCopy => {
            "If that is what you want, run `memsync push --yes` once. If not, delete .memsync here and push to a new address."
        }
        FindIgnoreFile => "`memsync status` names it.",
        CheckAfterRepair => "Run `memsync status` to see whether anything is left to do.",
        ShowStatus { remote: None } => "`memsync status` names the files and the commands.",
        ShowStatus { remote: Some(remote) } => {
            &format!("`memsync status --remote {remote}` names the files and the commands.")
        }
        CompareWithRemote { remote } => &format!(
            "`memsync diff --remote {remote}` shows how. If another machine made the change, pull; if it is damage, run \
             `memsync resolve PATH --mine --remote {remote}` and push."
        ),
        CompareWithDefault => {
            "`memsync diff` shows how. If another machine made the change, pull. If a file is damaged, `memsync pull`, \
             `memsync restore PATH` and `memsync push` put its text back."
        }
        MendEntryLog => "`memsync restore PATH` brings an entry back; move anything else out of memsync-log.",
        ScheduleByHand => {
            "Where the system's scheduler is not available, run `memsync -C FOLDER -q push --all` from cron."
        }
        Schedule { every, at, sync } => {
            let at = at.as_ref().map(|time| format!(" --at {time}")).unwrap_or_default();
            &format!("`memsync schedule {every}{at}{}` makes a new one.", if *sync { " --sync" } else { "" })
        }
        EndSchedule { folder: None } => "`memsync schedule --remove` ends the schedule.",
        EndSchedule { folder: Some(folder) } => {
            &format!("`memsync -C {} schedule --remove` ends the schedule.", shell_word(folder))
        }
        ForgetSchedule => "If it needs none, run `memsync schedule --remove`.",
        CheckSchedule => "Otherwise `memsync doctor` looks for the cause.",
        FindMovedFolder => "If you moved the folder, run `memsync status` in it, and the schedule follows.",
        Linger => "`loginctl enable-linger` changes that, which a server needs.",
        PushAll => "`memsync push --all` tries now.",
        TakeOver => {
            "If the other computer no longer uses memsync on this folder, wait until all files have arrived, and run \
             `memsync doctor --take-over`."
        }
        PullAsOf { address, time } => {
            &format!("`memsync pull {} --at {}` gives the oldest notes there.", shell_word(address), shell_word(time))
        }
        SetUpWithoutAddress => "Leave the address out, or run `memsync remote remove` in that folder first.",

        ShowLog => "`memsync log` shows what is left.",
        ListVersions { typed } => {
            &format!("`memsync log {}` lists the versions; --version or --at picks one.", shell_word(typed))
        }
        RestoreFile { path } => &format!("`memsync restore {}` brings back its earlier text.", shell_word(path)),
        RestoreInPlace => "To bring back files in a workspace, use `memsync restore PATH --at TIME`.",
        RestoreElsewhere => "`memsync restore PATH --at TIME --to DIR` writes what can be read into another folder.",
        MakeLink { path, target } => &make_link(path, target),
        PullAllFiles => "With --only '*' they come too.",
        RestoreOrConfirmUndo => &format!("{NOT_FOR_PUSHES} To take this back all the same, run `memsync undo --yes`."),

        // These follow a reason, within its sentence.
        RestoreVersion { version } => &format!("`memsync restore PATH --version {}` brings it back", version.short()),
        SettleVanishedHere => "`memsync restore .` keeps them, and `memsync sync --delete --yes` deletes them",
        SettleVanishedThere => "`memsync resolve . --mine` keeps them, and `memsync sync --delete --yes` deletes them",
        ChooseSide => "--mine keeps what is here, --theirs the other version, and --both keeps both",
        EditOrChooseSide => {
            "--edit lets you combine them, --mine keeps what is here, --theirs the other version, and --both keeps both"
        }

        SignIn => "Run `memsync login`.",
        SignInWithAnyStore => "Run `memsync login`; on a machine with no keyring, `memsync login --store file`.",
        SignInToFile => "`memsync login --store file` makes one.",
        UnlockKeyring => {
            "Unlock it, or run `memsync login --store file` to keep the sign-in in a private file instead."
        }
        SignInAndPaste => "Run `memsync login` again, and paste the whole address, which starts with http://127.0.0.1.",
        SignInAsTestUser => &format!(
            "Run `memsync login` again. If the app is in Testing, first add your account as a test user at {AUDIENCE_PAGE}."
        ),
        SignInAndAllow => "Run `memsync login`, and tick the box for Google Drive.",
        SignInAndPublish => &format!(
            "Run `memsync login`. While your Cloud project's app is in Testing, a sign-in lasts only 7 days; publish it \
             at {AUDIENCE_PAGE}."
        ),
        SignInWithNewClient => "Download the client's JSON file again, and run `memsync login --client FILE`.",
        SignInAsOwner => {
            "If it is still there, this machine signed in with another Google account or another Cloud project's \
             client: run `memsync login`."
        }

        ValidateMemory => "`memsync validate` lists what to repair.",
        InitProjects => "Run `memsync init` first.",
        InitMemory => "`memsync init` or `memsync init --layout handoff` starts one.",
        CompleteHandoff => {
            "Run `memsync init --layout handoff` there to complete the pair, or rename the file if it is something else."
        }
        InitOwnHandoff => "Run `memsync init --layout handoff` in this project's own folder.",
        CreateProject => "`memsync create SLUG --title … --objective …` makes one.",
        ListProjects => "`memsync status` lists the projects. With a handoff, give no name.",
        RecordCheckpoint => "`memsync checkpoint --state … --next …` records the first.",
        ResumeFirst => "Run `memsync resume`, take in what is new, and checkpoint again.",

        ListTasks => "`memsync task list` shows the tasks. If another machine started it, pull first.",
        ShowTask => "`memsync task show` has its state. To see what others wrote, pull first.",
        RecordTaskCheckpoint => "`memsync task note --phase … --next …` records one.",
        LinkCheckout => "Run this in a Git checkout that is on a branch; `memsync setup` links one to a workspace.",
    };
    words.into()
}

fn make_link(path: &str, target: &str) -> String {
    // A link's target counts from the link's own folder.
    let from_link = "../".repeat(path.matches('/').count()) + target;
    let [link, to] = [path, &from_link].map(|path| shell_word(&path.replace('/', std::path::MAIN_SEPARATOR_STR)));
    let command = if cfg!(windows) { format!("cmd /c mklink {link} {to}") } else { format!("ln -s -- {to} {link}") };
    let advice = format!("To have it on a machine that lacks it, run `{command}` at the top of the synced folder.");
    if path.rsplit('/').next() == Some("CLAUDE.md") {
        format!("{advice} Or make it an ordinary file with the one line `@{from_link}`, which travels.")
    } else {
        advice
    }
}

pub const NOT_FOR_PUSHES: &str =
    "To take back an edit or a push, use `memsync restore PATH`; `memsync log` lists the versions.";
