//! When things happened in a run: which turn asked for each tool call, and which call changed each
//! file. The files are watched, so an edit counts whatever made it.

use std::collections::HashMap;
use std::time::SystemTime;

use ctxlab_runner::Step;
use ctxlab_sandbox::{Checkout, Watch};

/// A request that its provider answered.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reply {
    pub(crate) asked_at: SystemTime,
    /// It could call tools.
    pub(crate) is_turn: bool,
    pub(crate) tokens: u64,
}

/// When each path of a checkout was first seen to have changed.
pub(crate) struct Sightings {
    watch: Watch,
    first: HashMap<String, SystemTime>,
}

impl Sightings {
    pub(crate) fn new(checkout: &Checkout) -> Self {
        Self { watch: checkout.watch(), first: HashMap::new() }
    }

    /// Looks at the files. The time to do so is between one turn's calls and the next turn's.
    pub(crate) fn look(&mut self) {
        let now = SystemTime::now();
        for path in self.watch.look() {
            self.first.entry(path).or_insert(now);
        }
    }

    /// When `path` was first seen to have changed, or else the new folder that holds it.
    pub(crate) fn of(&self, path: &str) -> Option<SystemTime> {
        let folders = path.rmatch_indices('/').map(|(at, _)| &path[..at]);
        std::iter::once(path).chain(folders).find_map(|it| self.first.get(it).copied())
    }
}

/// A run's steps, with the time at which each began if its agent says.
pub(crate) struct Timeline<'a> {
    pub(crate) steps: &'a mut [Step],
    pub(crate) began: &'a [Option<SystemTime>],
}

impl Timeline<'_> {
    /// Gives each step the turns and tokens of the requests that were made before it began.
    pub(crate) fn count(&mut self, replies: &[Reply]) {
        for (step, began) in self.steps.iter_mut().zip(self.began) {
            let Some(began) = began else { continue };
            let before = || replies.iter().filter(|reply| reply.asked_at < *began);
            step.turn = Some(before().filter(|reply| reply.is_turn).count() as u32);
            step.tokens = before().fold(0, |sum, reply| sum.saturating_add(reply.tokens));
        }
    }

    /// Puts a change to `path` down to a call of the last turn before it was `seen`, unless a call
    /// until then says that it made one. A command that names the file comes first.
    pub(crate) fn add_edit(&mut self, path: String, seen: SystemTime) {
        let timed = self.steps.iter_mut().zip(self.began);
        let mut before: Vec<_> = timed
            .filter_map(|(step, began)| began.is_some_and(|it| it <= seen).then_some(step))
            .filter(|step| !step.error)
            .collect();
        if before.iter().any(|step| step.edited.contains(&path)) {
            return;
        }
        let turn = before.last().and_then(|step| step.turn);
        before.retain(|step| step.turn == turn);
        let names_it = |step: &&mut Step| step.command().is_some_and(|it| it.contains(&path));
        let in_shell = || before.iter().rposition(|step| step.command().is_some());
        let at = before.iter().position(names_it).or_else(in_shell);
        if let Some(step) = before.get_mut(at.unwrap_or(0)) {
            step.edited.push(path);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn an_edit_belongs_to_the_turn_before_it_was_seen() {
        let at = |second| SystemTime::UNIX_EPOCH + Duration::from_secs(second);
        let mut steps = ["cat a", "sed -i 1d a", "make format", "git diff a"].map(Step::shell);
        let began = [2, 12, 13, 22].map(|second| Some(at(second)));
        let reply = |(second, is_turn)| Reply { asked_at: at(second), is_turn, tokens: 100 };
        let mut timeline = Timeline { steps: &mut steps, began: &began };
        timeline.count(&[(0, true), (1, false), (10, true), (20, true)].map(reply));
        for path in ["a", "b", "b"] {
            timeline.add_edit(path.into(), at(20));
        }
        let found = steps.map(|step| format!("{:?} {} {:?}", step.turn, step.tokens, step.edited));
        let expected =
            ["Some(1) 200 []", r#"Some(2) 300 ["a"]"#, r#"Some(2) 300 ["b"]"#, "Some(3) 400 []"];
        assert_eq!(found, expected);
    }
}
