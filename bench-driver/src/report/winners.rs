//! Each op's winner, by how much it wins, and where it loses.

use super::text::counted;
use crate::base::{decimals, join, sort_by};
use crate::results::{Contestant, Finish, Place, Results};

const LOSSES_NAMED: usize = 3;

/// An op, and a sentence on it, for each op that has rivals.
pub(super) fn winners(results: &Results) -> Vec<(&str, String)> {
    Contestant::by_op(&results.cases).iter().map(|(op, all)| (*op, conclusion(all))).collect()
}

pub(super) fn conclusion(standings: &[Contestant]) -> String {
    let best = &standings[0];
    let leads = Vec::from_iter(best.with(Finish::Won).map(|place| place.ratio.recip()));
    if leads.is_empty() {
        let level = standings.iter().filter(|it| it.count(Finish::Level) > 0);
        return format!("no clear winner among {}", join(level.map(|it| it.function), ", "));
    }
    let configs = counted(best.places.len(), "config");
    let mut parts =
        vec![format!("{} wins {} of {configs}, by {}", best.function, leads.len(), margin(&leads))];
    if let level @ 1.. = best.count(Finish::Level) {
        parts.push(format!("is level or unclear at {level}"));
    }
    parts.extend(losses(best));
    if let fragile @ 1.. = best.places.iter().filter(|it| !it.record.fragile.is_empty()).count() {
        parts.push(format!("is fragile at {fragile}"));
    }
    parts.extend((best.failures > 0).then(|| format!("fails at {}", best.failures)));
    parts.join("; ")
}

/// The geometric mean, and the range.
fn margin(leads: &[f64]) -> String {
    let mean = (leads.iter().map(|lead| lead.ln()).sum::<f64>() / leads.len() as f64).exp();
    let [least, most] =
        [f64::min, f64::max].map(|pick| factor(leads.iter().copied().fold(mean, pick)));
    if least == most { least } else { format!("{} ({least} to {most})", factor(mean)) }
}

/// The worst first.
fn losses(standing: &Contestant) -> Option<String> {
    let mut lost = Vec::from_iter(standing.with(Finish::Lost));
    sort_by(&mut lost, |a, b| b.ratio.total_cmp(&a.ratio));
    let loss = |it: &&Place| {
        format!("to {} by {} at {}", it.rival.function(), factor(it.ratio), it.record.id.config())
    };
    let named = join(lost.iter().take(LOSSES_NAMED).map(loss), ", ");
    match lost.len() {
        0 => None,
        count @ ..=LOSSES_NAMED => Some(format!("loses {count}: {named}")),
        count => Some(format!("loses {count}, worst {named}")),
    }
}

fn factor(ratio: f64) -> String {
    format!("{ratio:.*}×", decimals(ratio, 3))
}

#[cfg(test)]
mod tests {
    use opbench_runtime::measure::Verdict;

    use super::*;
    use crate::results::examples::{group, run};

    #[test]
    fn the_winner_is_named_with_its_margin_and_its_losses() {
        let ratios = [(1, 0.5), (2, 0.125), (3, 1.5), (4, 0.99)];
        let groups = ratios.map(|(n, ratio)| group("dot", &format!("n={n}"), 8, 100.0, ratio));
        let mut results = Results { cases: groups.concat(), ..run(&[]) };
        results.cases[7].versus.as_mut().unwrap().comparison.verdict = Verdict::Same;
        results.cases.extend(run(&["alone/a/n=1"]).cases);
        let expected = "fast wins 2 of 4 configs, by 4.00× (2.00× to 8.00×); is level or unclear at 1; \
                        loses 1: to base by 1.50× at n=3";
        assert_eq!(winners(&results), [("dot", expected.to_owned())]);

        results.cases.drain(..6);
        assert_eq!(winners(&results)[0].1, "no clear winner among fast, base");
    }
}
