//! What a commit's message says: its kind, the issues it closes, and the question in it.

use std::sync::LazyLock;

use regex::Captures;

use crate::text::{is_compound, patterns};

// `(?-u:\b)` keeps the fast engine at work on messages that are not ASCII.
patterns! {
    BOT = r"(?ix) \[bot\] | (^|[\ <._-])(bot|robot|dependabot|renovate|greenkeeper|github-actions
        |pre-commit-ci|weblate|transifex)[\ ]?[<@]";
    REVERT = r"(?i)^(\[[^\]]*\]\s*)?(revert|reapply|back(ed)? ?out)";
    REVERTED_COMMIT = r"(?i)reverts commit ([0-9a-f]{7,64})";
    REVERTED_SUBJECT = r#"(?i)^revert(?:ed|s)? "(.+)""#;
    /// An emoji before a subject, as a picture or by its name.
    EMOJI = r"^(?:[^\p{L}\p{N}\p{P}\x00-\x7F]+\s*|:\w+:\s*)+";
    MERGE = r"(?i)^(merge[ds]? (pull|branch|remote|tag|commit|pr|in|[\w./-]+ into)|auto merge of)(?-u:\b)";
    PULL = r"(?i)\(#(\d+)\)\s*$|^(?:merge pull request|auto merge of) #(\d+)";
    CLOSES = r"(?i)(?-u:\b)(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?)(?: issue| bug)?:? +(?:#|gh-|(https?://\S+)/issues/|([\w.-]+/[\w.-]+)#)(\d+)";
    BUMP = r"(?ix) ^(\S+:\ )? ( (bump|releas|prepar|upgrad|updat|start)\w*\ (.*\ )?(v?\d+\.\d+|dependenc|deps)
        | bump | v?\d+\.\d+\S*$ | version\ v?\d | release$ ) | version\ (bump|number) | bump\w*\ (the\ )?version";
    FORMATTING = r"(?ix-u) ^style[(:] | \b( rustfmt | cargo\ fmt | gofmt | prettier | clang-format | isort | pep-?8
        | re-?format\w* | (code|coding)\ (style|format\w*) | (run|ran|apply|applied)\ black )\b
        | ^(fix\w*\ )?(the\ |some\ )?(formatting|whitespace|indentation|style)\.?$";
    CHORE = r"(?ix-u) ^(docs?|chore|tests?|ci|build|refactor|deps|lint|wip|fixup|squash)[(:!]
        | ^(refactor|clean\ ?up|cleaned|tidy|tidied|renam|simplif|documented|document\ (the|that|how)\b|tests?\ (for|that|case))
        | \b(docs|documentation|tests|test\ ?cases?|(windows|linux|macos|the)\ build|no\ longer\ (used|needed))\.?$
        | ^(fix|correct)\w*\ ([\w-]+\ ){1,3}(tests|type\ check\w*)\b | ^fix\w*\ annotations?\ for | ^correct\w*\ [\w\ ]*\ test$
        | \b( typos? | spelling | misspel\w+ | grammar | wording | docstrings? | javadocs? | rustdoc | doc\ ?(tests?|comments?|links?)
            | lint(s|er|ing)? | clippy | mypy | pyright | flake8 | pylint | eslint | ruff | codeql | changelog | readme
            | automated\ change | codemod | pyupgrade | typing | type\ (hints?|annotations?) | dead\ code | unused | merge\ conflicts? | copyright
            | (compiler?|build|compilation|deprecation)\ (warnings?|errors?|failures?)
            | (review|pr)\ (comments?|feedback) | (previous|last)\ commit | (failing|flaky|broken)\ tests? | test\ failures? )\b
        | ^(fix\w*|correct\w*|updat\w*|improv\w*|add\w*)\ (a\ |the\ |some\ |more\ )?
            ( (tests?|docs|documentation|ci)\b | (build|comments?|warnings?|imports?)(\.?$|\ (in|on|for|with)\b) )";
    FIX = r"(?ix) (?-u:\b)( (bug|hot)?fix(e[sd]|ing)? | bugs? | crash\w* | regression | correct(s|ed|ly)? | prevent\w* | avoid\w*
        | repair\w* | handle[sd]? | resolve[sd]? | wrong\w* | incorrect\w* | broken | panics? | leaks? | overflow | deadlock
        | don't | do\ not | no\ longer | off.by.one | corrig\w+ | arregl\w+ | beh[eo]b\w+ )(?-u:\b) | 修复 | 修正 | 수정 | исправ";
    FEATURE = r"(?i)^(add|support|implement|introduc|provid|expos|document|optimi[sz]|new )|^feat[(:!]";
    /// The type of a conventional commit.
    TYPE = r"(?i)^(fix|feat|perf|refactor|chore|docs?|tests?|ci|build|style)[(:!]";
    /// A release line, a ticket number, a type with its scope, or a subsystem.
    PREFIX = r"(?x) ^(?: \[[^\]]{1,30}\]:?\s* | [A-Z]{2,10}-\d+:?\s+ | (?i:fix\w*|refs|closes)\ \#\d+[^a-z]*?(?:,[^-]*)?\s--?\s+
        | [\w./-]{1,30}!?(?:\([^)]*\))?!?:\s+ )";
    /// A line about the change's paperwork, and not about the fault.
    TRAILER = r"(?ix) ^\W*( [a-z]+(-[a-z]+)*-(by|id|to|on|url|from): | (cc|link|pr|issue|ticket|bug|refs?|see(\ also)?):\ *\S+$
        | thanks?(?-u:\b) | cherry.picked\ from | backport\ of | see\ merge\ request | conflicts: | git-svn-id
        | (regression|bug|follow.up)\ (in|to)\ [0-9a-f]{7} )";
    THANKS = r"(?:(\.) +|, )(?:Many t|[Tt])hanks(?:,| to| for| [A-Z]).*";
    /// A pointer that a reader without the tracker or the history cannot follow.
    REFERENCE = r"(?ix) (?<open>\()? (?: (?-u:\b)(?<lead>(?:from|to|in|by|of|on|with)\ ) | (?-u:\b)(?:this\ +)?(?:should\ )?(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?|addresses|refs?|see(?:\ also)?|for|pr|issue)
            (?:\ issue|\ bug)?:?\ + )?
        (?: (?:[\w.-]+/[\w.-]+)?\#\d+(?-u:\b) | https?://\S+/(?:issues|pull|commit|ticket)/\S+ | (?-u:\b)[0-9a-f]{40}(?-u:\b) ) (?<close>\))?(?<stop>,|\.(?:\ |$))?";
}

