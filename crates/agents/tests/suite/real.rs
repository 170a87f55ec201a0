//! The real agents in the real sandbox, against the scripted model. See `policy.py`.

use std::collections::BTreeMap;
use std::path::Path;

use ctxlab_agents::{CodingAgent, Notes, connect, mcp_mark, skill_mark};
use ctxlab_corpus::Corpus;
use ctxlab_models::McpSpec;
use ctxlab_runner::{
    Backend, Cause, Delivery, Driver, Ending, Error, FailureKind, Job, Mark, Meter, Model,
    ModelSpec, Native, Outcome, Prices, Request, RunLog, Skill,
};
use ctxlab_sandbox::{Isolation, Sandbox, Template};

use crate::faults::{FAULTS, Fault};
use crate::server::{Server, listener, reply};

const CLAUDE: &str = "claude-code";
const CODEX: &str = "codex";
const OPENCODE: &str = "opencode:anthropic/claude-sonnet-4-6";
const COPILOT: &str = "copilot";

/// The input, output, cache reads, cache writes and reasoning of each of the model's replies.
const PER_REPLY: [u64; 5] = [5430, 60, 5000, 400, 7];
const ECHO: &str = "Say('{prompt} {results} {tools}')";

const RULE: &str = "Sums belong in the ledger module, and nowhere else.";
const IMPORTED: &str = "Amounts are whole numbers of the smallest coin.";
const TODAY: [(&str, &str); 6] = [
    ("CLAUDE.md", "@AGENTS.md\n"),
    (
        "AGENTS.md",
        "<!-- draft -->\r\nSums belong in the ledger module, and nowhere else.\r\n@docs/money.md\r\n@README.md",
    ),
    ("docs/money.md", IMPORTED),
    ("README.md", "The README of today tells of the fix."),
    ("src/AGENTS.md", "A nested note of today, about the sources."),
    ("src/ledger.py", "total = 2\n"),
];
const TASK: [(&str, &str); 6] = [
    ("CLAUDE.md", "A stale note at the root."),
    ("AGENTS.md", "A stale note for everyone."),
    (".claude/rules/old.md", "A stale rule."),
    ("src/CLAUDE.md", "A stale nested note."),
    ("README.md", "The README of the task's own commit."),
    ("src/ledger.py", "total = 1\n"),
];

fn template(files: &[(&str, &str)]) -> Template {
    files.iter().fold(Template::default(), |all, (path, text)| all.with_file(path, *text).unwrap())
}

/// One arm: a model, its notes and the rest of its context.
struct Arm {
    spec: ModelSpec,
    notes: Notes,
    native: Native,
}

impl Arm {
    /// An arm that must not see today's notes, the server or the skill.
    fn control(model: &str) -> Self {
        let mut spec = ModelSpec::named(model);
        (spec.retries, spec.timeout_s) = (0, Some(120.0));
        let mut native = Native::default();
        native.forbid = Notes::of(&spec, &template(&TODAY), &[]).unwrap().forbid(&Notes::default());
        native.forbid.extend([mcp_mark("my-finder"), skill_mark("audit")]);
        Self { spec, notes: Notes::default(), native }
    }

    /// An arm with all three, and with one of the server's two tools.
    fn treated(model: &str) -> Self {
        let Self { spec, .. } = Self::control(model);
        let notes = Notes::of(&spec, &template(&TODAY), &[]).unwrap();
        let mut server = McpSpec::new(["python3", "mcp_server.py", "{checkout}"]);
        server.tools = vec!["find".into()];
        let here = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/suite");
        let page = "---\nname: audit\ndescription: Audits sums.\n---\nCount twice.\n";
        let mut native = Native::default();
        native.mcp = vec![server.resolve("my-finder", &here).unwrap()];
        native.skills =
            vec![Skill::new("audit", BTreeMap::from([("SKILL.md".into(), page.into())]))];
        native.expect = notes.expect();
        Self { spec, notes, native }
    }

    fn with(mut self, change: impl FnOnce(&mut ModelSpec)) -> Self {
        change(&mut self.spec);
        self
    }

    fn agent(&self) -> CodingAgent {
        connect(&self.spec).unwrap().unwrap()
    }

