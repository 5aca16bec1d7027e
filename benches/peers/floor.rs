//! The bare work that the promises need, with no planning, no manifest and no checks: one stat a
//! file, hashing, a durable copy with its history, and Git's own transport.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Mutex;

use memsync::Hash;
use memsync::providers::folder::disk;
use rayon::prelude::*;

use crate::Result;

const REMOTE: &str = "remote.git";
const RECEIVE: &str = "--receive-pack=git -c core.fsync=committed,reference -c receive.unpackLimit=16 receive-pack";

pub fn run(words: &[String]) -> Result<()> {
    let edited = || std::env::var("EDITED").map(PathBuf::from);
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["copy", from, to] => copy(
            walk(Path::new(from))?
                .into_par_iter()
                .map(|file| Ok((Path::new(to).join(file.strip_prefix(from).unwrap_or(&file)), fs::read(file)?))),
        ),
        ["look"] => {
            ["a", "remote"].par_iter().try_for_each(|folder| walk(Path::new(folder)).map(drop)).map_err(Into::into)
        }
        ["edit"] => {
            run(&["look".into()])?;
            copy(
                vec![Ok((Path::new("remote").join(edited()?.strip_prefix("a")?), fs::read(edited()?)?))]
                    .into_par_iter(),
            )
        }
        ["git-look"] => look_at_git().map(drop),
        ["git-push"] => push(&look_at_git()?, false),
        ["git-edit"] => look_at_git().and_then(|_| push(&[edited()?], true)),
        ["git-pull"] => pull(),
        _ => Err("no such floor".into()),
    }
}

fn walk(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let (mut files, mut folders) = (Vec::new(), Vec::new());
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            folders.push(entry.path())
        } else {
            files.push(entry.metadata().map(|_| entry.path())?)
        }
    }
    files.extend(
        folders.par_iter().map(|folder| walk(folder)).collect::<std::io::Result<Vec<_>>>()?.into_iter().flatten(),
    );
    Ok(files)
}

struct History(Mutex<std::io::BufWriter<File>>);

impl History {
    fn open() -> std::io::Result<History> {
        Ok(History(Mutex::new(std::io::BufWriter::new(File::options().create(true).append(true).open("history")?))))
    }

    fn keep(&self, bytes: &[u8]) -> std::io::Result<()> {
        let (hash, packed) = (Hash::of(bytes), lz4_flex::block::compress(bytes));
        self.0.lock().map_err(|_| std::io::ErrorKind::Other)?.write_all(&[&hash.0[..], &packed].concat())
    }

    fn flush(self) -> Result<()> {
        Ok(self.0.into_inner()?.into_inner()?.sync_data()?)
    }
}

fn copy(files: impl ParallelIterator<Item = std::io::Result<(PathBuf, Vec<u8>)>>) -> Result<()> {
    let history = History::open()?;
    let stage = |file: std::io::Result<(PathBuf, Vec<u8>)>| {
        let (target, bytes) = file?;
        let temporary = target.with_extension("tmp");
        history.keep(&bytes)?;
        fs::write(&temporary, &bytes)
            .or_else(|_| {
                fs::create_dir_all(target.parent().unwrap_or(&target)).and_then(|()| fs::write(&temporary, &bytes))
            })
            .map(|()| temporary)
    };
    let staged: Vec<PathBuf> = files.map(stage).collect::<std::io::Result<_>>()?;
    history.flush()?;
    disk::flush(&staged)?;
    staged.par_iter().try_for_each(|file| fs::rename(file, file.with_extension("md")))?;
    let mut folders: Vec<PathBuf> = staged.iter().filter_map(|file| Some(file.parent()?.into())).collect();
    folders.dedup();
    Ok(disk::flush(&folders)?)
}

fn git(repository: &str, arguments: &[&str]) -> Result<Child> {
    let mut command = Command::new("git");
    command
        .env("MALLOC_TOP_PAD_", "4194304")
        .args(["--git-dir", repository, "-c", "pack.compression=0", "-c", "fastimport.unpackLimit=0"])
        .args(["-c", "core.fsync=none"])
        .args(arguments);
    Ok(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?)
}

fn finish(child: Child) -> Result<String> {
    let output = child.wait_with_output()?;
    if output.status.success() { Ok(String::from_utf8(output.stdout)?) } else { Err("git failed".into()) }
}

fn look_at_git() -> Result<Vec<PathBuf>> {
    let (asking, files) = (git("own.git", &["ls-remote", REMOTE])?, walk(Path::new("a"))?);
    finish(asking).map(|_| files)
}

fn push(files: &[PathBuf], has_parent: bool) -> Result<()> {
    let (history, mut import) =
        (History::open()?, git("own.git", &["fast-import", "--quiet", "--depth=0", "--date-format=now"])?);
    let mut input = std::io::BufWriter::new(import.stdin.take().ok_or("no input")?);
    writeln!(
        input,
        "commit refs/heads/main\ncommitter b <b@localhost> now\ndata 0{}",
        if has_parent { "\nfrom refs/heads/main^0" } else { "" }
    )?;
    for file in files {
        let bytes = fs::read(file)?;
        history.keep(&bytes)?;
        writeln!(input, "M 644 inline {}\ndata {}", file.strip_prefix("a")?.display(), bytes.len())?;
        input.write_all(&bytes)?;
    }
    input.into_inner().map(drop)?;
    history.flush()?;
    finish(import)?;
    finish(git("own.git", &["push", "--quiet", RECEIVE, REMOTE, "main"])?).map(drop)
}

fn pull() -> Result<()> {
    finish(git("own.git", &["ls-remote", REMOTE])?)?;
    let listing = finish(git(REMOTE, &["ls-tree", "-r", "--format=%(objectname) %(path)", "main"])?)?;
    let mut reading = git(REMOTE, &["cat-file", "--batch=%(objectsize) %(rest)", "--buffer"])?;
    let (mut input, mut output) =
        (reading.stdin.take().ok_or("no input")?, BufReader::new(reading.stdout.take().ok_or("no output")?));
    let feeding = std::thread::spawn(move || input.write_all(listing.as_bytes()));
    let next = move || {
        let mut header = String::new();
        output.read_line(&mut header).ok()?;
        let (size, path) = header.trim_end().split_once(' ')?;
        let mut bytes = vec![0; size.parse().ok()?];
        Some(
            output
                .read_exact(&mut bytes)
                .and_then(|()| output.read_exact(&mut [0]))
                .map(|()| (Path::new("b").join(path), bytes)),
        )
    };
    copy(std::iter::from_fn(next).par_bridge())?;
    feeding.join().map_err(|_| "feeding failed")??;
    finish(reading).map(drop)
}