/// Words that any message could hold, and that so say nothing of where to look.
const FILLER: &str = "\
    a about actually add added after again all also always an and another any are as at attempt \
    avoid bad be better broken bug bugfix bugs but by call calls can case cases change changed \
    changes check code correct corrected correctly could do don ensure error errors few file fix \
    fixed fixes fixing for from function handle handling have hotfix if improve in instead is \
    issue issues it its just last little logic make may method minor misc more new not now null \
    of on one only oops or other possible pr prevent previous problem problems properly quick \
    regression remove removed return s should small so some stuff t that the thing things this \
    to try tweak up update updated updates use using value values various was we when will wip \
    with work would wrong";

pub(super) fn is_bot(author: &str) -> bool {
    BOT.is_match(author)
}

pub(super) fn subject(message: &str) -> &str {
    let line = message.lines().next().unwrap_or_default().trim();
    &line[EMOJI.find(line).map_or(0, |emoji| emoji.end())..]
}

pub(super) fn is_revert(message: &str) -> bool {
    REVERT.is_match(message) || REVERTED_COMMIT.is_match(message)
}

/// The first seven digits of each commit that `message` reverts, or else the reverted subject.
pub(super) fn reverted(message: &str) -> Vec<&str> {
    let commits = REVERTED_COMMIT.captures_iter(message).filter_map(|found| found.get(1));
    let commits: Vec<&str> = commits.map(|id| &id.as_str()[..7]).collect();
    if commits.is_empty() {
        let quoted = REVERTED_SUBJECT.captures(subject(message)).and_then(|found| found.get(1));
        return quoted.map(|quoted| quoted.as_str()).into_iter().collect();
    }
    commits
}

/// What the author wrote: for a merge, the pull request's title under the generated subject.
pub(super) fn own_words(message: &str) -> &str {
    if MERGE.is_match(message) {
        message.split_once('\n').map_or("", |(_, body)| body.trim())
    } else {
        message
    }
}

