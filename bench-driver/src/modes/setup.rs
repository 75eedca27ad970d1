//! What a run that calls kernels needs: its scratch folder, its rig, and the side that it is compared with.

use std::fs::File;
use std::path::Path;
use std::rc::Rc;

use opbench_runtime::plan::{Cache, Case, Model, Options, Plan};
use opbench_runtime::protocol::RUN_MARK;

use crate::base::{Context, Error, Result, bail};
use crate::cli::{Args, flag_variables};
use crate::experiment::{Baseline, Other, Processes, Rig, Study};
use crate::program::{Executable, Program, Scratch, Surroundings, Target};
use crate::results::{KeptProgram, Results, Store, THREADS};
use crate::revision::{self, Built, RunFiles};

pub(super) struct Setup {
    pub(super) rig: Rig,
    pub(super) other: Option<Other>,
    /// Keeps another run from replacing a revision's build and its sources.
    _lock: Option<File>,
}

impl Setup {
    /// `compares` is false in a mode that ignores `--against` and `--baseline`.
    pub(super) fn new(
        plan: &Plan,
        options: Options,
        compares: bool,
        header: &mut Results,
        args: &Args,
        target: &Target,
    ) -> Result<Self> {
        let ours = Executable::this()?;
        let scratch = Rc::new(Scratch::new(&target.folder(), &ours)?);
        let program = Program::new(ours, Surroundings::default(), scratch.clone());
        let mut processes =
            Processes::new(program, options, args.in_process, flag_variables().collect());
        processes.workload.clone_from(&args.selection.workload);
        let (selection, threshold) = (args.selection.clone(), args.change_threshold());
        let (mut other, mut lock) = (None, None);
        if let Some(name) = args.against.as_ref().filter(|_| compares) {
            let (path, surroundings) = if Path::new(name).is_file() {
                (name.into(), Surroundings::default())
            } else {
                let Built { program, surroundings, lock: held } =
                    revision::build(name, target, &files_of(plan, args))
                        .context(format_args!("--against {name}"))?;
                lock = Some(held);
                (program, surroundings)
            };
            other = Some(Other::build(
                processes.add_build(Executable::open(&path)?, surroundings)?,
                selection,
                threshold,
            ));
            header.compared_with = Some(name.clone());
        } else if let Some(name) = args.baseline.as_ref().filter(|_| compares) {
            let baselines = Store::of(target).baselines();
            let mut open = |kept: &KeptProgram| {
                processes
                    .add_build(
                        Executable::open(&baselines.program_path(kept)?)?,
                        Surroundings::default(),
                    )
                    .map_err(Error::from)
            };
            other = Some(Other::stored(
                Baseline::new(baselines.load(name)?, header, threshold, &mut open),
                selection,
                threshold,
            ));
            header.compared_with = Some(format!("baseline {name}"));
        }
        if args.in_process || args.criterion {
            mark_what_this_process_starts(&scratch);
        }
        Ok(Self { rig: Rig::new(processes, !args.in_process), other, _lock: lock })
    }
}

fn files_of(plan: &Plan, args: &Args) -> RunFiles {
    let read = plan.cases().flat_map(Case::files).filter(|it| it.is_relative() && it.is_file());
    RunFiles { inputs: read.flat_map(std::path::absolute).collect(), outputs: args.output_paths() }
}

/// For a mode that calls kernels here. The janitor then ends the processes that they start.
pub(super) fn mark_what_this_process_starts(scratch: &Scratch) {
    // SAFETY: no kernel has run yet, and opbench has started no thread that reads the environment.
    unsafe { std::env::set_var(RUN_MARK, &scratch.folder) };
}

/// The model whose calls are to be timed. With cold caches, each call is timed by itself.
pub(super) fn model_of<'a>(plan: &'a Plan, args: &Args) -> Option<&'a Model> {
    plan.model.as_ref().filter(|_| args.options().cache == Cache::Hot)
}

/// One for each thread count, the fewest first. The host's threads do not bear on a GPU's kernels, so such
/// a group runs once.
pub(super) fn studies_of(group: &[Case], counts: &[usize], options: &Options) -> Vec<Study> {
    let counts = counts_for(group, counts);
    let study = |&threads: &usize| {
        Study::new(
            group.iter().map(Case::entry).collect(),
            Options { threads, ..options.clone() },
            counts.len() > 1,
        )
    };
    counts.iter().map(study).collect()
}

pub(super) fn counts_for<'a>(group: &[Case], counts: &'a [usize]) -> &'a [usize] {
    let is_on_gpu = group.iter().all(|case| case.device == opbench_runtime::Device::Cuda);
    if is_on_gpu { &counts[counts.len() - 1..] } else { counts }
}

/// Several counts add a parameter to each id, whose name must be free.
pub(super) fn check_thread_counts(plan: &Plan, args: &Args) -> Result<()> {
    let counts = args.thread_counts();
    if let Some(group) = plan
        .groups
        .iter()
        .find(|it| counts_for(it, &counts).len() > 1 && it[0].config.find(THREADS).is_some())
    {
        bail!(
            "--threads takes one count here, as {} has its own parameter `{THREADS}`",
            group[0].id
        );
    }
    Ok(())
}
