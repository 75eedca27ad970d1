//! The real lab: the registered functions, studied as in a sweep.

use std::time::Instant;

use opbench_runtime::Config;
use opbench_runtime::plan::{Case, Involvement, Options, Spaces};

use super::findings::Cluster;
use super::lab::{Effort, Lab, Paired};
use crate::base::Cause;
use crate::cli::Args;
use crate::experiment::{
    Replay, Rigor, Study, compare, compare_across, examine, records, test_claims,
};
use crate::modes::setup::{Setup, studies_of};
use crate::results::{Kind, Record, Status};

const GLANCE_SECONDS: f64 = 0.003;
const CONFIRM_SECONDS: f64 = 0.08;

pub(super) struct Workers<'a> {
    pub(super) setup: Setup,
    pub(super) spaces: &'a Spaces<'a>,
    pub(super) args: &'a Args,
    pub(super) replay: Replay<'a>,
    pub(super) start: Instant,
}

/// Those of a confirming measurement.
pub(super) fn hunting_options(args: &Args) -> Options {
    let max_time = args.max_time.unwrap_or(CONFIRM_SECONDS);
    Options {
        max_time,
        times: true,
        measures_resources: false,
        probes_fully: args.strict,
        tries_layouts: true,
        ..args.options()
    }
}

impl Workers<'_> {
    /// Examines the cluster's contender in a fresh process. Of its rivals, only a baseline that it has lost to is timed.
    fn examine_alone(&mut self, cluster: &Cluster, config: &Config, max_time: f64) -> Study {
        let mut group = self.spaces.group(&cluster.op, config);
        let is_suspect = |case: &Case| {
            [&case.key().contender, case.function.name].contains(&&cluster.contender[..])
        };
        // A peer runs whenever its group does.
        if group.iter().any(is_suspect) {
            for (at, case) in group.iter_mut().enumerate().filter(|(_, case)| !is_suspect(case)) {
                let is_baseline = at == 0 && case.info().baseline;
                case.part = match cluster.kind {
                    Kind::Slower if is_baseline => case.part,
                    _ if is_baseline => Involvement::Oracle,
                    _ => Involvement::Absent,
                };
            }
        }
        let options = hunting_options(self.args);
        let options =
            Options { max_time, threads: cluster.threads.unwrap_or(options.threads), ..options };
        let mut study =
            Study::new(group.iter().map(Case::entry).collect(), options, cluster.threads.is_some());
        self.setup.rig.retire();
        examine(&mut study, &mut self.setup.rig);
        study
    }

    fn records(&self, study: &Study) -> Vec<Record> {
        // The limit on memory bounds the hunt, and is no fault of a kernel.
        let excused = |it: Record| {
            if it.cause == Some(Cause::TooLarge) {
                Record { status: Status::Skipped, ..it }
            } else {
                it
            }
        };
        records(study, false, self.replay).into_iter().map(excused).collect()
    }
}

impl Lab for Workers<'_> {
    fn now(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    fn run(&mut self, op: &str, config: &Config, effort: Effort) -> Vec<Record> {
        let usual = hunting_options(self.args);
        let probes_fully = usual.probes_fully || effort == Effort::Probe;
        let options = Options {
            max_time: GLANCE_SECONDS,
            times: effort == Effort::Glance,
            probes_fully,
            ..usual
        };
        let mut all = Vec::new();
        for mut study in studies_of(
            &self.spaces.group(op, config),
            &Default::default(),
            &self.args.thread_counts(),
            &options,
        ) {
            let Setup { rig, other, .. } = &mut self.setup;
            examine(&mut study, rig);
            if let Some(other) =
                other.as_mut().filter(|_| matches!(effort, Effort::Compare | Effort::Glance))
            {
                compare(&mut study, other, Rigor::Glance, rig);
            }
            all.extend(self.records(&study));
        }
        all
    }

    fn measure(&mut self, cluster: &Cluster, config: &Config) -> Vec<Record> {
        let mut study = self.examine_alone(cluster, config, hunting_options(self.args).max_time);
        match &mut self.setup {
            Setup { rig, other: Some(other), .. } if cluster.kind == Kind::Regressed => {
                compare(&mut study, other, Rigor::Verdict, rig)
            }
            Setup { rig, .. } => test_claims(&mut study, rig),
        }
        self.records(&study)
    }

    fn pair(&mut self, cluster: &Cluster, configs: [&Config; 2]) -> Paired {
        let options = hunting_options(self.args);
        let mut studies =
            configs.map(|config| self.examine_alone(cluster, config, options.max_time / 4.0));
        let comparison =
            compare_across(&mut studies, &cluster.contender, &options, &mut self.setup.rig);
        Paired { records: studies.each_ref().map(|study| self.records(study)), comparison }
    }
}
