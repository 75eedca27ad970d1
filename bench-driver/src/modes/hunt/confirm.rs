//! From a suspect to a finding.
//!
//! Among thousands of glances some look slow by chance. So a suspect is measured anew, in turn with what it
//! lost to, in fresh processes and several placements. The whole 99% interval must clear the bar.

use opbench_runtime::measure::Comparison;

use super::cliff::{Cliff, cushioned};
use super::findings::Found;
use super::glances::Glances;
use super::lab::{Goal, Paired};
use super::suspects::{Neighbourhood, Suspect};
use crate::results::{Finding, Kind, Record, Versus};

pub(super) fn confirm(glances: &mut Glances<'_>, suspect: &Suspect) -> Option<Found> {
    let Suspect { space, config, cluster, cliff, .. } = suspect;
    if let Some(neighbourhood) = cliff {
        return confirm_cliff(glances, suspect, neighbourhood);
    }
    let records = glances.lab.measure(cluster, config);
    glances.take_faults(space, config, &records);
    if cluster.kind == Kind::Regressed {
        regression(&records, glances.goal, suspect)
    } else {
        loss(&records, glances.goal, suspect)
    }
}

fn regression(
    records: &[Record],
    goal: Goal,
    Suspect { config, cluster, .. }: &Suspect,
) -> Option<Found> {
    let record = records
        .iter()
        .find(|it| it.function() == cluster.contender && it.judged_change().is_some())?;
    let change = record.change.filter(|it| it.low > goal.least_change)?;
    let reason = format!("takes {} as long as in the other build", times(change));
    let finding =
        Finding { change: Some(change), ..Finding::new(Kind::Regressed, record, config, reason) };
    Some(Found {
        cluster: cluster.clone(),
        finding,
        severity: change.ratio,
        config: config.clone(),
        records: vec![record.clone()],
    })
}

fn loss(
    records: &[Record],
    goal: Goal,
    Suspect { config, cluster, .. }: &Suspect,
) -> Option<Found> {
    let record = records.iter().find(|record| record.contender == cluster.contender)?;
    let Versus { id, comparison } = record.versus.as_ref()?;
    let baseline_ns = record.time_ns?.median / comparison.ratio;
    if cushioned(comparison.low, baseline_ns) <= goal.least_loss {
        return None;
    }
    let baseline = records.iter().find(|record| record.id == *id)?;
    let reason = format!("takes {} as long as `{}`", times(*comparison), baseline.contender);
    Some(Found {
        cluster: cluster.clone(),
        finding: Finding {
            versus: record.versus.clone(),
            ..Finding::new(Kind::Slower, record, config, reason)
        },
        severity: cushioned(comparison.ratio, baseline_ns),
        config: config.clone(),
        records: vec![record.clone(), baseline.clone()],
    })
}

fn confirm_cliff(
    glances: &mut Glances<'_>,
    suspect: &Suspect,
    around: &Neighbourhood,
) -> Option<Found> {
    let Suspect { space, config, cluster, .. } = suspect;
    let Neighbourhood { parameter, here, neighbours } = around;
    let mut pairs = Vec::new();
    let [mut least_falls, mut falls] = [Vec::new(), Vec::new()];
    for other in neighbours {
        let configs = [config, &other.config];
        let Paired { records, comparison } = glances.lab.pair(cluster, configs);
        configs
            .iter()
            .zip(&records)
            .for_each(|(config, records)| glances.take_faults(space, config, records));
        let [ours, theirs] =
            records.map(|all| all.into_iter().find(|it| it.contender == cluster.contender));
        let (comparison, other_ns) = (comparison?, theirs.as_ref()?.time_ns?.median);
        least_falls.push(here.fall_at(other, comparison.low, other_ns));
        falls.push(here.fall_at(other, comparison.ratio, other_ns));
        pairs.push((vec![ours?, theirs?], comparison));
    }
    let Cliff { is_dip, neighbour } = here.cliff(neighbours, &least_falls)?;
    // A dip with one wide interval would look like a step, so the estimates must agree on the shape.
    if here.cliff(neighbours, &falls)?.is_dip != is_dip {
        return None;
    }
    let (records, comparison) = pairs.swap_remove(neighbour);
    let shape = match (is_dip, neighbours.len()) {
        (true, 2) => "; it is slower than the neighbours on both sides",
        (true, _) => "",
        (false, _) => "; this is a step, as where a cache runs out or the method changes",
    };
    let value = neighbours[neighbour].value;
    let reason = format!("takes {} as long as at {parameter}={value}{shape}", times(comparison));
    let versus = Some(Versus { id: records[1].id.clone(), comparison });
    Some(Found {
        cluster: cluster.as_cliff(is_dip.then_some(parameter)),
        finding: Finding { versus, ..Finding::new(Kind::Cliff, &records[0], config, reason) },
        severity: falls[neighbour],
        config: config.clone(),
        records,
    })
}

fn times(Comparison { ratio, low, high, .. }: Comparison) -> String {
    format!("{ratio:.2}x ({low:.2} to {high:.2})")
}
