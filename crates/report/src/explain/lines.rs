//! A line each for success, cost, time and rules: what is shown, or how large the effect could be.

use ctxlab_stats::{Advice, Comparison, Gate, Interval, Measure, Part, Ratio, Reason, Verdict};
use ctxlab_words::count;

use super::Explained;
use crate::effect::{self, Record, ends};
use crate::measure::{amount, means};
use crate::scale::{MULTIPLE, Scale};

/// The lines on one candidate or section.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Lines {
    /// What is compared with what.
    pub subject: String,
    /// Success comes first.
    pub lines: Vec<Line>,
    pub(crate) record: Option<Record>,
}

/// What is known of one thing.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Line {
    /// Such as "Cost".
    pub label: String,
    /// Such as "18% more a task", or "no change shown".
    pub finding: String,
    /// Both sides, and the interval that decides.
    pub figures: String,
    /// Whether the change is for the better, if one is shown.
    pub(crate) is_better: Option<bool>,
    /// The change, its interval and the rule's line, each as a distance from no change.
    pub(crate) marks: Option<(f64, Option<[f64; 2]>, Option<f64>)>,
}

impl Explained {
    /// The figures in plain words, for each candidate or for each section that has a clear finding.
    /// The first are those that the advice is about.
    pub fn lines(&self) -> Vec<Lines> {
        let writer = Writer { verdict: self, scale: Scale::of(self).coarse() };
        let mut all = match &self.gate {
            Some(gate) => Vec::from_iter(writer.oracle(gate)),
            None if self.parts.is_empty() => writer.candidates(&self.comparisons, ""),
            None => writer.sections(),
        };
        if let Some(first) = all.first_mut() {
            first.lines.extend(super::rules::line(self));
        }
        let alone = format!("On {} alone, ", self.these_tasks());
        all.extend(writer.candidates(&self.on_these_tasks, &alone));
        all
    }

    /// Such as "these 5 tasks".
    pub(super) fn these_tasks(&self) -> String {
        if self.tasks == 1 {
            "this task".into()
        } else {
            format!("these {}", count(self.tasks, "task"))
        }
    }

    /// Whether the figures show anything. They may even where the rule's question has no answer.
    pub fn is_judged(&self) -> bool {
        self.reasons.iter().all(|reason| match reason {
            Reason::Ceiling(..) | Reason::Floor(..) | Reason::Unmeasured(_) => true,
            Reason::Unfinished | Reason::NextLook(_) | Reason::TooFewRepos => false,
            _ => self.advice != Advice::Invalid,
        })
    }
}

/// Whether the interval shows a change from `null`.
pub(super) fn shows(interval: Option<Interval>, null: f64) -> bool {
    interval.is_some_and(|interval| !interval.contains(null))
}

/// The interval of a ratio, if it can be relied on.
pub(super) fn reliable(ratio: &Ratio) -> Option<Interval> {
    ratio.shown_interval().filter(|_| ratio.unmeasured == 0)
}

struct Writer<'a> {
    verdict: &'a Explained,
    scale: Scale,
}

