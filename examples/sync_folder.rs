//! Syncs a folder with a remote through the library.
//!
//! `cargo run --example sync_folder -- FOLDER ADDRESS`

use std::path::Path;
use std::process::ExitCode;

use memsync::sync::Options;
use memsync::{Error, Result, Session, Unattended, Workspace};

/// Returns whether all went through without needing a person.
pub fn sync(folder: &Path, address: &str) -> Result<bool> {
    let mut session = Session::open(&Workspace::nearest_or_here(folder)?, &Unattended)?;
    let remote = session.remote(Some(address))?;
    let report = session.sync(&remote, &Options { merge: Some(true), ..Options::default() })?;
    println!("{} pulled, {} pushed", report.pulled.len(), report.pushed.len());
    for conflict in &report.conflicts {
        println!("conflict in {}:\n{}", conflict.path, conflict.diff.text);
    }
    Ok(!report.needs_person())
}

pub fn main() -> Result<ExitCode> {
    let [_, folder, address] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err(Error::usage("give a folder and an address"));
    };
    Ok(if sync(Path::new(folder), address)? { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
