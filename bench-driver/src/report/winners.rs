//! Each op's winner, by how much it wins, and where it loses.

use super::text::counted;
use crate::base::{decimals, join, sort_by, unique};
use crate::results::{Contestant, Finish, Place, Results};

const LOSSES_NAMED: usize = 3;

/// An op, and a sentence on it, for each op that has rivals.
pub(super) fn winners(results: &Results) -> Vec<(&str, String)> {
    Contestant::by_op(&results.cases).iter().map(|(op, all)| (*op, conclusion(all))).collect()
}

/// Names each function that leads, alone or level with others, at the most configs, and each that wins the most.
pub(super) fn conclusion(standings: &[Contestant]) -> String {
    let wins = |it: &Contestant| it.count(Finish::Won);
    let unbeaten = |it: &Contestant| wins(it) + it.count(Finish::Level);
    let most_wins = wins(&standings[0]);
    if most_wins == 0 {
        let level = standings.iter().filter(|it| unbeaten(it) > 0);
        return format!("no clear winner among {}", join(level.map(|it| it.function), ", "));
    }
    let most_unbeaten = standings.iter().map(unbeaten).max().unwrap_or(0);
    let best = standings.iter().filter(|it| wins(it) == most_wins || unbeaten(it) == most_unbeaten);
    join(best.enumerate().map(|(at, it)| standing_text(it, at == 0)), ". ")
}

/// Only the first names its losses, since those of the others are mostly its wins.
fn standing_text(best: &Contestant, is_first: bool) -> String {
    let leads = Vec::from_iter(best.with(Finish::Won).map(|place| place.ratio.recip()));
    let configs = counted(best.places.len(), "config");
    let margin = if leads.is_empty() { String::new() } else { format!(", by {}", margin(&leads)) };
    let mut parts = vec![format!("{} wins {} of {configs}{margin}", best.function, leads.len())];
    if let level @ 1.. = best.count(Finish::Level) {
        let others = unique(best.with(Finish::Level).flat_map(|it| it.leaders.iter().copied()));
        parts.push(format!("is level or unclear in {level}, with {}", others.join(" and ")));
    }
    parts.extend(losses(best).filter(|_| is_first));
    if let fragile @ 1.. = best.places.iter().filter(|it| !it.record.fragile.is_empty()).count() {
        parts.push(format!("is fragile in {fragile}"));
    }
    parts.extend((best.failures > 0).then(|| format!("fails in {}", best.failures)));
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
        let leaders = it.leaders.join(" and ");
        format!("to {leaders} by {} at {}", factor(it.ratio), it.record.id.config())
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
    use crate::results::examples::{case, group, run};

    #[test]
    fn the_winner_is_named_with_its_margin_and_its_losses() {
        let ratios = [(1, 0.5), (2, 0.125), (3, 1.5), (4, 0.99)];
        let groups = ratios.map(|(n, ratio)| group("dot", &format!("n={n}"), 8, 100.0, ratio));
        let mut results = Results { cases: groups.concat(), ..run(&[]) };
        results.cases[7].versus.as_mut().unwrap().comparison.verdict = Verdict::Same;
        results.cases.extend(run(&["alone/a/n=1"]).cases);
        let expected = "fast wins 2 of 4 configs, by 4.00× (2.00× to 8.00×); is level or unclear in 1, with base; \
                        loses 1: to base by 1.50× at n=3";
        assert_eq!(winners(&results), [("dot", expected.to_owned())]);

        results.cases.drain(..6);
        assert_eq!(winners(&results)[0].1, "no clear winner among fast, base");
    }

    /// Each config gives the times of `a`, `b` and `c`.
    fn concluded(configs: &[[f64; 3]]) -> String {
        let cases = configs.iter().zip(1..).flat_map(|(times, n)| {
            ["a", "b", "c"]
                .iter()
                .zip(times)
                .map(move |(name, &ns)| case(&format!("op/{name}/n={n}"), ns))
        });
        winners(&Results { cases: cases.collect(), ..run(&[]) }).remove(0).1
    }

    #[test]
    fn rivals_that_tie_are_all_named() {
        assert_eq!(
            concluded(&[[1.0, 2.0, 9.0], [4.0, 1.0, 9.0]]),
            "a wins 1 of 2 configs, by 2.00×; loses 1: to b by 4.00× at n=2. \
             b wins 1 of 2 configs, by 4.00×"
        );
        assert_eq!(
            concluded(&[[1.0, 2.0, 2.0], [1.0, 2.0, 2.0], [3.0, 1.0, 1.0]]),
            "a wins 2 of 3 configs, by 2.00×; loses 1: to b and c by 3.00× at n=3"
        );
        // `a` has the only win, but the other two lead more often.
        let text = concluded(&[[1.0, 2.0, 2.0], [3.0, 1.0, 1.0], [3.0, 1.0, 1.0]]);
        assert!(
            text.contains(". b wins 0 of 3 configs; is level or unclear in 2, with c"),
            "{text}"
        );
        assert!(
            text.contains(". c wins 0 of 3 configs; is level or unclear in 2, with b"),
            "{text}"
        );
    }
}