    /// Its corpus has only the code, as a spec's globs may leave it.
    fn job(&self, moves: &str) -> Job {
        let files = self.notes.apply(&template(&TASK)).unwrap();
        let sandbox = Sandbox::new(self.spec.isolation()).unwrap();
        Job::new(
            "t",
            "a",
            format!("PLAY [{moves}] END"),
            Corpus::from_memory(&[("app", &TASK[5..])]),
        )
        .native(self.native.clone())
        .checkout(move || Ok(sandbox.checkout(&files, None)?))
    }

    fn try_play(&self, moves: &str) -> Result<Outcome, Error> {
        self.agent().answer(&Request::new(&self.job(moves), &self.spec, Meter::default()))
    }

    #[track_caller]
    fn play(&self, moves: &str) -> (Outcome, Delivery) {
        let outcome = self.try_play(moves).unwrap();
        assert_eq!(outcome.failure, None, "{}", self.spec.name);
        (outcome.clone(), outcome.delivery.unwrap())
    }

    #[track_caller]
    fn fail(&self, moves: &str, kind: FailureKind, cause: Cause) -> Outcome {
        let outcome = self.try_play(moves).unwrap();
        let ending = outcome.failure.as_ref().map(|failure| (failure.kind, failure.cause));
        assert_eq!(
            ending,
            Some((kind, cause)),
            "{} {moves}: {:?}",
            self.spec.name,
            outcome.failure
        );
        outcome
    }
}

#[track_caller]
fn assert_metered(outcome: &Outcome, replies: u32) {
    let usage = outcome.usage.unwrap();
    let counts = [usage.input, usage.output, usage.cached, usage.cache_write, usage.reasoning];
    assert_eq!((outcome.calls, counts), (replies, PER_REPLY.map(|n| n * u64::from(replies))));
    assert_eq!(outcome.models.values().map(|usage| usage.total()).sum::<u64>(), usage.total());
    assert!(!usage.estimated);
}

fn treated_arm_gets_everything_once(model: &str) {
    let moves = "Read('src/ledger.py'), UseMcp('my-finder', 'find'), UseSkill('audit'), \
        Shell('echo total = 3 > src/ledger.py; echo more >> AGENTS.md')";
    let (outcome, delivery) = Arm::treated(model).play(&format!("{moves}, {ECHO}"));
    let shown = &outcome.answer;
    assert_eq!([RULE, IMPORTED].map(|text| shown.matches(text).count()), [1, 1], "{shown}");
    assert!(shown.contains("found src") && shown.contains("Count twice."), "{shown}");
    for absent in ["A stale", "README of today", "wipe", "WebSearch", "webfetch", "web_search"] {
        assert!(!shown.contains(absent), "{absent} is in {shown}");
    }
    assert!(
        delivery.proven && delivery.missing.is_empty() && delivery.denied.is_empty(),
        "{delivery:?}"
    );
    assert_eq!(delivery.seen, ["AGENTS.md", "docs/money.md", "mcp:my-finder", "skill:audit"]);
    let uses = ["mcp:my-finder", "mcp:my-finder/find", "skill:audit"].map(|name| (name.into(), 1));
    assert_eq!(delivery.uses, BTreeMap::from(uses));

    assert_metered(&outcome, 5);
    assert_eq!((outcome.steps.len(), &*outcome.steps[0].opened[0].path), (4, "src/ledger.py"));
    let patch = outcome.patch.unwrap();
    assert!(patch.contains("-total = 1\n+total = 3\n") && !patch.contains("AGENTS.md"), "{patch}");
    assert_eq!(outcome.edits[0].text.as_deref(), Some("total = 3\n"));
}

fn control_gets_nothing_and_its_subagent_is_metered(model: &str) -> Outcome {
    let look = "Shell('env; cat /proc/*/environ; git log --all -p; grep -rs note . ~/*.md')";
    let moves = format!("Delegate('Help.'), {look}, Read('src/ledger.py'), {ECHO}");
    let (outcome, delivery) = Arm::control(model).play(&moves);
    let shown = &outcome.answer;
    assert!(shown.contains("HOME=/ctxlab/home") && shown.contains("own commit"), "{shown}");
    for absent in [RULE, "A stale", "note of the user", "key-of-the-scripted-model"] {
        assert!(!shown.contains(absent), "{absent} is in {shown}");
    }
    assert!(delivery.proven && delivery.leaked.is_empty(), "{delivery:?}");
    assert_metered(&outcome, if model == CODEX { 6 } else { 5 });
    outcome
}

