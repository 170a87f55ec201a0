use serde_json::{Value, json};

use crate::faults::{FAULTS, Fault};
use crate::{Folder, scores, spent, with};

fn job(folder: &Folder, name: &str, trials: impl IntoIterator<Item = Value>) {
    for (n, changes) in trials.into_iter().enumerate() {
        let base = json!({"task_name": format!("t{n}"), "trial_name": format!("t{n}__x"),
                          "agent_info": {"name": "codex", "model_info": {"name": "m", "provider": "p"}},
                          "verifier_result": {"rewards": {"reward": 0}}});
        folder.write(&format!("{name}/t{n}__x/result.json"), with(base, changes).to_string());
    }
    let summary = json!({"n_total_trials": 9, "stats": {"n_retries": 2}});
    folder.write(&format!("{name}/result.json"), summary.to_string());
}

#[test]
fn a_time_out_keeps_its_reward_and_an_outage_does_not() {
    let raised = |name: &str| json!({"exception_info": {"exception_type": name}});
    let folder = Folder::new();
    let trials = [
        raised("AgentTimeoutError"),
        raised("ApiRateLimitError"),
        json!({"step_results": [raised("ApiRateLimitError")]}),
        with(raised("AgentTimeoutError"), json!({"reward_valid": false})),
        json!({"verifier_result": null}),
    ];
    job(&folder, "a", trials);
    let read = folder.reader(&["a"]).read().unwrap();
    assert_eq!(scores(&read.table(None).unwrap()), [Some(0.0), None, None, None, None]);
    let notes = read.notes().join("\n");
    for words in
        ["5 of 9 trials", "2 failed attempts", "4 runs with no valid score: ApiRateLimitError (2)"]
    {
        assert!(notes.contains(words), "{notes}");
    }
}

#[test]
fn only_a_fault_of_the_agents_own_is_a_zero() {
    let exited = |status: i32, output: &str| {
        let message =
            format!("Command failed (exit {status}): run 'fix the rate limit'\nstdout: {output}");
        json!({"exception_type": "NonZeroAgentExitCodeError", "exception_message": message})
    };
    let raised = FAULTS.map(|(fault, _)| match fault {
        Fault::Refused(status, words) => exited(1, &format!("API Error: {status} {words}")),
        Fault::BrokenStream => exited(1, "stream disconnected before completion"),
        Fault::StalledStream => exited(1, "API Error: Request timed out."),
        Fault::Killed => exited(137, "None"),
        Fault::TimeOut => json!({"exception_type": "AgentTimeoutError"}),
    });
    let mut expected =
        FAULTS.map(|(_, cause)| (cause == ctxlab_runner::Cause::Arm).then_some(0.0)).to_vec();
    expected.push(Some(0.0));
    for is_valid in [Value::Null, json!(true)] {
        let raised = raised.clone().into_iter().chain([exited(1, "I gave up on the rate limit")]);
        let folder = Folder::new();
        job(&folder, "a", raised.map(|it| json!({"exception_info": it, "reward_valid": is_valid})));
        assert_eq!(scores(&folder.table(&["a"], None)), expected);
    }
    let used =
        |tokens: u32| json!({"agent_result": {"n_input_tokens": tokens, "n_output_tokens": 0}});
    let folder = Folder::new();
    job(&folder, "a", [used(90), used(0)]);
    assert_eq!(scores(&folder.table(&["a"], None)), [Some(0.0), None]);
}

#[test]
fn cached_tokens_count_once_and_steps_add_up() {
    let step = json!({
        "agent_result": {"n_input_tokens": 90, "n_cache_tokens": 80, "n_output_tokens": 10, "cost_usd": 0.5},
        "agent_execution": {"started_at": "2026-01-01T00:00:00", "finished_at": "2026-01-01T00:01:00.5Z"},
    });
    let folder = Folder::new();
    job(&folder, "a", [step.clone(), json!({"step_results": [step, step]}), json!({})]);
    let expected = [[100.0, 0.5, 60.5].map(Some), [200.0, 1.0, 121.0].map(Some), [None; 3]];
    assert_eq!(spent(&folder.table(&["a/result.json"], None)), expected);
}

#[test]
fn agents_settings_and_jobs_tell_one_models_arms_apart() {
    let folder = Folder::new();
    let other = json!({"name": "aider", "model_info": {"name": "m", "provider": "p"}});
    job(&folder, "jobs/a", [json!({})]);
    job(&folder, "jobs/b", [json!({})]);
    job(&folder, "c", [json!({"agent_info": other})]);
    job(
        &folder,
        "d",
        [json!({}), json!({"task_name": "t0", "config": {"agent": {"skills": ["s"]}}})],
    );
    assert_eq!(folder.table(&["jobs"], None).arms(), ["a", "b"]);
    assert_eq!(folder.table(&["jobs/a", "c"], None).arms(), ["aider/p/m", "codex/p/m"]);
    assert_eq!(folder.table(&["d"], None).arms(), ["p/m#1", "p/m#2"]);
}

#[test]
fn several_rewards_and_newer_formats_are_not_guessed_at() {
    let folder = Folder::new();
    job(&folder, "a", [json!({"verifier_result": {"rewards": {"reward": 1, "style": 0}}})]);
    job(&folder, "b", [json!({"schema_version": 2})]);
    folder.refuses(&["a"], None, "several scores: reward, style");
    folder.refuses(&["b"], None, "version 2");
}
