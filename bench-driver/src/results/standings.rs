//! Who is fastest at each config of an op, and over all of them.

use indexmap::IndexMap;
use serde::Serialize;

use super::record::{Record, Status};
use super::versus::Versus;
use crate::base::sort_by;

/// Two rivals that were not compared directly differ if their intervals are this far apart.
const CLEAR_GAP: f64 = 1.05;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Finish {
    Won,
    /// Not shown to differ from the fastest.
    Level,
    Lost,
}

/// How a function did at one config.
#[derive(Debug, Serialize)]
pub(crate) struct Place<'a> {
    #[serde(skip)]
    pub(crate) record: &'a Record,
    pub(crate) finish: Finish,
    pub(crate) is_fastest: bool,
    /// The other functions that won or are level, the fastest first.
    pub(crate) leaders: Vec<&'a str>,
    /// This time over that of the fastest of the others.
    pub(crate) ratio: f64,
}

/// How a function did at the configs where it had a rival.
pub(crate) struct Contestant<'a> {
    pub(crate) function: &'a str,
    pub(crate) places: Vec<Place<'a>>,
    pub(crate) failures: usize,
}

impl<'a> Contestant<'a> {
    /// For each op that has rivals, its functions. The one with the most wins comes first.
    pub(crate) fn by_op(records: &'a [Record]) -> IndexMap<&'a str, Vec<Self>> {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for record in records {
            groups.entry(record.id.group()).or_default().push(record);
        }
        let mut ops = IndexMap::<_, IndexMap<_, Self>>::new();
        for place in groups.values().flat_map(|group| places(group)) {
            let function = place.record.function();
            let standings = ops.entry(&place.record.op[..]).or_default();
            let new = Self { function, places: vec![], failures: 0 };
            standings.entry(function).or_insert(new).places.push(place);
        }
        for failed in records.iter().filter(|record| record.status == Status::Failed) {
            let standing = ops.get_mut(&failed.op[..]).and_then(|it| it.get_mut(failed.function()));
            standing.into_iter().for_each(|standing| standing.failures += 1);
        }
        let ranked = |standings: IndexMap<_, Self>| {
            let mut all = Vec::from_iter(standings.into_values());
            let key = |it: &Self| (usize::MAX - it.count(Finish::Won), it.count(Finish::Lost));
            sort_by(&mut all, |a, b| key(a).cmp(&key(b)));
            all
        };
        ops.into_iter().map(|(op, standings)| (op, ranked(standings))).collect()
    }

    pub(crate) fn with(&self, finish: Finish) -> impl Iterator<Item = &Place<'a>> {
        self.places.iter().filter(move |place| place.finish == finish)
    }

    pub(crate) fn count(&self, finish: Finish) -> usize {
        self.with(finish).count()
    }
}

/// A function in one group, and what a call of it counts for.
#[derive(Clone, Copy)]
pub(crate) struct Entrant<'a> {
    pub(crate) record: &'a Record,
    /// Nanoseconds, and the two ends of their interval.
    pub(crate) ns: [f64; 3],
}

/// The functions of a group, the fastest first. Every winner and every total comes from this order.
///
/// A call counts with its median, or with its mean if rare slow calls set that apart. Verdicts are better
/// judges than times, so where the two disagree on the order, the verdict's ratio sets the time.
pub(crate) fn entrants<'a>(group: &[&'a Record]) -> Vec<Entrant<'a>> {
    let mut functions = IndexMap::<_, Entrant>::new();
    for &record in group {
        let Some(time) = record.sound_time() else { continue };
        let scale = record.mean_call_ns.map_or(1.0, |mean| mean / time.median);
        let entrant =
            Entrant { record, ns: [time.median, time.low, time.high].map(|ns| ns * scale) };
        let best = functions.entry(record.function()).or_insert(entrant);
        *best = std::cmp::min_by(*best, entrant, |a, b| a.record.by_rank(b.record));
    }
    let mut all = Vec::from_iter(functions.into_values());
    let fields: [fn(&Record) -> &Option<Versus>; 2] = [|it| &it.versus, |it| &it.lead];
    let count = all.len();
    for (field, at) in fields.into_iter().flat_map(|field| (0..count).map(move |at| (field, at))) {
        let Some(Versus { id, comparison }) = field(all[at].record) else { continue };
        let Some(&Entrant { ns: [theirs, ..], .. }) = all.iter().find(|it| it.record.id == *id)
        else {
            continue;
        };
        if comparison.differs() && (all[at].ns[0] < theirs) != (comparison.ratio < 1.0) {
            let scale = theirs * comparison.ratio / all[at].ns[0];
            all[at].ns = all[at].ns.map(|ns| ns * scale);
        }
    }
    sort_by(&mut all, |a, b| a.ns[0].total_cmp(&b.ns[0]));
    all
}