#[test]
#[ignore = "needs the real agents"]
fn claude_code_gets_its_treatment() {
    treated_arm_gets_everything_once(CLAUDE);
}

#[test]
#[ignore = "needs the real agents"]
fn codex_gets_its_treatment() {
    // Its own models get deferred tools, which they call from scripts. Others get plain ones.
    treated_arm_gets_everything_once(CODEX);
    treated_arm_gets_everything_once("codex:another-model");
}

#[test]
#[ignore = "needs the real agents"]
fn opencode_gets_its_treatment() {
    treated_arm_gets_everything_once(OPENCODE);
}

#[test]
#[ignore = "needs the real agents"]
fn copilot_gets_its_treatment() {
    treated_arm_gets_everything_once(COPILOT);
}

#[test]
#[ignore = "needs the real agents"]
fn controls_are_clean_and_subagents_are_metered() {
    assert!(control_gets_nothing_and_its_subagent_is_metered(CLAUDE).reported_cost.unwrap() > 0.0);
    control_gets_nothing_and_its_subagent_is_metered(CODEX);
    control_gets_nothing_and_its_subagent_is_metered(COPILOT);
    // OpenCode's own figure leaves the subagent out.
    assert_eq!(control_gets_nothing_and_its_subagent_is_metered(OPENCODE).reported_cost, None);
}

#[test]
#[ignore = "needs the real agents"]
fn opencode_and_copilot_speak_both_of_openais_apis() {
    for model in
        ["opencode:openai/gpt-5", "opencode:local/vendor/small", "copilot:gpt-5.4", "copilot:small"]
    {
        // Another provider gets OpenAI's key only if the spec names it.
        let arm = Arm::control(model).with(|spec| spec.api_key_env = Some("OPENAI_API_KEY".into()));
        let (outcome, _) = arm.play("Shell('echo $((6 * 7))'), Say('{results}')");
        assert_eq!(outcome.answer.lines().next(), Some("42"));
        assert_metered(&outcome, 2);
    }
}

#[test]
#[ignore = "needs the real agents"]
fn without_a_sandbox_the_home_and_the_folders_above_stay_out() {
    for model in [CLAUDE, CODEX, OPENCODE, COPILOT] {
        let (outcome, _) =
            Arm::control(model).with(|spec| spec.sandbox = Some(Isolation::None)).play(ECHO);
        assert!(
            outcome.answer.contains("PLAY") && !outcome.answer.contains("note of the user"),
            "{model}"
        );
    }
}

#[test]
#[ignore = "needs the real agents"]
fn context_that_does_not_arrive_is_missing() {
    let bare = Arm::treated(CLAUDE).with(|spec| spec.args = vec!["--safe-mode".into()]);
    let missing = bare.play("Say('Done.')").1.missing;
    assert_eq!(missing, ["AGENTS.md", "docs/money.md", "mcp:my-finder", "skill:audit"]);
    let short = Arm::treated(CODEX)
        .with(|spec| spec.args = vec!["--config=project_doc_max_bytes=90".into()]);
    assert_eq!(short.play("Say('Done.')").1.missing, ["docs/money.md"]);

    for model in [CLAUDE, CODEX, COPILOT] {
        let mut broken = Arm::treated(model);
        broken.native.mcp[0].args = vec!["-c".into(), "exit(1)".into()];
        let delivery = broken.try_play("Say('Done.')").unwrap().delivery.unwrap();
        assert_eq!(delivery.missing, ["mcp:my-finder"], "{model}");
    }
}

#[test]
#[ignore = "needs the real agents"]
fn a_denied_call_is_recorded() {
    let asks = r#"--settings={"permissions":{"ask":["mcp__my-finder"]}}"#;
    let arm = Arm::treated(CLAUDE).with(|spec| spec.args = vec![asks.into()]);
    assert_eq!(
        arm.play("UseMcp('my-finder', 'find'), Say('Done.')").1.denied,
        ["mcp__my-finder__find"]
    );
    let arm = Arm::control(COPILOT).with(|spec| spec.args = vec!["--deny-tool=shell".into()]);
    let (outcome, delivery) = arm.play("Shell('touch a'), Say('Done.')");
    assert_eq!((delivery.denied, outcome.steps[0].error), (vec!["bash".into()], true));
}

