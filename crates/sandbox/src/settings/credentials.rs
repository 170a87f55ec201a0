//! Finds the credentials in package managers' settings, whatever the format of those.

use std::sync::LazyLock;

use ctxlab_io::secrets;
use regex::Regex;

/// A credential by its name, in INI, TOML, YAML or XML.
static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?i)(?:auth|authident|passphrase|password|secret|token)"?\s*(?:=|: |>| ")\s*["']?([^\s"'<,]+)"#;
    Regex::new(pattern).expect("the pattern is valid")
});
static URL_PATH: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"//[^/\s"']+/([^\s"'<,]*)"#).expect("the pattern is valid"));

/// Registers the credentials in `text` as secrets, and tells whether it has any.
pub(super) fn register(text: &str) -> bool {
    secrets::register_url(text);
    let found = find(text);
    for credential in &found {
        secrets::register(credential);
    }
    !found.is_empty() || secrets::is_in(text.as_bytes())
}

fn find(text: &str) -> Vec<&str> {
    let groups = |pattern: &'static Regex| {
        pattern.captures_iter(text).filter_map(|found| Some(found.get(1)?.as_str()))
    };
    let named = groups(&NAMED).filter(|value| !matches!(*value, "true" | "false"));
    // Some registries take their token as a part of the path.
    let parts = groups(&URL_PATH).flat_map(|path| path.split(['/', ':', '?', '=', '&']));
    named.chain(parts.filter(|part| looks_random(part))).collect()
}

/// Tells a token from a name such as `npm-releases-2024`.
fn looks_random(part: &str) -> bool {
    let count = |text: &str, is: fn(&u8) -> bool| text.bytes().filter(is).count();
    let is_mixed = |run: &str| {
        let capitals = count(run, u8::is_ascii_uppercase);
        count(run, u8::is_ascii_digit) > 0 || (4..run.len()).contains(&capitals)
    };
    part.split(['-', '_', '.']).any(|run| run.len() >= 12 && is_mixed(run))
}

#[cfg(test)]
mod tests {
    #[test]
    fn credentials_are_found_in_each_format() {
        for (text, expected) in [
            ("//r.test/npm/:_authToken=abc\nalways-auth=true", "abc"),
            ("npmAuthIdent: 'me:abc'", "me:abc"),
            ("a = { token = \"abc\", url = \"https://r.test/\" }", "abc"),
            ("<password>abc</password>\n<id>central</id>", "abc"),
            ("\"//r.test/:_password\" \"abc\"", "abc"),
            ("registry=https://r.test/canary0123456789/me/", "canary0123456789"),
            ("index-url = https://r.test/QwErTyUiOpAsDfGh/simple", "QwErTyUiOpAsDfGh"),
            ("registry=https://r.test/artifactory/api/npm/npm-releases-2024/", ""),
        ] {
            assert_eq!(super::find(text).join(" "), expected, "{text}");
        }
    }
}
