//! What SWE-bench instances (Jimenez et al., 2024) write as text: their lists and their patch.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::text::pattern;

/// Whether `text` starts like a list of strings, and not like a name such as `[core] adds`.
pub(super) fn is_list(text: &str) -> bool {
    text.trim().strip_prefix('[').is_some_and(|rest| rest.trim().starts_with(['\'', '"', ']']))
}

/// The strings of a list in JSON, or as Python prints a list or an array, which has no commas.
pub(super) fn list(text: &str) -> Option<Vec<String>> {
    static STRING: LazyLock<Regex> =
        LazyLock::new(|| pattern(r#"'((?:\\.|[^'\\])*)'|"((?:\\.|[^"\\])*)""#));
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\\.|""#));
    let inner = text.trim().strip_prefix('[')?.strip_suffix(']')?;
    let as_json = |found: &Captures| match &found[0] {
        r"\x" => r"\u00".to_owned(),
        r"\'" => "'".to_owned(),
        "\"" => r#"\""#.to_owned(),
        escape => escape.to_owned(),
    };
    let string = |found: Captures| {
        let json = ESCAPE.replace_all(found.extract::<1>().1[0], as_json);
        serde_json::from_str(&format!("\"{json}\"")).ok()
    };
    let is_gap = |gap: &str| gap.chars().all(|c| c == ',' || c.is_whitespace());
    STRING.split(inner).all(is_gap).then(|| STRING.captures_iter(inner).map(string).collect())?
}

/// The files that a unified diff changes, by their names before it. Files that it creates cannot
/// be found in the corpus, so they count only when it changes nothing else.
pub(super) fn changed_files(patch: &str) -> Vec<String> {
    let (mut changed, mut created) = (Vec::new(), Vec::new());
    let mut is_new = false;
    // Inside a hunk, a removed line `-- a/x` looks just like a header.
    let mut old_lines_left = 0_usize;
    for line in patch.lines() {
        if line.starts_with("diff ") {
            old_lines_left = 0;
        } else if let Some(range) = line.strip_prefix("@@ -") {
            let count = range.split(' ').next().and_then(|range| range.split_once(','));
            old_lines_left = count.map_or(1, |(_, count)| count.parse().unwrap_or(0));
        } else if old_lines_left > 0 {
            old_lines_left -= usize::from(!line.starts_with(['+', '\\']));
        } else if let Some(name) = line.strip_prefix("rename from ") {
            changed.push(unquote(name));
        } else if let Some(name) = line.strip_prefix("--- ") {
            is_new = name.starts_with("/dev/null");
            changed.extend((!is_new).then(|| header_path(name, "a/")));
        } else if let Some(name) = line.strip_prefix("+++ ").filter(|_| is_new) {
            created.push(header_path(name, "b/"));
        }
    }
    changed.dedup();
    if changed.is_empty() { created } else { changed }
}

fn header_path(name: &str, prefix: &str) -> String {
    let name = unquote(name.split('\t').next().unwrap_or(name));
    name.strip_prefix(prefix).unwrap_or(&name).to_owned()
}

/// Undoes git's quoting of unusual names, in which other bytes than ASCII are octal escapes.
fn unquote(name: &str) -> String {
    let bytes = ctxlab_sandbox::unquote(name);
    bytes.map_or_else(|| name.to_owned(), |bytes| String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(test)]
mod tests {
    use super::{changed_files, list};

    #[test]
    fn a_list_is_read_as_json_or_python_wrote_it() {
        let names = ["a[1, 2]", "it's \"é\"\n", "b\\c"].map(String::from).to_vec();
        for text in [
            r#"["a[1, 2]", "it's \"\u00e9\"\n", "b\\c"]"#,
            r#"['a[1, 2]', 'it\'s "\xe9"\n', 'b\\c',]"#,
            "['a[1, 2]' \"it's \\\"é\\\"\\n\"\n 'b\\\\c']",
        ] {
            assert_eq!(list(text).as_ref(), Some(&names), "{text}");
        }
        assert_eq!(
            [list("['a', ... 'b']"), list("['a', 'b"), list(r"['\xzz']")],
            [None, None, None]
        );
    }

    #[test]
    fn gold_is_the_files_as_they_were_named_before_the_patch() {
        let created =
            "diff --git a/new.py b/new.py\n--- /dev/null\n+++ b/new.py\n@@ -0,0 +1 @@\n+x\n";
        let others = "diff --git a/a b.sql b/a b.sql\n--- a/a b.sql\t\n+++ b/a b.sql\t\n\
            @@ -1,2 +1 @@\n--- a/comment.sql\n x\n\
            diff --git a/old.py b/moved.py\nrename from old.py\nrename to moved.py\n\
            --- a/old.py\n+++ b/moved.py\n@@ -1 +1 @@\n-x\n+y\n\
            --- \"a/caf\\303\\251.py\"\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n";
        assert_eq!(changed_files(&format!("{created}{others}")), ["a b.sql", "old.py", "café.py"]);
        assert_eq!(changed_files(created), ["new.py"]);
    }
}
