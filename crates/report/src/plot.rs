//! Where marks go: x in percent of a plot's width, y in pixels from its top.

use ctxlab_stats::{Measure, Null, Part, RuleKind, Verdict};
use serde_json::{Value, json};

use crate::effect::{self, Effect, ends};
use crate::format;
use crate::measure::{TOO_UNCERTAIN, means};
use crate::scale::Scale;

const SCATTER_HEIGHT: f64 = 200.0;
const HISTOGRAM_HEIGHT: f64 = 110.0;
const LINE_HEIGHT: f64 = 16.0;
/// This and the width of a character are in percent of a plot as narrow as a phone's.
const DOT_RADIUS: f64 = 2.5;
const CHARACTER_WIDTH: f64 = 3.0;
/// The longest name beside a dot.
const NAME_CHARS: usize = 19;

/// A range that ends on round numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Axis {
    low: f64,
    step: f64,
    steps: u32,
}

impl Axis {
    /// The axis of at most eight ticks that holds zero and every value.
    pub(crate) fn holding(values: impl IntoIterator<Item = f64>) -> Self {
        let (low, high) = (values.into_iter())
            .fold((0.0_f64, 0.0_f64), |(low, high), value| (low.min(value), high.max(value)));
        let high = if high - low < 1e-9 { low + 1.0 } else { high };
        let rough = (high - low) / 6.0;
        let power = 10_f64.powf(rough.log10().floor());
        let round = [1.0, 2.0, 5.0].into_iter().find(|round| round * power >= rough * 0.999);
        let step = power * round.unwrap_or(10.0);
        let (first, last) = ((low / step + 1e-9).floor(), (high / step - 1e-9).ceil());
        Self { low: first * step, step, steps: (last - first) as u32 }
    }

    /// The axis for differences, with room for the bar and every band.
    pub(crate) fn of_effects<'a>(effects: impl Iterator<Item = &'a Effect>, bar: f64) -> Self {
        let reach = effects.flat_map(|effect| {
            let noise = effect.noise.map(|band| [-band, band]);
            let spans = [effect.interval, effect.band, noise];
            spans.into_iter().flatten().flatten().chain([effect.estimate])
        });
        Self::holding(reach.chain([bar]))
    }

    fn percent(self, value: f64) -> f64 {
        ((value - self.low) / (self.step * f64::from(self.steps)) * 1e4).round() / 100.0
    }

    /// A span's start and length.
    fn stretch(self, [low, high]: [f64; 2]) -> Value {
        let (from, to) = (self.percent(low), self.percent(high));
        json!({ "from": from, "to": to, "width": ((to - from) * 100.0).round() / 100.0 })
    }

    /// The ticks of an axis of scores.
    fn ticks_on(self, scale: Scale) -> Vec<(f64, String)> {
        Self { low: self.low * scale.factor(), step: self.step * scale.factor(), ..self }.ticks()
    }

    fn ticks(self) -> Vec<(f64, String)> {
        let (unit, suffix) = [(1e6, "M"), (1e3, "k")]
            .into_iter()
            .find(|&(unit, _)| self.step >= unit)
            .unwrap_or((1.0, ""));
        let decimals = (-(self.step / unit).log10() - 1e-9).ceil().max(0.0) as usize;
        let tick = |index: u32| {
            let value = self.low + self.step * f64::from(index);
            let label = format!("{:.decimals$}{suffix}", value / unit).replace('-', "−");
            (self.percent(value), if value.abs() < self.step / 2.0 { "0".into() } else { label })
        };
        (0..=self.steps).map(tick).collect()
    }
}

/// One estimate and its interval, beside zero and the line that the rule draws.
pub(crate) fn gauge(axis: Axis, value: f64, span: Option<[f64; 2]>, bar: Option<f64>) -> Value {
    json!({
        "x": axis.percent(value),
        "interval": span.map(|ends| axis.stretch(ends)),
        "zero": axis.percent(0.0),
        "bar": bar.map(|bar| axis.percent(bar)),
    })
}