/// The pull request that a squash or a merge names in its subject.
pub(super) fn pull_request(message: &str) -> Option<u64> {
    PULL.captures(subject(message))?.iter().skip(1).flatten().next()?.as_str().parse().ok()
}

/// An issue's number and, if it was given by its URL, the address of its repository.
pub(super) type Reference = (u64, Option<String>);

pub(super) fn closed_issues(text: &str) -> impl Iterator<Item = Reference> + '_ {
    CLOSES.captures_iter(text).filter_map(|found| {
        Some((
            found[3].parse().ok()?,
            found.get(1).or(found.get(2)).map(|address| address.as_str().to_owned()),
        ))
    })
}

pub(super) fn is_version_bump(subject: &str) -> bool {
    BUMP.is_match(subject)
}

pub(super) fn is_formatting(subject: &str) -> bool {
    FORMATTING.is_match(subject) || FORMATTING.is_match(without_prefix(subject))
}

pub(super) fn is_chore(subject: &str) -> bool {
    CHORE.is_match(subject) || CHORE.is_match(without_prefix(subject))
}

pub(super) fn is_fix(message: &str) -> bool {
    // Features close issues too, and the words that close one say nothing of the change.
    let subject = subject(message);
    let is_feature = FEATURE.is_match(subject) || FEATURE.is_match(without_prefix(subject));
    FIX.is_match(&REFERENCE.replace_all(subject, "")) || CLOSES.is_match(message) && !is_feature
}

/// What sort of change a message announces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ChangeKind {
    Fix,
    Feature,
    /// Its author expects no change of behaviour.
    Chore,
    Other,
}

impl ChangeKind {
    pub(super) fn of(message: &str) -> Self {
        let subject = subject(message);
        match TYPE.captures(subject).map(|found| found[1].to_ascii_lowercase()).as_deref() {
            Some("fix") => Self::Fix,
            Some("feat") => Self::Feature,
            Some("perf") => Self::Other,
            Some(_) => Self::Chore,
            None if FEATURE.is_match(without_prefix(subject)) => Self::Feature,
            None if is_fix(message) => Self::Fix,
            None if is_chore(subject) || is_formatting(subject) => Self::Chore,
            None => Self::Other,
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Fix => "fix",
            Self::Feature => "feature",
            Self::Chore => "chore",
            Self::Other => "change",
        }
    }
}

fn without_prefix(mut subject: &str) -> &str {
    while let Some(prefix) = PREFIX.find(subject) {
        subject = &subject[prefix.end()..];
    }
    subject
}

/// The message without its paperwork, and without a scope such as `parser:`, which is where the
/// author says which part they changed.
pub(super) fn question(message: &str) -> String {
    let (subject, lines) = (without_prefix(subject(message)), message.lines().skip(1));
    let mut question = String::new();
    // A trailer may wrap, so it takes the rest of its paragraph with it.
    let mut in_trailer = false;
    let body = lines.filter(|line| {
        in_trailer = !line.trim().is_empty() && (in_trailer || TRAILER.is_match(line));
        !in_trailer
    });
    // A squash lists its commits' subjects, each with a scope of its own.
    let title = REFERENCE.replace_all(subject, "");
    let body = body.filter_map(|line| {
        match line.strip_prefix("* ").or(line.strip_prefix("- ")).map(without_prefix) {
            Some(item) if item.trim().eq_ignore_ascii_case(title.trim()) => None,
            Some(item) => Some(format!("{}{item}", &line[..2])),
            None => Some(line.to_owned()),
        }
    });
    for written in std::iter::once(subject.to_owned()).chain(body) {
        let line = REFERENCE.replace_all(&written, stand_in);
        let line = THANKS.replace(&line, "$1");
        // Of a line that was only a reference, punctuation may be left.
        if line.contains(char::is_alphanumeric) || line == written && !line.trim().is_empty() {
            question += line.trim_end();
            question.push('\n');
        } else if !question.ends_with("\n\n") {
            question.push('\n');
        }
    }
    question.trim_start_matches([':', ' ']).trim().trim_end_matches(',').to_owned()
}

/// The replacement for a reference. It is empty, unless a sentence or a bracket would break without
/// it.
fn stand_in(found: &Captures<'_>) -> String {
    let [open, lead, close, stop] = ["open", "lead", "close", "stop"]
        .map(|name| found.name(name).map_or("", |part| part.as_str()));
    if !lead.is_empty() {
        format!("{open}{lead}[link]{close}{stop}")
    } else if open.len() == close.len() {
        String::new()
    } else {
        format!("{open}{close}")
    }
}

