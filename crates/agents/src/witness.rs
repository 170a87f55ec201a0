//! Whether a run's context reached its model, judged from the requests that the proxy saw.

use std::collections::{BTreeMap, HashSet};

use ctxlab_runner::{Delivery, Error, Mark, McpServer, Request, Skill, Step};
use walkdir::WalkDir;

use crate::agent::Agent;
use crate::is_agent_file;
use crate::proxy::Shown;

const MCP: &str = "mcp:";
const SKILL: &str = "skill:";

/// A line with fewer characters than this may occur inside any text by chance.
const DISTINCT_LINE: usize = 16;
/// A part of a file has leaked if it has this many characters and is a quarter of the file.
const SMALL_LEAK: usize = 64;
/// A part of this size has leaked, however long the file is.
const LARGE_LEAK: usize = 400;
/// The lines with which Claude Code's `/init` opens a file. Dependencies bring them along too.
const GENERATED: [&str; 2] = [
    "# CLAUDE.md",
    "This file provides guidance to Claude Code (claude.ai/code) when working with code in this \
     repository.",
];
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The mark by which the MCP server `name` is recognised in an arm that should lack it.
pub fn mcp_mark(name: &str) -> Mark {
    Mark::new(format!("{MCP}{name}"), "")
}

/// The mark by which the skill `name` is recognised in an arm that should lack it.
pub fn skill_mark(name: &str) -> Mark {
    Mark::new(format!("{SKILL}{name}"), "")
}

/// Judges the requests of one run.
pub(crate) struct Witness<'a> {
    pub(crate) agent: &'a dyn Agent,
    pub(crate) request: &'a Request<'a>,
    pub(crate) shown: &'a Shown,
    /// What the agent sends when it is given nothing. It is asked for only when a leak is suspected.
    pub(crate) own_prompt: &'a dyn Fn() -> Result<Shown, Error>,
}

impl Witness<'_> {
    /// Fills in what was seen, what is missing and what has leaked.
    pub(crate) fn testify(&self, delivery: &mut Delivery) -> Result<(), Error> {
        let native = self.request.native();
        let said = Said::new(self.shown);
        let notes = native.expect.iter().map(|mark| {
            (mark.name.clone(), lines(mark).iter().all(|line| said.context.contains(line)))
        });
        let servers = native.mcp.iter().map(|server| {
            (
                mcp_mark(&server.name).name,
                has_server(self.agent, self.shown, &server.name, &server.tools),
            )
        });
        let skills = native.skills.iter().map(|skill| {
            let mut names = [Some(&*skill.name), declared_name(skill)].into_iter().flatten();
            (skill_mark(&skill.name).name, names.any(|name| self.lists(self.shown, name)))
        });
        for (name, has_arrived) in notes.chain(servers).chain(skills) {
            if has_arrived { &mut delivery.seen } else { &mut delivery.missing }.push(name);
        }
        for mark in &native.forbid {
            if !delivery.leaked.contains(&mark.name) && self.has_leaked(mark, &said)? {
                delivery.leaked.push(mark.name.clone());
            }
        }
        let is_down = |name: &&String| !has_server(self.agent, self.shown, name, &[]);
        delivery.unavailable =
            native.project_servers.iter().flatten().filter(is_down).cloned().collect();
        delivery.proven = true;
        Ok(())
    }

    fn lists(&self, shown: &Shown, skill: &str) -> bool {
        let mut lines = shown.context.iter().flat_map(|text| text.lines());
        lines.any(|line| self.agent.lists_skill(line.trim(), skill))
    }

    fn has_leaked(&self, mark: &Mark, said: &Said) -> Result<bool, Error> {
        let native = self.request.native();
        if let Some(server) = mark.name.strip_prefix(MCP).filter(|_| mark.text.is_empty()) {
            let offers = |shown: &Shown| has_server(self.agent, shown, server, &[]);
            let prefix = self.agent.tool_prefix(server);
            let is_own = |own: &McpServer| self.agent.tool_prefix(&own.name).starts_with(&prefix);
            let is_suspect = !native.mcp.iter().any(is_own) && offers(self.shown);
            return Ok(is_suspect && !offers(&(self.own_prompt)()?));
        }
        if let Some(skill) = mark.name.strip_prefix(SKILL).filter(|_| mark.text.is_empty()) {
            let is_own = native.skills.iter().any(|own| own.name == skill);
            let is_suspect = !is_own && self.lists(self.shown, skill);
            return Ok(is_suspect && !self.lists(&(self.own_prompt)()?, skill));
        }
        let generated = GENERATED.map(plain);
        let lines = lines(mark).into_iter().filter(|line| !generated.contains(line));
        let (mut found, absent): (Vec<_>, Vec<_>) = lines.partition(|line| said.holds(line));
        let (absent, is_tiny) = (size(&absent), absent.is_empty() && size(&found) < DISTINCT_LINE);
        let is_whole = |found: &[String]| absent < DISTINCT_LINE && size(found) >= DISTINCT_LINE;
        let is_enough = |found: &[String]| {
            let seen = size(found);
            is_whole(found)
                || is_tiny && seen > 0
                || seen >= SMALL_LEAK && 3 * seen >= absent
                || seen >= LARGE_LEAK
        };
        let mut reasons = self.reasons();
        while is_enough(&found) {
            let Some(text) = reasons.next().transpose()? else { break };
            let text = plain(&text);
            found.retain(|line| !text.contains(line));
        }
        // A whole file is a leak wherever it comes from, even the agent's own installation.
        if is_enough(&found) && !is_whole(&found) {
            let own = Said::new(&(self.own_prompt)()?);
            found.retain(|line| !own.holds(line));
        }
        Ok(is_enough(&found))
    }

    /// The texts that a run has a good reason to see, the cheapest first: its prompt, its own notes
    /// and skills, and the ordinary files of its checkout.
    fn reasons(&self) -> impl Iterator<Item = Result<String, Error>> {
        let (native, corpus) = (self.request.native(), self.request.corpus());
        let skills = native.skills.iter().flat_map(|skill| skill.files.values());
        let files = corpus.files().iter().filter(|file| !is_agent_file(file.repo_path()));
        let at_hand = std::iter::once(self.request.prompt())
            .chain(native.expect.iter().map(|mark| mark.text.clone()))
            .chain(skills.map(|bytes| String::from_utf8_lossy(bytes).into_owned()))
            .chain(files.filter_map(|file| Some(corpus.read(file).ok()?.to_string())));
        // The corpus may leave files out, and the run may have written into its own checkout.
        let others = std::iter::once_with(|| {
            let checkout = self.request.checkout()?;
            let walk = WalkDir::new(checkout.path()).into_iter();
            let files = walk.filter_entry(|entry| entry.file_name() != ".git").flatten();
            let texts = files.filter(|entry| entry.file_type().is_file()).filter_map(|entry| {
                let path = entry.path().strip_prefix(checkout.path()).ok()?.to_str()?;
                let is_other = !is_agent_file(path) && corpus.get(path).is_none();
                is_other.then(|| ctxlab_io::read_text(entry.path(), MAX_FILE_BYTES).ok())?
            });
            Ok(texts.collect::<Vec<_>>().join("\n"))
        });
        at_hand.map(Ok).chain(others)
    }
}

