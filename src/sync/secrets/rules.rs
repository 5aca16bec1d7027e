//! What secrets look like, and what only looks like one.

/// A kind of secret. The pattern is matched where a keyword starts, and its one group is the part
/// that is secret.
pub(super) struct Rule {
    pub kind: &'static str,
    pub keywords: &'static [&'static str],
    pub pattern: &'static str,
}

pub(super) const URL_PASSWORD: &str = "password in a URL";
pub(super) const QUERY_PASSWORD: &str = "password in a URL's query";
const PRIVATE_KEY: &str = "private key";
const OPENAI: &str = "OpenAI key";

const fn rule(kind: &'static str, keywords: &'static [&'static str], pattern: &'static str) -> Rule {
    Rule { kind, keywords, pattern }
}

#[rustfmt::skip]
pub(super) const RULES: [Rule; 26] = [
    // The body may be indented, quoted, or written with \n as in JSON.
    rule(PRIVATE_KEY, &["-----BEGIN "], r#"-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----(?:\\[rn]|[\s>"',+]|[A-Za-z-]+: [^\n]*\n)*([A-Za-z0-9+/]{16}[A-Za-z0-9+/=]*(?:(?:\\[rn]|[\s>"',])+[A-Za-z0-9+/=]{16,}|(?:\\[rn]|[\s>"',])+[A-Za-z0-9+/]*=[A-Za-z0-9+/=]*)*)"#),
    rule("GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", r"ghp\_", r"github\_pat"], r"(?:gh.|github\\?_pat)\\?_([\w\\]{20,})"),
    rule("GitLab token", &["glpat-", "gldt-", "glrt-", "glptt-"], r"gl[a-z]+-([\w-]{20,}(?:\.[\w-]+)*)"),
    rule("Anthropic key", &["sk-ant-"], r"sk-ant-([\w-]{20,})"),
    rule(OPENAI, &["sk-"], r"sk-([\w-]{20,})"),
    rule("Google API key", &["AIza"], r"AIza([\w-]{30,40})(?:[^\w+/-]|$)"),
    rule("Google OAuth secret", &["GOCSPX-", "ya29.", "1//0"], r"(?:GOCSPX-|ya29\.|1//0)([\w.-]{24,})"),
    rule("AWS access key", &["AKIA", "ASIA"], r"A.IA([A-Z0-9]{16})\b"),
    rule("AWS secret key", &["secret_access_key", "SECRET_ACCESS_KEY", "SecretAccessKey", "secretAccessKey"], r#"\w+[\s"'`*]*[=:][\s"'`*]*([A-Za-z0-9+/]{40})"#),
    rule("Slack token", &["xox", "xapp-"], r"(?:xox[abeoprs]|xapp)-([0-9][A-Za-z0-9-]{18,})"),
    rule("Slack webhook", &["hooks.slack.com/"], r"hooks\.slack\.com/\w+/([A-Za-z0-9/]{36,})"),
    rule("Stripe key", &["sk_live_", "rk_live_", "sk_test_", "rk_test_", "whsec_"], r"(?:.k_[a-z]+_|whsec_)([A-Za-z0-9]{20,})"),
    rule("npm token", &["npm_"], r"npm_([A-Za-z0-9]{36,})"),
    rule("PyPI token", &["pypi-Ag"], r"pypi-([\w-]{50,})"),
    rule("Hugging Face token", &["hf_"], r"hf_([A-Za-z0-9]{34,})"),
    rule("Groq key", &["gsk_"], r"gsk_([A-Za-z0-9]{48,})"),
    rule("xAI key", &["xai-"], r"xai-([A-Za-z0-9]{60,})"),
    rule("SendGrid key", &["SG."], r"SG\.([\w-]{22}\.[\w-]{43})"),
    rule("DigitalOcean token", &["dop_v1_"], r"dop_v1_([a-f0-9]{64})"),
    rule("Shopify token", &["shpat_", "shpss_"], r"shp.._([a-fA-F0-9]{32})"),
    rule("Docker token", &["dckr_pat_"], r"dckr_pat_([\w-]{24,})"),
    rule("Azure storage key", &["AccountKey="], r"AccountKey=([A-Za-z0-9+/]{86}==)"),
    rule("age key", &["AGE-SECRET-KEY-1"], r"AGE-SECRET-KEY-1([A-Z0-9]{58})"),
    rule("JSON Web Token", &["eyJ"], r"eyJ[\w-]{10,2000}\.eyJ([\w-]{10,}\.[\w-]{20,})"),
    rule(URL_PASSWORD, &["://"], r#"://[^\s/:@"'`\[\]|?]*:([^\s/"'`]+)@[\w\[]"#),
    rule(QUERY_PASSWORD, &["?password=", "&password="], r#".password=([^\s&"'`)|]+)"#),
];

/// Spelled in lower or upper case, which a random token almost never manages.
const PLACEHOLDER_WORDS: [&str; 12] = [
    "example",
    "xxxx",
    "your",
    "placeholder",
    "redacted",
    "dummy",
    "sample",
    "changeme",
    "replace",
    "insert",
    "token",
    "secret",
];

const PLACEHOLDER_PASSWORDS: [&str; 10] =
    ["password", "passwd", "secret", "token", "postgres", "admin", "guest", "mypassword", "mypass", "x-oauth-basic"];

/// Parts of values that their makers publish: jwt.io's sample and Azurite's fixed key.
const PUBLISHED: [&str; 2] = ["eyJzdWIiOiIxMjM0NTY3ODkw", "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6"];

/// Whether a match is a placeholder or an example. `whole` runs from the keyword to the end of `value`.
pub(super) fn is_placeholder(kind: &str, whole: &str, value: &str, following: &[u8]) -> bool {
    let has = |word: &str| value.contains(word) || value.contains(&word.to_uppercase());
    if kind == URL_PASSWORD || kind == QUERY_PASSWORD {
        // Such as localhost:8080?to=a@b.example
        let is_port = value.split_once(['?', '|', '#', ',', ')']).is_some_and(|(port, _)| port.parse::<u16>().is_ok());
        let user = whole.trim_start_matches("://").split(':').next();
        let is_variable = value.starts_with(['$', '<', '{', '[', '('])
            || (value.starts_with('%') && (value.ends_with('%') || value.len() == 2));
        let is_name = value.chars().all(|c| c.is_ascii_uppercase() || c == '_')
            || (value.chars().all(|c| c.is_ascii_alphabetic() || "_-".contains(c))
                && PLACEHOLDER_WORDS.into_iter().chain(["password"]).any(has));
        return value.len() < 5
            || is_port
            || is_variable
            || is_name
            || user == Some(value)
            || value.chars().all(|c| "*x.…•".contains(c))
            || PLACEHOLDER_PASSWORDS.contains(&value.to_lowercase().as_str());
    }
    let is_cut_short = following.starts_with(b"...") || following.starts_with("…".as_bytes()) || value.contains("...");
    let mut characters: Vec<u8> = value.bytes().collect();
    characters.sort_unstable();
    characters.dedup();
    let is_counting = value.contains("1234567890abcdef") && value.bytes().all(|byte| byte.is_ascii_hexdigit());
    // Such as sk-learn-is-a-python-library.
    let is_phrase =
        kind == OPENAI && value.split(['-', '_']).all(|word| word.len() < 16 && word == word.to_lowercase());
    // In a key's thousands of characters, a short word does turn up by chance.
    let has_word = PLACEHOLDER_WORDS.into_iter().any(|word| (value.len() < 200 || word.len() > 6) && has(word));
    is_cut_short
        || characters.len() < 6
        || is_counting
        || is_phrase
        || has_word
        || PUBLISHED.iter().any(|part| whole.contains(part))
}
