//! Sends requests to Drive: tokens, pacing, retries, and what each error means.

use std::io::{self, Read};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use reqwest::blocking::RequestBuilder;
use reqwest::header::HeaderMap;
use reqwest::{Method, StatusCode};
use serde::de::DeserializeOwned;

use super::auth::{self, AccessToken, Credentials, Google};
use super::rate_limit::{Cost, RateLimiter};
use super::{cancel, locked};
use crate::{Backoff, Error, ErrorKind, Host, Obstacle, Outcome, Remedy, Result};

/// Tries for one request, with delays of up to 1, 2, 4, 8, 16 and 32 seconds between them.
const MAX_TRIES: u32 = 7;
/// Where there is no connection at all, or no answer, waiting longer rarely helps.
const OFFLINE_TRIES: u32 = 2;
/// In an upload this means "go on", and is no redirect.
pub(super) const UPLOAD_INCOMPLETE: StatusCode = StatusCode::PERMANENT_REDIRECT;
const WORKERS: usize = 16;
const MAX_FAILING_ITEMS: usize = 3;
const MAX_ANSWER: u64 = 16 << 20;

/// Why a request, or a series of them, did not succeed.
#[derive(Clone, Debug)]
pub(super) enum DriveError {
    /// Worth retrying, up to this many tries in all. A write may have landed all the same.
    Transient(Error, u32),
    NotFound,
    /// The id is in use.
    Exists,
    /// The file is not the version that was expected.
    Stale,
    /// A write has landed, or may have, but the file is not as the write meant to leave it.
    Unconfirmed,
    /// Drive will not do this with this file.
    Blocked(Obstacle),
    Fatal(Error),
}

impl DriveError {
    /// For what follows a write that may have landed. A refusal no longer means that nothing was done.
    pub fn after_write(self) -> DriveError {
        match self {
            DriveError::Transient(..) | DriveError::Fatal(_) => self,
            _ => DriveError::Unconfirmed,
        }
    }
}

pub(super) type DriveResult<T = ()> = Result<T, DriveError>;

impl From<Error> for DriveError {
    fn from(error: Error) -> DriveError {
        if error.kind == ErrorKind::Changed { DriveError::Stale } else { DriveError::Fatal(error) }
    }
}

/// For requests that the whole run depends on.
impl From<DriveError> for Error {
    fn from(error: DriveError) -> Error {
        match error {
            DriveError::Transient(error, _) | DriveError::Fatal(error) => error,
            DriveError::Blocked(obstacle) => {
                Error::new(ErrorKind::Denied, "Google Drive refused a request").detail(obstacle.to_string())
            }
            DriveError::NotFound | DriveError::Exists | DriveError::Stale | DriveError::Unconfirmed => {
                Error::new(ErrorKind::Unreachable, "something on Google Drive changed during the run")
                    .hint("Try again.")
            }
        }
    }
}

pub(super) fn transient(detail: impl ToString) -> DriveError {
    DriveError::Transient(auth::unreachable(detail.to_string()), MAX_TRIES)
}

/// Turns "not found" into `None`.
pub(super) fn found<T>(result: DriveResult<T>) -> DriveResult<Option<T>> {
    match result {
        Err(DriveError::NotFound) => Ok(None),
        result => result.map(Some),
    }
}

/// What all requests of a run share.
pub(super) struct Connection {
    google: Google,
    pub credentials: Credentials,
    http: reqwest::blocking::Client,
    token: Mutex<Option<AccessToken>>,
    limiter: RateLimiter,
}

/// The connection, for one call that its host may cancel.
#[derive(Clone, Copy)]
pub(super) struct Api<'a> {
    pub connection: &'a Connection,
    pub host: Host<'a>,
}

pub(super) struct Response<'a> {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: cancel::Reader<'a>,
}

impl<'a> Api<'a> {
    pub fn request(self, method: Method, path: &str) -> RequestBuilder {
        let request = self.connection.http.request(method, self.connection.google.api() + path);
        // Without this, a file in a shared drive is "not found". Revisions and new ids do not take it.
        let is_exempt = path.contains("/revisions") || path.ends_with("/generateIds");
        if is_exempt { request } else { request.query(&[("supportsAllDrives", "true")]) }
    }

    /// Checks an address that Drive handed out. The token goes to no other host.
    pub fn is_own(self, url: &str) -> bool {
        url.strip_prefix(&self.connection.google.api()).is_some_and(|path| path.starts_with('/'))
    }

    /// A request to an address that `is_own`.
    pub fn put(self, url: &str) -> RequestBuilder {
        self.connection.http.put(url)
    }

