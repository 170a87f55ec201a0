//! Finds rubric facts in a text.

use ctxlab_tasks::Fact;
use serde::{Deserialize, Serialize};

use crate::prose::{Phrase, Prose};

/// How much of one fact a text states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Credit {
    /// All of it: 1.
    Found,
    /// One of its `partial` phrases: 0.5.
    Partial,
    /// Nothing, or its denial: 0.
    Missed,
}

impl Credit {
    /// 1, 0.5 or 0.
    pub fn score(self) -> f64 {
        match self {
            Self::Found => 1.0,
            Self::Partial => 0.5,
            Self::Missed => 0.0,
        }
    }
}

/// The facts that `text` states in full. A packet that states one has given the answer away.
pub fn stated_facts<'a>(rubric: &'a [Fact], text: &str) -> Vec<&'a Fact> {
    if rubric.is_empty() {
        return Vec::new();
    }
    let prose = Prose::new(text);
    rubric.iter().filter(|fact| FactKey::new(fact).credit(&prose) == Credit::Found).collect()
}

/// A fact with its phrases split into words once.
#[derive(Clone, Debug)]
pub(crate) struct FactKey {
    pub(crate) text: String,
    all: Vec<Phrase>,
    any: Vec<Phrase>,
    partial: Vec<Phrase>,
}

impl FactKey {
    /// A fact with no phrases is looked for in its own words.
    pub(crate) fn new(fact: &Fact) -> Self {
        let phrases = |texts: &[String]| texts.iter().map(|text| Phrase::new(text)).collect();
        let bare = fact.all.is_empty() && fact.any.is_empty();
        Self {
            text: fact.text.clone(),
            all: if bare { vec![Phrase::new(&fact.text)] } else { phrases(&fact.all) },
            any: phrases(&fact.any),
            partial: phrases(&fact.partial),
        }
    }

    pub(crate) fn credit(&self, prose: &Prose) -> Credit {
        // Where the fact is itself a denial, a negation of its subject is expected and does not
        // count against it.
        let denial = |phrase: &Phrase| phrase.is_negative() && prose.mentions(phrase);
        let is_denial = self.all.iter().chain(&self.any).any(denial);
        let states = |phrase: &Phrase| {
            if is_denial { prose.mentions(phrase) } else { prose.asserts(phrase) }
        };
        if self.all.iter().all(states) && (self.any.is_empty() || self.any.iter().any(states)) {
            Credit::Found
        } else if self.partial.iter().any(|phrase| states(phrase) || denial(phrase)) {
            Credit::Partial
        } else {
            Credit::Missed
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(fact: &Fact, answer: &str, expected: Credit) {
        assert_eq!(FactKey::new(fact).credit(&Prose::new(answer)), expected, "in {answer:?}");
    }

    #[test]
    fn a_fact_is_found_partial_or_missed() {
        let fact = Fact::new("rounds half to even")
            .all(["round"])
            .any(["half to even", "banker's"])
            .partial(["nearest"]);
        check(&fact, "They round half-to-even.", Credit::Found);
        check(&fact, "`round` uses Banker’s rule", Credit::Found);
        check(&fact, "They round to the nearest cent.", Credit::Partial);
        check(&fact, "They do not round half to even.", Credit::Missed);
        check(&fact, "", Credit::Missed);
    }

    #[test]
    fn a_fact_that_is_a_denial_needs_the_denial() {
        let fact = Fact::new("itoa does not allocate").all(["itoa"]).any(["not allocate"]);
        check(&fact, "itoa does not allocate", Credit::Found);
        check(&fact, "itoa does allocate", Credit::Missed);
    }

    #[test]
    fn a_packet_that_states_a_fact_is_caught() {
        let rubric = [Fact::new("depth").any(["128"]), Fact::new("uses a stack")];
        assert_eq!(stated_facts(&rubric, "Note: it uses a stack."), [&rubric[1]]);
        assert!(stated_facts(&rubric, "src/a128.rs").is_empty());
    }
}
