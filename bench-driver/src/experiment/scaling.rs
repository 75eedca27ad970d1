//! The experiment that times each case at several thread counts in turn.
//!
//! The times in the table were taken one count after another, and the machine's speed moves in between. So
//! their ratios are not used.

use opbench_runtime::measure::Comparison;
use opbench_runtime::protocol::Note;

use super::design::{Experiment, Method, Pair, Renewal};
use super::dossier::Dossier;
use super::rig::{Rig, method_for};
use super::stopping::StopRule;
use super::study::Study;
use crate::program::CYCLE;
use crate::results::Scaling;

/// The share of `--max-time` that a count gets in one launch.
const SHARE: f64 = 0.1;
/// A scaling that differs by this factor from the ratio of the two times gets a note.
const NOTABLE_GAP: f64 = 1.25;

/// `studies` are those of one group, the fewest threads first.
pub(crate) fn scale(studies: &mut [Study], rig: &mut Rig) {
    let [fewest, _, ..] = studies else { return };
    // A variant that lost with few threads may be a finalist with many, so the first needs no time.
    for base in fewest.positions(|it| it.is_sound() || it.is_dropped()) {
        let id = &studies[0].dossiers[base].seen().case.id;
        let found =
            (1..studies.len()).filter_map(|count| Some((count, studies[count].position(id)?)));
        let mut places = vec![(0, base)];
        places.extend(found.filter(|&(count, at)| studies[count].dossiers[at].is_sound()));
        if places.len() > 1 {
            scale_one(studies, &places, rig);
        }
    }
}

/// Each place is the position of a study, and that of the case in it.
fn scale_one(studies: &mut [Study], places: &[(usize, usize)], rig: &mut Rig) {
    let options = &studies[0].options;
    let cases = Vec::from_iter(places.iter().map(|&(count, at)| &studies[count].dossiers[at]));
    let method = method_for(&cases, SHARE, options);
    // All counts run the same code, so it need not move. The threads of a pool spin for a while after their work.
    let renewal =
        if method.renewal == Renewal::Moving { Renewal::Restarting } else { method.renewal };
    // All counts get the same data.
    let mut feed = studies[0].feed.clone();
    studies.iter().for_each(|study| feed.include(&study.feed));
    let experiment = Experiment {
        arms: cases.iter().map(|it| it.arm.fed(&feed)).collect(),
        pairs: (1..cases.len()).map(|at| Pair { arms: [0, at], as_linked: None }).collect(),
        method: Method { renewal, is_isolated: true, ..method },
        until: StopRule {
            fewest_launches: CYCLE,
            ns: 2.0 * options.budget().ns * cases.len() as f64,
            grace_ns: 0.0,
            threshold: options.threshold,
        },
    };
    let from_threads = options.threads;
    let first_ns = cases[0].series().map(|it| it.time().median);
    let evidence = rig.conduct(&experiment, studies);
    for (&(count, at), outcome) in places[1..].iter().zip(&evidence.comparisons) {
        let dossier = &mut studies[count].dossiers[at];
        match outcome {
            Ok(speed_up) => file(dossier, *speed_up, from_threads, first_ns),
            Err(mishap) => dossier.notes.push(Note::NoScaling(mishap.reason().to_owned())),
        }
    }
    if evidence.comparisons.iter().any(Result::is_ok) && first_ns.is_some() {
        studies[0].dossiers[places[0].1].scaling =
            Some(Scaling { from_threads, speed_up: 1.0, interval: None, efficiency: 1.0 });
    }
}

fn file(
    dossier: &mut Dossier,
    Comparison { ratio, low, high, .. }: Comparison,
    from_threads: usize,
    first_ns: Option<f64>,
) {
    let threads = dossier.arm.setting.threads;
    let efficiency = ratio * from_threads as f64 / threads as f64;
    dossier.scaling =
        Some(Scaling { from_threads, speed_up: ratio, interval: Some([low, high]), efficiency });
    let of_rows =
        first_ns.zip(dossier.series()).map_or(ratio, |(first, ours)| first / ours.time().median);
    dossier.notes.extend(
        ((of_rows / ratio).ln().abs() > NOTABLE_GAP.ln()).then_some(Note::ScalingDisagrees),
    );
    let cores = std::thread::available_parallelism().map_or(usize::MAX, usize::from);
    dossier.notes.extend((threads > cores).then_some(Note::MoreThreadsThanCores(cores)));
}
