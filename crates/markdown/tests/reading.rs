//! Texts that a scan of single lines gets wrong.

use ctxlab_markdown::{Block, Markdown, front_matter};

#[track_caller]
fn check(text: &str, expected: &[&str]) {
    for text in [text.to_owned(), text.replace('\n', "\r\n")] {
        let titles = Markdown::parse(&text).lines().filter_map(|(_, block)| match block {
            Block::Heading { title, .. } => Some(title),
            _ => None,
        });
        assert_eq!(titles.collect::<Vec<_>>(), expected, "{text:?}");
    }
}

#[test]
fn code_and_comments_hide_headings_and_end_where_they_should() {
    check("## A\n1. ```sh\n   # make\n   ```\n## B\n```sh\n# make\n```\n", &["A", "B"]);
    check("- item\n  ```\n  never closed\n## B\n", &["B"]);
    check("````md\n```\n# no\n```\n````\n~~~\n```\n# no\n~~~\n# B\n\n    # no\n", &["B"]);
    check("```one line```\n# B\n", &["B"]);
    check("## A\n<!--\n## Old\n\n## Older\n-->\n## B\n<pre>\n\n# no\n</pre>\n", &["A", "B"]);
}

#[test]
fn markdown_goes_on_inside_an_author_s_own_tags_but_not_inside_html() {
    check("<rules>\n## A\n<example a='é'>\n```\nx\n\n```\n</example>\n## B\n</rules>", &["A", "B"]);
    check("<div>\n## no\n</div>\n\n## B\n", &["B"]);
}

#[test]
fn a_rule_underlines_only_a_paragraph() {
    check(
        "* one\n* two\n---\n1. x\n---\n> y\n---\na | b\n-|-\nc | d\n---\nTitle\n---\n",
        &["Title"],
    );
    check("---\n# key\n---\n# A\n\n---\n## B\n---\n## C\n", &["A", "B", "C"]);
    check("+++\n# key\n+++\n> # quoted\n- # listed\n#\n#tag\n", &[]);
}

#[test]
fn a_title_is_as_written() {
    check("# Run `make` *now* ##\nIn C#\n===\n## [a](b)", &["Run `make` *now*", "In C#", "[a](b)"]);
}

#[test]
fn every_line_is_given_with_its_block() {
    let lines: Vec<_> = Markdown::parse("A\n=\n- ~~~\n  é\n  ~~~\r\n\nb").lines().collect();
    let expected = [
        ("A", Block::Heading { level: 1, title: "A" }),
        ("=", Block::Underline),
        ("- ~~~", Block::Fence),
        ("  é", Block::Code),
        ("  ~~~", Block::Code),
        ("", Block::Text),
        ("b", Block::Text),
    ];
    assert_eq!(lines, expected);
}

#[test]
fn blanking_keeps_every_offset() {
    let text = Markdown::parse("# a `é`\n<!--\nb--> c <!--d-->\n\ne `<!--` f <!--g-->.");
    assert_eq!(text.without_comments(), "# a `é`\n    \n     c         \n\ne `<!--` f         .");
    assert_eq!(text.prose(), "# a     \n    \n     c         \n\ne        f         .");
}

#[test]
fn front_matter_needs_both_fences() {
    assert_eq!(front_matter("---\r\na: 1\r\n--- \r\nb", "---"), ("---\r\na: 1\r\n--- \r\n", "b"));
    for text in ["", "---\na\n", "a\n---\nb\n---\n"] {
        assert_eq!(front_matter(text, "---"), ("", text));
    }
}
