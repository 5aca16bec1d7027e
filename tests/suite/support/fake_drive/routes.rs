//! The part of Google's API that memsync uses. Anything else is an error.

use std::collections::HashMap;

use oauth2::{PkceCodeChallenge, PkceCodeVerifier};
use serde_json::{Value, json};
use wiremock::{Request, ResponseTemplate};

use super::state::{FOLDER, ROOT, State};
use super::{ACCESS_TOKEN_PREFIX, CLIENT_SECRET, REFRESH_TOKEN};

type Parameters = HashMap<String, String>;

pub fn error(status: u16, reason: &str) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_json(json!({ "error": { "code": status, "message": format!("Google's words on {reason}"), "errors": [{ "reason": reason }] } }))
}

fn ok(body: Value) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(body)
}

fn header<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    request.headers.get(name).map(|value| value.to_str().unwrap())
}

fn query(request: &Request) -> Parameters {
    request.url.query_pairs().into_owned().collect()
}

pub fn route(state: &mut State, request: &Request) -> ResponseTemplate {
    let (query, path) = (query(request), request.url.path().split('/').skip(1).collect::<Vec<_>>());
    let is_media = query.contains_key("alt");
    let is_hidden_without = |parameter| state.is_shared_drive && query.get(parameter).is_none_or(|on| on != "true");
    let is_hidden = is_hidden_without("supportsAllDrives");
    let is_unlisted = is_hidden || is_hidden_without("includeItemsFromAllDrives");
    match (request.method.as_str(), path.as_slice()) {
        ("POST" | "PUT", _) if header(request, "content-length").is_none() => ResponseTemplate::new(411),
        ("GET", ["o", "oauth2", "v2", "auth"]) => consent(state, &query),
        ("POST", ["token"]) => token(state, &url::form_urlencoded::parse(&request.body).into_owned().collect()),
        _ if state.access_token.is_none()
            || header(request, "authorization").and_then(|value| value.strip_prefix("Bearer "))
                != state.access_token.as_deref() =>
        {
            error(401, "authError")
        }
        ("GET", ["drive", "v3", "changes", "startPageToken"]) => {
            ok(json!({ "startPageToken": state.feed_end.unwrap_or(state.feed.len()).to_string() }))
        }
        ("GET", ["drive", "v3", "changes"]) if is_unlisted => ok(json!({ "newStartPageToken": query["pageToken"] })),
        ("GET", ["drive", "v3", "files"]) if is_unlisted => ok(json!({ "files": [] })),
        ("GET", ["drive", "v3", "changes"]) => changes(state, &query),
        ("GET", ["drive", "v3", "files"]) => {
            let listed = state.files.iter().filter(|(_, file)| {
                !query.contains_key("q") || (file.parent == ROOT && file.mime == FOLDER && !file.is_trashed)
            });
            ok(page(state, "files", listed.map(|(id, _)| state.resource(id)).collect(), &query))
        }
        ("GET", ["drive", "v3", "files", "generateIds"]) => {
            ok(json!({ "ids": (0..query["count"].parse().unwrap()).map(|_: u32| state.new_id()).collect::<Vec<_>>() }))
        }
        (_, ["drive" | "upload", ..]) if is_hidden && !path.contains(&"revisions") => error(404, "notFound"),
        ("PUT", ["session", session]) => upload_chunk(state, request, session),
        (_, ["upload", ..]) if query["uploadType"] == "resumable" => {
            let session = state.new_id();
            state.sessions.insert(session.clone(), (request.clone(), Vec::new()));
            ResponseTemplate::new(200)
                .insert_header("Location", format!("http://{}/session/{session}", header(request, "host").unwrap()))
        }
        (_, ["upload", ..]) if query["uploadType"] == "media" => {
            write(state, request, &Value::Null, Some(&request.body))
        }
        (_, ["upload", ..]) => {
            let (metadata, bytes) = multipart(request);
            write(state, request, &metadata, Some(bytes))
        }
        (_, ["drive", _, "files", id, ..]) if !state.files.contains_key(*id) => error(404, "notFound"),
        ("GET", ["drive", "v3", "files", id]) if is_media => {
            let bytes = &state.files[*id].revisions.last().unwrap().bytes;
            match header(request, "range").map(|range| range["bytes=".len()..range.len() - 1].parse().unwrap()) {
                Some(start) if start >= bytes.len() => error(416, "requestedRangeNotSatisfiable"),
                Some(start) => ResponseTemplate::new(206).set_body_bytes(&bytes[start..]),
                None => download(state, bytes),
            }
        }
        ("GET", ["drive", "v3", "files", id]) => ok(state.resource(id)),
        ("DELETE", ["drive", "v3", "files", id]) => {
            state.files.remove(*id);
            state.report_removed(id);
            ResponseTemplate::new(204)
        }
        ("GET", ["drive", "v2", "files", id]) => ok(state.resource_v2(id)),
        ("GET", ["drive", "v3", "files", id, "revisions"]) => {
            let revisions = state.files[*id].revisions.iter().map(|revision| json!({ "id": revision.id, "md5Checksum": revision.md5(), "keepForever": revision.is_pinned }));
            ok(page(state, "revisions", revisions.collect(), &query))
        }
        (method, ["drive", "v3", "files", id, "revisions", revision]) => {
            let index = state.files[*id].revisions.iter().position(|other| other.id == *revision).unwrap();
            if method == "PATCH" {
                state.change(id, |file| file.revisions[index].is_pinned = true);
                return ok(json!({ "id": revision }));
            }
            let revision = &state.files[*id].revisions[index];
            if revision.is_pinned {
                download(state, &revision.bytes)
            } else {
                error(403, "download_restricted_for_revision")
            }
        }
        ("POST", ["drive", "v3", "files", id, "copy"]) => copy(state, id, &request.body_json().unwrap()),
        ("POST", ["drive", "v2", "files", _, "trash"]) => write(state, request, &json!({ "trashed": true }), None),
        ("POST", ["drive", "v3", "files"]) | ("PATCH", ["drive", _, "files", _]) => {
            write(state, request, &request.body_json().unwrap(), None)
        }
        _ => error(400, "notFaked"),
    }
}

