//! The packer's options, and the sharing of one budget among parts.

use std::time::Instant;

use ctxlab_corpus::Corpus;

use crate::fit::{Fit, Fitter};
use crate::packet::FileState;
use crate::part::Content;
use crate::{Counter, Error, Framing, Kind, Packet, Part, PartSummary, Result, Unit, kinds};

/// The options of a [`Packer`]: by default no budget, o200k tokens and plain framing.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct PackerBuilder {
    budget: Option<usize>,
    unit: Unit,
    counter: Option<Counter>,
    framing: Framing,
}

impl PackerBuilder {
    /// The most that the whole packet may take, headers included.
    pub fn budget(mut self, budget: impl Into<Option<usize>>) -> Self {
        self.budget = budget.into();
        self
    }

    /// What the budget counts.
    pub fn unit(mut self, unit: Unit) -> Self {
        (self.unit, self.counter) = (unit, None);
        self
    }

    /// As [`Self::unit`], but shares a counter that is loaded already.
    pub fn counter(mut self, counter: Counter) -> Self {
        self.counter = Some(counter);
        self
    }

    /// How sections and files are marked.
    pub fn framing(mut self, framing: Framing) -> Self {
        self.framing = framing;
        self
    }

    /// Fails only if a `tokenizer.json` cannot be loaded.
    pub fn build(self) -> Result<Packer> {
        let counter = self.counter.map_or_else(|| Counter::new(&self.unit), Ok)?;
        Ok(Packer { budget: self.budget, counter, framing: self.framing })
    }
}

/// Makes packets. The same corpus and parts always give the same bytes.
#[derive(Clone, Debug)]
pub struct Packer {
    budget: Option<usize>,
    counter: Counter,
    framing: Framing,
}

impl Packer {
    /// Starts from the default options.
    pub fn builder() -> PackerBuilder {
        PackerBuilder::default()
    }

    /// The counter that measures its packets, for measuring any other text alike.
    pub fn counter(&self) -> &Counter {
        &self.counter
    }

    /// Packs `parts`, in the order given, within one budget.
    ///
    /// Text parts are served first. The others share the rest equally, and what one does not use
    /// goes to those that want more.
    pub fn pack(&self, corpus: &Corpus, parts: &[Part]) -> Result<Packet> {
        let started = Instant::now();
        let mut fitters = Vec::new();
        for part in parts {
            let draft = kinds::draft(&part.0, corpus, self.framing, &self.counter)?;
            fitters.push(Fitter::new(draft, &self.counter));
        }
        let budget = self.budget.unwrap_or(usize::MAX);
        let mut allowance = budget;
        loop {
            let fits = share(&mut fitters, allowance)?;
            let mut packet = self.assemble(corpus, parts, &fitters, &fits);
            if !self.counter.is_additive() && parts.len() > 1 {
                packet.size = self.counter.count(&packet.text()?)?;
            }
            if packet.size <= budget {
                let cut = packet.parts.iter().filter(|part| part.truncated).count();
                let (size, budget, elapsed) = (packet.size, self.budget, started.elapsed());
                tracing::debug!(parts = parts.len(), cut, size, budget, ?elapsed, "packed");
                return Ok(packet);
            }
            // A model's tokenizer may count the joined parts as more than their sum.
            allowance = allowance.saturating_sub(packet.size - budget);
        }
    }

    fn assemble(
        &self,
        corpus: &Corpus,
        parts: &[Part],
        fitters: &[Fitter],
        fits: &[Fit],
    ) -> Packet {
        let mut packet = Packet {
            corpus: corpus.clone(),
            framing: self.framing,
            unit: self.counter.unit().clone(),
            budget: self.budget,
            size: fits.iter().map(|fit| fit.size).sum(),
            chunks: Vec::new(),
            parts: Vec::new(),
            states: vec![FileState::NotSelected; corpus.files().len()],
        };
        let has_dump = fitters.iter().any(|fitter| fitter.draft.kind == Kind::Dump);
        for ((part, Fitter { draft, .. }), &Fit { taken, size }) in
            parts.iter().zip(fitters).zip(fits)
        {
            // Beside a dump, a file that is only named must not pass for one that is there whole.
            if draft.kind == Kind::Dump || !has_dump {
                let (held, offered) = if let Content::Text { text, .. } = &part.0 {
                    let shown: String =
                        draft.items[..taken].iter().map(|item| &*item.text).collect();
                    (named(corpus, &shown), named(corpus, text))
                } else {
                    (draft.covered(taken), draft.covered(draft.len()))
                };
                let states = packet.states.iter_mut().zip(held).zip(offered);
                for ((state, held), _) in states.filter(|(_, offered)| *offered) {
                    let here = if held { FileState::Included } else { FileState::OverBudget };
                    *state = here.max(*state);
                }
            }
            let (shown, total, noun) = draft.extent(taken);
            packet.parts.push(PartSummary {
                kind: draft.kind,
                title: draft.title.clone(),
                size,
                shown,
                total,
                counted: noun.to_owned(),
                truncated: taken < draft.len(),
            });
            packet.chunks.extend(draft.chunks(taken));
        }
        packet
    }
}

/// Divides `budget` among the parts, and fits each to its share.
fn share(fitters: &mut [Fitter], budget: usize) -> Result<Vec<Fit>> {
    let least = fitters.iter_mut().map(Fitter::min_budget).collect::<Result<Vec<_>>>()?;
    let needed = least.iter().sum();
    let mut spare = budget.checked_sub(needed).ok_or(Error::BudgetTooSmall { budget, needed })?;
    let sharing: Vec<bool> = fitters.iter().map(|fitter| fitter.draft.kind != Kind::Text).collect();
    let mut fit = |index: usize, extra: usize| {
        let needed: usize = least[index];
        let budget = needed + extra;
        fitters[index].fit(budget)?.ok_or(Error::BudgetTooSmall { budget, needed })
    };
    let mut queue = Vec::new();
    for (index, shares) in sharing.into_iter().enumerate() {
        queue.push((shares, fit(index, spare)?, index));
    }
    if let [(_, only, _)] = queue[..] {
        return Ok(vec![only]);
    }
    queue.sort_by_key(|&(shares, wanted, index)| (shares, wanted.size, index));
    let mut fits = vec![Fit { taken: 0, size: 0 }; queue.len()];
    for (served, &(shares, _, index)) in queue.iter().enumerate() {
        fits[index] = fit(index, if shares { spare / (queue.len() - served) } else { spare })?;
        spare -= fits[index].size.saturating_sub(least[index]);
    }
    Ok(fits)
}

/// For each file of the corpus, whether `text` names it.
fn named(corpus: &Corpus, text: &str) -> Vec<bool> {
    let mut named = vec![false; corpus.files().len()];
    for index in corpus.named_in(text).iter().filter_map(|file| corpus.position(file.path())) {
        named[index] = true;
    }
    named
}