    /// Runs `attempt` until it gives something other than a transient failure, a bounded number of times.
    pub fn retry<T>(self, attempt: impl FnMut() -> DriveResult<T>) -> DriveResult<T> {
        let backoff = Backoff::new(self.connection.google.backoff, Duration::MAX);
        let should_retry =
            |error: &DriveError, tries| matches!(error, DriveError::Transient(_, limit) if tries < *limit);
        let result = backoff.retry_unless_cancelled(self.host, attempt, should_retry);
        if let Err(DriveError::Transient(..)) = result {
            // A download that is cancelled fails like one that broke off.
            self.host.check_cancelled()?;
        }
        result
    }

    pub fn get<T: DeserializeOwned>(self, cost: Cost, path: &str, query: &[(&str, &str)]) -> DriveResult<T> {
        self.retry(|| json(self.send(cost, || Ok(self.request(Method::GET, path).query(query)))?))
    }

    /// Sends one request, and a second only if the access token turns out to have expired.
    pub fn send(self, cost: Cost, build: impl Fn() -> Result<RequestBuilder>) -> DriveResult<Response<'a>> {
        let mut refused = None;
        loop {
            let token = self.token(refused.as_deref())?;
            let permit = self.connection.limiter.wait(self.host, cost)?;
            let request = build()?.bearer_auth(&token);
            let response = cancel::wait_for(self.host, || request.send())?.map_err(|error| {
                let tries = if error.is_connect() || error.is_timeout() { OFFLINE_TRIES } else { MAX_TRIES };
                DriveError::Transient(auth::unreachable(auth::causes(error)), tries)
            })?;
            drop(permit);
            let status = response.status();
            let headers = response.headers().clone();
            let reader = cancel::Reader::new(self.host, response)?;
            if status.is_success() || (status == UPLOAD_INCOMPLETE && cost == Cost::Write) {
                return Ok(Response { status, headers, body: reader });
            } else if status == StatusCode::UNAUTHORIZED && refused.is_none() {
                refused = Some(token);
            } else {
                return Err(self.connection.explain(status.as_u16(), &body(reader).map_err(transient)?, cost));
            }
        }
    }

    fn token(self, refused: Option<&str>) -> DriveResult<String> {
        let mut current = locked(&self.connection.token);
        self.host.check_cancelled()?;
        if let Some(token) =
            current.as_ref().filter(|token| token.good_until > Instant::now() && Some(&*token.secret) != refused)
        {
            return Ok(token.secret.clone());
        }
        let google = self.connection.google.clone();
        let http = self.connection.http.clone();
        let credentials = self.connection.credentials.clone();
        match cancel::wait_for(self.host, move || auth::refresh(&google, &http, &credentials))? {
            Ok(token) => Ok(current.insert(token).secret.clone()),
            Err(error) if error.kind == ErrorKind::Busy => Err(transient(error.message)),
            Err(error) if error.kind == ErrorKind::Unreachable => Err(DriveError::Transient(error, OFFLINE_TRIES)),
            Err(error) => Err(error.into()),
        }
    }
}

impl Connection {
    pub fn new(google: Google, credentials: Credentials) -> Result<Connection> {
        Ok(Connection {
            http: google.http()?,
            google,
            credentials,
            token: Mutex::default(),
            limiter: RateLimiter::new(),
        })
    }

    fn explain(&self, status: u16, body: &[u8], cost: Cost) -> DriveError {
        let answer: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
        let is_from_api = answer["error"].is_object();
        let reason = answer["error"]["errors"][0]["reason"].as_str().unwrap_or_default();
        let message: String = answer["error"]["message"].as_str().unwrap_or(reason).chars().take(600).collect();
        let detail = format!("{status} {message}").trim_end().to_owned();
        let fatal =
            |kind, cause: &str, hint: &str| DriveError::Fatal(Error::new(kind, cause).detail(&detail).hint(hint));
        match (status, reason) {
            (401, _) | (403, "insufficientPermissions") => DriveError::Fatal(
                auth::sign_in_needed("Google Drive does not accept the sign-in", Remedy::SignIn).detail(&detail),
            ),
            (403, "userRateLimitExceeded" | "rateLimitExceeded") | (429, _) => self.slow_down(detail),
            // Google's front end refuses bursts of downloads with a web page.
            (403, _) if !is_from_api => self.slow_down(detail),
            // A proxy's page says nothing about the file. Writes ask again by id before they believe it.
            (404, _) if !is_from_api && cost != Cost::Write => transient(detail),
            (500.. | 408, _) => {
                self.limiter.pause(self.google.backoff / 4);
                transient(detail)
            }
            (403, "storageQuotaExceeded" | "quotaExceeded") => fatal(
                ErrorKind::DiskFull,
                "your Google Drive is full",
                "Free some space, or empty Drive's trash, and push again.",
            ),
            (403, "dailyLimitExceeded") => {
                fatal(ErrorKind::Denied, "Google Drive's daily limit is used up", "Try again tomorrow.")
            }
            (403, "accessNotConfigured") => fatal(
                ErrorKind::Denied,
                "the Google Drive API is not turned on in your Cloud project",
                "Turn it on at the link above, wait a minute, and try again.",
            ),
            (404, _) => DriveError::NotFound,
            (409, _) => DriveError::Exists,
            (412, _) => DriveError::Stale,
            _ if cost == Cost::Write => DriveError::Blocked(Obstacle::Unwritable(format!("Drive says {detail}"))),
            _ => DriveError::Blocked(Obstacle::Unreadable(format!("Drive says {detail}"))),
        }
    }