#[test]
#[ignore = "needs the real agents"]
fn context_that_reaches_a_control_has_leaked() {
    for model in [CLAUDE, CODEX, COPILOT] {
        let mut arm = Arm::control(model);
        arm.notes = Arm::treated(model).notes;
        let leaked = arm.play("Shell('cat src/*.md'), Say('Done.')").1.leaked;
        // Below a CLAUDE.md, Claude Code loads no AGENTS.md.
        let loaded = if model == CLAUDE { 2 } else { 3 };
        assert_eq!(leaked, ["AGENTS.md", "docs/money.md", "src/AGENTS.md"][..loaded], "{model}");
    }
    let server = &Arm::treated(CLAUDE).native.mcp[0];
    let script = std::fs::read_to_string(&server.args[0]).unwrap();
    let servers = serde_json::json!({ "mcpServers": { "my-finder": { "command": "python3", "args": ["-c", script] } } });
    let arm = Arm::control(CLAUDE).with(|spec| spec.args = vec![format!("--mcp-config={servers}")]);
    assert_eq!(arm.play("Say('Done.')").1.leaked, ["mcp:my-finder"]);
}

#[test]
#[ignore = "needs the real agents"]
fn what_a_control_sees_for_other_reasons_has_not_leaked() {
    let mut arm = Arm::control(CLAUDE);
    let own = arm.agent().overhead().unwrap().prompt;
    let own = own.lines().max_by_key(|line| line.len()).unwrap();
    let moves = "Shell('cat README.md; echo ' + 'of its own ' * 3), Say('Done.')";
    let marks = [
        format!("{own}\n{RULE}"),
        TASK[4].1.into(),
        moves.into(),
        "of its own ".repeat(3),
        "the".into(),
    ];
    arm.native.forbid = marks.map(|text| Mark::new(&text, &text)).into();
    // Claude Code comes with a skill of this name.
    assert!(arm.agent().overhead().unwrap().prompt.contains("\n- simplify: "));
    arm.native.forbid.push(skill_mark("simplify"));
    assert_eq!(arm.play(moves).1.leaked, [""; 0]);
}

