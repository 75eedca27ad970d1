//! The main mode: every selected group in turn.

use std::path::Path;

use opbench_runtime::plan::{Case, Coverage, Feed, Group, Model, Options, Plan};
use opbench_runtime::worker::dump_folder;

use super::conclusion::conclude;
use super::coverage::{owing, settle};
use super::gate::gate;
use super::header::{header, unlisted};
use super::setup::{
    LAST, Setup, check_labels, counts_for, forms_for, is_hurried, model_of, studies_of,
};
use crate::base::{Result, disk, say, unique, warn};
use crate::cli::{Args, Console, Exit, Outputs, replay_of_fault};
use crate::experiment::{
    Rigor, Study, check_against_plain_form, compare, compare_forms, examine, explain, find_best,
    find_causes, hold_finals, records, replay, scale, test_claims,
};
use crate::program::{Executable, Target};
use crate::results::{Record, Results, Store, add_totals};

struct Sweeper<'a> {
    args: &'a Args,
    target: &'a Target,
    setup: Setup,
    results: Results,
    outputs: Outputs,
    console: Console,
    /// If the cases are timed as it calls them. All studies are then kept for its replay.
    model: Option<&'a Model>,
    studies: Vec<Study>,
    /// How many cases have run.
    done: usize,
}

pub(super) fn sweep(plan: &Plan, args: &Args, target: &Target) -> Result<Exit> {
    check_labels(plan, args)?;
    let is_wanted = |it: &&Group| !args.libtest.ignored || it.iter().any(Case::is_unavailable);
    let groups = Vec::from_iter(plan.groups.iter().filter(is_wanted));
    let has_cases = !groups.is_empty() || !plan.failures.is_empty();
    let outputs = Outputs::new(args, target, plan, has_cases)?;
    let mut results = header(plan, args, target)?;
    if !has_cases {
        say(if plan.is_empty_shard {
            "this shard has none of the selected cases\n".into()
        } else {
            args.selection.no_match_message()
        });
        // The other side may have cases that this selection has lost.
        let is_stored =
            |name: &String| Store::of(target).baselines().path(name).is_ok_and(|it| it.exists());
        let is_comparing = args.against.is_some() || args.baseline.as_ref().is_some_and(is_stored);
        // Only a gate is worth building a revision for.
        let needs_a_build =
            args.against.as_ref().is_some_and(|it| !Path::new(it).is_file() && it != LAST);
        if !is_comparing
            || (needs_a_build && args.fail_on_regression.is_none() && !plan.is_empty_shard)
        {
            outputs.finish(&results)?;
            return Ok(gate(&results, plan.is_empty_shard, args));
        }
    }
    let program = Executable::this()?;
    let mut setup = Setup::new(plan, args.options(), !args.is_test(), &mut results, args, target)?;
    let counts = args.thread_counts();
    let runs_of =
        |group: &Group| counts_for(group, &counts).len() * forms_for(group, &setup.forms).len();
    let cases = groups.iter().map(|group| selected_in(group) * runs_of(group)).sum();
    let console = Console::start(args, &results, cases);
    if let Some(other) = &mut setup.other {
        results.missing = other.missing(
            &Vec::from_iter(plan.cases().map(Case::key)),
            &results.model_ops(),
            &args.options(),
            Some(&mut setup.rig),
        );
    }
    let mut sweeper = Sweeper {
        args,
        target,
        setup,
        results,
        outputs,
        console,
        model: model_of(plan, args).filter(|_| args.times()),
        studies: Vec::new(),
        done: 0,
    };
    groups
        .chunk_by(|a, b| a[0].function.op == b[0].function.op)
        .for_each(|of_op| sweeper.run_op(of_op));

    sweeper.replay();
    let Sweeper { setup, mut results, mut outputs, console, .. } = sweeper;
    drop(setup);
    results.cases.extend(unlisted(plan));
    outputs.append(&results);
    if results.workload.is_some() && args.times() {
        add_totals(&mut results, args.change_threshold());
        outputs.rewrite(&results);
    }
    console.finish(&results);
    if !args.is_test() {
        say(&plan.notes);
    }
    if results.cases.iter().any(|it| it.time_ns.is_some()) {
        // Only a run that asks for the last build needs to hear that it cannot be kept.
        let kept = Store::of(target).history().add(&program, &results.cases);
        kept.err().filter(|_| args.against.as_deref() == Some(LAST)).into_iter().for_each(warn);
    }
    conclude(&results, outputs, Some(&program), plan.is_empty_shard, args, target)
}

fn selected_in(group: &[Case]) -> usize {
    group.iter().filter(|case| case.is_selected()).count()
}

