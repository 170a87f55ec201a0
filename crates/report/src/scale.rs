//! Scores and ratios as the reader sees them. No figure is rounded onto a line that the rule draws,
//! so an interval never seems to contradict the advice.

use ctxlab_stats::{Interval, Verdict};

use crate::measure::scores_are_shares;

/// From this ratio on, a multiple is easier to read than a percentage.
pub(crate) const MULTIPLE: f64 = 2.0;

/// The one scale on which a verdict's figures are shown. Scores from 0 to 1 are percentages, and
/// their differences are points. Other scores keep their units.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    is_shares: bool,
    decimals: usize,
    /// The differences and the ratios at which the advice changes.
    differences: [f64; 3],
    ratios: [f64; 3],
}

impl Scale {
    /// The scale of `verdict`, with the precision of a table.
    pub fn of(verdict: &Verdict) -> Self {
        let (rule, [low, high]) = (&verdict.rule, verdict.scale);
        let is_shares = scores_are_shares(verdict);
        let span = if is_shares { 100.0 } else { high - low };
        Self {
            is_shares,
            decimals: (3.0 - span.log10().floor()).clamp(0.0, 8.0) as usize,
            differences: [0.0, rule.bar, -rule.margin.unwrap_or(0.0)],
            ratios: [1.0, rule.cost_limit, 1.0 - rule.saving.unwrap_or(0.0)],
        }
    }

    /// The same with the precision of a sentence.
    pub(crate) fn coarse(self) -> Self {
        Self { decimals: self.decimals.saturating_sub(1), ..self }
    }

    /// What a score is multiplied by.
    pub(crate) fn factor(self) -> f64 {
        if self.is_shares { 100.0 } else { 1.0 }
    }

    /// What follows a difference.
    pub(crate) fn unit(self) -> &'static str {
        if self.is_shares { " points" } else { "" }
    }

    /// An arm's mean score, such as "64.2%".
    pub fn mean(self, score: f64) -> String {
        let sign = if self.is_shares { "%" } else { "" };
        format!("{:.*}{sign}", self.decimals, score * self.factor()).replace('-', "−")
    }

    /// A difference without its unit, such as "+2.4".
    pub(crate) fn signed(self, diff: f64) -> String {
        let marks = self.differences.map(|mark| mark * self.factor());
        let digits = size(diff * self.factor(), self.decimals, marks);
        match digits.trim_matches(['0', '.']) {
            "" => "0".into(),
            _ => format!("{}{digits}", if diff < 0.0 { "−" } else { "+" }),
        }
    }

    /// The size of a difference with its unit, such as "10 points".
    pub(crate) fn amount(self, diff: f64) -> String {
        let digits = self.signed(diff).replace(['+', '−'], "");
        let digits = if digits.contains('.') { digits.trim_end_matches('0') } else { &digits };
        match digits.trim_end_matches('.') {
            "1" if self.is_shares => "1 point".into(),
            digits => format!("{digits}{}", self.unit()),
        }
    }

    /// An interval of differences without its unit.
    pub(crate) fn span(self, [low, high]: [f64; 2]) -> String {
        format!("{} to {}", self.signed(low), self.signed(high))
    }

    /// A ratio as "21% less", or as a multiple once that is easier to read.
    pub(crate) fn change(self, ratio: f64) -> String {
        if ratio >= MULTIPLE {
            return format!("{}×", size(ratio, 1, self.ratios));
        }
        let digits = size(100.0 * (ratio - 1.0), 0, self.ratios.map(|mark| 100.0 * (mark - 1.0)));
        match &*digits {
            "0" => "0%".into(),
            _ => format!("{digits}% {}", if ratio < 1.0 { "less" } else { "more" }),
        }
    }

    /// An interval of ratios, such as "6% to 31% more".
    pub(crate) fn changes(self, Interval { low, high }: Interval) -> String {
        let [least, most] = [low, high].map(|end| self.change(end));
        match (least.strip_suffix(" more"), most.strip_suffix(" less")) {
            (Some(least), _) if high < MULTIPLE => format!("{least} to {most}"),
            (_, Some(most)) => format!("{most} to {least}"),
            _ if most == "0%" => format!("{most} to {least}"),
            _ => format!("{least} to {most}"),
        }
    }
}

/// The size of `value`, with at least so many `decimals` and enough to tell it from each of `marks`.
fn size(value: f64, decimals: usize, marks: [f64; 3]) -> String {
    let side = |value: f64| marks.map(|mark| (value > mark + 1e-7, value < mark - 1e-7));
    let digits = |decimals: usize| format!("{value:.decimals$}");
    let is_faithful =
        |digits: &String| digits.parse().is_ok_and(|shown| side(shown) == side(value));
    let faithful = (decimals..decimals + 4).map(digits).find(is_faithful);
    faithful.unwrap_or_else(|| digits(decimals)).replace('-', "")
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCALE: Scale = Scale {
        is_shares: true,
        decimals: 0,
        differences: [0.0, 0.1, -0.1],
        ratios: [1.0, 1.5, 0.85],
    };

    #[test]
    fn no_figure_is_rounded_onto_a_line_of_the_rule() {
        let diffs =
            [0.1234, 0.1, 0.097, 0.100_04, 0.003, 0.0, -0.0996].map(|diff| SCALE.signed(diff));
        assert_eq!(diffs, ["+12", "+10", "+9.7", "+10.004", "+0.3", "0", "−9.96"]);
        let ratios = [0.79, 0.852, 1.0, 1.002, 1.497, 12.34].map(|ratio| SCALE.change(ratio));
        assert_eq!(ratios, ["21% less", "14.8% less", "0%", "0.2% more", "49.7% more", "12.3×"]);
    }

    #[test]
    fn ranges_read_as_people_say_them() {
        let ranges = [[1.06, 1.31], [0.73, 0.86], [0.95, 1.12], [0.9, 1.0], [1.8, 2.4]]
            .map(|[low, high]| SCALE.changes(Interval { low, high }));
        let said = [
            "6% to 31% more",
            "14% to 27% less",
            "5% less to 12% more",
            "0% to 10% less",
            "80% more to 2.4×",
        ];
        assert_eq!(ranges, said);
        assert_eq!(
            [0.1, -0.01, 0.0].map(|diff| SCALE.amount(diff)),
            ["10 points", "1 point", "0 points"]
        );
    }
}
