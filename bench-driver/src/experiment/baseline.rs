//! A stored baseline as the other side: which of its cases answer to ours, and the coarse comparison with
//! their times where there is no program to run.

use std::collections::HashMap;

use indexmap::IndexMap;
use opbench_runtime::measure::{CodePlacement, Comparison, Interval};
use opbench_runtime::plan::{Cache, CaseKey};
use opbench_runtime::protocol::{Note, WhyStored};
use opbench_runtime::tensor::inputs_identity;

use super::design::BuildId;
use super::dossier::Change;
use crate::base::{Result, sort_by};
use crate::program::are_unchanged;
use crate::results::{Gap, KeptProgram, Record, Results, Saved, Uncompared};

/// How far the time of unchanged code moves between runs on a shared machine.
const DRIFT: f64 = 1.33;

pub(crate) struct Baseline {
    /// By the key of their function. Each has `saved`.
    pub(super) cases: IndexMap<CaseKey, Vec<Record>>,
    /// By the hash and the name of their program.
    builds: HashMap<(String, String), Result<BuildId, WhyStored>>,
    /// This run, without its cases.
    ours: Results,
    threshold: f64,
}

impl Baseline {
    /// `open` readies a kept program for running.
    pub(crate) fn new(
        stored: Results,
        ours: &Results,
        threshold: f64,
        open: &mut dyn FnMut(&KeptProgram) -> Result<BuildId>,
    ) -> Self {
        let (mut cases, mut builds) = (IndexMap::<_, Vec<_>>::new(), HashMap::new());
        for case in stored.cases {
            if let Some(program) = program_of(&case) {
                builds.entry(identity(program)).or_insert_with(|| {
                    match are_unchanged(&program.libraries) {
                        true => open(program).map_err(|why| WhyStored::Unusable(why.to_string())),
                        false => Err(WhyStored::OtherLibraries),
                    }
                });
            }
            cases.entry(case.case().of_function()).or_default().push(case);
        }
        Self { cases, builds, ours: Results { cases: Vec::new(), ..ours.clone() }, threshold }
    }

    /// The program that has timed a stored case.
    pub(super) fn build_of(&self, case: &Record) -> Result<BuildId, WhyStored> {
        let unkept = if case.peer { WhyStored::Peer } else { WhyStored::NoProgram };
        program_of(case).map_or(Err(unkept), |program| self.builds[&identity(program)].clone())
    }

    pub(super) fn seed(&self) -> u64 {
        self.ours.seed
    }

    /// The stored cases of our case's function that ran as ours did, the best first. That one has a time.
    pub(super) fn cases_like(&self, ours: &Record) -> Result<Vec<&Record>, Uncompared> {
        let all = self.cases.get(&ours.case().of_function()).map_or(&[][..], Vec::as_slice);
        let is_alike = |theirs: &&Record| {
            let [here, there] = self.conditions(ours, theirs);
            theirs.reason.is_none()
                && theirs.cache == ours.cache
                && theirs.isa == ours.isa
                && here.choices() == there.choices()
        };
        let mut alike = Vec::from_iter(all.iter().filter(is_alike));
        sort_by(&mut alike, |a, b| a.by_rank(b));
        match (alike.first(), all.iter().find(|it| it.time_ns.is_some())) {
            (Some(best), _) if best.time_ns.is_some() => Ok(alike),
            (_, Some(other)) => {
                Err(self.check_conditions(ours, other).err().unwrap_or_else(Uncompared::added))
            }
            (_, None) => Err(Uncompared::added()),
        }
    }

    /// Ours and theirs. The host's threads do not bear on a GPU's kernels, nor a card on the host's.
    fn conditions(&self, ours: &Record, theirs: &Record) -> [Saved; 2] {
        let mut here = self.ours.conditions(ours.threads);
        let there = theirs.saved.clone().expect("a baseline's cases have it");
        if ours.device != "cpu" {
            here.machine.threads = there.machine.threads;
        } else {
            here.machine.gpu.clone_from(&there.machine.gpu);
        }
        [here, there]
    }