/// What each section does to the score and to spending; `None` unless the verdict is on parts.
pub(crate) fn sections(verdict: &Verdict) -> Option<Value> {
    let (parts, scale) = (&verdict.parts, Scale::of(verdict));
    let largest = parts.iter().map(|part| part.tokens.max(1)).max()?;
    let score_span = |part: &Part| part.interval.as_ref().map(ends);
    let in_percent = |ratio: f64| 100.0 * (ratio - 1.0);
    let cost_span = |part: &Part| Some(ends(&part.shown_ratio_interval()?).map(in_percent));
    let scores = parts.iter().flat_map(|p| score_span(p).into_iter().flatten().chain(p.diff));
    let costs = (parts.iter())
        .flat_map(|part| cost_span(part).into_iter().flatten().chain(part.ratio.map(in_percent)));
    let (bar, goal) = (verdict.rule.bar, -100.0 * verdict.rule.least_saving());
    let axes = [Axis::holding(scores.chain([bar])), Axis::holding(costs.chain([goal]))];
    let row = |part: &Part| {
        let score = part.diff.map(|diff| {
            let range = score_span(part).map_or("no interval".into(), |span| scale.span(span));
            (
                gauge(axes[0], diff, score_span(part), Some(bar)),
                scale.signed(diff) + scale.unit(),
                range,
            )
        });
        let spending = part.ratio.map(|ratio| {
            let range = part.shown_ratio_interval().map(|interval| scale.changes(interval));
            let gauge = gauge(axes[1], in_percent(ratio), cost_span(part), Some(goal));
            (gauge, scale.change(ratio), range.unwrap_or(TOO_UNCERTAIN.to_lowercase()))
        });
        json!({
            "name": part.name,
            "advice": part.advice,
            "action": match part.advice {
                ctxlab_stats::Advice::Adopt => "keep".into(),
                advice if part.is_kept() => advice.to_string(),
                advice => format!("drop: {}", format::advice(advice).to_lowercase()),
            },
            "size": format::count(part.tokens, "token"),
            "share": 100 * part.tokens / largest,
            "effects": [score, spending],
        })
    };
    Some(json!({
        "rows": parts.iter().map(row).collect::<Vec<_>>(),
        "titles": ["Change in score".to_owned(), format!("Change in {} a run, %", verdict.measure())],
        "ticks": [axes[0].ticks_on(scale), axes[1].ticks()],
    }))
}

pub(crate) fn forest(effects: &[Effect], verdict: &Verdict) -> Value {
    let (scale, (bar, _)) = (Scale::of(verdict), effect::threshold(&verdict.rule));
    let axis = Axis::of_effects(effects.iter(), bar);
    let row = |effect: &Effect| {
        json!({
            "label": effect.label,
            "context": effect.context,
            "change": effect.change,
            "estimate": scale.signed(effect.estimate) + scale.unit(),
            "range": effect.interval.map_or_else(|| "no interval".into(), |span| scale.span(span)),
            "record": effect.record,
            "remark": effect.remark,
            "x": axis.percent(effect.estimate),
            "interval": effect.interval.map(|ends| axis.stretch(ends)),
            "noise": effect.noise.filter(|&band| band > 0.0).map(|band| axis.stretch([-band, band])),
            "band": effect.band.map(|ends| axis.stretch(ends)),
        })
    };
    json!({
        "rows": effects.iter().map(row).collect::<Vec<_>>(),
        "ticks": axis.ticks_on(scale),
        "zero": axis.percent(0.0),
        "bar": axis.percent(bar),
    })
}

