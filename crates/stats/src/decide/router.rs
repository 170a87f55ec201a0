//! The `oracle` rule: would a router that chose each task's best arm be worth building?

use super::Ruling;
use crate::paired::Analysis;
use crate::table::{difference, pair};
use crate::{Advice, ByArm, Condition, Gate, Interval, Luck, Reason, Shortfall, math};

impl Analysis<'_> {
    pub(crate) fn router(&self, gate: Option<&Gate>) -> Ruling {
        let rule = self.rule;
        let gate = match gate {
            _ if rule.defaults.len() + rule.candidates.len() < 2 => {
                return Ruling::of(Reason::NoCandidate);
            }
            None => return Ruling::of(Reason::NoSharedTask),
            Some(gate) if gate.picks.len() < 2 => return self.no_interval(gate.picks.len()),
            Some(gate) => gate,
        };
        let leads: Vec<f64> = rule.defaults.iter().map(|default| gate.lead[default]).collect();
        if let Some((index, distance)) = rule.band_holding(&leads) {
            let default = &rule.defaults[index];
            let sd = self.lead_spread(gate, default);
            let needed = self.tasks_for_score(gate.picks.len(), sd, distance, rule.bar);
            return Ruling::of(Reason::InBand).against(default).needing(needed);
        }
        let default = &rule.defaults[math::position_of_least(&leads).unwrap_or(0)];
        let ceiling = self.ceiling(default, gate.oracle - gate.lead[default]);
        ceiling.unwrap_or_else(|| {
            let ruling = self.on_lead(gate, default);
            Ruling { baseline: ruling.baseline.or(Some(default.clone())), ..ruling }
        })
    }

    /// `default` is the one that the oracle leads by the least.
    fn on_lead(&self, gate: &Gate, default: &str) -> Ruling {
        let rule = self.rule;
        let may_fall_short =
            |bounds: &ByArm<Interval>| bounds.values().any(|range| !rule.clears(range.low));
        if !rule.clears(gate.lead[default]) {
            return Ruling::of(match gate.lead_bounds.get(default) {
                Some(range) if rule.clears(range.high) => Reason::MissingRuns,
                _ => Reason::Unmet(Condition::Gain, Shortfall::RuledOut),
            });
        }
        let may_be_luck = may_fall_short(&gate.held_out_bounds)
            || gate.worst_null_p.values().any(|&p| p > rule.error_rate() / 2.0 + math::TIE);
        match self.token_limit(gate.tokens.as_ref()) {
            Some(too_dear) if too_dear.advice == Advice::NotWorthIt => too_dear,
            _ if may_fall_short(&gate.lead_bounds) => Ruling::of(Reason::MissingRuns),
            _ if !gate.luck.is_empty() => self.lucky(gate),
            _ if may_be_luck => Ruling::of(Reason::MissingRuns),
            limit => limit.unwrap_or_else(|| Ruling::of(Reason::Better)),
        }
    }

    /// The lead passes in hindsight, but may be luck.
    fn lucky(&self, gate: &Gate) -> Ruling {
        let (rule, open) = (self.rule, Ruling::of(Reason::Luck));
        let least = gate.held_out.iter().min_by(|a, b| a.1.total_cmp(b.1));
        let Some(((default, &gain), interval)) =
            least.and_then(|least| Some((least, gate.held_out_interval.get(least.0)?)))
        else {
            return open;
        };
        let best = gate.held_out_bounds.get(default).map_or(gain, |range| range.high.max(gain));
        if interval.high + (best - gain) < rule.bar {
            return Ruling::of(Reason::HeldOutRuledOut).against(default);
        }
        // More tasks cannot lift a lead that is no better than chance, so none are promised.
        if gate.luck.iter().any(|luck| matches!(luck, Luck::Shuffled(_))) {
            return open;
        }
        let tasks = gate.picks.len();
        let error = (interval.high - interval.low)
            / (2.0 * math::normal_quantile(1.0 - rule.error_rate() / 2.0));
        let sd = error * (tasks as f64).sqrt();
        open.needing(self.tasks_for_score(tasks, sd, rule.bar - gain, rule.bar))
    }

    /// The standard deviation over tasks of the oracle's lead over `default`.
    fn lead_spread(&self, gate: &Gate, default: &str) -> f64 {
        let mut leads = Vec::new();
        for (&arm, cells) in self.cells {
            let pairs = pair(cells, &self.cells[default]);
            let picked = pairs.iter().filter(|[cell, _]| {
                gate.picks.get(&self.table.tasks[cell.task].id).is_some_and(|pick| pick == arm)
            });
            leads.extend(picked.filter_map(difference));
        }
        math::variance(&leads).map_or(0.0, f64::sqrt)
    }
}