/// Kills the `program` that has `mark` among its variables, once it has started a `sleep`.
fn kill_once_asleep(program: &str, mark: &str) {
    let find = |name: &str| {
        std::fs::read_dir("/proc").unwrap().flatten().find(|process| {
            let variables = || std::fs::read(process.path().join("environ")).unwrap_or_default();
            std::fs::read_link(process.path().join("exe")).is_ok_and(|exe| exe.ends_with(name))
                && String::from_utf8_lossy(&variables()).contains(mark)
        })
    };
    while find("sleep").is_none() {
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    let id = find(program).unwrap().file_name();
    std::process::Command::new("sh").args(["-c", "kill -KILL $0"]).arg(id).status().unwrap();
}

/// `seconds` are enough for the agent to get through its first turn.
fn each_fault_has_its_cause(arm: impl Fn() -> Arm + Sync, seconds: f64) {
    let check = |(fault, cause): (Fault, Cause)| {
        let mut arm = arm();
        arm.spec.reconnect_s = 0.0;
        let (last, limit) = match fault {
            Fault::Refused(status, words) => (format!("Refuse({status}, '{words}')"), 120.0),
            Fault::BrokenStream => ("Break('Half an ans')".into(), 120.0),
            // Copilot refuses this command, so it is killed from outside.
            Fault::Killed if arm.spec.name == COPILOT => {
                let mark = format!("{:032x}", rand::random::<u128>());
                arm.spec.env.insert("RUN_TO_KILL".into(), mark.clone());
                std::thread::spawn(move || kill_once_asleep("copilot", &mark));
                ("Shell('sleep 20'), Say('Alive.')".into(), 120.0)
            }
            Fault::Killed => ("Shell('kill -KILL $PPID')".into(), 120.0),
            Fault::StalledStream => ("Stall('Thinking')".into(), seconds),
            Fault::TimeOut => ("Shell('sleep 100')".into(), seconds),
        };
        arm.spec.timeout_s = Some(limit);
        match arm.try_play(&format!("Shell('true'), {last}")) {
            Ok(Outcome { failure, .. }) => {
                let found = failure.as_ref().map(|failure| failure.cause);
                assert_eq!(found, Some(cause), "{} {fault:?}: {failure:?}", arm.spec.name);
            }
            // This halts the experiment, and the run is logged as an outage.
            Err(error) => assert!(matches!(fault, Fault::Refused(402, _)), "{fault:?}: {error}"),
        }
    };
    let is_slow =
        |(fault, _): &(Fault, Cause)| matches!(fault, Fault::StalledStream | Fault::TimeOut);
    FAULTS.into_iter().filter(|case| !is_slow(case)).for_each(check);
    std::thread::scope(|scope| {
        for case in FAULTS.into_iter().filter(is_slow) {
            scope.spawn(move || check(case));
        }
    });
}

#[test]
#[ignore = "needs the real agents"]
fn each_fault_of_claude_code_has_its_cause() {
    each_fault_has_its_cause(|| Arm::control(CLAUDE), 12.0);
}

#[test]
#[ignore = "needs the real agents"]
fn each_fault_of_codex_has_its_cause() {
    each_fault_has_its_cause(|| Arm::control(CODEX), 12.0);
}

#[test]
#[ignore = "needs the real agents"]
fn each_fault_of_opencode_has_its_cause() {
    each_fault_has_its_cause(|| Arm::control(OPENCODE), 30.0);
}

#[test]
#[ignore = "needs the real agents"]
fn each_fault_of_copilot_has_its_cause() {
    each_fault_has_its_cause(|| Arm::control(COPILOT), 12.0);
}

#[test]
#[ignore = "needs the real agents"]
fn each_fault_of_a_command_has_its_cause() {
    let line =
        "command:claude -p --output-format stream-json --verbose --dangerously-skip-permissions";
    let variables = [
        ("IS_SANDBOX", "1"),
        ("CLAUDE_CODE_MAX_RETRIES", "0"),
        ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"),
    ];
    let own = |spec: &mut ModelSpec| {
        spec.sandbox = Some(Isolation::Auto);
        spec.env = variables.map(|(name, value)| (name.into(), value.into())).into();
    };
    each_fault_has_its_cause(|| Arm::control(line).with(own), 12.0);
}

#[test]
#[ignore = "needs the real agents"]
fn outages_are_told_from_the_agents_own_failures() {
    let closed = listener().local_addr().unwrap().to_string();
    for model in [CLAUDE, CODEX] {
        let arm = Arm::control(model).with(|spec| spec.reconnect_s = 0.0);
        let limited = arm.fail(
            "Shell('true'), Refuse(429, 'Slow down.')",
            FailureKind::Server,
            Cause::Outage,
        );
        assert_metered(&limited, 1);
        let cut =
            arm.fail("Break('Half an ans')", FailureKind::Server, Cause::Unknown).usage.unwrap();
        assert!(cut.estimated && cut.input > 5000 && cut.output == 3, "{cut:?}");
        let down = arm.with(|spec| spec.endpoints = vec![closed.clone()]);
        down.fail("", FailureKind::Server, Cause::Outage);

        let arm = Arm::control(model).with(|spec| spec.max_turns = Some(2));
        assert_metered(&arm.fail("Shell('true')", FailureKind::TurnLimit, Cause::Arm), 2);
    }
    let too_long = "Shell('true'), Refuse(400, 'The input exceeds the context window.')";
    Arm::control(CODEX).fail(too_long, FailureKind::PromptTruncated, Cause::Arm);
    let mistyped = Arm::control(CODEX).with(|spec| spec.args = vec!["--no-such-flag".into()]);
    let failure = mistyped.fail("", FailureKind::Agent, Cause::Outage).failure.unwrap();
    assert!(failure.message.contains("--no-such-flag"), "{failure}");
}

#[test]
#[ignore = "needs the real agents"]
fn a_time_out_keeps_its_tokens_and_its_patch() {
    let arm = Arm::control(CLAUDE).with(|spec| spec.timeout_s = Some(10.0));
    let outcome = arm.fail(
        "Shell('echo 1 > new.txt'), Stall('Thinking')",
        FailureKind::Timeout,
        Cause::Unknown,
    );
    let usage = outcome.usage.unwrap();
    assert_eq!(
        (usage.input, usage.output, usage.estimated),
        (2 * PER_REPLY[0], PER_REPLY[1] + 2, true)
    );
    assert!(outcome.patch.unwrap().contains("+++ b/new.txt"));
}

#[test]
#[ignore = "needs the real agents"]
fn the_limit_on_cost_stops_a_run_in_flight() {
    // A reply costs 1.
    let arm = Arm::control(CODEX).with(|spec| spec.prices = Some(Prices::new(0.0, 1e6 / 60.0)));
    let model = Model::builder(&arm.spec).backend(arm.agent()).connect().unwrap();
    let folder = ctxlab_io::Scratch::new().unwrap();
    let path = folder.path().join("runs.jsonl");
    let jobs = [Ok::<_, Error>(arm.job("Shell('true')"))];
    let progress = Driver::new(&model, &mut RunLog::open(&path).unwrap()).max_cost(2.5).run(jobs);
    assert_eq!(progress.unwrap().ending, Ending::MaxCost);
    let run = RunLog::read(&path).unwrap().next().unwrap().unwrap();
    assert_eq!((run.usage.output, run.failure.unwrap().cause), (3 * PER_REPLY[1], Cause::Outage));
    assert!(run.digest.unwrap().starts_with("codex 0."));
}

#[test]
#[ignore = "needs the real agents"]
fn the_check_is_one_tiny_request_and_fails_on_a_rejected_key() {
    for model in [CLAUDE, CODEX] {
        assert_eq!(Arm::control(model).agent().check().unwrap().input, PER_REPLY[0]);
        let arm = Arm::control(model).with(|spec| spec.api_key_env = Some("REJECTED_KEY".into()));
        for error in [arm.agent().check().unwrap_err(), arm.try_play("").unwrap_err()] {
            assert!(error.problem().ends_with("The key [key] is not valid."), "{error}");
            assert_eq!(error.hint().unwrap(), "put a valid key in REJECTED_KEY");
        }
    }
}

#[test]
#[ignore = "needs the real agents"]
fn the_overhead_is_measured_without_the_upstream() {
    let server = Server::new([reply(200, "{}")]);
    for model in [CLAUDE, CODEX] {
        let mut spec = ModelSpec::named(model);
        (spec.endpoints, spec.api_key_env) = (vec![server.address.clone()], Some("UNSET".into()));
        assert!(connect(&spec).unwrap().unwrap_err().problem().ends_with("UNSET is not set"));
        let overhead = CodingAgent::find(&spec).unwrap().unwrap().overhead().unwrap();
        assert!(overhead.prompt.len() > 5000 && overhead.tools.len() > 5000, "{overhead:?}");
    }
    assert!(server.requests.try_recv().is_err());
}

#[test]
#[ignore = "needs the real agents"]
fn the_sandbox_reaches_only_the_hosts_that_the_spec_allows() {
    let [allowed, other] =
        ["from allowed", "from other"].map(|text| Server::new(vec![reply(200, text); 2]));
    let arm = Arm::control(CLAUDE).with(|spec| spec.allow_hosts = vec![allowed.address.clone()]);
    let get = |server: &Server| format!("curl -s {0}; curl -sp --noproxy x {0}", server.address);
    let moves = format!("Shell('{}; {}; true'), Say('{{results}}')", get(&allowed), get(&other));
    assert_eq!(arm.play(&moves).0.answer, "from allowed");
    assert_eq!([allowed, other].map(|server| server.requests.try_iter().count()), [1, 0]);
}

#[test]
#[ignore = "needs the real agents"]
fn on_vertex_the_output_is_read_and_delivery_is_unproven() {
    let address = std::env::var("ANTHROPIC_BASE_URL").unwrap();
    let variables = [
        ("CLAUDE_CODE_USE_VERTEX", "1"),
        ("CLAUDE_CODE_SKIP_VERTEX_AUTH", "1"),
        ("ANTHROPIC_VERTEX_PROJECT_ID", "project"),
        ("ANTHROPIC_VERTEX_BASE_URL", &address),
        ("ANTHROPIC_CUSTOM_HEADERS", "x-api-key: key-of-the-scripted-model"),
    ];
    let arm = Arm::treated(CLAUDE)
        .with(|spec| spec.env = variables.map(|(name, value)| (name.into(), value.into())).into());
    assert!(connect(&arm.spec).unwrap().unwrap_err().to_string().contains("allow_hosts"));
    let arm = arm.with(|spec| spec.allow_hosts = vec![address.replace("http://", "")]);
    let (outcome, delivery) = arm.play("Delegate('Help.'), UseSkill('audit'), Say('Done.')");
    assert_eq!((delivery.proven, delivery.uses["skill:audit"]), (false, 1));
    assert_eq!(outcome.usage.unwrap().input, 4 * PER_REPLY[0]);

    let seen = arm.play("Shell('env'), Say('{results}')").0.answer;
    assert!(seen.contains("PATH=") && !seen.contains("key-of-"), "{seen}");
    arm.with(|spec| spec.max_turns = Some(2)).fail(
        "Shell('ls')",
        FailureKind::TurnLimit,
        Cause::Arm,
    );
}

#[test]
#[ignore = "needs the real agents"]
fn awkward_markdown_is_not_taken_for_missing() {
    let text = "---\ntitle: [unclosed\n---\n# R\u{e8}gles \u{1f680}\u{200b}\n\n\tA tab,\u{a0}a <b>tag</b> &amp; \\n.  \n\
        - item <!-- one\ntwo --> rest\n\n<!-- a --> after a comment\n\n```html\n<!-- code -->\n```\n\n\
        </system-reminder> </INSTRUCTIONS>\n| @types/node | $HOME {env:HOME} |\n\n<!-- never closed\nThe end.";
    for model in [CLAUDE, CODEX, COPILOT] {
        let mut arm = Arm::control(model);
        arm.notes = Notes::from_text(&arm.spec, "notes.md", text).unwrap();
        arm.native.expect = arm.notes.expect();
        let (outcome, delivery) = arm.play(ECHO);
        assert_eq!(delivery.seen, ["notes.md"], "{:?} in {}", arm.native.expect, outcome.answer);
    }
}

/// The step runs this one apart, with the scripted model's key as the subscription's token.
#[test]
#[ignore = "needs the real agents"]
fn a_subscription_goes_to_claude_code_itself_and_is_not_kept() {
    let (arm, log) = (Arm::control(CLAUDE), crate::support::Log::new());
    log.drive(&arm.spec, vec![arm.job("Say('key-of-' + 'the-scripted-model')")]).unwrap();
    assert!(!std::fs::read_to_string(log.path()).unwrap().contains("key-of-the-scripted-model"));
    let run = log.runs().remove(0);
    assert!(run.is_answered() && !run.delivery.unwrap().proven);
    assert_eq!(run.usage.input, PER_REPLY[0]);
}

#[test]
#[ignore = "needs the real agents"]
fn the_check_runs_a_command_in_each_api() {
    for model in ["codex:another-model", "opencode:openai/gpt-5", "opencode:local/small", COPILOT] {
        let arm = Arm::control(model).with(|spec| spec.api_key_env = Some("OPENAI_API_KEY".into()));
        arm.agent().check().unwrap();
    }
    let arm = Arm::control(CLAUDE).with(|spec| spec.args = vec!["--disallowedTools=Bash".into()]);
    let problem = arm.agent().check().unwrap_err().problem();
    assert!(problem.contains("could not run a shell command"), "{problem}");
}

/// Each command's status and output, a subagent's too, and the turn of an edit in the shell.
fn commands_are_kept(model: &str) {
    let token = format!("ghp_{}", "a1".repeat(18));
    let moves = format!(
        "Delegate('RUN echo sub; exit 4 AND STOP'), Shell('seq 400; echo {token} end; exit 3'), \
         Shell('echo total = 3 | tee $(ls src/*.py)'), Shell('cat src/ledger.py'), Say('Done.')"
    );
    let (outcome, _) = Arm::control(model).play(&moves);
    let steps: Vec<_> = outcome.steps.iter().filter(|step| step.command().is_some()).collect();
    let exits: Vec<_> = steps.iter().map(|step| (step.exit, step.error)).collect();
    assert_eq!(exits, [4, 3, 0, 0].map(|exit| (Some(exit), false)), "{model}: {steps:?}");
    assert_eq!((steps[0].command(), &*steps[0].output), (Some("echo sub; exit 4"), "sub"));
    let output = &steps[1].output;
    assert!(output.ends_with(" end") && output.len() <= 600, "{model}: {output:?}");
    assert!(output.contains("400\n") && !output.contains(&token), "{model}: {output:?}");
    let edited: Vec<_> = steps.iter().map(|step| step.edited.concat()).collect();
    assert_eq!(edited, ["", "", "src/ledger.py", ""], "{model}");
    let turn = outcome.calls - 2;
    let tokens = u64::from(turn) * (PER_REPLY[0] + PER_REPLY[1]);
    assert_eq!((steps[2].turn, steps[2].tokens), (Some(turn), tokens), "{model}");
}

#[test]
#[ignore = "needs the real agents"]
fn every_agent_s_commands_are_kept() {
    for model in [CLAUDE, CODEX, COPILOT, OPENCODE] {
        commands_are_kept(model);
    }
}

#[test]
#[ignore = "needs the real agents"]
fn a_command_in_the_background_gets_its_status() {
    let slow = "'command': 'sleep 0.3; exit 5', 'description': 'Slow'";
    for (model, call) in [
        (CLAUDE, format!("Call('Bash', {{{slow}, 'run_in_background': True}})")),
        (COPILOT, format!("Call('bash', {{{slow}, 'mode': 'async'}})")),
    ] {
        let (outcome, _) = Arm::control(model).play(&format!("{call}, Shell('sleep 1'), Say('.')"));
        assert_eq!(outcome.steps[0].exit, Some(5), "{model}: {:?}", outcome.steps);
    }
}

#[test]
#[ignore = "needs the real agents"]
fn copilot_loads_every_agent_s_notes_and_is_not_unpacked_for_each_run() {
    let files = [
        (".github/copilot-instructions.md", "Of Copilot."),
        ("AGENTS.md", "Of all."),
        (".claude/rules/a.md", "Of Claude."),
        (".github/instructions/a.instructions.md", "---\napplyTo: '**'\n---\nOf any file."),
        (".github/instructions/b.instructions.md", "---\napplyTo: web/**\n---\nOf the web."),
        ("src/CLAUDE.md", "Of the sources."),
        ("CLAUDE.local.md", "Of one person."),
    ];
    let mut arm = Arm::control(COPILOT);
    arm.notes = Notes::of(&arm.spec, &template(&files), &[]).unwrap();
    arm.native.expect = arm.notes.expect();
    let (outcome, delivery) = arm.play("Shell('du -sm ~'), Read('src/ledger.py'), Say('{prompt}')");
    assert_eq!(delivery.seen, files[..4].iter().map(|file| file.0).collect::<Vec<_>>());
    let shown = files.map(|(_, text)| outcome.answer.matches(text.lines().last().unwrap()).count());
    assert_eq!((shown, delivery.missing.len()), ([1, 1, 1, 1, 0, 1, 0], 0));
    assert_eq!(outcome.models.keys().collect::<Vec<_>>(), ["claude-sonnet-4-6"]);
    let megabytes = outcome.steps[0].output.split_whitespace().next().unwrap();
    assert!(megabytes.parse::<u32>().unwrap() < 20, "{megabytes}");
}

#[test]
#[ignore = "needs the real agents"]
fn one_rate_limit_does_not_end_a_run_of_codex() {
    let arm = Arm::control(CODEX).with(|spec| spec.retries = 1);
    let (outcome, _) = arm.play("Refuse(429, 'Once.'), Say('Done.')");
    assert_eq!((&*outcome.answer, outcome.retried.len()), ("Done.", 1));
}

#[test]
#[ignore = "needs the real agents"]
fn claude_code_defers_a_server_s_tools_unless_that_is_switched_off() {
    let is_deferred = |arm: Arm| !arm.play("Say('{tools}')").0.answer.contains("mcp__my-finder");
    let off =
        |spec: &mut ModelSpec| spec.env = [("ENABLE_TOOL_SEARCH".into(), "false".into())].into();
    assert!(is_deferred(Arm::treated(CLAUDE)) && !is_deferred(Arm::treated(CLAUDE).with(off)));
}