fn places<'a>(group: &[&'a Record]) -> Vec<Place<'a>> {
    let all = entrants(group);
    // Ratios to the baseline are paired, so their intervals are narrower than those of the times.
    let is_paired = all.iter().all(|it| it.record.baseline || it.record.versus.is_some());
    let cost = |it: &Entrant| match (is_paired, &it.record.versus) {
        (true, Some(Versus { comparison, .. })) => {
            [comparison.ratio, comparison.low, comparison.high]
        }
        (true, None) => [1.0; 3],
        (false, _) => it.ns,
    };
    // The first one's time over the second's, and whether that is clearly on the side of 1 that their order says.
    let compare = |a: &Entrant, b: &Entrant| {
        let (ratio, is_clear) = measured(a.record, b.record).unwrap_or_else(|| {
            let ([a, a_low, a_high], [b, b_low, b_high]) = (cost(a), cost(b));
            (a / b, a_low > CLEAR_GAP * b_high || b_low > CLEAR_GAP * a_high)
        });
        (ratio, is_clear && (ratio < 1.0) == (a.ns[0] < b.ns[0]))
    };
    let [first, second, ..] = all[..] else { return vec![] };
    let has_winner = all[1..].iter().all(|it| compare(&first, it).1);
    let finishes = Vec::from_iter(all.iter().enumerate().map(|(at, entrant)| match at {
        0 if has_winner => Finish::Won,
        1.. if compare(entrant, &first).1 => Finish::Lost,
        _ => Finish::Level,
    }));
    let place = |(at, entrant): (usize, &Entrant<'a>)| {
        let leaders = (0..all.len()).filter(|&it| it != at && finishes[it] != Finish::Lost);
        Place {
            record: entrant.record,
            finish: finishes[at],
            is_fastest: at == 0,
            leaders: leaders.map(|it| all[it].record.function()).collect(),
            ratio: compare(entrant, if at == 0 { &second } else { &first }).0,
        }
    };
    all.iter().enumerate().map(place).collect()
}

/// The time of `a` over that of `b`, and whether they differ, if the run compared the two.
fn measured(a: &Record, b: &Record) -> Option<(f64, bool)> {
    let of = |ours: &Record, theirs: &Record| {
        Some(
            [&ours.versus, &ours.lead]
                .into_iter()
                .flatten()
                .find(|it| it.id == theirs.id)?
                .comparison,
        )
    };
    of(a, b).or_else(|| Some(of(b, a)?.reversed())).map(|it| (it.ratio, it.differs()))
}

#[cfg(test)]
mod tests {
    use opbench_runtime::measure::{Comparison, Verdict};

    use super::super::examples::{case, group, ranked, renamed};
    use super::super::tuned::Rank;
    use super::*;

    fn finishes(records: &[Record]) -> Vec<(&str, Finish, String)> {
        let places = places(&Vec::from_iter(records)).into_iter();
        places.map(|it| (&it.record.contender[..], it.finish, format!("{:.2}", it.ratio))).collect()
    }

    #[test]
    fn only_a_verdict_makes_a_winner() {
        let mut records = group("op", "n=1", 8, 100.0, 0.5).to_vec();
        let expected =
            [("fast", Finish::Won, "0.50".into()), ("base", Finish::Lost, "2.00".into())];
        assert_eq!(finishes(&records), expected);

        let mut close = renamed(&group("op", "n=1", 8, 100.0, 0.4)[1], "close");
        let comparison = Comparison::new(0.8, [0.6, 1.1], Verdict::Unclear);
        close.lead = Some(Versus { id: records[1].id.clone(), comparison });
        records.push(close);
        let found = Vec::from_iter(finishes(&records).into_iter().map(|it| it.1));
        assert_eq!(found, [Finish::Level, Finish::Level, Finish::Lost]);
    }

    #[test]
    fn a_rival_that_orders_its_parameters_otherwise_competes() {
        let mut records = group("op", "m=1,n=2", 8, 100.0, 0.5).to_vec();
        records.push(case("op/reordered/n=2,m=1", 10.0));
        let standings = &Contestant::by_op(&records)["op"];
        let wins = Vec::from_iter(standings.iter().map(|it| (it.function, it.count(Finish::Won))));
        assert_eq!(wins, [("reordered", 1), ("fast", 0), ("base", 0)]);
    }

    #[test]
    fn a_verdict_overrules_the_times_as_linked() {
        let mut records = group("op", "n=1", 8, 100.0, 1.2);
        records[1].time_ns = case("op/fast/n=1", 90.0).time_ns;
        let order = entrants(&Vec::from_iter(&records)).into_iter();
        let order = Vec::from_iter(order.map(|it| (&it.record.contender[..], it.ns[0].round())));
        assert_eq!(order, [("base", 100.0), ("fast", 120.0)]);
    }

    #[test]
    fn an_impossible_time_wins_nothing() {
        let mut records = group("op", "n=1", 8, 100.0, 0.01);
        records[1].impossible = true;
        assert!(Contestant::by_op(&records).is_empty());
    }

    #[test]
    fn a_tuned_function_enters_with_its_best_variant() {
        let mut records = [("base", 100.0), ("t[k=1]", 300.0), ("t[k=2]", 50.0)]
            .map(|(name, ns)| case(&format!("op/{name}/n=1"), ns));
        for (record, rank) in records[1..].iter_mut().zip([Rank::Dropped, Rank::Best]) {
            record.variant = ranked("t", rank, None);
        }
        let expected =
            [("t[k=2]", Finish::Won, "0.50".into()), ("base", Finish::Lost, "2.00".into())];
        assert_eq!(finishes(&records), expected);
    }
}
