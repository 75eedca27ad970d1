//! Looking at a config: probing it, and queueing what looks slow.

use std::rc::Rc;

use opbench_runtime::Config;
use opbench_runtime::plan::{Space, int};

use super::cliff::{Cliff, Point};
use super::findings::Cluster;
use super::glances::{Glances, Reading};
use super::lab::Goal;
use super::suspects::{Neighbourhood, Suspect, Suspects};

pub(super) struct Hunter<'a> {
    pub(super) glances: Glances<'a>,
    pub(super) suspects: Suspects,
}

impl Hunter<'_> {
    /// The readings at a config. The first look also queues the contenders that lose to their baseline, or to the other build.
    pub(super) fn look(&mut self, space: &Space, config: &Config) -> Rc<[Reading]> {
        if self.glances.glance(space, config) {
            self.queue(space, config, &|glances| losses(glances, space, config));
        }
        self.glances.readings(space, config)
    }

    /// Looks at the neighbours of a config along a parameter, and queues its cliffs.
    pub(super) fn look_for_cliffs(&mut self, space: &Space, config: &Config, along: &'static str) {
        let sides = space.neighbours(config, along);
        sides.iter().for_each(|side| drop(self.look(space, side)));
        self.queue(space, config, &|glances| cliffs(glances, space, config, along, &sides));
    }

    /// Queues the suspects that `find` sees at a config, if it still does after a second glance.
    fn queue(&mut self, space: &Space, config: &Config, find: &dyn Fn(&Glances) -> Vec<Suspect>) {
        if find(&self.glances).iter().any(|suspect| suspect.would_add_to(&self.glances.findings)) {
            self.glances.repeat(space, config);
            self.suspects.add(find(&self.glances), &self.glances.findings);
        }
    }
}

/// Places one contender along a parameter.
pub(super) fn point(readings: &[Reading], at: &Config, along: &str, of: &Cluster) -> Option<Point> {
    let &Reading { ns, work, .. } = readings.iter().find(|it| it.cluster == *of)?;
    Some(Point { config: at.clone(), value: int(at, along)?, ns, work })
}

fn losses(glances: &Glances<'_>, space: &Space, config: &Config) -> Vec<Suspect> {
    let Goal { least_loss, least_change, .. } = glances.goal;
    let suspect = |(cluster, severity)| Suspect {
        space: space.clone(),
        config: config.clone(),
        cluster,
        severity,
        cliff: None,
    };
    let readings = glances.readings(space, config);
    let losses =
        readings.iter().filter(|it| it.loss > least_loss).map(|it| (it.cluster.clone(), it.loss));
    let changes = readings
        .iter()
        .filter_map(|it| it.change.clone())
        .filter(|(_, ratio)| *ratio > least_change);
    losses.chain(changes).map(suspect).collect()
}

fn cliffs(
    glances: &Glances<'_>,
    space: &Space,
    config: &Config,
    parameter: &'static str,
    sides: &[Config],
) -> Vec<Suspect> {
    let suspect = |Reading { cluster, .. }: &Reading| {
        let point = |at: &Config| point(&glances.readings(space, at), at, parameter, cluster);
        let here = point(config)?;
        let mut neighbours = Vec::from_iter(sides.iter().filter_map(point));
        neighbours.retain(|other| here.growth_from(other).is_some());
        let falls = Vec::from_iter(neighbours.iter().map(|other| here.fall_from(other)));
        let Cliff { is_dip, neighbour } = here.cliff(&neighbours, &falls)?;
        Some(Suspect {
            space: space.clone(),
            config: config.clone(),
            cluster: cluster.as_cliff(is_dip.then_some(parameter)),
            severity: falls[neighbour],
            cliff: Some(Neighbourhood { parameter, here, neighbours }),
        })
    };
    glances.readings(space, config).iter().filter_map(suspect).collect()
}
