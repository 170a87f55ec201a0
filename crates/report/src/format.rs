//! Numbers and lists as the reader sees them.

use std::borrow::Cow;

use ctxlab_stats::{Advice, Verdict};

/// Stands for a figure that does not exist.
pub(crate) const ABSENT: &str = "–";

pub(crate) fn or_absent<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| ABSENT.to_owned(), show)
}

/// A figure to three decimals.
pub(crate) fn score(value: f64) -> String {
    format!("{value:.3}").replace("-0.000", "0.000").replace('-', "−")
}

pub(crate) fn p_value(p: f64) -> String {
    if p < 0.001 { "p < 0.001".to_owned() } else { format!("p = {p:.3}") }
}

/// A share as a percentage with at most two decimals.
pub fn percent(share: f64) -> String {
    format!("{}%", (share * 1e4).round() / 100.0)
}

/// The confidence of the intervals that decide.
pub(crate) fn level(verdict: &Verdict) -> String {
    let level = verdict.level();
    let steps = if level < 0.999 { 1e3 } else { 1e6 };
    format!("{}%", (level * steps + 1e-6).floor() / (steps / 100.0))
}

/// Rounded, with commas between thousands.
pub fn whole(value: f64) -> String {
    let mut digits = format!("{value:.0}");
    for position in (1..digits.len()).rev().skip(2).step_by(3) {
        digits.insert(position, ',');
    }
    digits
}

pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{} {}", whole(number as f64), ctxlab_words::plural(number, noun))
}

/// An amount of time, to three significant digits or in whole units.
pub(crate) fn seconds(value: f64) -> String {
    let decimals = if value > 0.0 { (2.0 - value.log10().floor()).clamp(0.0, 8.0) } else { 0.0 };
    format!("{value:.*}", decimals as usize)
}

/// Advice as a heading, such as "Not worth it".
pub(crate) fn advice(advice: Advice) -> String {
    capitalised(&advice.to_string().replace('-', " "))
}

pub(crate) fn capitalised(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Names in backticks: `a`, `b` and `c`.
pub(crate) fn names(names: &[String], conjunction: &str) -> String {
    match names.split_last() {
        None => "another arm".to_owned(),
        Some((only, [])) => format!("`{only}`"),
        Some((last, rest)) => format!("`{}` {conjunction} `{last}`", rest.join("`, `")),
    }
}

/// A sentence's parts, each with whether it stood between backticks.
pub(crate) fn spans(sentence: &str) -> Vec<(&str, bool)> {
    if sentence.matches('`').count() % 2 == 1 {
        return vec![(sentence, false)];
    }
    let parts = sentence.split('`').zip([false, true].into_iter().cycle());
    parts.filter(|(part, _)| !part.is_empty()).collect()
}

/// The first `limit` bytes of `text`, with a last line that declares any cut.
pub(crate) fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let kept = &text[..text.floor_char_boundary(limit)];
    let [shown, all] = [kept.len(), text.len()].map(|bytes| whole(bytes as f64));
    format!("{kept}\n[The report shows {shown} of {all} bytes.]").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_read_as_people_write_them() {
        assert_eq!([0.1234, -0.5, -0.0001].map(score), ["0.123", "−0.500", "0.000"]);
        assert_eq!([0.0, 999.4, 999.6, 1_234_567.0].map(whole), ["0", "999", "1,000", "1,234,567"]);
        assert_eq!([0.15, 0.975].map(percent), ["15%", "97.5%"]);
        assert_eq!([0.0, 0.004_321, 1.5, 1234.5].map(seconds), ["0", "0.00432", "1.50", "1234"]);
    }

    #[test]
    fn a_cut_falls_between_characters_and_is_declared() {
        assert_eq!(clip("aé", 3), "aé");
        assert_eq!(clip("aé", 2), "a\n[The report shows 1 of 3 bytes.]");
    }
}
