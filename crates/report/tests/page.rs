//! The page and the Markdown, on tables from ordinary to degenerate.

use ctxlab_report::{Explained, Report, Run, TextTable, Topic};
use ctxlab_stats::{Design, Gradings, Guard, Measure, Reason, Row, Rule, Table};

/// A row for each task, arm and replicate, in which later arms score higher.
fn table(tasks: usize, arms: &[&str], replicates: u32) -> Table {
    let mut table = Table::builder();
    for task in 0..tasks {
        for (rank, arm) in arms.iter().enumerate() {
            for replicate in 1..=replicates {
                let (id, score) = (format!("t{task:05}"), f64::from(task % 4 <= rank * 2));
                table.push(Row::new(&id, arm, replicate, Some(score)).tokens(100.0)).unwrap();
            }
        }
    }
    table.build().unwrap()
}

fn quick(mut rule: Rule) -> Rule {
    rule.draws = 200;
    rule
}

/// The page up to its stored texts and script, whose letters can spell anything.
fn visible(report: &Report<'_>) -> String {
    let html = report.html().unwrap();
    html[html.find("<body>").unwrap()..html.find("<div id=\"store\"").unwrap()].to_owned()
}

#[test]
fn the_decision_comes_first_and_every_guard_is_listed() {
    let scores = table(40, &["listing", "map"], 2);
    let verdict = quick(Rule::lift(["listing"], 0.1)).judge(&scores).unwrap();
    let mut report = Report::new("Map?", &verdict, &scores);
    report.registered("abc123").finding(Guard::CutoffLuck.fired("`map` names more."));
    report.describe_arm("map", "A ranked map.").setup("Tasks", "Forty questions.");
    let page = visible(&report);
    let order = [
        "<h2>Adopt</h2>",
        ">20 won</a>, 0 lost, ",
        "<dd class=\"value\">50 points higher</dd>",
        "<b>Next:</b> adopt <code>map</code>.",
        "<code>map</code> names more.",
        "<b>map</b> <span class=\"role tested\">tested</span> A ranked map.",
        "Forty questions.",
        "The registered rule",
        "<code>map</code> must beat <code>listing</code> by 10 points",
        "Score against cost",
        "<b>t00000</b>",
        "The result rests on 40 tasks.",
    ];
    assert!(order.map(|text| page.find(text).expect(text)).is_sorted());
    let markdown = report.markdown();
    for guard in Guard::ALL {
        assert!(page.contains(&format!("<code>{guard}</code>")), "{guard}");
        assert!(markdown.contains(&format!("| {guard} |")), "{guard}");
    }
    let order = [
        "**Adopt.**",
        "- **Success:** 50 points higher, 75% against 25% (+3",
        "- **Tokens:** no change shown, 100 against 100 (",
        "**Next:** adopt `map`.",
        "> `map` names more. (`cutoff-luck`)",
        "- `map` (tested): A ranked map.\n- `listing` (default)\n",
        "**Tasks:** Forty questions.",
        "| map against listing | +50.0 points |",
    ];
    assert!(order.map(|text| markdown.find(text).expect(text)).is_sorted());
    let idle = Guard::ALL.len() - 3;
    assert!(markdown.contains(&format!("**Guards:** 1 fired, 2 passed, {idle} not applicable.")));
    assert_eq!(report.html().unwrap(), report.html().unwrap());
}

#[test]
fn only_the_interval_that_decides_is_outside_the_folds() {
    let scores = table(40, &["listing", "map"], 1);
    let verdict = quick(Rule::lift(["listing"], 0.1)).judge(&scores).unwrap();
    let c = verdict.deciding().unwrap();
    let (plain, deciding) = ((c.low.unwrap(), c.high.unwrap()), c.deciding.unwrap());
    let [plain, deciding] = [plain, (deciding.low, deciding.high)]
        .map(|(low, high)| format!("{:+.1} to {:+.1}", 100.0 * low, 100.0 * high));
    let report = Report::new("Map?", &verdict, &scores);
    for text in [visible(&report), report.markdown()] {
        let (open, folded) = text
            .split_once("<details><summary>Other statistics")
            .or(text.split_once("<details>"))
            .unwrap();
        assert!(open.contains(&deciding) && open.contains("90% interval"), "{open}");
        assert!(
            !open.contains(&plain) && !open.contains("95% interval") && !open.contains("p &lt;")
        );
        assert!(folded.contains(&plain));
    }
}

