use super::*;

/// One made-up secret of every kind. They are built here, so that the source holds none.
fn planted(seed: u64) -> Vec<(&'static str, String)> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut random = |alphabet: &str, length| {
        (0..length).map(|_| char::from(alphabet.as_bytes()[rng.usize(..alphabet.len())])).collect::<String>()
    };
    let (upper, hex) = ("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", "0123456789abcdef");
    let any = &format!("{upper}abcdefghijklmnopqrstuvwxyz0189");
    let mut secrets: Vec<_> = [
        ("GitHub token", "ghp_", any.as_str(), 36),
        ("GitHub token", "github_pat_", any, 82),
        ("GitHub token", r"ghp\_", any, 36),
        (rules::QUERY_PASSWORD, "jdbc:postgresql://db/x?user=a&password=", any, 14),
        ("GitLab token", "glpat-", any, 20),
        ("Anthropic key", "sk-ant-api03-", any, 95),
        ("OpenAI key", "sk-proj-", any, 120),
        ("OpenAI key", "sk-", hex, 32),
        ("Google API key", "AIza", any, 35),
        ("Google OAuth secret", "GOCSPX-", any, 28),
        ("AWS access key", "AKIA", upper, 16),
        ("AWS secret key", "aws_secret_access_key = ", any, 40),
        ("Slack token", "xoxb-4410-7731-", any, 24),
        ("Slack webhook", "https://hooks.slack.com/services/T01AB23CD/B04EF56GH/", any, 24),
        ("Stripe key", "sk_live_", any, 24),
        ("npm token", "npm_", any, 36),
        ("PyPI token", "pypi-AgEI", any, 80),
        ("Hugging Face token", "hf_", any, 34),
        ("Groq key", "gsk_", any, 52),
        ("xAI key", "xai-", any, 80),
        ("DigitalOcean token", "dop_v1_", hex, 64),
        ("Shopify token", "shpat_", hex, 32),
        ("Docker token", "dckr_pat_", any, 27),
        ("age key", "AGE-SECRET-KEY-1", upper, 58),
    ]
    .map(|(kind, start, alphabet, length)| (kind, format!("{start}{}", random(alphabet, length))))
    .into();
    let key = |name, gap: &str, body: [String; 2]| {
        format!("-----BEGIN {name}PRIVATE KEY-----{gap}{}{gap}-----END {name}PRIVATE KEY-----", body.join(gap))
    };
    secrets.extend([
        ("SendGrid key", format!("SG.{}.{}", random(any, 22), random(any, 43))),
        ("Azure storage key", format!("AccountKey={}==", random(any, 86))),
        ("JSON Web Token", format!("eyJ{}.eyJ{}.{}", random(any, 30), random(any, 60), random(any, 43))),
        (URL_PASSWORD, format!("postgres://app:{}@db.example.com/shop", random(any, 14))),
        ("private key", key("OPENSSH ", "\r\n", [random(any, 70), random(any, 10) + "=="])),
        ("private key", key("", "\\n", [random(any, 64), random(any, 64)])),
    ]);
    secrets
}

fn kinds(bytes: &[u8]) -> Vec<(usize, &'static str)> {
    scan(bytes, bytes.len() as u64).unwrap().into_iter().map(|finding| (finding.line, finding.kind)).collect()
}

#[test]
fn every_kind_is_found_in_every_encoding_and_masked() {
    assert!(RULES.iter().all(|rule| planted(0).iter().any(|(kind, _)| *kind == rule.kind)));
    for (kind, secret) in (0..20).flat_map(planted) {
        let text = format!("# 上\n\n上{secret}` and more\n");
        let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<u8>>();
        let marked = format!("\u{feff}{text}");
        for bytes in [
            text.clone().into(),
            utf16(&marked, u16::to_le_bytes),
            utf16(&marked, u16::to_be_bytes),
            utf16(&text.replace('上', " "), u16::to_le_bytes),
        ] {
            assert_eq!(kinds(&bytes), [(3, kind)], "{secret}");
        }
        let shown = format!("{} {:?}", mask(&text), scan_text(&text));
        let longest_run = secret.split(|c: char| !c.is_ascii_alphanumeric()).max_by_key(|run| run.len()).unwrap();
        assert!(!shown.contains(&longest_run[longest_run.len() - 12..]), "{shown}");
        assert_eq!(mask(&text).lines().count(), text.lines().count());
    }
}

#[test]
fn placeholders_and_examples_pass() {
    let harmless = [
        "ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx sk-YOUR_OPENAI_API_KEY_GOES_HERE sk-ant-api03-...",
        "AKIAIOSFODNN7EXAMPLE aws_secret_access_key = wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
        "sk-1234567890abcdef1234567890abcdef sk-learn-is-a-python-library-v2 task-0b9Xq7LmZ2pW4vT8cR1nY6kD",
        "https://user:password@host postgres://app:${DB_PASSWORD}@db https://me:<token>@host amqp://guest:guest@mq https://u:****@h",
        "http://localhost:8080?to=a@b.example |http://host:8080|a@b.example| /login?password=${PASSWORD}",
        "https://host:8080/@scope/name ssh://git@host:22/a mailto:a@example.com npm_config_registry_address_of_the_mirror",
        "Keys start with -----BEGIN RSA PRIVATE KEY----- and\n-----BEGIN PRIVATE KEY-----\nMIIEvQIBADANBgkqhkiG9w0BAQEFAASC...\n",
    ];
    for text in harmless {
        assert_eq!(kinds(text.as_bytes()), [], "{text}");
    }
}

#[test]
fn a_secret_is_found_once_wherever_the_windows_meet() {
    let (kind, secret) = planted(1).swap_remove(0);
    for before in [WINDOW - LONGEST - 2, WINDOW - LONGEST, WINDOW - 10, WINDOW] {
        let text = format!("{}{secret}\n{}", "\n".repeat(before), " ".repeat(LONGEST * 2));
        assert_eq!(kinds(text.as_bytes()), [(before + 1, kind)]);
    }
}
