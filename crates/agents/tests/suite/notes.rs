use std::collections::BTreeMap;

use ctxlab_agents::{Notes, is_agent_file};
use ctxlab_runner::{Mark, ModelSpec};
use ctxlab_sandbox::Template;

type Files<'a> = &'a [(&'a str, &'a str)];

fn read(agent: &str, files: Files, named: &[&str]) -> Notes {
    let files: BTreeMap<_, _> = files.iter().copied().collect();
    let read = |path: &str| Ok(files.get(path).map(|text| text.as_bytes().to_vec()));
    let named: Vec<String> = named.iter().map(|&path| path.into()).collect();
    Notes::read(&ModelSpec::named(agent), files.keys().copied(), read, &named).unwrap()
}

#[track_caller]
fn check(agent: &str, files: Files, placed: Files) -> Notes {
    let notes = read(agent, files, &[]);
    let found = notes.files().iter().map(|(path, bytes)| (&**path, str::from_utf8(bytes).unwrap()));
    assert_eq!(found.collect::<Vec<_>>(), placed, "{agent}: {files:?}");
    assert!(notes.files().keys().all(|path| is_agent_file(path)));
    notes
}

#[test]
fn agent_files_are_known_at_any_depth() {
    let agents = "AGENTS.md agents.md a/AGENTS.override.md a/b/CLAUDE.local.md .claude a/.claude/x/y \
        .mcp.json opencode.json .agents/skills/s/SKILL.md .codex/config.toml .github/copilot-instructions.md";
    assert_eq!(agents.split(' ').find(|path| !is_agent_file(path)), None);
    let ordinary = "README.md docs/agents.md MY-AGENTS.md AGENTS.md.j2 src/claude/x.py my.claude/x";
    assert_eq!(ordinary.split(' ').find(|path| is_agent_file(path)), None);
}

#[test]
fn every_layout_gives_every_agent_the_text_once() {
    let layouts: [Files; 9] = [
        &[("AGENTS.md", "Use tabs.")],
        &[("CLAUDE.md", "Use tabs.")],
        &[(".claude/CLAUDE.md", "Use tabs.")],
        &[("Agents.md", "\u{feff}Use tabs.\r\n")],
        &[("AGENTS.md", "Use tabs."), ("CLAUDE.md", "@AGENTS.md\n")],
        &[("AGENTS.md", "Use tabs.\n"), ("CLAUDE.md", "AGENTS.md")],
        &[("AGENTS.md", "CLAUDE.md"), ("CLAUDE.md", "Use tabs.\n")],
        &[("AGENTS.md", "Use tabs.\n"), ("CLAUDE.md", "Use tabs.")],
        &[("AGENTS.md", "docs/ai.md"), ("CLAUDE.md", "@./AGENTS.md"), ("docs/ai.md", "Use tabs.")],
    ];
    for layout in layouts {
        for (agent, file) in
            [("claude-code", "CLAUDE.md"), ("codex", "AGENTS.md"), ("opencode", "AGENTS.md")]
        {
            let notes = check(agent, layout, &[(file, "Use tabs.\n")]);
            assert_eq!(
                notes.expect().iter().map(|mark| &*mark.text).collect::<Vec<_>>(),
                ["Use tabs."]
            );
            let is_foreign = matches!(
                (agent, layout),
                ("codex", [("CLAUDE.md", _)]) | ("codex" | "opencode", [(".claude/CLAUDE.md", _)])
            );
            let remarks = notes.remarks().iter().map(|it| it.contains("would not load"));
            assert_eq!(
                remarks.collect::<Vec<_>>(),
                Vec::from_iter(is_foreign.then_some(true)),
                "{agent}: {layout:?}"
            );
        }
        check("command:x", layout, &[("AGENTS.md", "Use tabs.\n"), ("CLAUDE.md", "Use tabs.\n")]);
    }
}

