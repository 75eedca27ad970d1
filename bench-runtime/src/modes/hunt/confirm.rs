//! From a suspect to a finding.
//!
//! Among thousands of glances some look slow by chance. So a suspect is measured again, in alternation
//! with what it lost to, twice and each time in a fresh process. Both 99% intervals must clear the bar.

use super::cliff::{Cliff, cushioned};
use super::findings::{Cluster, Found};
use super::lab::{Effort, Goal, Lab};
use super::suspects::{Neighbourhood, Suspect};
use crate::results::{Comparison, Finding, Kind, Paired, Versus};

/// The milder of the two measurements, if both show the suspect to be slow.
pub(super) fn confirm(lab: &mut dyn Lab, goal: Goal, suspect: &Suspect) -> Option<Found> {
    let mut measure = || match &suspect.cliff {
        None => measure_loss(lab, goal, suspect),
        Some(neighbourhood) => measure_cliff(lab, suspect, neighbourhood),
    };
    [measure()?, measure()?].into_iter().min_by(|a, b| a.severity.total_cmp(&b.severity))
}

fn measure_loss(lab: &mut dyn Lab, goal: Goal, suspect: &Suspect) -> Option<Found> {
    let Suspect { op, config, cluster, .. } = suspect;
    let records = lab.run(op, config, Effort::Confirm);
    let record = records.iter().find(|record| record.contender == cluster.contender)?;
    let Versus { id, comparison } = record.versus.as_ref()?;
    let baseline_ns = record.time_ns?.median / comparison.ratio;
    if cushioned(comparison.low, baseline_ns) <= goal.least_loss {
        return None;
    }
    let baseline = records.iter().find(|record| record.id == *id)?;
    let reason = format!("takes {} as long as `{}`", times(*comparison), baseline.contender);
    let finding = Finding::new(Kind::Slower, record, config, reason);
    Some(Found {
        cluster: cluster.clone(),
        finding: Finding { versus: record.versus.clone(), ..finding },
        severity: cushioned(comparison.ratio, baseline_ns),
        config: config.clone(),
        records: vec![baseline.clone(), record.clone()],
    })
}

fn measure_cliff(lab: &mut dyn Lab, suspect: &Suspect, around: &Neighbourhood) -> Option<Found> {
    let Suspect { op, config, cluster, .. } = suspect;
    let Neighbourhood { parameter, here, neighbours } = around;
    let mut pairs = Vec::new();
    let [mut least_falls, mut falls] = [Vec::new(), Vec::new()];
    for other in neighbours {
        let pair = lab.pair(op, &cluster.contender, [config, &other.config])?;
        let other_ns = pair.records[1].time_ns?.median;
        least_falls.push(here.fall_at(other, pair.comparison.low, other_ns));
        falls.push(here.fall_at(other, pair.comparison.ratio, other_ns));
        pairs.push(pair);
    }
    let Cliff { is_dip, neighbour } = here.cliff(neighbours, &least_falls)?;
    // A dip with one wide interval would look like a step, so the estimates must agree on the shape.
    if here.cliff(neighbours, &falls)?.is_dip != is_dip {
        return None;
    }
    let Paired { records, comparison } = pairs.swap_remove(neighbour);
    let shape = match (is_dip, neighbours.len()) {
        (true, 2) => "; it is slower than the neighbours on both sides",
        (true, _) => "",
        (false, _) => "; this is a step, as where a cache runs out or the method changes",
    };
    let value = neighbours[neighbour].value;
    let reason = format!("takes {} as long as at {parameter}={value}{shape}", times(comparison));
    let versus = Some(Versus { id: records[1].id.clone(), comparison });
    let dip = is_dip.then_some(*parameter);
    Some(Found {
        cluster: Cluster::of_cliff(op, &cluster.contender, &records[0].device, dip),
        finding: Finding { versus, ..Finding::new(Kind::Cliff, &records[0], config, reason) },
        severity: falls[neighbour],
        config: config.clone(),
        records,
    })
}

fn times(Comparison { ratio, low, high, .. }: Comparison) -> String {
    format!("{ratio:.2}x ({low:.2} to {high:.2})")
}
