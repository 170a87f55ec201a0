//! The credentials that this process knows, and the one place that removes them.
//!
//! [`write_atomic`](crate::write_atomic) and [`Appender`](crate::Appender) [`mask`] what they write,
//! and a program passes what it shows through [`remove`]. So no other code handles a secret field by
//! field. It only [registers](register) the ones that it reads from elsewhere than the environment.
//!
//! A mask carries a short tag, by which a process that knows the secret can [`unmask`] it. A stored
//! patch therefore still applies, and is graded as its author wrote it.
//!
//! ```
//! use ctxlab_io::secrets;
//!
//! secrets::register("sk-live-0123456789");
//! assert_eq!(secrets::remove("Bearer sk-live-0123456789"), "Bearer [key]");
//! assert_eq!(&*secrets::unmask(&secrets::mask(b"sk-live-0123456789")), b"sk-live-0123456789");
//! ```

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;
use std::sync::{LazyLock, OnceLock, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use aho_corasick::{AhoCorasick, MatchKind};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::Regex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// What stands for a secret. A mask adds `#` and a tag.
const MARK: &str = "[key]";
/// The hexadecimal digits of a tag. So few tell a process's secrets apart, and confirm no guess.
const TAG_DIGITS: usize = 5;

/// A word of a name that ends in one of these says that the value is a credential.
const TELLING: [&str; 10] = [
    "COOKIE",
    "CREDENTIALS",
    "KEY",
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "AUTH",
    "AUTHORIZATION",
];
/// A name whose last word is one of these only says where a credential is.
const POINTING: [&str; 8] = ["DIR", "ENV", "FILE", "HOST", "NAME", "PATH", "SOCK", "URL"];

/// Tokens with a prefix that their service puts there so that scanners can find them.
const TOKENS: [&str; 13] = [
    r"sk-ant-[a-z]+\d\d-[\w-]{40,}",
    r"sk-(?:proj|svcacct|admin)-[\w-]{60,}",
    r"sk-[[:alnum:]]{20}T3BlbkFJ[[:alnum:]]{20}",
    r"sk-or-v1-[0-9a-f]{64}",
    r"gh[pousr]_[[:alnum:]]{36,}",
    r"github_pat_\w{60,}",
    r"glpat-[\w-]{20,}",
    r"xox[abpr]-\d[\w-]{20,}",
    r"AKIA[0-9A-Z]{16}",
    r"AIzaSy[\w-]{33}",
    r"npm_[[:alnum:]]{36}",
    r"pypi-AgE[\w-]{50,}",
    r"[sr]k_live_[[:alnum:]]{20,}",
];

const URL_ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

static KNOWN: LazyLock<RwLock<Secrets>> = LazyLock::new(|| {
    let mut known = Secrets::default();
    for (name, value) in std::env::vars_os() {
        known.add_named(&name.to_string_lossy(), &value.to_string_lossy());
    }
    RwLock::new(known)
});

fn known() -> RwLockReadGuard<'static, Secrets> {
    KNOWN.read().unwrap_or_else(PoisonError::into_inner)
}

fn known_mut() -> RwLockWriteGuard<'static, Secrets> {
    KNOWN.write().unwrap_or_else(PoisonError::into_inner)
}

/// Registers a credential. A placeholder that ordinary text may hold, such as `ollama`, is ignored.
pub fn register(value: &str) {
    known_mut().add(value);
}

/// Registers the login and the keys in each URL of `text`.
pub fn register_url(text: &str) {
    known_mut().add_urls(text);
}

/// Registers the credentials anywhere in `settings`: under a key that names one, in a URL, and in a
/// command, whether that is one text or a list of words.
pub fn register_settings(settings: &Value) {
    known_mut().add_settings("", settings);
}

/// Whether `bytes` hold a secret, plain or escaped.
pub fn is_in(bytes: &[u8]) -> bool {
    known().are_in(bytes)
}

/// Whether a variable is a credential by its name, however short its value, or holds a secret.
pub fn is_credential(name: &str, value: &str) -> bool {
    is_named_credential(name, value) || is_in(value.as_bytes())
}

/// `bytes` with each secret overwritten by as many `x`, so that binary files and URLs stay valid.
pub fn blank(bytes: &[u8]) -> Cow<'_, [u8]> {
    known().replace(bytes, |secret| "x".repeat(secret.len()))
}

