//! What a run that calls kernels needs: its scratch folder, its rig, and the side that it is compared with.

use std::collections::HashMap;
use std::path::Path;
use std::rc::Rc;

use opbench_runtime::measure::Tier;
use opbench_runtime::plan::{Cache, Case, Model, Options, Plan};
use opbench_runtime::protocol::RUN_MARK;

use crate::base::{Context, Error, Lock, Result, bail, ensure, warn};
use crate::cli::{Args, flag_variables};
use crate::experiment::{Baseline, BestBuilds, Form, OURS, Other, Processes, Rig, Study};
use crate::program::{CYCLE, Executable, Program, Scratch, Surroundings, Target};
use crate::results::{KeptProgram, LABELS, Label, Results, Store};
use crate::revision::{self, Built, DEFAULT_BUILD, RunFiles};

pub(super) struct Setup {
    pub(super) rig: Rig,
    pub(super) other: Option<Other>,
    /// With `--against last`.
    pub(super) best: Option<BestBuilds>,
    /// The first is the one that the others are relative to.
    pub(super) forms: Vec<Form>,
    /// Keeps another run from replacing the builds that were made for this one.
    _lock: Option<Lock>,
}

/// The value of `--against` that stands for the previous build.
pub(super) const LAST: &str = "last";

/// Whether someone waits for this run after each edit.
pub(super) fn is_hurried(args: &Args) -> bool {
    args.against.as_deref() == Some(LAST) && args.fail_on_regression.is_none()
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
        let wants_last = compares && args.against.as_deref() == Some(LAST);
        let earlier = wants_last
            .then(|| Store::of(target).history().before(&ours).context("--against last"))
            .transpose()?
            .flatten();
        if wants_last && earlier.is_none() {
            warn("--against last: no other build has been timed yet, so nothing is compared");
        }
        let program = Program::new(ours, Surroundings::default(), scratch.clone());
        let mut processes =
            Processes::new(program, options, args.in_process, flag_variables().collect());
        if is_hurried(args) {
            processes.placements = 2 * CYCLE;
        }
        processes.workload.clone_from(&args.selection.workload);
        let (selection, threshold) = (args.selection.clone(), args.change_threshold());
        let (mut other, mut best) = (None, None);
        let (forms, mut lock) = forms(&mut processes, args, target)?;
        if let Some(earlier) = earlier {
            let mut builds = HashMap::new();
            for (age, executable) in earlier.programs {
                builds.insert(age, processes.add_build(executable, Surroundings::default())?);
            }
            other = Some(Other::build(builds[&1], selection, threshold));
            best = Some(BestBuilds { builds, cases: earlier.best, threshold });
            header.compared_with = Some("the last build".to_owned());
        } else if let Some(name) = args.against.as_ref().filter(|it| compares && *it != LAST) {
            let (path, surroundings) = if Path::new(name).is_file() {
                (name.into(), Surroundings::default())
            } else {
                let (Built { program, surroundings }, held) =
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
        Ok(Self { rig: Rig::new(processes, !args.in_process), other, best, forms, _lock: lock })
    }
}

/// Each build of the working tree, at each tier.
fn forms(
    processes: &mut Processes,
    args: &Args,
    target: &Target,
) -> Result<(Vec<Form>, Option<Lock>)> {
    let (mut builds, mut lock) = (vec![(OURS, None)], None);
    if !args.builds.is_empty() {
        for (at, way) in args.builds.iter().enumerate() {
            ensure!(
                args.builds[..at].iter().all(|it| it.name != way.name),
                "two builds are called `{}`",
                way.name
            );
        }
        let (built, held) = revision::build_each(&args.builds, target)?;
        lock = Some(held);
        builds[0].1 = Some(DEFAULT_BUILD.to_owned());
        for (Built { program, surroundings }, way) in built.into_iter().zip(&args.builds) {
            builds.push((
                processes.add_own_build(Executable::open(&program)?, surroundings)?,
                Some(way.name.clone()),
            ));
        }
    }
    let mut forms = Vec::new();
    for (build, name) in builds {
        let label = Label { build: name, ..Label::default() };
        forms.extend(args.tiers.is_empty().then(|| Form {
            build,
            tier: Tier::Native,
            label: label.clone(),
        }));
        for &tier in &args.tiers {
            processes.try_tier(build, tier).context(format_args!("--isa {tier}"))?;
            forms.push(Form {
                build,
                tier,
                label: Label { isa: Some(tier.to_string()), ..label.clone() },
            });
        }
    }
    Ok((forms, lock))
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

/// One for each thread count, the fewest first.
pub(super) fn studies_of(
    group: &[Case],
    form: &Form,
    counts: &[usize],
    options: &Options,
) -> Vec<Study> {
    let counts = counts_for(group, counts);
    let study = |&threads: &usize| {
        let options = Options { threads, ..options.clone() };
        Study::in_form(
            group.iter().map(Case::entry).collect(),
            options,
            counts.len() > 1,
            form.clone(),
        )
    };
    counts.iter().map(study).collect()
}

/// Neither the host's threads nor its vectors bear on a GPU's kernels, so such a group runs once for each build.
fn is_on_gpu(group: &[Case]) -> bool {
    group.iter().all(|case| case.device == opbench_runtime::Device::Cuda)
}

pub(super) fn counts_for<'a>(group: &[Case], counts: &'a [usize]) -> &'a [usize] {
    if is_on_gpu(group) { &counts[counts.len() - 1..] } else { counts }
}

pub(super) fn forms_for(group: &[Case], forms: &[Form]) -> Vec<Form> {
    let unmasked = |form: &Form| Form {
        tier: Tier::Native,
        label: Label { isa: None, ..form.label.clone() },
        ..*form
    };
    let mut forms =
        if is_on_gpu(group) { forms.iter().map(unmasked).collect() } else { forms.to_vec() };
    forms.dedup();
    forms
}

/// These flags add a parameter to each id, whose name must be free.
pub(super) fn check_labels(plan: &Plan, args: &Args) -> Result<()> {
    let counts = args.thread_counts();
    for group in &plan.groups {
        let are_added =
            [!args.builds.is_empty(), !args.tiers.is_empty(), counts_for(group, &counts).len() > 1];
        let mut added = LABELS.iter().zip(are_added).filter(|(_, is_added)| *is_added);
        if let Some((&name, _)) = added.find(|(name, _)| group[0].config.find(name).is_some()) {
            let refusal = if name == "threads" { "takes one count" } else { "cannot be used" };
            bail!("--{name} {refusal} here, as {} has its own parameter `{name}`", group[0].id);
        }
    }
    Ok(())
}