/// A run's texts in the form in which lines are looked for.
struct Said {
    first: String,
    first_lines: HashSet<String>,
    context: String,
    results: String,
    written: String,
}

impl Said {
    fn new(shown: &Shown) -> Self {
        let all = |texts: &HashSet<String>| texts.iter().map(|text| plain(text) + "\n").collect();
        let first = shown.first.as_deref().unwrap_or("");
        Self {
            first: plain(first),
            first_lines: first.lines().map(plain).collect(),
            context: all(&shown.context),
            results: all(&shown.results),
            written: all(&shown.written),
        }
    }

    /// Whether the model was shown `line`. Its own words come back to it in tools' results and in
    /// subagents' prompts, which does not count.
    fn holds(&self, line: &str) -> bool {
        if line.len() < DISTINCT_LINE {
            return self.first_lines.contains(line);
        }
        let is_later = || self.context.contains(line) || self.results.contains(line);
        self.first.contains(line) || is_later() && !self.written.contains(line)
    }
}

/// `text` without the white space and invisible characters that agents change.
fn plain(text: &str) -> String {
    text.chars().filter(|c| c.is_ascii_graphic() || c.is_alphanumeric()).collect()
}

fn lines(mark: &Mark) -> Vec<String> {
    mark.text.lines().map(plain).filter(|line| !line.is_empty()).collect()
}

fn size(lines: &[String]) -> usize {
    lines.iter().map(String::len).sum()
}

/// Whether `server` is on offer, in full or deferred. Its tools are checked where they are named.
pub(crate) fn has_server(agent: &dyn Agent, shown: &Shown, server: &str, tools: &[String]) -> bool {
    let (prefix, offered) = (agent.tool_prefix(server), offered(shown));
    let has = |tool: &String| offered.contains(&*format!("{prefix}{}", tool_name(tool)));
    offered.contains(prefix.trim_end_matches('_')) && prefix.starts_with("mcp__")
        || offered.iter().any(|name| name.starts_with(&prefix)) && tools.iter().all(has)
}

