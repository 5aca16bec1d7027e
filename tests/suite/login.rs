//! Signing in to Google, against the fake. Only Linux lets a test keep away from the real keyring.

#![cfg(target_os = "linux")]

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use crate::support::fake_drive::{ACCESS_TOKEN_PREFIX, CLIENT_SECRET, FakeDrive, REFRESH_TOKEN};
use crate::support::{Kind, Machine, Remote, Run, World, all_files};

const LOGIN_FILE: &str = "home/.config/memsync/memsync-google-login.json";

fn get(url: &str) -> reqwest::blocking::Response {
    let client =
        reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).redirect(reqwest::redirect::Policy::none());
    client.build().unwrap().get(url).send().unwrap()
}

/// Runs `login`, and gives `browser` the address that Google redirects to. What it returns is typed.
fn login(machine: &Machine, browser: impl FnOnce(&str) -> String) -> Run {
    let mut command = machine.command(&[
        "login",
        "--no-browser",
        "--store",
        "file",
        "--client",
        &machine.world.address("client.json"),
    ]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stderr = BufReader::new(child.stderr.take().unwrap());
    let url = stderr.by_ref().lines().map(Result::unwrap).find(|line| line.starts_with("http")).unwrap();
    let typed = browser(get(&url).headers()["location"].to_str().unwrap());
    if !typed.is_empty() {
        writeln!(child.stdin.take().unwrap(), "{typed}").unwrap();
    }
    let mut run = Run::from(child.wait_with_output().unwrap());
    stderr.read_to_string(&mut run.stderr).unwrap();
    run
}

fn hides_secrets(run: Run) -> Run {
    run.hides(REFRESH_TOKEN).hides(CLIENT_SECRET).hides(ACCESS_TOKEN_PREFIX)
}

#[test]
fn login_push_and_logout() {
    let drive = FakeDrive::start();
    let a = drive.reachable_from(&World::new()).machine("a");
    a.write("a.md", "a").run(&["push", "drive:notes"]).exits(4).says("memsync login");
    let run = login(&a, |redirect| {
        assert_eq!(get(&redirect.replace("state=", "state=forged")).status(), 400);
        assert!(get(redirect).text().unwrap().contains("You are signed in"));
        String::new()
    });
    hides_secrets(run.exits(0));
    assert_eq!(a.world.path(LOGIN_FILE).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    hides_secrets(a.ok(&["push", "drive:notes"])).says("fake-project");
    for bytes in all_files(&a.root).values() {
        assert!(
            [REFRESH_TOKEN, CLIENT_SECRET, ACCESS_TOKEN_PREFIX]
                .iter()
                .all(|secret| !String::from_utf8_lossy(bytes).contains(secret))
        );
    }
    drive.requests();
    a.ok(&["logout"]);
    assert_eq!((drive.requests().len(), a.world.path(LOGIN_FILE).exists()), (0, false));
    a.run(&["push"]).exits(4).says("you are not signed in");
}

#[test]
fn the_address_can_be_pasted_and_refusals_are_explained() {
    let drive = FakeDrive::start();
    let a = drive.reachable_from(&World::new()).machine("a");
    drive.act(|state| state.refuses_consent = true);
    login(&a, str::to_owned).exits(4).says("test user");
    drive.act(|state| (state.refuses_consent, state.withholds_scope) = (false, true));
    login(&a, str::to_owned).exits(4).says("tick the box");
    login(&a, |redirect| redirect.replace("state=", "state=x")).exits(4).says("not the address");
    assert!(!a.world.path(LOGIN_FILE).exists());
    drive.act(|state| state.withholds_scope = false);
    login(&a, |redirect| format!(" {redirect} \r")).exits(0);
}

#[test]
fn a_dead_sign_in_names_login_and_the_seven_days() {
    let remote = Remote::new(Kind::Drive);
    let a = remote.seeded(&[("a.md", "a")]);
    remote.drive().act(|state| state.is_revoked = true);
    hides_secrets(a.run(&["push"]).exits(4)).says("memsync login").says("7 days");
}

#[test]
fn a_missing_or_silent_keyring_points_to_the_file_store() {
    let drive = FakeDrive::start();
    let a = drive.reachable_from(&World::new()).machine("a");
    a.run(&["login", "--client", "../client.json"]).exits(4).says("--store file");
    // A bus that accepts and never answers is what a locked keyring looks like without a desktop.
    let _bus = std::os::unix::net::UnixListener::bind(a.world.path("no-bus")).unwrap();
    a.world.machine("home").write(".config/memsync/memsync-google-client.json", a.read("../client.json"));
    a.run(&["push", "drive:notes"]).exits(4).says("did not answer").says("--store file");
}

#[test]
fn wrong_files_and_hosts_are_refused_by_name() {
    let drive = FakeDrive::start();
    let a = drive.reachable_from(&World::new()).machine("a");
    let with_client = |text: &str| {
        hides_secrets(a.write("c.json", text).run(&["login", "--store", "file", "--client", "c.json"]).exits(2))
    };
    with_client(&a.read("../client.json").replace("installed", "web")).says("Desktop app");
    with_client(&a.read("../client.json").replace('}', "")).says("not valid JSON");
    with_client("[]").says("not the JSON file");
    a.run(&["login"]).exits(4).says("--client FILE");
    // Refused when it is read: nothing is sent anywhere.
    a.with("MEMSYNC_GOOGLE_URL", "http://127.0.0.1.example.invalid")
        .run(&["push", "drive:notes"])
        .exits(2)
        .says("loopback");
    a.ok(&["remote", "add", "usb", "../usb"]);
    a.with("XDG_CONFIG_HOME", a.path("config"))
        .run(&["login", "--store", "file", "--client", "../client.json"])
        .exits(2)
        .says("inside the workspace");
}
