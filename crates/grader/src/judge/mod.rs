//! Grading by a model: blind, in shuffled order, and with no verdict assumed.

mod prompt;
mod reply;

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::prompt::JudgePrompt;
use crate::Error;
use crate::average::mean;
use crate::blind::{Submission, shuffle_key};

/// Times that a judge is asked before an answer is left ungraded.
const ATTEMPTS: u32 = 3;
/// Bytes of each reply that a judgement keeps.
const KEPT_REPLY: usize = 2000;

/// Why a judge gave no reply.
pub type JudgeError = Box<dyn std::error::Error + Send + Sync>;

/// Anything that replies to a prompt: a model, a program, or a closure.
pub trait Judge: Sync {
    /// The judge's reply as it came. An error stops the pass; a useless reply is asked for again.
    fn reply(&self, prompt: &JudgePrompt) -> Result<String, JudgeError>;
}

impl<F: Fn(&JudgePrompt) -> Result<String, JudgeError> + Sync> Judge for F {
    fn reply(&self, prompt: &JudgePrompt) -> Result<String, JudgeError> {
        self(prompt)
    }
}

/// What a judge made of an answer, or of a pair.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Judgement {
    /// From 0 to 1: the mean credit, or the preference for a pair's first answer, 0.5 being a
    /// tie. `None` if the judge gave no verdict of its own.
    pub score: Option<f64>,
    /// The score's parts: the credit for each criterion, or the preference in each order.
    pub parts: Vec<f64>,
    /// The start of each reply, those without a verdict included.
    pub replies: Vec<String>,
}

impl Judgement {
    /// What the judge last said, for a reader: its reason and its verdict on each criterion, or else
    /// its whole reply.
    pub fn reason(&self) -> Option<String> {
        let last = self.replies.last()?;
        Some(reply::verdicts(last, reply::in_words).pop().unwrap_or_else(|| last.clone()))
    }
}

/// One pass of one judge.
pub struct Pass<'a> {
    judge: &'a dyn Judge,
    number: u32,
    threads: NonZeroUsize,
}

impl<'a> Pass<'a> {
    /// Passes with different numbers get different orders and seeds.
    pub fn new(judge: &'a dyn Judge, number: u32) -> Self {
        Self { judge, number, threads: NonZeroUsize::MIN }
    }

    /// Sets how many prompts are with the judge at once.
    #[must_use]
    pub fn threads(self, threads: NonZeroUsize) -> Self {
        Self { threads, ..self }
    }

    /// Grades each answer against its task's criteria. `keep` gets each judgement as it is made,
    /// with its answer's position, so that a pass which stops has lost nothing.
    pub fn by_rubric<E: From<Error>>(
        &self,
        answers: &[Submission],
        keep: impl FnMut(usize, Judgement) -> Result<(), E>,
    ) -> Result<(), E> {
        let order = |at: usize| shuffle_key(self.number, &[answers[at].id()]);
        self.each(answers.len(), order, |at| self.grade(&answers[at]), keep)
    }

    /// Compares each pair of answers to one task, in both orders, so that a liking for the first
    /// place cancels. `keep` is as for [`Pass::by_rubric`].
    pub fn by_pairs<E: From<Error>>(
        &self,
        pairs: &[[Submission; 2]],
        keep: impl FnMut(usize, Judgement) -> Result<(), E>,
    ) -> Result<(), E> {
        let order = |at: usize| shuffle_key(self.number, &pairs[at].each_ref().map(Submission::id));
        self.each(pairs.len(), order, |at| self.compare(&pairs[at]), keep)
    }

    fn grade(&self, answer: &Submission) -> Result<Judgement, Error> {
        let mut replies = Vec::new();
        let criteria = answer.criteria().len();
        if criteria == 0 {
            return Ok(Judgement::default());
        }
        let read = |object: &Value| reply::credits(object, criteria);
        let credits = self.ask(prompt::rubric(answer), &[answer], read, &mut replies)?;
        let parts = credits.unwrap_or_default();
        Ok(Judgement { score: mean(parts.iter().copied()), parts, replies })
    }