/// Score against the verdict's measure, with a point for each arm; `None` with fewer than two points.
pub(crate) fn scatter(verdict: &Verdict) -> Option<Value> {
    let (measure, [lowest, highest]) = (verdict.measure(), verdict.scale);
    let spent = means(verdict, measure);
    let mut points: Vec<(&String, f64, f64)> = (verdict.arm_means.iter())
        .filter_map(|(arm, &score)| Some((arm, *spent.get(arm)?, score)))
        .collect();
    points.sort_by(|a, b| b.2.total_cmp(&a.2));
    points.get(1)?;
    let defaults = &verdict.rule.defaults;
    let cheapest = defaults.iter().filter_map(|arm| verdict.arm_tokens.get(arm).copied());
    let limit = cheapest.reduce(f64::min).map(|tokens| tokens * verdict.rule.cost_limit);
    let limit =
        limit.filter(|_| measure == Measure::Tokens && verdict.rule.kind != RuleKind::Saving);
    let [wide, tall] = deciding_spans(verdict);
    let tall = tall.map(|span| span.map(|end| end.max(lowest).min(highest)));
    let reach = |span: Option<[f64; 2]>| span.into_iter().flatten();
    let across = Axis::holding(points.iter().map(|point| point.1).chain(limit).chain(reach(wide)));
    let up = Axis::holding(points.iter().map(|point| point.2).chain(reach(tall)));
    let depth = |percent: f64| (SCATTER_HEIGHT * (1.0 - percent / 100.0)).round();

    let dots: Vec<Dot<'_>> = (points.into_iter())
        .map(|(arm, tokens, score)| Dot {
            arm,
            x: across.percent(tokens),
            y: depth(up.percent(score)),
        })
        .collect();
    let marks = dots.iter().zip(place_names(&dots)).map(|(dot, (side, label_y))| {
        let is_default = defaults.contains(dot.arm);
        json!({ "arm": shortened(dot.arm), "x": dot.x, "y": dot.y, "side": side, "label_y": label_y, "default": is_default })
    });
    let candidate = dots.iter().find(|dot| Some(dot.arm) == verdict.candidate.as_ref());
    let cross = candidate.map(|dot| {
        let tall = tall.map(|span| span.map(|end| depth(up.percent(end))));
        json!({ "x": dot.x, "y": dot.y, "wide": wide.map(|span| across.stretch(span)), "tall": tall })
    });
    let levels =
        up.ticks_on(Scale::of(verdict)).into_iter().map(|(percent, label)| (depth(percent), label));
    Some(json!({
        "marks": marks.collect::<Vec<_>>(),
        "cross": cross,
        "ticks": across.ticks(),
        "levels": levels.collect::<Vec<_>>(),
        "limit": limit.map(|tokens| across.percent(tokens)),
        "height": SCATTER_HEIGHT,
        "measure": measure,
    }))
}

/// The intervals that decide, as ranges of the candidate's spending and of its score.
fn deciding_spans(verdict: &Verdict) -> [Option<[f64; 2]>; 2] {
    let Some(c) = verdict.deciding() else { return [None; 2] };
    let measure = verdict.measure();
    let spending = || {
        let ratio = c.ratios.of(measure).filter(|ratio| ratio.unmeasured == 0)?;
        let theirs = means(verdict, measure).get(&c.baseline)?;
        Some(ends(&ratio.shown_interval()?).map(|end| end * theirs))
    };
    let score = || {
        let theirs = verdict.arm_means.get(&c.baseline)?;
        Some(ends(&c.deciding?).map(|end| end + theirs))
    };
    [spending(), score()]
}

struct Dot<'a> {
    arm: &'a String,
    x: f64,
    y: f64,
}

/// A long name without its middle, since names that are alike tend to differ at an end.
fn shortened(name: &str) -> String {
    let (letters, half) = (name.chars().collect::<Vec<_>>(), NAME_CHARS / 2);
    if letters.len() <= NAME_CHARS {
        return name.to_owned();
    }
    letters[..half].iter().chain(&['…']).chain(&letters[letters.len() - half..]).collect()
}