    fn slow_down(&self, detail: String) -> DriveError {
        self.limiter.slow_down(self.google.backoff / 2);
        let error = Error::new(ErrorKind::Unreachable, "Google Drive keeps asking memsync to slow down");
        DriveError::Transient(error.detail(detail).hint("Try again later. Nothing was lost."), MAX_TRIES)
    }
}

pub(super) fn body(response: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    response.take(MAX_ANSWER).read_to_end(&mut bytes).map(|_| bytes)
}

pub(super) fn json<T: DeserializeOwned>(response: Response<'_>) -> DriveResult<T> {
    let bytes = body(response.body).map_err(transient)?;
    serde_json::from_slice(&bytes).map_err(|error| {
        DriveError::Transient(
            auth::unreachable(format!("its answer is not what the API documents: {error}")),
            OFFLINE_TRIES,
        )
    })
}

/// A slow line may need this long to send `size` bytes.
pub(super) fn time_to_send(size: u64) -> Duration {
    Duration::from_secs(60 + size / 50_000)
}

/// Runs `job` on many items in parallel, and returns the results in order. It gives up with an error
/// after one fatal failure, or once `MAX_FAILING_ITEMS` items have used up their retries.
pub(super) fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    job: impl Fn(&T) -> DriveResult<R> + Sync,
) -> Result<Vec<DriveResult<R>>> {
    let next = AtomicUsize::new(0);
    let failing_items = AtomicUsize::new(0);
    let is_fatal = AtomicBool::new(false);
    let has_given_up =
        || is_fatal.load(Ordering::Relaxed) || failing_items.load(Ordering::Relaxed) >= MAX_FAILING_ITEMS;
    let finished = Mutex::new(Vec::with_capacity(items.len()));
    let worker = || {
        while !has_given_up() {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(item) = items.get(index) else { break };
            let result = job(item);
            match result {
                Err(DriveError::Fatal(_)) => is_fatal.store(true, Ordering::Relaxed),
                Err(DriveError::Transient(..)) => _ = failing_items.fetch_add(1, Ordering::Relaxed),
                _ => {}
            }
            locked(&finished).push((index, result));
        }
    };
    std::thread::scope(|threads| {
        // This thread is one of the workers.
        for _ in 1..items.len().min(WORKERS) {
            threads.spawn(worker);
        }
        worker();
    });
    let mut finished = std::mem::take(&mut *locked(&finished));
    finished.sort_by_key(|(index, _)| *index);
    let mut results = Vec::with_capacity(finished.len());
    for (_, result) in finished {
        match result {
            Err(DriveError::Fatal(error) | DriveError::Transient(error, _)) if has_given_up() => return Err(error),
            result => results.push(result),
        }
    }
    Ok(results)
}

/// For requests of which each must succeed.
pub(super) fn all<T: Sync>(items: &[T], job: impl Fn(&T) -> DriveResult + Sync) -> Result<()> {
    Ok(in_parallel(items, job)?.into_iter().collect::<DriveResult>()?)
}

pub(super) fn kept_failing(error: Error) -> Obstacle {
    Obstacle::KeptFailing(error.detail.unwrap_or(error.message))
}

pub(super) fn outcomes<T>(results: Vec<DriveResult<T>>) -> Vec<Outcome> {
    let outcome = |result| match result {
        Ok(_) => Outcome::Done,
        Err(DriveError::NotFound | DriveError::Exists | DriveError::Stale) => Outcome::Stale,
        Err(DriveError::Unconfirmed) => Outcome::Unconfirmed,
        Err(DriveError::Blocked(obstacle)) => Outcome::Failed(obstacle),
        Err(DriveError::Transient(error, _) | DriveError::Fatal(error)) => Outcome::Failed(kept_failing(error)),
    };
    results.into_iter().map(outcome).collect()
}