/// `text` with `[key]` in place of each secret, for a reader.
pub fn remove(text: &str) -> Cow<'_, str> {
    match known().replace(text.as_bytes(), |_| MARK.to_owned()) {
        Cow::Borrowed(_) => text.into(),
        Cow::Owned(bytes) => String::from_utf8_lossy(&bytes).into_owned().into(),
    }
}

/// As [`remove`], and also without the tokens of common services, which are known by their form. It is
/// for a repository's text that is about to be passed on.
pub fn remove_tokens(text: &str) -> Cow<'_, str> {
    static TOKEN: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("(?-u){}", TOKENS.join("|"))).expect("it is valid"));
    match TOKEN.replace_all(text, MARK) {
        Cow::Borrowed(text) => remove(text),
        Cow::Owned(text) => remove(&text).into_owned().into(),
    }
}

/// `bytes` with a mask in place of each secret, for a file. JSON stays valid, and lines stay lines.
pub fn mask(bytes: &[u8]) -> Cow<'_, [u8]> {
    known().replace(bytes, mask_of)
}

/// Whether `bytes` hold a mask.
pub fn is_masked(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, format!("{MARK}#").as_bytes()).is_some()
}

/// Undoes [`mask`], for the secrets that this process knows.
pub fn unmask(bytes: &[u8]) -> Cow<'_, [u8]> {
    if is_masked(bytes) { known().unmask(bytes).into() } else { bytes.into() }
}

/// `value` as it will be read back from a file of JSON.
pub fn masked<T: Serialize + DeserializeOwned>(value: T) -> serde_json::Result<T> {
    through_json(value, mask)
}

/// `value`, which was read from a file of JSON, as it was before it was written there.
pub fn unmasked<T: Serialize + DeserializeOwned>(value: T) -> serde_json::Result<T> {
    through_json(value, unmask)
}

fn through_json<T: Serialize + DeserializeOwned>(
    value: T,
    edit: fn(&[u8]) -> Cow<'_, [u8]>,
) -> serde_json::Result<T> {
    match edit(&serde_json::to_vec(&value)?) {
        Cow::Borrowed(_) => Ok(value),
        Cow::Owned(json) => serde_json::from_slice(&json),
    }
}

fn mask_of(spelling: &[u8]) -> String {
    format!("{MARK}#{}", &blake3::hash(spelling).to_hex()[..TAG_DIGITS])
}

#[derive(Default)]
struct Secrets {
    /// Each way in which each secret may be written.
    spellings: BTreeSet<String>,
    finder: OnceLock<AhoCorasick>,
}

impl Secrets {
    fn add(&mut self, value: &str) {
        // A patch or a log puts something before each line, so lines are searched for one by one.
        let lines = value.lines().map(str::trim).filter(|line| !line.starts_with("-----"));
        lines.filter(|line| !is_ordinary(line)).for_each(|line| self.insert(line));
    }

    fn add_named(&mut self, name: &str, value: &str) {
        if is_named_credential(name, value) {
            self.add(value);
            // A header's value starts with its scheme.
            ["Bearer ", "Basic ", "Token ", "token "]
                .iter()
                .filter_map(|scheme| value.strip_prefix(scheme))
                .for_each(|key| self.add(key));
        }
        self.add_urls(value);
        // The value may itself be a list of headers.
        let is_name = |name: &str| name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-');
        let headers = value.lines().filter_map(|line| line.split_once(':'));
        for (header, value) in headers.filter(|(name, value)| is_name(name) && !value.contains('$'))
        {
            self.add_named(header, value.trim());
        }
    }