#[test]
fn a_saving_shows_its_rule_and_its_ratios() {
    let level = table(80, &["a"], 1);
    let rows = level.rows().flat_map(|row| {
        [("dear", 2.0), ("lean", 1.0)]
            .map(|(arm, cost)| Row::new(row.task, arm, 1, row.score).cost(cost))
    });
    let scores = Table::from_rows(rows).unwrap();
    let verdict = quick(Rule::saving(["dear"], Measure::Cost)).judge(&scores).unwrap();
    let report = Report::new("Lean?", &verdict, &scores);
    for text in [visible(&report), report.markdown()] {
        for words in [
            "Adopt",
            "costs 50% less a task",
            "must save 15% of the cost",
            "50% less (50% to 50% less)",
            "Cost per solved task",
        ] {
            assert!(text.contains(words), "no `{words}` in {text}");
        }
    }
}

#[test]
fn every_cost_figure_leaves_out_the_controls() {
    let level = table(40, &["a", "b"], 1);
    let controls = ["a", "b"].map(|arm| Row::new("z", arm, 1, Some(1.0)).tokens(9e6).pooled(false));
    let scores = Table::from_rows(level.rows().chain(controls)).unwrap();
    let verdict = quick(Rule::lift(["a"], 0.1)).judge(&scores).unwrap();
    let markdown = Report::new("Cost?", &verdict, &scores).markdown();
    for words in [
        "| Arm | Score | Tokens a run | Tokens per solved task |",
        "| a | 25.0% | 100 | 400 |",
        "- **Tokens per solved task:** Tokens a run divided by the score",
        "the same 40 tasks as the score",
    ] {
        assert!(markdown.contains(words), "no `{words}` in {markdown}");
    }
}

#[test]
fn many_caveats_are_folded_under_a_line_that_names_their_guards() {
    let scores = table(40, &["a", "b"], 1);
    let mut verdict = Explained::from(quick(Rule::lift(["a"], 0.1)).judge(&scores).unwrap());
    verdict.overrule(Reason::Invalidated, "The notes never came", "mend that");
    let mut report = Report::new("Sound?", verdict, &scores);
    report.registered("abc").notice("Long. ".repeat(70)).limit("A limit.");
    report.finding(Guard::NotDelivered.fired("The notes never came."));
    report.finding(Guard::TestsEdited.fired("1 of 40 runs edited tests."));
    let page = visible(&report);
    let first_screen = &page[..page.find("<nav").unwrap()];
    assert!(
        first_screen.contains("<summary>2 more, with tests-edited</summary>"),
        "{first_screen}"
    );
    assert_eq!(first_screen.matches("The notes never came").count(), 1);
    assert!(first_screen.contains("Do not act on") && !first_screen.contains("line better"));
}

#[test]
fn sections_get_a_table_and_a_chart() {
    let ids: Vec<String> = (0..40).map(|task| format!("t{task}")).collect();
    let design = Design::new([("Build", 120), ("<Style>", 1800)], &ids, 4, 0).unwrap();
    let rows = ids.iter().flat_map(|id| (1..=4).map(move |run| (id, run))).map(|(id, run)| {
        Row::new(id, "notes", run, Some(f64::from(design.present(id, run).unwrap()[0]))).tokens(9.0)
    });
    let scores = Table::from_rows(rows).unwrap();
    let rule = quick(Rule::lift(["notes"], 0.2));
    let verdict = rule.judging(&scores).parts(&design).verdict().unwrap();
    let report = Report::new("Which?", &verdict, &scores);
    let markdown = report.markdown();
    assert!(markdown.contains("| Build | adopt | 120 | +100.0 points ("), "{markdown}");
    assert!(
        markdown.contains("| not-worth-it | 1,800 | 0 points (")
            && markdown.contains("95% interval")
    );
    assert!(visible(&report).contains("&lt;Style&gt;</b> <span class=\"pill\">drop: not worth it"));
}

#[test]
fn text_from_outside_never_becomes_markup() {
    let text = "</script><x-y a=\"{{ 7*7 }}\">`<x-y>`";
    let scores = Table::from_rows(
        ["a", text].map(|arm| Row::new(text, arm, 1, Some(1.0)).class(text).tokens(5.0)),
    )
    .unwrap();
    for rule in [Rule::lift([text], 0.1), Rule::oracle([text], 0.1)] {
        let verdict = quick(rule).judge(&scores).unwrap();
        let mut cells = TextTable::new(text, [text, text]).note(text);
        cells.push([text, text]);
        let mut report = Report::new(text, &verdict, &scores);
        report.fact(text, text).notice(text).limit(text).registered(text).task(text, text, text);
        report.setup(text, text).describe_arm(text, text).known_fix(text, text);
        report.label_task(text, text, text).table_on(Topic::Delivery, cells.clone());
        report.table(cells).slice(text, text, verdict.clone());
        report.run(Run::new(text, text, 1).packet(text).answer(text).step(text, text));
        let html = report.html().unwrap();
        assert!(!html.contains("<x-y") && !html.contains("a=\"{{"));
        assert!(html.contains("&lt;x-y a=&quot;{{ 7*7 }}&quot;&gt;"));
    }
}