    /// Fails unless the two times were taken alike, on like machines.
    pub(super) fn check_conditions(
        &self,
        ours: &Record,
        theirs: &Record,
    ) -> Result<(), Uncompared> {
        let [here, there] = self.conditions(ours, theirs);
        let differences = here.differences(&there);
        Err(Gap::OtherConditions.because(match () {
            _ if !differences.is_empty() => {
                format!("this run and the baseline differ ({differences})")
            }
            _ if ours.cache != theirs.cache => format!("the baseline's cache was {}", theirs.cache),
            _ if ours.isa != theirs.isa => {
                "the baseline has it only at other tiers of --isa".to_owned()
            }
            // A run that does not name its NVRTC did not subtract it.
            _ if there.machine.nvrtc.is_none()
                && ours.device != "cpu"
                && ours.cache == Cache::Cold =>
            {
                "the baseline's cold times on a GPU include the events' own cost; save it again"
                    .to_owned()
            }
            _ => return Ok(()),
        }))
    }

    /// The two times cannot be paired, so the verdict allows for drift.
    pub(super) fn coarse(
        &self,
        ours: &Record,
        theirs: &Record,
        why: WhyStored,
        change: &mut Change,
    ) -> Result<(), Uncompared> {
        self.check_conditions(ours, theirs)?;
        check_inputs(ours, theirs)?;
        if let Some(contrast) =
            ours.method.as_ref().and_then(|it| it.contrast(theirs.method.as_ref()))
        {
            return Err(Gap::OtherConditions.because(format!("{contrast}; save it again")));
        }
        let times = ours.time_ns.zip(theirs.time_ns.filter(|time| time.min > 0.0));
        let (new, old) =
            times.ok_or_else(|| Gap::Failed.because(format!("{why}, and two times are needed")))?;
        // Either ratio can be far off, so the interval spans both. Neither shows rare slow calls.
        let (typical, least) = (new.median / old.median, new.min / old.min);
        let has_spikes = ours.mean_call_ns.or(theirs.mean_call_ns).is_some();
        let means =
            ours.mean_call_ns.unwrap_or(new.median) / theirs.mean_call_ns.unwrap_or(old.median);
        let [estimate, low, high] = match has_spikes {
            true => [means, means / DRIFT.powi(2), means * DRIFT.powi(2)],
            false => [typical, typical.min(least) / DRIFT, typical.max(least) * DRIFT],
        }
        .map(f64::ln);
        let time = Interval { estimate, low, high }.comparison(self.threshold);
        let placement =
            (ours.device == "cpu" && time.may_be_placement()).then_some(CodePlacement::AsLinked);
        change.time = Some(Comparison {
            median_ratio: has_spikes.then_some(typical),
            placement,
            coarse: true,
            ..time
        });
        change.notes.push(Note::StoredTimes(why));
        let [here, there] = self.conditions(ours, theirs);
        let allocates = ours.allocations.is_some_and(|it| it.count > 0);
        change.notes.extend(
            (allocates && here.machine.allocator != there.machine.allocator)
                .then_some(Note::OtherAllocator),
        );
        Ok(())
    }
}

fn identity(program: &KeptProgram) -> (String, String) {
    (program.hash.clone(), program.name.clone())
}

fn program_of(case: &Record) -> Option<&KeptProgram> {
    case.saved.as_ref()?.program.as_ref()
}

/// A kept program reads today's files. Only the stored hashes show whether those have changed.
pub(super) fn check_inputs(ours: &Record, theirs: &Record) -> Result<(), Uncompared> {
    let [ours, theirs] = [ours, theirs]
        .map(|it| inputs_identity(it.inputs.iter().map(|(name, info)| (&name[..], info))));
    if ours == theirs {
        Ok(())
    } else {
        Err(Gap::OtherInputs.because("the baseline had different inputs"))
    }
}
