//! What a user can do about an error, a notice or a refusal.

use crate::Hash;

/// The next step, as data. Each front end words it, since only that knows its own commands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Remedy {
    /// Push to or pull from an address, which makes the folder a workspace.
    StartWorkspace,
    /// Push to an address, in a workspace that has no remote.
    AddRemote,
    /// Add a remote that carries only this folder.
    AddPartialRemote,
    ListRemotes,
    ListExclusions,
    ListIncluded,
    /// Lift the exclusion with this pattern.
    RemoveExclusion {
        pattern: String,
    },
    MakeDefault {
        remote: String,
    },
    RemoveRemote {
        remote: String,
    },
    /// Accept what is at the remote's address now.
    ResetRemote {
        remote: String,
    },
    /// Push from the machine that has the notes.
    PushFirst,
    /// Confirm that a copied workspace may push.
    ConfirmCopy,
    /// See which ignore file cannot be read.
    FindIgnoreFile,
    /// See whether a repair has left anything to do.
    CheckAfterRepair,
    /// See what needs a person, for this remote or else the default one.
    ShowStatus {
        remote: Option<String>,
    },
    /// Compare with a backup whose files are not as they were synced.
    CompareWithRemote {
        remote: String,
    },
    /// The same for the default remote, where a change looks like an edit.
    CompareWithDefault,
    MendEntryLog,
    /// Use another scheduler than the system's.
    ScheduleByHand,
    /// Make a schedule anew. The times are given as they are typed.
    Schedule {
        every: String,
        at: Option<String>,
        sync: bool,
    },
    /// End the schedule of this folder, or else of the current one.
    EndSchedule {
        folder: Option<String>,
    },
    /// Say that a copy needs no schedule.
    ForgetSchedule,
    /// Ask the scheduler what became of a schedule.
    CheckSchedule,
    /// Let a schedule follow its folder.
    FindMovedFolder,
    /// Let the user's timers run after logging out.
    Linger,
    PushAll,
    /// Make this computer the one that uses a workspace which a cloud carries.
    TakeOver,
    /// Pull the past again, as of the first time that has a history.
    PullAsOf {
        address: String,
        time: String,
    },
    /// Set up with no address, or remove the remote that the memory has.
    SetUpWithoutAddress,
    /// See what history is left after a repair.
    ShowLog,
    /// List the versions of a path, given as it is typed from the current folder.
    ListVersions {
        typed: String,
    },
    RestoreVersion {
        version: Hash,
    },
    RestoreFile {
        path: String,
    },
    /// Restore within a workspace, instead of pulling the past into a folder that is not empty.
    RestoreInPlace,
    /// Restore into another folder, where a wrong version does no harm.
    RestoreElsewhere,
    /// Pull the past again, with files that are not Markdown.
    PullAllFiles,
    /// Both are from the workspace's root.
    MakeLink {
        path: String,
        target: String,
    },
    /// Restore a version, or confirm the undo.
    RestoreOrConfirmUndo,
    /// Keep or delete the files that are all gone here.
    SettleVanishedHere,
    SettleVanishedThere,
    /// Take one side, or keep both.
    ChooseSide,
    EditOrChooseSide,
    SignIn,
    /// Sign in, with a file in place of the keyring if there is none.
    SignInWithAnyStore,
    /// Sign in to get a file of credentials.
    SignInToFile,
    UnlockKeyring,
    /// Sign in again, and paste the browser's whole address.
    SignInAndPaste,
    SignInAsTestUser,
    /// Sign in again, and allow the access to Drive.
    SignInAndAllow,
    /// Sign in again, and publish the app so that it lasts.
    SignInAndPublish,
    SignInWithNewClient,
    SignInAsOwner,
    ValidateMemory,
    /// Start a memory in the projects layout.
    InitProjects,
    /// Start a memory in either layout.
    InitMemory,
    /// Add the missing file of a handoff.
    CompleteHandoff,
    /// Start a handoff in the project's own folder.
    InitOwnHandoff,
    CreateProject,
    ListProjects,
    RecordCheckpoint,
    /// Read the memory again before recording a checkpoint.
    ResumeFirst,
    ListTasks,
    ShowTask,
    RecordTaskCheckpoint,
    /// Link a checkout of the code to the workspace.
    LinkCheckout,
}
