//! Thinking that a server leaves in a reply's text, in the markup of each family of models.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

/// A model uses one or two names for its tags. Each further name would cost a pass over the reply.
const MAX_TAGS: usize = 16;
/// Each quotation of a mark costs such a pass too.
const MAX_QUOTATIONS: usize = 256;

/// Tags around a block of thinking: `<think>`, or a maker's own form of it such as `<seed:think>`,
/// `<ifm|think_fast>` or `<think:opensource>`. The group is the tag's name.
static TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"</?((?:\w+[:|_])?think(?:ing)?(?:[_:]\w+)?)>").expect("the pattern is a constant")
});

/// Other marks that open and close a block of thinking. A chat template may open the block itself,
/// and a reply that was cut may never close it.
const BLOCKS: [(&str, &str); 9] = [
    ("[unused16]", "[unused17]"),
    ("<ctrl1>", "<ctrl2>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|>"),
    ("<|channel>", "<channel|>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
];

/// Open `WebUI` ends its thinking with this tag, which ordinary answers hold too.
const HTML_END: &str = "</details>";

/// Marks that an answer could hold for other reasons. They open a block only at a reply's start.
const PREAMBLES: [(&str, &str); 8] = [
    ("<thought>", "</thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<|think|>", "<|content|>"),
    ("<details type=\"reasoning\"", HTML_END),
    ("Here is my thought process:", "Here is my response:"),
    ("Here's my thought process:", "Here's my response:"),
    ("Here are my reasoning steps:", "[BEGIN FINAL RESPONSE]"),
    ("Thinking...\n", "...done thinking."),
];

/// Marks around the answer that follows such a block.
const WRAPPERS: [(&str, &str); 6] = [
    ("<answer>", "</answer>"),
    ("<|START_RESPONSE|>", "<|END_RESPONSE|>"),
    ("<|open|>response<|sep|>", "<|close|>response<|sep|>"),
    ("<|begin_of_solution|>", "<|end_of_solution|>"),
    ("<response>", "</response>"),
    ("", "[END FINAL RESPONSE]"),
];

/// What a reply says, and what it thought.
pub fn split(content: &str) -> (String, String) {
    let mut thinking = String::new();
    let mut said = without_messages(content.trim(), &mut thinking)
        .unwrap_or_else(|| without_channels(content.trim(), &mut thinking));
    for (open, close) in PREAMBLES {
        let opened =
            said.strip_prefix(open).map(|rest| rest.split_once(close).unwrap_or((rest, "")));
        // A program may print a line such as "Thinking..." and then simply answer.
        let opened = opened.filter(|(_, rest)| !rest.is_empty() || !open.ends_with('\n'));
        let unopened = || {
            let at = find(&said, close).filter(|_| {
                !said.contains(open) && close.ends_with(['>', ']']) && close != HTML_END
            });
            at.map(|at| (&said[..at], &said[at + close.len()..]))
        };
        if let Some((thought, rest)) = opened.or_else(unopened) {
            thinking += thought;
            said = rest.trim().to_owned();
        }
    }
    for (open, close) in marks(&said) {
        said = without_blocks(&said, &open, &close, &mut thinking);
    }
    let unwrapped = WRAPPERS.iter().find_map(|(open, close)| {
        Some(said.strip_prefix(open)?.split_once(close)?.0).filter(|_| !thinking.is_empty())
    });
    (unwrapped.unwrap_or(&said).trim().to_owned(), thinking.trim().to_owned())
}

/// Whether `content` closes a block of thinking that it never opened. Its chat template then opens
/// the block in the prompt.
pub fn starts_in_thought(content: &str) -> bool {
    let is_unopened = |(open, close): &(String, String)| {
        find(content, close).is_some_and(|end| find(&content[..end], open).is_none())
    };
    marks(content).iter().any(is_unopened)
}

/// The opening and closing marks that `text` may use.
fn marks(text: &str) -> Vec<(String, String)> {
    let names: BTreeSet<&str> =
        TAG.captures_iter(text).map(|tag| tag.extract::<1>().1[0]).collect();
    let tags = names.iter().take(MAX_TAGS).map(|name| (format!("<{name}>"), format!("</{name}>")));
    tags.chain(BLOCKS.map(|(open, close)| (open.into(), close.into()))).collect()
}

/// Reads a reply that is a series of messages, each marked as thinking or not, as Muse and Inkling
/// write them. It is `None` unless the first message is thinking.
fn without_messages(text: &str, thinking: &mut String) -> Option<String> {
    static HEADER: LazyLock<Regex> = LazyLock::new(|| {
        let muse = r"(?:<\|start\|>assistant)? ?to=(self|user|commentary)<\|message\|>";
        let inkling = r"(?:<\|message_model\|>)?<\|content_(thinking|text)\|>";
        let end = r"<\|(?:eom|eot|end_message|content_model_end_sampling)\|>";
        Regex::new(&format!("{muse}|{inkling}|{end}")).expect("the pattern is a constant")
    });
    let is_thought = |header: &str| header.contains("=self") || header.contains("thinking");
    HEADER.find(text).filter(|first| first.start() == 0 && is_thought(first.as_str()))?;
    let mut said = String::new();
    for (header, body) in HEADER.find_iter(text).zip(HEADER.split(text).skip(1)) {
        *if is_thought(header.as_str()) { &mut *thinking } else { &mut said } += body;
    }
    Some(said)
}

/// Where `mark` is first used, and not merely talked about.
fn find(text: &str, mark: &str) -> Option<usize> {
    let mut places = text.match_indices(mark).map(|(at, _)| at).take(MAX_QUOTATIONS);
    places.find(|&at| !is_quoted(&text[..at], &text[at + mark.len()..]))
}

/// Whether a block of code, a span of code or a string opens in `before` and closes in `after`.
fn is_quoted(before: &str, after: &str) -> bool {
    const FENCE: &str = "```";
    let is_open = |text: &str, quote: &str| text.matches(quote).count() % 2 == 1;
    let is_open_in =
        |line: Option<&str>, quote| is_open(&line.unwrap_or("").replace(FENCE, ""), quote);
    let encloses = |quote| {
        is_open_in(before.rsplit('\n').next(), quote) && is_open_in(after.lines().next(), quote)
    };
    // Apostrophes cannot be counted, so a single quote must touch the mark.
    before.ends_with('\'') && after.starts_with('\'')
        || encloses("`")
        || encloses("\"")
        || is_open(before, FENCE) && is_open(after, FENCE)
}

fn without_blocks(mut rest: &str, open: &str, close: &str, thinking: &mut String) -> String {
    let mut said = String::new();
    loop {
        let end = find(rest, close);
        let start = find(&rest[..end.unwrap_or(rest.len())], open);
        if start.is_none() && end.is_none() {
            return (said + rest).trim().to_owned();
        }
        said += &rest[..start.unwrap_or(0)];
        *thinking += &rest[start.map_or(0, |at| at + open.len())..end.unwrap_or(rest.len())];
        rest = end.map_or("", |end| &rest[end + close.len()..]);
    }
}

/// Reads the Harmony format of gpt-oss, in which only the `final` channel is said. A server may have
/// removed the special tokens, which leaves the names of the role and the channel run together.
fn without_channels(text: &str, thinking: &mut String) -> String {
    static BARE: LazyLock<Regex> = LazyLock::new(|| {
        let first = r"\Aanalysis([A-Z][a-z']*\s|(?s:.*?)assistant(?:commentary|analysis))";
        Regex::new(first).expect("the pattern is a constant")
    });
    static BARE_CALL: LazyLock<Regex> = LazyLock::new(|| {
        let call = r"(?s)\A(analysis.*?)assistant(?:commentary|analysis) to=functions\.([\w-]+?) ?(?:json|code)?(\{.*\})\z";
        Regex::new(call).expect("the pattern is a constant")
    });
    if let Some(first) = find(text, "<|channel|>") {
        *thinking += text[..first].trim_end_matches("<|start|>assistant");
        let mut said = String::new();
        for part in text[first..].split("<|channel|>").skip(1) {
            let (header, body) = part.split_once("<|message|>").unwrap_or(("", part));
            let ends = ["<|end|>", "<|return|>", "<|call|>", "<|start|>"];
            let end = ends.iter().filter_map(|end| body.find(end)).min();
            let body = &body[..end.unwrap_or(body.len())];
            if let Some((_, tool)) = header.split_once("to=functions.") {
                let tool = tool.split([' ', '<']).next().unwrap_or(tool);
                said += &call(tool, body);
            } else {
                *if header.starts_with("final") { &mut said } else { &mut *thinking } += body;
            }
        }
        return said;
    }
    let called = BARE_CALL.captures(text).map(|found| found.extract().1);
    let (thought, said) = match (find(text, "assistantfinal"), called) {
        (Some(at), _) => (&text[..at], text[at + "assistantfinal".len()..].to_owned()),
        (None, Some([thought, tool, arguments])) => (thought, call(tool, arguments)),
        _ if BARE.is_match(text) => (text, String::new()),
        _ => ("", text.to_owned()),
    };
    *thinking += thought.strip_prefix("analysis").unwrap_or(thought);
    said
}

/// A tool call, in the form in which it is read from a reply's text.
fn call(tool: &str, arguments: &str) -> String {
    format!(r#"{{"name": "{tool}", "arguments": {arguments}}}"#)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(content: &str, said: &str, thought: &str) {
        assert_eq!(split(content), (said.into(), thought.into()), "{content}");
    }

    #[test]
    fn a_block_may_be_whole_unopened_or_unclosed() {
        let tags = "<think> <thinking> <seed:think> <mm:think> <longcat_think> <ernie:think> \
            <ifm|think_faster> <think:opensource>";
        assert_eq!(marks(tags).len(), 8 + BLOCKS.len());
        for (open, close) in marks(tags) {
            assert!(starts_in_thought(&format!("b.py?{close}a.py")));
            assert!(!starts_in_thought(&format!("{open}b.py?{close}a.py")));
            check(&format!("{open}b.py?{close}\na.py"), "a.py", "b.py?");
            check(&format!("b.py?{close}a.py"), "a.py", "b.py?");
            check(&format!("{open}b.py?"), "", "b.py?");
            check(&format!("a.py {open}b.py?{close}it is"), "a.py it is", "b.py?");
        }
        for (open, close) in PREAMBLES {
            check(&format!("{open} b.py? {close} a.py"), "a.py", "b.py?");
        }
        check("b.py?</thought>a.py", "a.py", "b.py?");
        check("<|START_THINKING|>b?<|END_THINKING|><|START_RESPONSE|>a<|END_RESPONSE|>", "a", "b?");
    }

    #[test]
    fn only_harmony_s_final_channel_is_said() {
        let analysis = "<|channel|>analysis<|message|>b.py?<|end|><|start|>assistant<|channel|>";
        check(&format!("{analysis}final<|message|>a.py<|return|>"), "a.py", "b.py?");
        check(analysis, "", "b.py?");
        let call = "commentary to=functions.list <|constrain|>json<|message|>{}<|call|>";
        check(&format!("{analysis}{call}"), r#"{"name": "list", "arguments": {}}"#, "b.py?");
        check("analysisb.py?assistantfinala.py", "a.py", "b.py?");
        check("analysisMaybe b.py", "", "Maybe b.py");
        let bare = "analysisb.py?assistantcommentary to=functions.list json{}";
        check(bare, r#"{"name": "list", "arguments": {}}"#, "b.py?");
    }

    #[test]
    fn thinking_may_end_in_code_and_its_answer_start_with_code() {
        let thoughts = ["`b.py`", "```\nb.py\n```", "```\nb.py", "it's \"b.py\""];
        for thought in thoughts {
            for answer in ["a.py", "`a.py`", "```\na.py\n```", "it's \"a.py\""] {
                check(&format!("<think>{thought}</think>{answer}"), answer, thought);
                check(&format!("{thought}</think>{answer}"), answer, thought);
                check(&format!("analysis{thought}assistantfinal{answer}"), answer, thought);
            }
        }
    }

    #[test]
    fn a_message_that_is_marked_as_thinking_is_not_said() {
        let muse =
            " to=self<|message|>b.py?<|eom|><|start|>assistant to=user<|message|>a.py<|eot|>";
        check(muse, "a.py", "b.py?");
        let inkling = "<|content_thinking|>b.py?<|end_message|><|message_model|><|content_text|>";
        check(&format!("{inkling}a.py<|end_message|>"), "a.py", "b.py?");
        check("<|content_thinking|>b.py?", "", "b.py?");
    }

    #[test]
    fn an_answer_may_speak_of_marks() {
        for answer in [
            "a.py strips `<think>` tags and `<|channel|>`",
            "a.xml has <reasoning>why</reasoning> in it",
            "analysis.py does it",
            "a.rs returns Vec<Thinker> from <rethink>",
            "analysisService.ts does it",
            "Thinking...\na.py",
            "a.py has:\n```python\nre.sub(r'.*</think> ', '', text)\n```",
            "a.py calls split(\"</think>\") and split('</think>') and `strip(</think>)`",
            "a.html has a stray </details> in it",
        ] {
            check(answer, answer, "");
        }
    }
}