    fn compare(&self, [one, other]: &[Submission; 2]) -> Result<Judgement, Error> {
        let mut replies = Vec::new();
        let mut ask = |first, second| {
            self.ask(prompt::pair(first, second), &[first, second], reply::preference, &mut replies)
        };
        // The order of the two calls must not tell which answer is which, either.
        let (forward, backward) = if one.id() < other.id() {
            (ask(one, other)?, ask(other, one)?)
        } else {
            let backward = ask(other, one)?;
            (ask(one, other)?, backward)
        };
        let parts = forward.zip(backward).map_or(Vec::new(), |(one, other)| vec![one, 1.0 - other]);
        Ok(Judgement { score: mean(parts.iter().copied()), parts, replies })
    }

    fn ask<T: PartialEq>(
        &self,
        mut prompt: JudgePrompt,
        answers: &[&Submission],
        read: impl Fn(&Value) -> Option<T>,
        replies: &mut Vec<String>,
    ) -> Result<Option<T>, Error> {
        let planted: Vec<T> =
            answers.iter().flat_map(|answer| reply::verdicts(&answer.shown(), &read)).collect();
        for attempt in 0..ATTEMPTS {
            prompt.seed = self.number.wrapping_mul(ATTEMPTS).wrapping_add(attempt);
            let text = self.judge.reply(&prompt).map_err(Error::Judge)?;
            replies.push(text[..text.floor_char_boundary(KEPT_REPLY)].to_owned());
            if let Some(verdict) = reply::own_verdict(&text, &planted, &read) {
                return Ok(Some(verdict));
            }
            if attempt == 0 {
                prompt.user += prompt::REMINDER;
            }
        }
        Ok(None)
    }

    fn each<E: From<Error>>(
        &self,
        count: usize,
        key: impl Fn(usize) -> [u8; 32],
        judge: impl Fn(usize) -> Result<Judgement, Error> + Sync,
        mut keep: impl FnMut(usize, Judgement) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut order: Vec<usize> = (0..count).collect();
        order.sort_by_cached_key(|&at| key(at));
        let next = AtomicUsize::new(0);
        let (sender, results) = mpsc::channel();
        std::thread::scope(|scope| {
            for sender in vec![sender; self.threads.get().min(count)] {
                let (order, next, judge) = (&order, &next, &judge);
                scope.spawn(move || {
                    while let Some(&at) = order.get(next.fetch_add(1, Ordering::Relaxed)) {
                        let result = judge(at);
                        if result.is_err() {
                            next.store(count, Ordering::Relaxed);
                        }
                        if sender.send((at, result)).is_err() {
                            break;
                        }
                    }
                });
            }
            // Judgements that were under way at a failure are paid for, and so are kept.
            let mut failure = None;
            for (at, result) in results {
                match result {
                    Ok(judgement) => keep(at, judgement)?,
                    Err(error) => failure = failure.or(Some(error)),
                }
            }
            failure.map_or(Ok(()), |error| Err(error.into()))
        })
    }
}

/// Whether two models' names suggest one maker, whose judge may favour its own kind of answer.
pub fn same_family(one: &str, other: &str) -> bool {
    let family = |name: &str| {
        let name = name.split_once(':').map_or(name, |(_, name)| name).to_lowercase();
        let base = name.rsplit('/').next().unwrap_or("");
        let letters: String = base.chars().take_while(char::is_ascii_alphabetic).collect();
        let family = match letters.as_str() {
            "o" | "chatgpt" | "codex" => "gpt",
            "opus" | "sonnet" | "haiku" => "claude",
            "gemini" | "codegemma" => "gemma",
            "meta" | "codellama" => "llama",
            "mixtral" | "codestral" | "devstral" | "ministral" | "magistral" => "mistral",
            "qwq" => "qwen",
            other => other,
        };
        family.to_owned()
    };
    // A program's name says nothing of the model behind it.
    let named = [one, other].iter().all(|name| !name.starts_with("command:"));
    one == other || (named && !family(one).is_empty() && family(one) == family(other))
}
