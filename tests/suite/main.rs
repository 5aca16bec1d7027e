//! All integration tests, in one binary so that there is one link step.
//!
//! They use real files, real `git` and the real `memsync`, under a fake home and on loopback only.

#![cfg(test)]
// Some tests need Linux, and leave their helpers unused elsewhere.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]
#![allow(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod ancestry;
mod attachments;
mod attributes;
mod backup_only;
mod backups;
mod cloud_copies;
mod computers;
mod concurrent;
mod conformance;
mod damage;
mod drive;
mod drive_facts;
mod drive_faults;
mod drive_interrupted;
mod dry_run;
mod exclusions;
mod failure_cases;
mod folder_identity;
mod forgetting;
mod git;
mod git_filters;
mod git_interruptions;
mod git_logins;
mod git_records;
mod git_servers;
mod history;
mod hostile;
mod interruption;
mod large;
mod login;
mod memory;
mod merging;
mod output;
mod packs;
mod privacy;
mod promises;
mod prompts;
mod properties;
mod recovery;
mod reference;
mod renames;
mod resolving;
mod rough;
mod schedule;
mod scope;
mod secrets;
mod settings;
mod settling;
mod simulation;
mod support;
mod team;
mod transfers;
mod unattended;