#[test]
fn an_agent_loads_its_own_file_and_is_told_of_the_other() {
    let files = [("AGENTS.md", "For all.\n"), ("CLAUDE.md", "For Claude.\n")];
    let notes = check("claude-code", &files, &files);
    assert_eq!(notes.text(), "For Claude.\n");
    assert_eq!(notes.remarks(), ["The agent does not load AGENTS.md."]);
    assert_eq!(check("codex", &files, &files).text(), "For all.\n");
    assert_eq!(read("claude-code", &files, &["AGENTS.md", "GEMINI.md"]).text(), "For all.\n");
    let files = [("AGENTS.md", "Old."), ("AGENTS.override.md", "New.")];
    check("codex", &files, &[("AGENTS.md", "New.\n")]);
}

#[test]
fn imports_are_followed_outside_code_and_comments_and_only_once() {
    let root = "See @docs/a.md, `@docs/c.md` and me@docs/c.md.\n<!-- @docs/c.md -->\n```\n@docs/c.md\n```\n@../x.md";
    let files = [
        ("CLAUDE.md", root),
        ("docs/a.md", "---\ntitle: a\n---\nA\n@b\\ c.md#top\n@../CLAUDE.md"),
        ("docs/b c.md", "B\n@a.md"),
        ("docs/c.md", "C"),
    ];
    let joined = format!("{}\n\nA\n\nB\n", root.replacen('@', "", 1));
    check("codex", &files, &[("AGENTS.md", &joined)]);
}

#[test]
fn a_fence_in_a_list_hides_only_its_own_imports() {
    let root = "1. ```sh\n   @a.md\n\n   ```\n\n@b.md";
    let files = [("AGENTS.md", root), ("a.md", "A"), ("b.md", "B")];
    check("codex", &files, &[("AGENTS.md", &(root.replace("@b.md", "B") + "\n"))]);
}

#[test]
fn ordinary_files_stay_as_the_tasks_commit_has_them() {
    let today = [
        ("CLAUDE.md", "@README.md\n@docs/style.md\nRead [this](docs/new.md) and `docs/old.md`."),
        ("README.md", "The bug is fixed."),
        ("docs/new.md", "New page."),
        ("docs/old.md", "Rewritten."),
        ("docs/style.md", "Style, as in @../src/fix.py"),
        ("src/fix.py", "fixed = True"),
    ];
    let old = ["README.md", "docs/old.md", "docs/style.md", "AGENTS.md", "src/.claude/rules/r.md"];
    let task =
        old.iter().fold(Template::default(), |task, path| task.with_file(path, "old").unwrap());
    let files = |notes: &Notes| {
        let template = notes.apply(&task).unwrap();
        let text = |path: &str| String::from_utf8(template.read(path).unwrap().unwrap()).unwrap();
        template.paths().map(|path| format!("{path}: {}", text(&path))).collect::<Vec<_>>()
    };
    let treated = [
        "CLAUDE.md: @README.md\n\nRead [this](docs/new.md) and `docs/old.md`.\n\nStyle, as in @src/fix.py\n",
        "README.md: old",
        "docs/new.md: New page.",
        "docs/old.md: old",
        "docs/style.md: old",
    ];
    assert_eq!(files(&read("claude-code", &today, &[])), treated);
    assert_eq!(files(&Notes::default()), [treated[1], treated[3], treated[4]]);
}