/// The names of the tools on offer. Deferred ones open a line of the prompt.
pub(crate) fn offered(shown: &Shown) -> HashSet<&str> {
    let lines = shown.context.iter().flat_map(|text| text.lines());
    let first_words =
        lines.filter_map(|line| line.trim_start_matches("- ").split([':', ' ']).next());
    let deferred = first_words.filter(|word| word.starts_with("mcp__"));
    shown.tools.iter().map(String::as_str).chain(deferred).collect()
}

/// `name` with only the characters that the APIs allow in a tool's name.
pub(crate) fn tool_name(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// The `name` in a skill's front matter, which may differ from its folder's.
fn declared_name(skill: &Skill) -> Option<&str> {
    let text = str::from_utf8(skill.files.get("SKILL.md")?).ok()?;
    let matter = crate::notes::markdown::front_matter(text.trim_start_matches('\u{feff}')).0;
    let name = matter.lines().find_map(|line| line.strip_prefix("name:"))?;
    Some(name.trim().trim_matches(['"', '\'']))
}

/// How often the steps used each of the arm's servers, their tools and its skills.
pub(crate) fn uses(
    agent: &dyn Agent,
    request: &Request<'_>,
    steps: &[Step],
) -> BTreeMap<String, u32> {
    let mut uses = BTreeMap::new();
    for server in &request.native().mcp {
        let label = mcp_mark(&server.name).name;
        let prefixes = [agent.tool_prefix(&server.name), format!("{}.", tool_name(&server.name))];
        let mut total = 0;
        for step in steps {
            if let Some(tool) = prefixes.iter().find_map(|prefix| step.tool.strip_prefix(prefix)) {
                *uses.entry(format!("{label}/{tool}")).or_default() += 1;
                total += 1;
            }
        }
        uses.insert(label, total);
    }
    for skill in &request.native().skills {
        let names = [Some(&*skill.name), declared_name(skill)];
        let page = format!("/{}/SKILL.md", skill.name);
        let is_use = |step: &&Step| {
            let asked = step.arguments["skill"].as_str().or(step.arguments["name"].as_str());
            let is_call = step.tool.eq_ignore_ascii_case("skill") && asked.is_some();
            !step.error
                && (is_call && names.contains(&asked) || step.arguments.to_string().contains(&page))
        };
        uses.insert(skill_mark(&skill.name).name, steps.iter().filter(is_use).count() as u32);
    }
    uses
}

#[cfg(test)]
mod tests {
    use ctxlab_corpus::Corpus;
    use ctxlab_models::wire::Sent;
    use ctxlab_runner::{Job, Meter, ModelSpec, Native};
    use ctxlab_sandbox::Isolation;
    use serde_json::{Value, json};

    use super::*;

    const NOTES: &str = "# Rules\nRun `make check` before every commit that you make.\n\
        Never edit the generated files under api/stubs by hand.\n";
    const README: &str = "This shop keeps its prices in whole cents, and never in floats.";
    const OWN_PROMPT: &str = "You are an agent that helps its user with software.\n- init: Starts";

    /// A request with tools, whose system prompt is `system`.
    fn asking(system: &str) -> Value {
        json!({ "system": system, "tools": [{ "name": "Bash" }] })
    }

    /// A later request, in which the model has `written` a command and got a `result`.
    fn reading(written: &str, result: &str) -> Value {
        let call = json!({ "role": "assistant", "content": written });
        json!({ "messages": [call, { "role": "tool", "content": result }] })
    }

    fn shown(requests: &[Value]) -> Shown {
        let mut shown = Shown::default();
        for body in requests {
            shown.add(&Sent::read(body));
        }
        shown
    }

    fn with_request<T>(native: Native, work: impl FnOnce(&dyn Agent, &Request) -> T) -> T {
        let mut spec = ModelSpec::named("claude-code");
        spec.sandbox = Some(Isolation::None);
        let corpus = Corpus::from_memory(&[("app", &[("README.md", README)])]);
        let job =
            Job::new("t", "arm", "Why is the basket's sum one cent low?", corpus).native(native);
        work(crate::agent::named(&spec).unwrap().0, &Request::new(&job, &spec, Meter::default()))
    }

    fn testify(native: Native, requests: &[Value]) -> Delivery {
        with_request(native, |agent, request| {
            let (mut delivery, own_prompt) =
                (Delivery::default(), &|| Ok(shown(&[asking(OWN_PROMPT)])));
            let witness = Witness { agent, request, shown: &shown(requests), own_prompt };
            witness.testify(&mut delivery).unwrap();
            assert!(delivery.proven);
            delivery
        })
    }

    fn has_arrived(requests: &[Value]) -> bool {
        let mut native = Native::default();
        native.expect.push(Mark::new("AGENTS.md", NOTES));
        let delivery = testify(native, requests);
        assert_eq!([delivery.seen.clone(), delivery.missing].concat(), ["AGENTS.md"]);
        !delivery.seen.is_empty()
    }

    fn leaks(mark: Mark, requests: &[Value]) -> bool {
        let mut native = Native::default();
        native.forbid.push(mark);
        !testify(native, requests).leaked.is_empty()
    }

    /// An arm with the tool `find` of the server `docs`, and a skill that renames itself.
    fn equipped() -> Native {
        let mut native = Native::default();
        let (program, args, env, command, digest) = Default::default();
        let (name, tools) = ("docs".into(), vec!["find".into()]);
        native.mcp.push(McpServer {
            name,
            program,
            args,
            env,
            tools,
            timeout_s: 1.0,
            command,
            digest,
        });
        let page = ("SKILL.md".into(), b"---\nname: ship\n---\nTag it.".into());
        native.skills.push(Skill::new("release", [page].into()));
        native
    }

    #[test]
    fn notes_have_arrived_only_if_every_line_is_in_the_prompt() {
        assert!(has_arrived(&[asking(&format!("<notes>{NOTES}</notes>"))]));
        assert!(has_arrived(&[asking(&NOTES.replace('\n', "\r\n\u{200b}  "))]));
        assert!(!has_arrived(&[asking(&NOTES[..NOTES.len() - 10])]));
        assert!(!has_arrived(&[asking(OWN_PROMPT), reading("cat AGENTS.md", NOTES)]));
    }

    #[test]
    fn notes_leak_when_loaded_or_read_but_not_when_the_model_wrote_them() {
        let notes = || Mark::new("AGENTS.md", NOTES);
        assert!(leaks(notes(), &[asking(NOTES)]));
        assert!(leaks(notes(), &[asking(OWN_PROMPT), reading("cat AGENTS.md", NOTES)]));
        assert!(!leaks(notes(), &[asking(OWN_PROMPT), reading(NOTES, NOTES)]));
        assert!(!leaks(notes(), &[asking(OWN_PROMPT)]));
    }

    #[test]
    fn a_part_leaks_from_a_quarter_of_a_file_or_400_characters() {
        let part_leaks = |part: usize, whole: usize| {
            let lines =
                |count| (0..count).map(|n| format!("Rule-{n:015}")).collect::<Vec<_>>().join("\n");
            leaks(Mark::new("AGENTS.md", lines(whole)), &[asking(&lines(part))])
        };
        assert_eq!([part_leaks(3, 6), part_leaks(4, 16), part_leaks(4, 17)], [false, true, false]);
        assert_eq!([part_leaks(19, 200), part_leaks(20, 200)], [false, true]);
    }

    #[test]
    fn a_line_that_the_run_sees_for_another_reason_is_no_leak() {
        for line in [README, "Why is the basket's sum one cent low?", GENERATED[1]] {
            assert!(!leaks(Mark::new("AGENTS.md", line), &[asking(line)]), "{line}");
        }
        assert!(!leaks(Mark::new("AGENTS.md", "Be brief."), &[asking("Be brief. Be exact.")]));
        assert!(leaks(Mark::new("AGENTS.md", "Be brief."), &[asking("Notes:\nBe brief.")]));
    }

    #[test]
    fn servers_and_skills_arrive_in_full_or_deferred() {
        let missing = |request| testify(equipped(), &[request]).missing;
        let offering =
            |tool: &str| json!({ "system": "- ship: Tags", "tools": [{ "name": tool }] });
        assert!(missing(offering("mcp__docs__find")).is_empty());
        assert_eq!(missing(offering("mcp__docs__other")), ["mcp:docs"]);
        assert_eq!(missing(asking("mcp__docs__find\n- shipping: Boxes")), ["skill:release"]);
    }

    #[test]
    fn another_arm_s_server_or_skill_leaks_unless_the_agent_brings_it() {
        let request = [asking(&format!("{OWN_PROMPT}\n- release: Tags\nmcp__docs__find"))];
        let marks = [mcp_mark("docs"), mcp_mark("wiki"), skill_mark("release"), skill_mark("init")];
        assert_eq!(marks.map(|mark| leaks(mark, &request)), [true, false, true, false]);
    }

    #[test]
    fn uses_are_counted_by_server_tool_and_skill() {
        let step = |tool: &str, arguments| Step { tool: tool.into(), arguments, ..Step::default() };
        let steps = [
            step("mcp__docs__find", json!({})),
            step("Skill", json!({ "skill": "ship" })),
            step("Bash", json!({ "command": "cat ~/skills/release/SKILL.md" })),
            Step { error: true, ..step("Skill", json!({ "skill": "release" })) },
        ];
        let counted = with_request(equipped(), |agent, request| uses(agent, request, &steps));
        assert_eq!(
            json!(counted),
            json!({ "mcp:docs": 1, "mcp:docs/find": 1, "skill:release": 2 })
        );
    }
}