fn copy(state: &mut State, original: &str, metadata: &Value) -> ResponseTemplate {
    let (id, file) = (state.new_id(), &state.files[original]);
    let (mime, bytes) = (file.mime.clone(), file.revisions.last().unwrap().bytes.clone());
    let [parent, name] = [&metadata["parents"][0], &metadata["name"]].map(|text| text.as_str().unwrap());
    state.insert(&id, parent, name, &mime, Some(&bytes));
    ok(state.resource(&id))
}

fn upload_chunk(state: &mut State, request: &Request, session: &str) -> ResponseTemplate {
    let Some((first, mut bytes)) = state.sessions.remove(session) else { return ResponseTemplate::new(404) };
    let (span, total) = header(request, "content-range").unwrap()["bytes ".len()..].split_once('/').unwrap();
    assert!(span == "*" || span == format!("{}-{}", bytes.len(), bytes.len() + request.body.len() - 1));
    bytes.extend(&request.body);
    if bytes.len().to_string() == total {
        return write(state, &first, &first.body_json().unwrap(), Some(&bytes));
    }
    assert_eq!(bytes.len() % (256 << 10), 0);
    let range = bytes.len().checked_sub(1).map(|last| ("Range", format!("bytes=0-{last}")));
    state.sessions.insert(session.into(), (first, bytes));
    ResponseTemplate::new(308).append_headers(range)
}

fn download(state: &State, bytes: &[u8]) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_bytes([bytes, if state.corrupts { b"!" } else { b"" }].concat())
}

fn consent(state: &mut State, query: &Parameters) -> ResponseTemplate {
    assert_eq!(
        [&query["scope"], &query["code_challenge_method"], &query["access_type"]],
        ["https://www.googleapis.com/auth/drive.file", "S256", "offline"]
    );
    state.challenge = query["code_challenge"].clone();
    let answer = if state.refuses_consent { "error=access_denied" } else { "code=fake-code" };
    ResponseTemplate::new(302)
        .insert_header("Location", format!("{}/?{answer}&state={}", query["redirect_uri"], query["state"]))
}

fn token(state: &mut State, form: &Parameters) -> ResponseTemplate {
    let proves = |verifier: &String| {
        PkceCodeChallenge::from_code_verifier_sha256(&PkceCodeVerifier::new(verifier.clone())).as_str()
            == state.challenge
    };
    let is_sign_in =
        form.get("code").is_some_and(|code| code == "fake-code") && form.get("code_verifier").is_some_and(proves);
    if form.get("client_secret").is_none_or(|secret| secret != CLIENT_SECRET) {
        return ResponseTemplate::new(401).set_body_json(json!({ "error": "invalid_client" }));
    } else if !is_sign_in && (state.is_revoked || form.get("refresh_token").is_none_or(|token| token != REFRESH_TOKEN))
    {
        return ResponseTemplate::new(400).set_body_json(json!({ "error": "invalid_grant" }));
    }
    state.is_revoked = false;
    let fresh = format!("{ACCESS_TOKEN_PREFIX}{}", state.tick());
    let scope = if state.withholds_scope { "openid" } else { "https://www.googleapis.com/auth/drive.file" };
    ok(
        json!({ "access_token": state.access_token.get_or_insert(fresh), "token_type": "Bearer", "expires_in": 3599, "scope": scope, "refresh_token": is_sign_in.then_some(REFRESH_TOKEN) }),
    )
}