impl Writer<'_> {
    /// Each candidate against the default that it does worst against.
    fn candidates(&self, comparisons: &[Comparison], start: &str) -> Vec<Lines> {
        let Verdict { rule, candidate, baseline, .. } = &**self.verdict;
        let leads = |c: &Comparison| Some(&c.arm) == candidate.as_ref();
        let hardest = |arm: &String| {
            let own = comparisons.iter().filter(|c| c.arm == *arm);
            let own = own.filter(|c| !leads(c) || baseline.iter().all(|arm| *arm == c.baseline));
            own.min_by(|a, b| a.diff.total_cmp(&b.diff))
        };
        let mut shown: Vec<&Comparison> = rule.candidates.iter().filter_map(hardest).collect();
        shown.sort_by_key(|c| !leads(c));
        shown.into_iter().map(|c| self.comparison(c, start)).collect()
    }

    fn comparison(&self, c: &Comparison, start: &str) -> Lines {
        let verdict = self.verdict;
        let [ours, theirs] = [c.diff, 0.0].map(|diff| self.scale.mean(c.baseline_mean + diff));
        let mut success = self.success(c.diff, c.deciding, &format!("{ours} against {theirs}"));
        if c.is_inside_noise() && success.is_better.take().is_some() {
            success.finding = "within the noise".into();
        }
        let line = |measure| {
            let side = |arm| {
                let unit = if measure == Measure::Seconds { " s" } else { "" };
                Some(amount(measure, *means(verdict, measure).get(arm)?) + unit)
            };
            let sides =
                side(&c.arm).zip(side(&c.baseline)).map(|(a, b)| format!("{a} against {b}"));
            let ratio = c.ratios.of(measure);
            let figure = ratio.map(|ratio| (ratio.estimate, reliable(ratio)));
            let mut line = self.spending(measure, figure, &sides.unwrap_or_default());
            if let Some(runs @ 1..) = ratio.map(|ratio| ratio.unmeasured) {
                line.figures = format!("{} ({} had no figure)", line.figures, count(runs, "run"));
            }
            line
        };
        let has = |measure| c.ratios.of(measure).is_some();
        let is_in_tokens = has(Measure::Tokens) && !has(Measure::Cost);
        let weighed = [verdict.rule.measure, Some(verdict.deciding_measure()).filter(|&m| has(m))];
        let measures = [
            (Measure::Cost, !is_in_tokens),
            (Measure::Tokens, is_in_tokens),
            (Measure::Seconds, has(Measure::Seconds) || verdict.advice == Advice::Undecided),
        ];
        let measures =
            measures.into_iter().filter(|&(of, is_due)| is_due || weighed.contains(&Some(of)));
        Lines {
            subject: format!("{start}`{}` against `{}`", c.arm, c.baseline),
            lines: [success].into_iter().chain(measures.map(|(of, _)| line(of))).collect(),
            record: start.is_empty().then(|| Record::of(verdict, c)),
        }
    }

    fn oracle(&self, gate: &Gate) -> Option<Lines> {
        let default = effect::hardest_default(gate)?;
        let (lead, held_out) = (gate.lead[default], gate.held_out.get(default).copied());
        let hindsight = format!("{}{} in hindsight", self.scale.signed(lead), self.scale.unit());
        let sides = match held_out {
            Some(gain) => format!("{hindsight}, {} on held-out runs", self.scale.signed(gain)),
            None => format!("{hindsight}, which flatters it"),
        };
        let interval = gate.held_out_interval.get(default).copied();
        let tokens = gate.tokens.as_ref().map(|ratio| (ratio.estimate, reliable(ratio)));
        let lines = vec![
            self.success(held_out.unwrap_or(lead), interval, &sides),
            self.spending(Measure::Tokens, tokens, "against the cheaper default"),
        ];
        Some(Lines { subject: format!("The oracle against `{default}`"), lines, record: None })
    }

    /// The sections that are shown to change anything, or else the one that moves the score most.
    fn sections(&self) -> Vec<Lines> {
        let verdict = self.verdict;
        let is_clear =
            |part: &Part| shows(part.interval, 0.0) || shows(part.shown_ratio_interval(), 1.0);
        let size =
            |part: &Part| (is_clear(part), part.advice == verdict.advice, part.diff.map(f64::abs));
        let mut parts: Vec<&Part> = verdict.parts.iter().collect();
        parts.sort_by(|a, b| size(b).partial_cmp(&size(a)).unwrap_or(std::cmp::Ordering::Equal));
        parts.truncate(parts.iter().filter(|part| is_clear(part)).count().max(1));
        let lines = |part: &Part| {
            let ratio = part.ratio.map(|ratio| (ratio, part.shown_ratio_interval()));
            let lines = vec![
                self.success(part.diff?, part.interval, ""),
                self.spending(verdict.measure(), ratio, ""),
            ];
            let subject = format!("With the section `{}` against without it", part.name);
            Some(Lines { subject, lines, record: None })
        };
        parts.into_iter().filter_map(lines).collect()
    }

    fn success(&self, diff: f64, interval: Option<Interval>, sides: &str) -> Line {
        let (scale, (bar, _)) = (self.scale, effect::threshold(&self.verdict.rule));
        let span = interval.as_ref().map(ends);
        let line = Line {
            label: self.verdict.score_name.clone(),
            finding: format!(
                "{} {}",
                scale.amount(diff),
                if diff > 0.0 { "higher" } else { "lower" }
            ),
            figures: figures(sides, span.map(|span| scale.span(span) + scale.unit())),
            is_better: Some(diff > 0.0),
            marks: Some((diff, span, Some(bar))),
        };
        // An interval that holds zero and is wider than the whole scale tells nothing.
        let [lowest, highest] = self.verdict.scale;
        let tells =
            |ends: &Interval| !ends.contains(0.0) || ends.high - ends.low < highest - lowest;
        self.unless_open(line, interval.filter(tells), 0.0)
    }

    fn spending(
        &self,
        measure: Measure,
        ratio: Option<(f64, Option<Interval>)>,
        sides: &str,
    ) -> Line {
        let (label, unit) = match measure {
            Measure::Cost => ("Cost".into(), " a task"),
            Measure::Seconds => ("Time".into(), ""),
            _ => ("Tokens".into(), " a task"),
        };
        let Some((ratio, interval)) = ratio else {
            return Line { label, finding: "not measured".into(), ..Line::default() };
        };
        let (verdict, rule) = (self.verdict, &self.verdict.rule);
        let is_saved = rule.kind.weighs_saving() || !verdict.parts.is_empty();
        let limit = if is_saved && measure == verdict.measure() && !verdict.is_stopped_by_tokens() {
            Some(1.0 - rule.least_saving())
        } else {
            // A far limit would squash the plot that it is drawn in.
            Some(rule.cost_limit)
                .filter(|&limit| measure == Measure::Tokens && limit <= ratio.max(3.0))
        };
        let as_much = match measure {
            _ if ratio < MULTIPLE => "",
            Measure::Cost => " as much",
            Measure::Seconds => " as long",
            _ => " as many",
        };
        let span = interval.map(|interval| ends(&interval).map(|end| end - 1.0));
        let line = Line {
            label,
            finding: format!("{}{as_much}{unit}", self.scale.change(ratio)),
            figures: figures(sides, interval.map(|interval| self.scale.changes(interval))),
            is_better: Some(ratio < 1.0),
            marks: Some((ratio - 1.0, span, limit.map(|limit| limit - 1.0))),
        };
        self.unless_open(line, interval, 1.0)
    }

    /// Takes back the line's finding, unless the interval shows a change and the verdict may say so.
    fn unless_open(&self, line: Line, interval: Option<Interval>, null: f64) -> Line {
        let finding = match interval {
            _ if !self.verdict.is_judged() => "not judged",
            None => "too uncertain to say",
            Some(interval) if interval.contains(null) => "no change shown",
            Some(_) => return line,
        };
        Line { finding: finding.into(), is_better: None, ..line }
    }
}

fn figures(sides: &str, interval: Option<String>) -> String {
    let interval = interval.map(|interval| format!(" ({interval})"));
    (sides.to_owned() + &interval.unwrap_or_default()).trim().to_owned()
}
