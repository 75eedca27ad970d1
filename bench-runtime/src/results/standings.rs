//! Who is fastest at each config of an op, and over all of them.

use indexmap::IndexMap;
use serde::Serialize;

use super::comparison::Verdict;
use super::merge::group_key;
use super::record::{Record, Status};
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
#[derive(Debug, Clone, Copy)]
pub(crate) struct Place<'a> {
    pub(crate) record: &'a Record,
    pub(crate) finish: Finish,
    pub(crate) is_fastest: bool,
    /// The fastest of the others.
    pub(crate) rival: &'a Record,
    /// This time over the rival's.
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
            groups.entry(group_key(&record.op, &record.params)).or_default().push(record);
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

/// A tuned function enters with its best variant. An impossible time does not enter.
fn places<'a>(group: &[&'a Record]) -> Vec<Place<'a>> {
    let mut entrants = IndexMap::<_, &Record>::new();
    for &record in group.iter().filter(|it| it.status == Status::Ok && !it.impossible) {
        if record.time_ns.is_some_and(|time| time.median > 0.0) {
            let best = entrants.entry(record.function()).or_insert(record);
            *best = std::cmp::min_by(*best, record, |a, b| a.by_rank(b));
        }
    }
    let mut entrants = Vec::from_iter(entrants.into_values());
    // Ratios to the baseline are paired, so they are better judges than the times.
    let is_paired = entrants.iter().all(|it| it.baseline || it.versus.is_some());
    let cost = |record: &Record| match (is_paired, &record.versus, record.time_ns) {
        (true, Some(it), _) => [it.comparison.ratio, it.comparison.low, it.comparison.high],
        (false, _, Some(time)) => [time.median, time.low, time.high],
        _ => [1.0; 3],
    };
    let compare = |a: &Record, b: &Record| {
        measured(a, b).unwrap_or_else(|| {
            let ([a, a_low, a_high], [b, b_low, b_high]) = (cost(a), cost(b));
            (a / b, a_low > CLEAR_GAP * b_high || b_low > CLEAR_GAP * a_high)
        })
    };
    sort_by(&mut entrants, |a, b| cost(a)[0].total_cmp(&cost(b)[0]));
    let [first, second, ..] = entrants[..] else { return vec![] };
    let (first, second) =
        if compare(first, second).0 > 1.0 { (second, first) } else { (first, second) };
    let has_winner = entrants.iter().all(|&it| std::ptr::eq(it, first) || compare(first, it).1);
    let place = |record: &'a Record| {
        let is_first = std::ptr::eq(record, first);
        let rival = if is_first { second } else { first };
        let (ratio, is_clear) = compare(record, rival);
        let finish = match is_first {
            true if has_winner => Finish::Won,
            false if is_clear => Finish::Lost,
            _ => Finish::Level,
        };
        Place { record, finish, is_fastest: is_first, rival, ratio }
    };
    entrants.iter().copied().map(place).collect()
}

/// The time of `a` over that of `b`, and whether they differ, if the run compared the two.
fn measured(a: &Record, b: &Record) -> Option<(f64, bool)> {
    let of = |ours: &Record, theirs: &Record| {
        let versus =
            [&ours.versus, &ours.lead].into_iter().flatten().find(|it| it.id == theirs.id)?;
        let differs = matches!(versus.comparison.verdict, Verdict::Faster | Verdict::Slower);
        Some((versus.comparison.ratio, differs))
    };
    of(a, b).or_else(|| of(b, a).map(|(ratio, differs)| (ratio.recip(), differs)))
}

#[cfg(test)]
mod tests {
    use super::super::comparison::{Comparison, Versus};
    use super::super::examples::{case, group};
    use super::super::tuned::{Rank, Tuned};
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

        let mut close = group("op", "n=1", 8, 100.0, 0.4)[1].clone().renamed("close");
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
            record.variant = Some(Tuned::new("t", Default::default()));
            record.set_rank(Some(rank), None);
        }
        let expected =
            [("t[k=2]", Finish::Won, "0.50".into()), ("base", Finish::Lost, "2.00".into())];
        assert_eq!(finishes(&records), expected);
    }
}