/// A token that ends in `+` follows an empty page.
fn page(state: &State, name: &str, items: Vec<Value>, query: &Parameters) -> Value {
    let token = query.get("pageToken").map_or("0", String::as_str);
    let start: usize = token.trim_end_matches('+').parse().unwrap();
    if state.short_pages.is_some() && !token.ends_with('+') {
        return json!({ name: [], "nextPageToken": format!("{start}+") });
    }
    let end = items.len().min(start + state.short_pages.unwrap_or(1000)).max(start);
    json!({ name: items.get(start..end).unwrap_or_default(), "nextPageToken": (end < items.len()).then(|| end.to_string()) })
}

fn changes(state: &State, query: &Parameters) -> ResponseTemplate {
    let feed = &state.feed[..state.feed_end.unwrap_or(state.feed.len())];
    let Ok(start) = query["pageToken"].trim_end_matches('+').parse::<usize>() else { return error(400, "invalid") };
    let entries = feed.iter().map(|(id, file)| json!({ "fileId": id, "removed": file.is_none(), "file": file }));
    let mut answer = page(state, "changes", entries.collect(), query);
    if answer["nextPageToken"].is_null() {
        answer["newStartPageToken"] = feed.len().max(start).to_string().into();
    }
    ok(answer)
}

fn multipart(request: &Request) -> (Value, &[u8]) {
    let boundary = header(request, "content-type").unwrap().strip_prefix("multipart/related; boundary=").unwrap();
    let find = |bytes: &[u8], wanted: &[u8]| bytes.windows(wanted.len()).position(|window| window == wanted).unwrap();
    let (first, second) = request.body.split_at(find(&request.body, format!("\r\n--{boundary}\r\n").as_bytes()));
    let second = second.strip_suffix(format!("\r\n--{boundary}--").as_bytes()).unwrap();
    (serde_json::from_slice(&first[find(first, b"\r\n\r\n")..]).unwrap(), &second[find(second, b"\r\n\r\n") + 4..])
}

fn write(state: &mut State, request: &Request, metadata: &Value, bytes: Option<&[u8]>) -> ResponseTemplate {
    let (text, query, is_v2) =
        (|name: &str| metadata[name].as_str(), query(request), request.url.path().contains("/v2/"));
    let Some(id) = request.url.path().split('/').find(|part| part.starts_with("id-")) else {
        let fresh = state.new_id();
        let (id, parent) =
            (text("id").unwrap_or(&fresh), metadata["parents"][0].as_str().filter(|id| *id != "root").unwrap_or(ROOT));
        if state.files.contains_key(id) {
            return error(409, "fileIdInUse");
        } else if parent != ROOT && !state.files.contains_key(parent) {
            return error(404, "notFound");
        }
        state.insert(id, parent, text("name").unwrap(), text("mimeType").unwrap(), bytes);
        state.describe(id, metadata);
        return ok(state.resource(id));
    };
    assert!(
        metadata.get("modifiedTime").or(metadata.get("modifiedDate")).is_none(),
        "setting the time would defeat If-Match"
    );
    let Some(file) = state.files.get(id) else { return error(404, "notFound") };
    if is_v2
        && !state.ignores_if_match
        && header(request, "if-match").is_some_and(|etag| etag != format!("\"{}\"", file.etag))
    {
        return error(412, "conditionNotMet");
    } else if query.get("removeParents").is_some_and(|parent| *parent != file.parent) {
        return error(403, "cannotAddParent");
    }
    let now = state.tick();
    match bytes {
        Some(bytes) => state.write(id, bytes, false),
        None => state.change(id, |file| {
            if let Some(name) = text(if request.url.path().contains("/v2/") { "title" } else { "name" })
                .filter(|name| *name != file.name)
            {
                (file.name, file.etag) = (name.into(), now);
            }
            file.parent = query.get("addParents").unwrap_or(&file.parent).clone();
            file.is_trashed = metadata["trashed"].as_bool().unwrap_or(file.is_trashed);
        }),
    }
    state.describe(id, metadata);
    ok(if is_v2 { state.resource_v2(id) } else { state.resource(id) })
}