#[test]
fn nested_files_and_scoped_rules_are_placed_but_not_expected() {
    let scoped = "---\npaths: [\"web/**\"]\n---\nScoped.\n";
    let files = [
        (".claude/rules/always.md", "Always.\n"),
        (".claude/rules/web.md", scoped),
        (".claude/settings.json", "{}"),
        (".claude/skills/s/AGENTS.md", "Of a skill."),
        ("CLAUDE.md", "Root.\n"),
        ("web/AGENTS.md", "@../CLAUDE.md\nNested."),
    ];
    let notes = check("claude-code", &files[..3], &files[..2]);
    assert_eq!(notes.text(), "Always.\n");
    let notes = check("claude-code", &files, &[files[0], files[1], files[4], files[5]]);
    let names = |marks: Vec<Mark>| marks.into_iter().map(|mark| mark.name).collect::<Vec<_>>();
    assert_eq!(names(notes.expect()), ["CLAUDE.md", ".claude/rules/always.md"]);
    assert_eq!(names(notes.forbid(&Notes::default())).len(), 3);
    let placed = [("AGENTS.md", "Root.\n\nAlways.\n\nScoped.\n"), ("web/AGENTS.md", "Nested.\n")];
    check("opencode", &files, &placed);
}

#[test]
fn marks_hold_only_what_the_agent_passes_on() {
    let text =
        "---\nkey: value\n---\n<!--\nHidden.\n-->\nShown here. <!-- aside -->\n***\n`<!--` too";
    let spec = ModelSpec::named("claude-code");
    let notes = Notes::from_text(&spec, "mine/notes.txt", text).unwrap();
    assert_eq!(notes.expect(), [Mark::new("notes.txt", "Shown here.\n` too")]);

    let long = read("codex", &[("AGENTS.md", &"é".repeat(20_000))], &[]);
    assert_eq!(long.expect()[0].text.len(), 32 << 10);
    assert_eq!(long.remarks(), ["The agent loads only 32768 of the 40001 bytes of AGENTS.md."]);
}

#[test]
fn an_arm_is_forbidden_only_the_lines_that_its_own_notes_lack() {
    let [old, new] =
        ["Same.\nOld.", "Same.\nNew."].map(|text| read("codex", &[("AGENTS.md", text)], &[]));
    assert_eq!(new.forbid(&old), [Mark::new("AGENTS.md", "New.")]);
    assert_eq!(new.forbid(&new), []);
}

#[test]
fn broken_links_and_huge_files_end_cleanly() {
    assert!(
        read("codex", &[("AGENTS.md", "CLAUDE.md"), ("CLAUDE.md", "AGENTS.md")], &[]).is_empty()
    );
    assert!(read("codex", &[("AGENTS.md", " \n")], &[]).is_empty());
    let error = Notes::from_text(&ModelSpec::named("codex"), "big.md", &"x ".repeat(1 << 20));
    assert!(error.unwrap_err().to_string().starts_with("big.md: an instruction file may have"));
}

#[test]
fn an_agent_loads_only_what_it_would_load_by_itself() {
    let nested = [("CLAUDE.md", "Root.\n"), ("till/AGENTS.md", "Nested.\n")];
    assert_eq!(
        check("claude-code", &nested, &nested).remarks(),
        ["The agent does not load till/AGENTS.md."]
    );
    assert_eq!(read("opencode", &[("CONTEXT.md", "Cents.\n")], &[]).text(), "Cents.\n");
    let both = read("opencode", &[("AGENTS.md", "Be brief.\n"), ("CONTEXT.md", "Cents.\n")], &[]);
    assert!(both.text() == "Be brief.\n" && both.files().contains_key("CONTEXT.md"));
}

#[test]
fn settings_with_comments_name_their_servers_and_what_is_untested() {
    let text = "\u{feff}{\r\n// Ours\r\n\"mcp\": {\"docs\": {}}, \"plugin\": [\"a\",],\r\n}";
    for file in ["opencode.json", "opencode.jsonc", ".opencode/opencode.jsonc"] {
        let source = Template::default().with_file(file, text).unwrap();
        let spec = ModelSpec::named("opencode");
        let notes = read("opencode", &[], &[]).with_configuration(&spec, &source).unwrap();
        assert_eq!(notes.servers(), ["docs"]);
        assert!(notes.untested()[0].starts_with(&format!("`plugin` in {file} is not tested")));
    }
}