#[test]
fn thin_tables_give_a_page_without_nonsense() {
    let failed = Table::from_rows(["a", "b"].map(|arm| Row::new("t", arm, 1, None))).unwrap();
    let control = Table::from_rows([Row::new("t", "a", 1, Some(0.0)).pooled(false)]).unwrap();
    for scores in
        [table(1, &["a"], 1), table(1, &["a", "b"], 1), table(5, &["a"], 2), failed, control]
    {
        for rule in [Rule::lift(["a"], 0.0), Rule::oracle(["a"], 0.1)] {
            let verdict = quick(rule).judge(&scores).unwrap();
            let report = Report::new("Thin", &verdict, &scores);
            let text = visible(&report) + &report.markdown();
            assert!(text.contains("**Undecided.**") || text.contains("**Invalid.**"));
            for nonsense in ["NaN", "inf%", "none%", "None%"] {
                assert!(!text.contains(nonsense), "{nonsense} in {text}");
            }
        }
    }
}

#[test]
fn advice_that_depends_on_the_grading_says_so() {
    let kind = table(40, &["listing", "map"], 1);
    let harsh = Table::from_rows(kind.rows().map(|row| Row::new(row.task, row.arm, 1, Some(0.0))));
    let rule = quick(Rule::lift(["listing"], 0.1));
    let gradings =
        Gradings::of(&[("kind", &kind), ("harsh", &harsh.unwrap())], |table| rule.judge(table))
            .unwrap();
    let mut report = Report::new("Map?", &gradings.gradings[0].verdict, &kind);
    report.gradings(&gradings).table(ctxlab_report::agreement_tables(&gradings)[0].clone());
    let markdown = report.markdown();
    for words in [
        "> The advice depends on the grading: adopt under `kind`, invalid under `harsh`.",
        "| kind | adopt | 40 | 25.0% | 75.0% |",
        "| kind and harsh | 80 | 50% | 0.500 | 0.000 |",
    ] {
        assert!(markdown.contains(words), "no `{words}` in {markdown}");
    }
    assert!(visible(&report).contains("By grading"));
}

#[test]
fn a_heat_map_that_is_cut_keeps_the_widest_gaps_and_says_so() {
    let arms: Vec<String> = (0..200).map(|arm| format!("a{arm}")).collect();
    let scores = table(101, &arms.iter().map(String::as_str).collect::<Vec<_>>(), 1);
    let mut rule = quick(Rule::lift(["a0"], 0.1));
    rule.candidates = vec!["a1".into()];
    let verdict = rule.judge(&scores).unwrap();
    let page = visible(&Report::new("Wide", &verdict, &scores));
    assert!(page.contains("The map holds 100 of 101 tasks"));
    assert!(page.contains("<b>t00099</b>") && !page.contains("<b>t00100</b>"));
}

/// The first screen of the page and of the Markdown, for a registered `lift` rule against `a`.
fn first_screens(scores: &Table) -> [String; 2] {
    let verdict = quick(Rule::lift(["a"], 0.1)).judge(scores).unwrap();
    let mut report = Report::new("Sound?", &verdict, scores);
    report.registered("abc");
    [(visible(&report), "<nav"), (report.markdown(), "**Registered rule")]
        .map(|(text, end)| text[..text.find(end).unwrap()].to_owned())
}

#[test]
fn the_first_screen_says_what_the_cost_limit_saw_and_missed() {
    let gain = table(40, &["a", "b"], 1);
    assert!(first_screens(&gain)[0].contains("Nothing that ctxlab checks weakens"));
    let spending = |tokens: f64, cost: f64| {
        let rows = gain.rows().map(|row| match row.arm {
            "b" => row.tokens(tokens).cost(cost),
            _ => row.cost(1.0),
        });
        Table::from_rows(rows).unwrap()
    };
    let uncounted = gain.rows().map(|row| Row::new(row.task, row.arm, 1, row.score));
    for (scores, words) in [
        (Table::from_rows(uncounted).unwrap(), "the cost limit was not checked"),
        (spending(100.0, 102.0), "costs 102.00 times as much money"),
    ] {
        for text in first_screens(&scores) {
            assert!(text.contains(words) && !text.contains("Nothing that"), "{text}");
        }
    }
    for text in first_screens(&spending(570.0, 7.4)) {
        for words in ["5.7× as many a task", "570 against 100", "7.4× as much a task"] {
            assert!(text.contains(words), "no `{words}` in {text}");
        }
    }
}

#[test]
fn the_first_screen_names_a_harmful_candidate_that_does_not_lead() {
    let gain = table(80, &["a", "b"], 1);
    let bad =
        gain.rows().filter(|row| row.arm == "a").map(|row| Row::new(row.task, "c", 1, Some(0.0)));
    for text in first_screens(&Table::from_rows(gain.rows().chain(bad)).unwrap()) {
        assert!(text.contains("Adopt") && text.contains(" is harmful: it scores lower"), "{text}");
    }
}
