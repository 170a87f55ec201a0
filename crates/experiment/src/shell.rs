//! The commands in a line that an agent gave its shell.

use std::sync::LazyLock;

use regex::Regex;

/// The words of each simple command in `line`, after the operator that joins it to the one before.
pub(crate) fn simple_commands(line: &str) -> Vec<(&str, Vec<&str>)> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let word = r#"(?:'[^']*'|"(?:\\.|[^"\\])*"|\\[^\n]|>&|&>|[^\s|;&()'"\\])+"#;
        Regex::new(&format!(r"(?s)#[^\n]*|\\\n|(&&|\|\||[|;&\n])|{word}")).expect("it is valid")
    });
    let (mut parts, mut joint, mut words) = (Vec::new(), "", Vec::<&str>::new());
    let mut document = None;
    for token in TOKEN.captures_iter(without_documents(line, &mut document)) {
        let text = token.get_match().as_str();
        if token.get(1).is_none() {
            words.extend(Some(text).filter(|it| !it.starts_with('#') && *it != "\\\n"));
        } else if !words.is_empty() {
            parts.push((std::mem::replace(&mut joint, text), std::mem::take(&mut words)));
        }
    }
    parts.extend((!words.is_empty()).then_some((joint, words)));
    parts.extend(
        document
            .into_iter()
            .flat_map(simple_commands)
            .map(|(joint, words)| (if joint.is_empty() { "\n" } else { joint }, words)),
    );
    parts
}

/// `line` up to the text of its first here-document. What follows that text is put in `rest`.
fn without_documents<'a>(line: &'a str, rest: &mut Option<&'a str>) -> &'a str {
    static START: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"<<-? ?['"]?([A-Za-z_]\w*).*\n"#).expect("it is valid"));
    let Some(start) = START.captures(line) else { return line };
    let (head, text) = line.split_at(start.get_match().end() - 1);
    *rest = text.split_once(&format!("\n{}\n", &start[1])).map(|(_, after)| after);
    head
}
