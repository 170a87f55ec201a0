//! `edit`: an exact replacement, in the run's own copy of a file.

use ctxlab_corpus::Corpus;
use ctxlab_runner::{ToolError, ToolOutput, Workspace};
use serde_json::{Value, json};

use super::{Builtin, text};

pub(super) fn tool() -> Builtin {
    let about = "Replace the one place in a file where the text old occurs with the text new. \
        An empty old creates a file.";
    let definition = super::define(
        "edit",
        about,
        &[("path", "string"), ("old", "string"), ("new", "string")],
        3,
    );
    Builtin {
        definition,
        call: Box::new(call),
        ask: |path, word| json!({ "path": format!("{path}.probe"), "old": "", "new": word }),
        shows: |output, _| output.edited.len() == 1,
    }
}

fn call(arguments: &Value, workspace: &mut Workspace) -> Result<ToolOutput, ToolError> {
    let path = super::path(arguments)?;
    let old = text(arguments, &["old", "old_string", "old_str"])?;
    let new = text(arguments, &["new", "new_string", "new_str"])?;
    let content = if old.is_empty() {
        check_new_file(&path, workspace.corpus())?;
        new.to_owned()
    } else {
        replace(&workspace.read(&path)?, old, new)?
    };
    if let Some(name) = workspace.encoding(&path)
        && let Some(lacking) = unwritable(new, name)
    {
        let problem = format!("`{path}` is stored as {name}, which has no `{lacking}`");
        return Err(ToolError::Usage(problem));
    }
    workspace.write(&path, content);
    Ok(ToolOutput { edited: vec![path.clone()], ..ToolOutput::new(format!("edited {path}")) })
}

/// The first character of `text` that the encoding called `name` lacks.
fn unwritable(text: &str, name: &str) -> Option<char> {
    let encoding = encoding_rs::Encoding::for_label(name.as_bytes())?;
    text.chars().find(|c| !c.is_ascii() && encoding.encode(c.encode_utf8(&mut [0; 4])).2)
}

fn replace(content: &str, old: &str, new: &str) -> Result<String, ToolError> {
    // `read` shows no carriage returns, so the model cannot know to type them.
    let crlf = |text: &str| text.replace("\r\n", "\n").replace('\n', "\r\n");
    let is_hidden = !old.contains('\r');
    let old = if is_hidden && content.contains(&crlf(old)) { crlf(old) } else { old.to_owned() };
    match content.matches(&old).count() {
        1 => {
            // The new text gets the ending of the line that it starts in, or else of the one before.
            let at = content.find(&old).unwrap_or(0);
            let end = content[at..].find('\n').map(|end| at + end).or(content.rfind('\n'));
            let is_crlf = is_hidden && end.is_some_and(|end| content[..end].ends_with('\r'));
            Ok(content.replacen(&old, &if is_crlf { crlf(new) } else { new.to_owned() }, 1))
        }
        0 => Err(ToolError::Usage("`old` is not in the file; copy it without line numbers".into())),
        times => Err(ToolError::Usage(format!("`old` occurs {times} times; give more of it"))),
    }
}

/// Edits may later be written into a checkout, so a new file needs a place there.
fn check_new_file(path: &str, corpus: &Corpus) -> Result<(), ToolError> {
    let within = |inner: &str, outer: &str| {
        inner.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let files = corpus.files().iter().map(ctxlab_corpus::File::path);
    let mut taken = files.chain(corpus.omitted().iter().map(|entry| &*entry.path));
    let repos = corpus.repos();
    let problem = if taken.any(|other| within(other, path) || within(path, other)) {
        "something is there already; to change a file, give the text `old`"
    } else if path.is_empty() || path.split('/').any(|part| part.eq_ignore_ascii_case(".git")) {
        "that is no place for a file"
    } else if repos.len() > 1 && !repos.iter().any(|repo| within(path, repo.name())) {
        "a path starts with its repository's name"
    } else {
        return Ok(());
    };
    Err(ToolError::Usage(format!("cannot create `{path}`: {problem}")))
}