/// Whether `question` has fewer than `enough` distinct words that could help to find a file.
pub(super) fn is_vague(question: &str, enough: usize) -> bool {
    static FILLERS: LazyLock<Vec<&str>> = LazyLock::new(|| FILLER.split_whitespace().collect());
    let mut seen = Vec::new();
    let mut count = 0;
    for written in question.split(|c: char| !c.is_alphanumeric() && c != '_') {
        let word = written.to_lowercase();
        if count >= enough {
            break;
        }
        if word.contains(char::is_alphabetic) && !FILLERS.contains(&&*word) && !seen.contains(&word)
        {
            // Chinese and Japanese have no spaces, and about two characters to the word.
            count += (word.chars().filter(|&c| c >= '\u{3040}').count() / 2).max(1);
            // An identifier can be searched for, and is worth two words.
            count += usize::from(is_compound(written));
            seen.push(word);
        }
    }
    question.is_empty() || count < enough
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_loses_scopes_references_and_trailers() {
        for (message, expected) in [
            ("fix(money): round half to even (#12)", "round half to even"),
            (
                "[4.2.x] Fixed #1, Refs #2 -- Kept the sign.\n\nThanks to all\nwho helped.",
                "Kept the sign.",
            ),
            (
                "io/net: keep the port\n\nIt was lost.\n\nFixes #3\nSigned-off-by: T",
                "keep the port\n\nIt was lost.",
            ),
            ("Kept the sign.  This fixes #4.", "Kept the sign."),
            ("Fixed #4: kept the sign. Thanks to all.", "kept the sign."),
            ("Default to `.` and not\n`-`.", "Default to `.` and not\n`-`."),
            (
                "Keep the sign (a regression in #3), fixes #4",
                "Keep the sign (a regression in [link])",
            ),
            (
                "Keep the sign\n\nFixes #4. Follows on from #3.",
                "Keep the sign\n\nFollows on from [link].",
            ),
            (
                "money: keep the sign (#5)\n\n* money: Keep the sign\n\n* fix(tax): round once",
                "keep the sign\n\n* round once",
            ),
            ("fix!(money, tax): keep the sign", "keep the sign"),
            ("Keep the sign (closes #4)", "Keep the sign"),
            ("SHOP-12 Keep {{ braces }} and $(this)", "Keep {{ braces }} and $(this)"),
        ] {
            assert_eq!(question(message), expected);
        }
    }

    #[test]
    fn a_chores_words_do_not_condemn_a_real_fix() {
        for subject in [
            "Fix date format in invoices",
            "Fix comment parsing after a doctype",
            "Fix version comparison for 1.10",
            "Release the lock when a write fails",
            "Fix whitespace being lost in titles",
        ] {
            assert!(
                !(is_chore(subject) || is_formatting(subject) || is_version_bump(subject)),
                "{subject}"
            );
        }
        assert!(is_chore("Fix typo in the greeting") && is_chore("core: fix tests"));
        for subject in ["🧪 test: cover refunds", "♻️refactor(tax): split", ":memo: docs: fix it"]
        {
            assert_eq!(ChangeKind::of(subject), ChangeKind::Chore, "{subject}");
        }
        assert!(is_version_bump("Bump serde from 1.0.1 to 1.0.2") && is_version_bump("v1.2.0"));
        assert!(is_formatting("Fix formatting") && is_formatting("Run cargo fmt"));
    }

    #[test]
    fn general_words_make_a_vague_question() {
        assert!(is_vague("Check return values to avoid a possible null", 1));
        assert!(
            is_vague("Emit the correct date", 4)
                && !is_vague("Emit the correct date in send_file", 4)
        );
    }

    #[test]
    fn bots_are_told_from_people() {
        assert!(
            is_bot("dependabot[bot] <x@example.invalid>")
                && is_bot("Release Bot <r@example.invalid>")
        );
        assert!(!is_bot("Abbot <abbot@example.invalid>"));
    }

    #[test]
    fn a_reference_keeps_the_repository_that_it_names() {
        assert_eq!(
            closed_issues("Fixes #4, fixes other/repo#5, see #6").collect::<Vec<_>>(),
            [(4, None), (5, Some("other/repo".into()))]
        );
    }
}