impl Sweeper<'_> {
    /// A group that has dropped variants waits for the op's finals, which may give it another best one.
    fn run_op(&mut self, groups: &[&Group]) {
        let first = self.results.cases.len();
        let mut all = Vec::new();
        for (group, owes_probes) in groups.iter().zip(owing(groups, &self.args.options())) {
            let mut studies = self.examine(group, owes_probes);
            let waits = groups.len() > 1 && studies.iter().any(Study::has_dropped_variants);
            let records = if waits { self.records(&studies) } else { self.finish(&mut studies) };
            let start = self.results.cases.len();
            self.results.cases.extend(records);
            if waits || self.model.is_some() {
                all.push((waits.then_some(start..self.results.cases.len()), group, studies));
            }
            self.outputs.append(&self.results);
            self.console.show(&self.results.cases, false);
        }
        if all.iter().any(|(place, ..)| place.is_some()) {
            // In a model, the best single variant depends on how often each config is called.
            add_totals(&mut self.results, self.args.change_threshold());
            self.results.totals.clear();
        }
        hold_finals(
            all.iter_mut().filter(|(place, ..)| place.is_some()).flat_map(|(.., studies)| studies),
            &self.results.cases[first..],
            &mut self.setup.rig,
        );
        // The later ones go first, since a group may come back with more records.
        for (place, group, studies) in all.iter_mut().rev() {
            let Some(place) = place else { continue };
            self.console.working_on(&group[0].id, self.done);
            let records = self.finish(studies);
            self.results.cases.splice(place.clone(), records);
        }
        if all.iter().any(|(place, ..)| place.is_some()) {
            self.outputs.rewrite(&self.results);
        }
        if self.model.is_some() {
            self.studies.extend(all.into_iter().flat_map(|(.., studies)| studies));
        } else {
            self.console.show(&self.results.cases, true);
        }
    }

    fn replay(&mut self) {
        let Some(model) = self.model else { return };
        self.console.working_on("the whole model", self.done);
        for setting in unique(self.studies.iter().map(Study::form_and_threads)) {
            let mut studies = Vec::from_iter(
                self.studies.iter_mut().filter(|it| it.form_and_threads() == setting),
            );
            replay(&mut studies, model, &mut self.setup.rig);
        }
        self.results.cases = self.records(&self.studies);
        describe_dumps(&self.results.cases, self.args);
        self.outputs.rewrite(&self.results);
    }

    fn examine(&mut self, group: &[Case], owes_probes: bool) -> Vec<Study> {
        self.console.working_on(&group[0].id, self.done);
        let (mut options, mut all) = (self.args.options(), Vec::new());
        let mut feed = Feed::default();
        for form in forms_for(group, &self.setup.forms) {
            let rig = &mut self.setup.rig;
            let coverage = if owes_probes || options.coverage == Coverage::Owed {
                settle(group, &form, &options, rig)
            } else {
                Coverage::Elsewhere
            };
            for mut study in studies_of(
                group,
                &form,
                &self.args.thread_counts(),
                &Options { coverage, ..options.clone() },
            ) {
                self.console.working_on(&group[0].id, self.done);
                study.put_in_model(self.model.and_then(|it| it.alone(&group[0].key().group())));
                study.include(&feed);
                examine(&mut study, rig);
                check_against_plain_form(&mut study, rig);
                feed.include(study.feed());
                test_claims(&mut study, rig);
                self.done += selected_in(group);
                all.push(study);
            }
            // A peer is the same in every form.
            (options.peers, options.reference) = (Vec::new(), None);
        }
        all
    }

    fn finish(&mut self, studies: &mut [Study]) -> Vec<Record> {
        let Setup { rig, other, best, .. } = &mut self.setup;
        let rigor = if is_hurried(self.args) { Rigor::QuickVerdict } else { Rigor::Verdict };
        studies.chunk_by_mut(Study::has_form_of).for_each(|of_form| scale(of_form, rig));
        compare_forms(studies, rig);
        for study in studies.iter_mut() {
            other.iter_mut().for_each(|other| compare(study, other, rigor, rig));
            best.iter().for_each(|known| find_best(study, known, rig));
            find_causes(study, rig);
            if self.args.explain {
                explain(study, rig);
            }
            // A fault may have made another case the fastest.
            test_claims(study, rig);
        }
        let records = self.records(studies);
        describe_dumps(&records, self.args);
        records
    }

    fn records(&self, studies: &[Study]) -> Vec<Record> {
        let replay = |id: &_, is_fragile| replay_of_fault(id, is_fragile, self.args, self.target);
        studies
            .iter()
            .flat_map(|study| records(study, self.setup.other.is_some(), &replay))
            .collect()
    }
}

/// Puts each record beside the tensors that `--dump` has written for it.
pub(super) fn describe_dumps(records: &[Record], args: &Args) {
    let Some(root) = args.options().dump else { return };
    for record in records {
        let path = dump_folder(&root, &record.case()).join("case.json");
        let text = serde_json::to_string_pretty(record).expect("records are plain data");
        path.exists().then(|| disk::write_atomic(&path, text).unwrap_or_else(warn));
    }
}