/// For each dot, the side (1 is right) and the height of its name. A name covers no dot and no earlier
/// name, even on a phone. It stands level with its dot if it can, and else on the nearest free line.
fn place_names(dots: &[Dot<'_>]) -> Vec<(f64, f64)> {
    let mut taken: Vec<_> =
        dots.iter().map(|dot| (dot.x - DOT_RADIUS, dot.x + DOT_RADIUS, dot.y)).collect();
    let mut places = Vec::new();
    for dot in dots {
        let reach = 2.0 * DOT_RADIUS + CHARACTER_WIDTH * shortened(dot.arm).chars().count() as f64;
        // A name that fits on neither side may reach into the margin.
        let margin = (reach - dot.x.max(100.0 - dot.x)).max(0.0) * 1.01;
        let room = |(side, y): (f64, f64)| {
            let (near, far) = (dot.x + side * 1.5 * DOT_RADIUS, dot.x + side * reach);
            (near.min(far), near.max(far), y)
        };
        let is_free = |place: &(f64, f64)| {
            let (left, right, y) = room(*place);
            let covers = |other: &(f64, f64, f64)| {
                left < other.1 && other.0 < right && (y - other.2).abs() < LINE_HEIGHT - 1.0
            };
            left >= -margin
                && right <= 100.0 + margin
                && (0.0..=SCATTER_HEIGHT).contains(&y)
                && !taken.iter().any(covers)
        };
        let lines = (0..12).flat_map(|line| [line, -line]);
        let heights = lines.map(|line| dot.y + LINE_HEIGHT * f64::from(line));
        let place = heights.flat_map(|y| [(1.0, y), (-1.0, y)]).find(is_free);
        let place = place.unwrap_or((if dot.x > 50.0 { -1.0 } else { 1.0 }, dot.y));
        taken.push(room(place));
        places.push(place);
    }
    places
}

/// For each default, the leads of shuffled labels beside the observed and the held-out lead.
pub(crate) fn nulls(verdict: &Verdict) -> Vec<Value> {
    let Some(gate) = &verdict.gate else { return Vec::new() };
    let edge = |null: &Null, bin: usize| null.histogram.start + null.histogram.width * bin as f64;
    let edges = gate.null.values().flat_map(|n| [edge(n, 0), edge(n, n.histogram.counts.len())]);
    let leads = gate.lead.values().chain(gate.held_out.values()).copied();
    let axis = Axis::holding(edges.chain(leads).chain([verdict.rule.bar]));
    let scale = Scale::of(verdict);
    let mark = |&gain: &f64| json!({ "x": axis.percent(gain), "value": scale.signed(gain) });
    let plot = |(default, null): (&String, &Null)| {
        // Scores with few values give few leads, which narrow bins would show as a comb.
        let counts = &null.histogram.counts;
        let is_comb = counts.iter().filter(|&&draws| draws == 0).count() * 4 > counts.len();
        let merged = if is_comb { 3 } else { 1 };
        let counts: Vec<usize> = counts.chunks(merged).map(|bins| bins.iter().sum()).collect();
        let tallest = counts.iter().fold(1, |tallest, &draws| draws.max(tallest));
        let bins = counts.iter().enumerate().map(|(bin, &draws)| {
            let height = (HISTOGRAM_HEIGHT * draws as f64 / tallest as f64).ceil();
            (axis.stretch([bin, bin + 1].map(|bin| edge(null, bin * merged))), height)
        });
        json!({
            "default": default,
            "bins": bins.collect::<Vec<_>>(),
            "lead": gate.lead.get(default).map(mark),
            "held_out": gate.held_out.get(default).map(mark),
            "median": scale.signed(null.median),
            "p": format::p_value(null.p),
            "bar": axis.percent(verdict.rule.bar),
            "ticks": axis.ticks_on(scale),
            "height": HISTOGRAM_HEIGHT,
        })
    };
    gate.null.iter().map(plot).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(values: &[f64], labels: &str) {
        let axis = Axis::holding(values.iter().copied());
        let ticks: Vec<_> = axis.ticks().into_iter().map(|(_, label)| label).collect();
        assert_eq!(ticks.join(" "), labels);
        assert!(values.iter().all(|&value| (0.0..=100.0).contains(&axis.percent(value))));
    }

    #[test]
    fn names_step_aside_for_dots_and_for_each_other() {
        let arm = &"map".to_owned();
        let dots = [50.0, 56.0, 56.0].map(|x| Dot { arm, x, y: 40.0 });
        assert_eq!(place_names(&dots), [(-1.0, 40.0), (1.0, 40.0), (1.0, 56.0)]);
    }

    #[test]
    fn an_axis_holds_zero_and_every_value_between_round_ticks() {
        check(&[-0.07, 0.31], "−0.1 0 0.1 0.2 0.3 0.4");
        check(&[0.1], "0 0.02 0.04 0.06 0.08 0.10");
        check(&[169_275.0], "0 50k 100k 150k 200k");
        check(&[-3.0], "−3.0 −2.5 −2.0 −1.5 −1.0 −0.5 0");
        check(&[0.0], "0 0.2 0.4 0.6 0.8 1.0");
    }
}