    fn add_settings(&mut self, name: &str, settings: &Value) {
        match settings {
            Value::Object(keys) => {
                keys.iter().for_each(|(name, value)| self.add_settings(name, value));
            }
            Value::Array(items) => {
                for item in items {
                    self.add_settings("", item);
                }
                self.add_command(
                    &items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" "),
                );
            }
            // A reference to a variable is no credential.
            Value::String(text) if !text.contains("${") => {
                self.add_named(name, text);
                self.add_command(text);
            }
            _ => {}
        }
    }

    /// Takes the values out of `NAME=value`, `--name=value`, `--name value` and `Bearer value`.
    fn add_command(&mut self, line: &str) {
        let mut before = "";
        for word in line.split([' ', '\n', '"', '\'']).filter(|word| !word.is_empty()) {
            let is_value = !word.starts_with(['-', '$']);
            match word.split_once('=') {
                _ if before == "Bearer" && is_value => self.add(word),
                _ if before.starts_with("--") && !before.contains('=') && is_value => {
                    self.add_named(before, word);
                }
                Some((name, value)) if !value.starts_with('$') => self.add_named(name, value),
                _ => {}
            }
            before = word;
        }
    }

    fn add_urls(&mut self, text: &str) {
        let decoded = |part| percent_decode_str(part).decode_utf8_lossy();
        for url in
            text.split("://").skip(1).filter_map(|rest| rest.split(char::is_whitespace).next())
        {
            let authority = url.split(['/', '?']).next().unwrap_or(url);
            if let Some((login, _)) = authority.rsplit_once('@') {
                let (user, password) = login.split_once(':').unwrap_or((login, ""));
                // A token may stand in place of the user.
                let secret = if matches!(password, "" | "x-oauth-basic") { user } else { password };
                self.add(secret);
                self.add(&decoded(secret));
                if !password.is_empty() {
                    // Even a short password is no ordinary text beside its user and its host.
                    self.insert(&format!("{login}@"));
                    self.add(&decoded(login));
                }
            }
            let query = url.split_once('?').map_or("", |(_, query)| query);
            for (name, value) in query.split('&').filter_map(|pair| pair.split_once('=')) {
                self.add_named(name, &decoded(value));
            }
        }
    }

    fn insert(&mut self, secret: &str) {
        if is_masked(secret.as_bytes()) {
            return;
        }
        let before = self.spellings.len();
        let in_json = |text: &str| {
            let quoted = Value::from(text).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        };
        let in_url = utf8_percent_encode(secret, URL_ESCAPED).to_string();
        let in_markup = secret
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('"', "&quot;");
        let escaped = [
            secret.to_owned(),
            in_json(secret),
            in_json(secret).replace('/', "\\/"),
            in_url.replace("%2F", "/"),
            in_url,
            in_markup.replace('\'', "&#x27;").replace('/', "&#x2f;"),
            in_markup,
        ];
        // Each of them may in turn be written into a log, which is JSON.
        self.spellings.extend(escaped.into_iter().flat_map(|text| [in_json(&text), text]));
        let encoded = (0..3).map(|before| in_base64(secret, before));
        self.spellings.extend(encoded.filter(|text| text.len() >= 9));
        if self.spellings.len() > before {
            self.finder.take();
        }
    }

    fn finder(&self) -> &AhoCorasick {
        self.finder.get_or_init(|| {
            let finder = AhoCorasick::builder()
                .match_kind(MatchKind::LeftmostLongest)
                .build(&self.spellings);
            finder.expect("credentials are far below the limit of 2^31 states")
        })
    }

    /// With no pattern, the finder would still visit every byte.
    fn are_in(&self, bytes: &[u8]) -> bool {
        !self.spellings.is_empty() && self.finder().is_match(bytes)
    }

    fn replace<'a>(&self, bytes: &'a [u8], with: fn(&[u8]) -> String) -> Cow<'a, [u8]> {
        if !self.are_in(bytes) {
            return bytes.into();
        }
        let mut replaced = Vec::with_capacity(bytes.len());
        self.finder().replace_all_with_bytes(bytes, &mut replaced, |_, found, out| {
            out.extend(with(found).bytes());
            true
        });
        replaced.into()
    }

    fn unmask(&self, bytes: &[u8]) -> Vec<u8> {
        let masks = self.spellings.iter().map(|spelling| mask_of(spelling.as_bytes()));
        let masks = AhoCorasick::new(masks).expect("masks are far below the limit of 2^31 states");
        masks.replace_all_bytes(bytes, &Vec::from_iter(&self.spellings))
    }
}

fn is_named_credential(name: &str, value: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words = || name.split(|c: char| !c.is_ascii_alphanumeric());
    // These two are also the ends of ordinary words.
    let is_telling = matches!(words().next_back(), Some("PASS" | "PAT"))
        || words().any(|word| TELLING.iter().any(|end| word.ends_with(end)));
    let is_pointing = words().next_back().is_some_and(|last| POINTING.contains(&last));
    is_telling && !is_pointing && !(value.starts_with('/') && Path::new(value).exists())
}

/// Whether `value` could be a word, a name or a number in any text, as placeholders for keys are.
fn is_ordinary(value: &str) -> bool {
    let has_digit = value.contains(|c: char| c.is_ascii_digit());
    !value.contains(char::is_alphabetic) || value.len() < if has_digit { 8 } else { 12 }
}

