//! Building each record of a study, from all the evidence about its case.

use opbench_runtime::measure::Series;
use opbench_runtime::plan::CaseKey;
use opbench_runtime::protocol::Note;

use super::dossier::{Change, Dossier};
use super::study::Study;
use crate::base::{Cause, unique};
use crate::results::{Check, Gap, Rank, Record, TimingMethod, Tuned, Versus};

/// Gives the command that runs a case alone. It is told whether that needs every probe.
pub(crate) type Replay<'a> = &'a dyn Fn(&CaseKey, bool) -> String;

/// `is_comparing` says that the run has another build or a baseline. A case is then unmeasured until it has been compared.
pub(crate) fn records(study: &Study, is_comparing: bool, replay: Replay<'_>) -> Vec<Record> {
    let functions = unique(study.dossiers.iter().map(Dossier::function));
    let standings = Standings {
        study,
        baseline: study.baseline(),
        leaders: study.leaders(),
        best_variants: functions.into_iter().filter_map(|it| study.best_variant(it)).collect(),
    };
    let record = |at: usize| standings.record(at, is_comparing, replay);
    study.positions(|_| true).into_iter().map(record).collect()
}

struct Standings<'a> {
    study: &'a Study,
    baseline: Option<usize>,
    leaders: Option<[usize; 2]>,
    best_variants: Vec<usize>,
}

impl Standings<'_> {
    fn record(&self, at: usize, is_comparing: bool, replay: Replay<'_>) -> Record {
        let Self { study, .. } = self;
        let dossier @ Dossier { bounds, .. } = &study.dossiers[at];
        let seen = dossier.seen().clone();
        let is_fragile = dossier.is_alive() && !seen.fragile.is_empty();
        let plain = Record {
            replay: (seen.fault().is_some() || is_fragile)
                .then(|| replay(&dossier.arm.case.id, is_fragile)),
            error: seen.error,
            leaves: seen.leaves,
            ..Record::of(seen.case, study.label())
        };
        let no_change = Change::default();
        let compared @ Change { time: change, output, gap, notes: of_change, .. } =
            dossier.change.as_ref().unwrap_or(&no_change);
        if let Some(failure) = seen.failure {
            let uncompared = gap.clone().filter(|_| failure.cause == Cause::Skip);
            return Record { notes: seen.notes, uncompared, ..plain }.stopped(failure);
        }
        let pairs = [
            self.baseline.filter(|&it| it != at && dossier.is_sound()).map(|it| [at, it]),
            self.leaders.filter(|pair| pair[0] == at),
        ];
        let [versus, lead] = pairs.map(|pair| self.versus(pair?));
        let variant = plain.variant.clone().map(|tuned| self.ranked(at, tuned));
        let is_judged = is_comparing
            && !plain.peer
            && variant.as_ref().and_then(|it| it.rank).is_none_or(|it| it == Rank::Best);
        let pending = dossier
            .change
            .is_none()
            .then(|| Gap::Failed.because("the run ended before it was compared"));
        let series = dossier.reported_series();
        let of_method = study
            .feed
            .gain
            .clone()
            .map(Note::FreshValues)
            .into_iter()
            .chain(study.options.has_one_arena.then_some(Note::OneArena));
        let notes = of_method
            .filter(|_| series.is_some())
            .chain(seen.notes)
            .chain(bounds.note())
            .chain(self.failed_baseline())
            .chain(pairs.into_iter().flatten().filter_map(|pair| study.test_of(pair)?.note.clone()))
            .chain(dossier.notes.iter().chain(of_change).cloned());
        Record {
            variant,
            check: if seen.is_checked { Check::Passed } else { Check::None },
            fragile: seen.fragile,
            unprobed: seen.unprobed,
            // The count depends on the clock, and two runs that only check should give equal records.
            audited_calls: series.map(|_| seen.audited_calls),
            samples: series.map_or(0, |it| it.samples.len()),
            time_ns: series.map(Series::time),
            method: series.map(|_| TimingMethod::of(&study.feed, study.options.has_one_arena)),
            bytes: plain.bytes.filter(|_| !bounds.skips_bytes),
            mean_call_ns: series.and_then(Series::mean_call_ns),
            cores: seen.cores,
            allocations: seen.allocations,
            limit: bounds.limit,
            roof: bounds.roof.clone(),
            impossible: bounds.excess.is_some(),
            versus,
            lead,
            scaling: dossier.scaling,
            relative: dossier.relative.clone(),
            vector_bits: dossier.width,
            vector_bits_before: compared.their_width,
            likeliest_cause: compared.likeliest_cause.clone(),
            best_so_far: compared.best.clone(),
            explanation: dossier.explanation.clone().map(Box::new),
            change: *change,
            output_change: output.clone(),
            uncompared: gap.clone().or(pending.filter(|_| is_judged)),
            notes: without_repeats(notes),
            ..plain
        }
    }

    fn versus(&self, pair: [usize; 2]) -> Option<Versus> {
        let id = self.study.label().applied_to(&self.study.dossiers[pair[1]].seen().case.id);
        Some(Versus { id, comparison: self.study.comparison(pair)? })
    }

    fn ranked(&self, at: usize, tuned: Tuned) -> Tuned {
        let dossiers = &self.study.dossiers;
        let best =
            self.best_variants.iter().copied().find(|&it| dossiers[it].function() == tuned.of);
        let gap = |at: usize| dossiers[at].seen().race?.gap;
        let (rank, over_best) = match best {
            _ if dossiers[at].is_dropped() => {
                (Rank::Dropped, best.and_then(|best| Some((gap(at)? - gap(best)?).exp())))
            }
            Some(best) if best == at => (Rank::Best, Some(1.0)),
            Some(best) => {
                (Rank::Finalist, dossiers[at].is_sound().then(|| self.study.ratio([at, best])))
            }
            None => return tuned,
        };
        Tuned { rank: Some(rank), over_best, ..tuned }
    }

    fn failed_baseline(&self) -> Option<Note> {
        let baseline = self.study.dossiers.first().filter(|it| !it.is_selected)?.seen();
        Some(Note::BaselineFailed {
            name: baseline.case.contender.clone(),
            reason: baseline.fault()?.reason.clone(),
        })
    }
}

fn without_repeats(notes: impl Iterator<Item = Note>) -> Vec<Note> {
    let mut kept = Vec::new();
    notes.for_each(|note| kept.extend(Some(note).filter(|it| !kept.contains(it))));
    kept
}