/// The characters of Base64 that `secret` alone decides, when `before` bytes of a group precede it.
fn in_base64(secret: &str, before: usize) -> String {
    let bytes = [&[0; 2][..before], secret.as_bytes()].concat();
    let encoded = STANDARD_NO_PAD.encode(&bytes);
    encoded.get((before * 8).div_ceil(6)..bytes.len() * 8 / 6).unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn removed(variables: &[(&str, &str)], text: &str) -> String {
        let mut secrets = Secrets::default();
        for (name, value) in variables {
            secrets.add_named(name, value);
        }
        let masked = secrets.replace(text.as_bytes(), mask_of);
        assert_eq!(secrets.unmask(&masked), text.as_bytes());
        String::from_utf8(secrets.replace(text.as_bytes(), |_| MARK.into()).into()).unwrap()
    }

    #[test]
    fn a_secret_is_found_however_it_is_escaped() {
        let key = [("npm_config__authToken", r#"p/ss"w&rd\ 0123456789"#)];
        for spelling in [
            key[0].1,
            r#"p/ss\"w&rd\\ 0123456789"#,
            r#"p\/ss\"w&rd\\ 0123456789"#,
            r#"p/ss\\\"w&rd\\\\ 0123456789"#,
            "p%2Fss%22w%26rd%5C%200123456789",
            r"p/ss&quot;w&amp;rd\ 0123456789",
        ] {
            assert_eq!(removed(&key, &format!("<{spelling}>")), "<[key]>");
        }
        for user in ["", ":", "a:", "me:"] {
            let header = removed(&key, &STANDARD_NO_PAD.encode(format!("{user}{}!", key[0].1)));
            assert!(header.contains(MARK) && header.len() < MARK.len() + 8, "{header}");
        }
    }

    #[test]
    fn credentials_are_taken_out_of_urls_and_of_values_with_several_lines() {
        let variables = [
            ("PIP_INDEX_URL", "https://me:pw@a.test/simple https://ghp0123456789@b.test"),
            ("ENDPOINT", "https://u:long%40password@c.test/?v=2&api-key=0123abcd"),
            ("DEPLOY_KEY", "-----BEGIN KEY-----\nMIIEvQIBADANBgkq\nhkiG9w0BAQEFAASC\n"),
            ("HEADERS", "X-Team: payments-2024\nX-Api-Key: header-0001\nCookie: id=header-0002"),
        ];
        let headers = "X-Team: payments-2024\nX-Api-Key: [key]\nCookie: [key]";
        assert_eq!(removed(&variables, variables[3].1), headers);
        let text = "//me:pw@a.test pw ghp0123456789 long@password 0123abcd\n+hkiG9w0BAQEFAASC\n";
        assert_eq!(removed(&variables, text), "//[key]a.test pw [key] [key] [key]\n+[key]\n");
    }

    #[test]
    fn credentials_are_found_in_settings_and_commands() {
        let mut secrets = Secrets::default();
        let settings = serde_json::json!({
            "name": "command:env A_TOKEN=secret-01 agent --api-key 'secret-02' --model not-secret-1",
            "args": ["--auth", "--not-secret-2", "--token=secret-03", "--password", "secret-04"],
            "env": { "MY_KEY": "secret-05", "OTHER_KEY": "${NOT_SECRET_3}" },
            "headers": { "Authorization": "Bearer secret-06" },
            "api_key_env": "NOT_SECRET_4",
        });
        secrets.add_settings("", &settings);
        let left = secrets.replace(settings.to_string().as_bytes(), mask_of).into_owned();
        let left = String::from_utf8(left).unwrap().to_lowercase().replace('_', "-");
        assert!(!left.contains("secret-0") && left.matches("not-secret").count() == 4, "{left}");
    }

    #[test]
    fn placeholders_and_places_are_no_secrets() {
        for (name, value) in [
            ("OPENAI_API_KEY", "ollama"),
            ("OPENAI_API_KEY", "not-needed"),
            ("API_TOKEN", "1000000000000"),
            ("API_KEY", ""),
            ("SSH_KEY_PATH", "keys/id_ed25519"),
            ("GIT_AUTHOR_NAME", "Ada Lovelace 1815"),
            ("REMOTE", "ssh://git@example.test/repository"),
        ] {
            assert_eq!(removed(&[(name, value)], value), value);
        }
    }
}
