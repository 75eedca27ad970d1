//! Whole studies, on a fake launcher.

use opbench_runtime::__private::Weakness;
use opbench_runtime::measure::{CodePlacement, Verdict};
use opbench_runtime::plan::{
    CaseInfo, CaseKey, Entry, Feed, Gain, Involvement, Options, Selection, TweakKind,
};
use opbench_runtime::protocol::{Activity, AnswerChange, Crash, Fragility, Note, Observation};

use super::best::{BestBuilds, find_best};
use super::change::{Rigor, compare};
use super::claims::test_claims;
use super::design::BuildId;
use super::examination::examine;
use super::explaining::explain;
use super::fake::{Call, Fake};
use super::finals::hold_finals;
use super::launcher::Setback;
use super::other::Other;
use super::recording::records;
use super::rig::Rig;
use super::scaling::scale;
use super::study::Study;
use crate::base::{Attempt, Cause, Failure, Seed};
use crate::results::{Gap, Rank, Record, Status};

const MICRO: f64 = 1e3;

fn key(name: &str) -> CaseKey {
    CaseKey::parse(&format!("op/{name}/n=1"))
}

/// The contender `base` is the baseline, and one with brackets is a variant.
fn info(name: &str) -> CaseInfo {
    let axes = name.contains('[').then(Default::default);
    CaseInfo {
        id: key(name),
        op: "op".into(),
        contender: name.into(),
        device: "cpu".into(),
        baseline: name == "base",
        axes,
        ..CaseInfo::default()
    }
}

fn study(names: &[&str], options: Options, is_labelled: bool) -> Study {
    let entry = |name: &&str| Entry {
        info: info(name),
        part: Involvement::Selected,
        has_won: false,
        has_reference: false,
        function: 0,
        takes_blocks: false,
        drawn_as: Vec::new(),
    };
    Study::new(names.iter().map(entry).collect(), options, is_labelled)
}

fn records_of(study: &Study, is_comparing: bool) -> Vec<Record> {
    records(study, is_comparing, &|id, _| format!("replay {id}"))
}

/// As a sweep runs a group. If the fake has old cases, the group is compared with those.
fn sweep(names: &[&str], fake: Fake) -> Vec<Record> {
    let is_comparing = !fake.old_ids.is_empty();
    let (mut study, mut rig) = (study(names, Options::default(), false), Rig::new(fake, true));
    examine(&mut study, &mut rig);
    test_claims(&mut study, &mut rig);
    if is_comparing {
        compare(&mut study, &mut other(), Rigor::Verdict, &mut rig);
    }
    records_of(&study, is_comparing)
}

fn other() -> Other {
    Other::build(BuildId(1), Selection::default(), 0.02)
}

fn against(old: &[&str], kernel: impl Fn(&Call) -> Attempt<f64> + 'static) -> Fake {
    let mut fake = Fake::new(kernel);
    fake.old_ids = old.iter().copied().map(key).collect();
    fake
}

fn signal(number: i32) -> Failure {
    Cause::Signal(number).with(format!("signal {number}"))
}

fn statuses(records: &[Record]) -> Vec<Status> {
    records.iter().map(|record| record.status).collect()
}

/// 1.6 times as long in one place of a cache line. The code as linked has the place 0.
fn slow_in(place: usize, call: &Call) -> f64 {
    20.0 * MICRO * if call.placement.unwrap_or(0) % 4 == place { 1.6 } else { 1.0 }
}

#[test]
fn a_difference_that_placement_makes_is_no_verdict() {
    let kernel = |call: &Call| {
        Ok(match call.name {
            "base" => slow_in(2, call),
            "unlucky" => slow_in(0, call),
            _ => 1.5 * slow_in(2, call),
        })
    };
    let all = sweep(&["base", "unlucky", "laborious"], Fake::new(kernel));
    let [unlucky, laborious] = [1, 2].map(|at| all[at].versus.as_ref().unwrap().comparison);
    assert!(!unlucky.differs() && (0.99..1.01).contains(&unlucky.ratio), "{unlucky:?}");
    assert_eq!(all[1].notes, [Note::PlacementMatters]);
    assert_eq!(
        (laborious.verdict, laborious.placement),
        (Verdict::Slower, Some(CodePlacement::Varied))
    );
}

#[test]
fn a_true_difference_takes_three_launches_and_a_large_one_none() {
    for (factor, launches) in [(1.2, 3), (4.0, 0), (1.0, 0)] {
        let fake =
            Fake::new(move |call| Ok(MICRO * if call.name == "base" { 1.0 } else { factor }));
        let log = fake.log.clone();
        sweep(&["base", "rival"], fake);
        assert_eq!(log.borrow().len() - 1, launches, "{factor}");
    }
}

#[test]
fn a_fault_in_any_launch_fails_its_case_and_no_other() {
    let times = |call: &Call| {
        MICRO
            * [("base", 1.0), ("sound", 1.3), ("flaky", 1.6)]
                .iter()
                .find(|it| it.0 == call.name)
                .unwrap()
                .1
    };
    let names = ["base", "sound", "flaky"];
    let fake = against(&names, move |call| Ok(times(call)));
    let log = fake.log.clone();
    sweep(&names, fake);
    let has_flaky = |launch: &usize| {
        *launch == 0 || log.borrow()[*launch].iter().any(|arm| arm.case.id.contender == "flaky")
    };
    let launches = Vec::from_iter((0..log.borrow().len()).filter(has_flaky));
    assert!(launches.len() > 12);
    for (launch, cause) in launches.into_iter().zip(
        [Cause::Signal(libc::SIGSEGV), Cause::StrayWrite, Cause::Signal(libc::SIGABRT)]
            .iter()
            .cycle(),
    ) {
        let failure = cause.clone().with("once".into());
        let is_now =
            move |call: &Call| call.name == "flaky" && !call.is_old && call.launch == launch;
        let all = sweep(
            &names,
            against(
                &names,
                move |call| if is_now(call) { Err(failure.clone()) } else { Ok(times(call)) },
            ),
        );
        assert_eq!(statuses(&all), [Status::Ok, Status::Ok, Status::Failed], "launch {launch}");
        assert_eq!((all[2].time_ns, &all[2].versus, all[2].change), (None, &None, None));
        assert_eq!(all[2].replay.as_deref(), Some("replay op/flaky/n=1"));
        assert_eq!(
            all[1].versus.as_ref().unwrap().comparison.placement,
            Some(CodePlacement::Varied)
        );
    }
}

#[test]
fn a_baseline_that_fails_late_takes_its_speed_ups_with_it() {
    let kernel = |call: &Call| match (call.name, call.launch) {
        ("base", 2) => Err(signal(libc::SIGABRT)),
        (name, _) => Ok(MICRO * (1.0 + 0.1 * name.len() as f64)),
    };
    let all = sweep(&["base", "a", "longer"], Fake::new(kernel));
    assert_eq!(statuses(&all), [Status::Failed, Status::Ok, Status::Ok]);
    assert!(all.iter().all(|record| record.versus.is_none()));
    assert_eq!(all[1].lead.as_ref().unwrap().id, all[2].id);
}

#[test]
fn only_code_that_no_copy_can_run_is_left_as_linked() {
    let after = |number| {
        let kernel = move |call: &Call| match call.name {
            "base" => Ok(MICRO),
            _ if call.placement.is_some() => Err(signal(number)),
            _ => Ok(1.5 * MICRO),
        };
        sweep(&["base", "rival"], Fake::new(kernel)).remove(1)
    };
    let unmovable = after(libc::SIGSEGV);
    assert_eq!(unmovable.versus.unwrap().comparison.placement, Some(CodePlacement::AsLinked));
    assert_eq!(unmovable.notes, [Note::AsLinked("signal 11".into())]);
    assert_eq!(after(libc::SIGABRT).status, Status::Failed);

    for last in 1..20 {
        let kernel = move |call: &Call| match call.name {
            "base" => Ok(MICRO),
            _ if (1..=last).contains(&call.launch) => Err(signal(libc::SIGSEGV)),
            _ => Ok(1.5 * MICRO),
        };
        assert_eq!(sweep(&["base", "rival"], Fake::new(kernel))[1].status, Status::Failed);
    }
}

#[test]
fn a_slowdown_that_brief_launches_miss_is_found() {
    let kernel = |call: &Call| Ok(if call.is_old || call.is_brief { MICRO } else { 10.0 * MICRO });
    let change = sweep(&["a"], against(&["a"], kernel))[0].change.unwrap();
    assert!(change.verdict == Verdict::Slower && change.ratio > 9.0, "{change:?}");
}

#[test]
fn a_selection_that_the_other_build_refuses_hides_no_lost_function() {
    let mut rig = Rig::new(against(&["kept", "gone"], |_| Ok(MICRO)), true);
    let selection = Selection { set: vec!["m=2".into()], ..Selection::default() };
    let ours = [CaseKey::parse("op/kept/n=1,m=2")];
    let missing = Other::build(BuildId(1), selection, 0.02).missing(
        &ours,
        &[],
        &Options::default(),
        Some(&mut rig),
    );
    assert_eq!(missing, [key("gone")]);
}

fn setback(case: usize, thread_owner: Option<usize>, faults: Vec<Observation>) -> Setback {
    let activity = Activity { case: Some(case), ..Activity::default() };
    Setback {
        crash: Box::new(Crash { activity, failure: signal(libc::SIGSEGV) }),
        thread_owner,
        faults,
    }
}

#[test]
fn what_a_worker_found_before_it_crashed_is_kept() {
    let fragility =
        Fragility { cause: Weakness::Large, reason: "once".into(), arguments: Vec::new() };
    let fragile = Observation { fragile: vec![fragility.clone()], ..Observation::of(info("base")) };
    let stray = Observation::stopped(info("stray"), Cause::StrayWrite.with("once".into()));
    let mut fake = Fake::new(|_| Ok(MICRO));
    fake.setbacks.push_back(setback(2, None, vec![fragile, stray]));
    let all = sweep(&["base", "stray", "crashing", "sound"], fake);
    assert_eq!(statuses(&all), [Status::Ok, Status::Failed, Status::Failed, Status::Ok]);
    assert_eq!(all[0].fragile, [fragility]);
}

#[test]
fn a_crash_beside_a_thread_that_does_not_happen_again_is_that_threads() {
    let mut fake = Fake::new(|_| Ok(MICRO));
    fake.setbacks.push_back(setback(0, Some(1), Vec::new()));
    assert_eq!(statuses(&sweep(&["base", "threaded"], fake)), [Status::Ok, Status::Failed]);
}

#[test]
fn a_change_of_five_percent_is_found_and_none_is_invented() {
    for (seed, (factor, verdict)) in (0..12).zip(
        [(1.0, Verdict::Same), (1.05, Verdict::Slower), (0.95, Verdict::Faster)].iter().cycle(),
    ) {
        // The edit has also moved the function to another place in its cache line.
        let mut fake = against(&["a"], |call| {
            Ok(if call.is_old { slow_in(1, call) } else { *factor * slow_in(0, call) })
        });
        fake.seed = Seed(seed);
        let change = sweep(&["a"], fake)[0].change.unwrap();
        assert_eq!(change.verdict, *verdict, "{change:?}");
    }
}

#[test]
fn each_case_of_either_build_gets_an_outcome() {
    let kernel = |call: &Call| match (call.name, call.is_old) {
        ("skips_now", false)
        | ("skipped_then" | "gone_and_skipped", true)
        | ("skips_always", _) => Err(Cause::Skip.with("no".into())),
        ("crashed_then", true) => Err(signal(libc::SIGABRT)),
        _ => Ok(MICRO),
    };
    let shared = ["kept", "skips_now", "skipped_then", "skips_always", "crashed_then"];
    let (ours, old) =
        ([&shared[..], &["new"]].concat(), [&shared[..], &["gone", "gone_and_skipped"]].concat());
    let gaps = Vec::from_iter(
        sweep(&ours, against(&old, kernel)).into_iter().map(|it| it.uncompared.map(|it| it.cause)),
    );
    assert_eq!(
        gaps,
        [None, Some(Gap::Skipped), Some(Gap::Added), None, Some(Gap::Failed), Some(Gap::Added)]
    );

    let mut rig = Rig::new(against(&old, kernel), true);
    let ours = Vec::from_iter(ours.into_iter().map(key));
    assert_eq!(other().missing(&ours, &[], &Options::default(), Some(&mut rig)), [key("gone")]);

    let mut fake = against(&["kept"], kernel);
    fake.answer = AnswerChange::OtherInput("x".into());
    let record = sweep(&["kept"], fake).remove(0);
    assert_eq!((record.change, record.uncompared.unwrap().cause), (None, Gap::OtherInputs));
}

#[test]
fn a_case_is_unmeasured_until_it_has_been_compared() {
    let mut study = study(&["a"], Options::default(), false);
    examine(&mut study, &mut Rig::new(Fake::new(|_| Ok(MICRO)), true));
    assert_eq!(records_of(&study, true)[0].uncompared.as_ref().unwrap().cause, Gap::Failed);
}

const VARIANTS: [&str; 3] = ["t[k=1]", "t[k=2]", "t[k=3]"];

fn time_of_variant(call: &Call, times: [f64; 3]) -> Attempt<f64> {
    Ok(MICRO * times[VARIANTS.iter().position(|name| *name == call.name).unwrap()])
}

#[test]
fn a_tuned_function_is_judged_by_its_best_variant_in_each_build() {
    let kernel =
        |call: &Call| time_of_variant(call, [if call.is_old { 1.0 } else { 9.0 }, 3.0, 4.0]);
    let all = sweep(&VARIANTS, against(&VARIANTS, kernel));
    assert_eq!(
        Vec::from_iter(all.iter().map(Record::rank)),
        [Rank::Dropped, Rank::Best, Rank::Finalist].map(Some)
    );
    let change = all[1].judged_change().unwrap();
    assert!(change.verdict == Verdict::Slower && (2.9..3.1).contains(&change.ratio), "{change:?}");
    assert_eq!((all[2].change.unwrap().verdict, all[2].judged_change()), (Verdict::Same, None));
}

#[test]
fn an_unlucky_choice_of_the_best_variant_is_no_regression() {
    // Only our examination sees the second variant as the quickest.
    let kernel =
        |call: &Call| time_of_variant(call, [if call.launch == 0 { 4.0 } else { 1.0 }, 1.2, 9.0]);
    let all = sweep(&VARIANTS, against(&VARIANTS, kernel));
    assert_eq!((all[1].rank(), all[1].change.unwrap().verdict), (Some(Rank::Best), Verdict::Same));
}

#[test]
fn the_best_variant_gives_way_to_one_that_is_faster_across_placements() {
    let kernel = |call: &Call| {
        time_of_variant(call, [if call.placement.is_some() { 1.5 } else { 1.0 }, 1.1, 4.0])
    };
    let all = sweep(&VARIANTS, Fake::new(kernel));
    assert_eq!(
        Vec::from_iter(all.iter().map(Record::rank)),
        [Rank::Finalist, Rank::Best, Rank::Dropped].map(Some)
    );
    assert_eq!(all[1].lead.as_ref().unwrap().comparison.verdict, Verdict::Faster);
}

#[test]
fn the_finals_time_a_dropped_variant_that_is_good_everywhere() {
    // Each config has another winner, and `t[k=3]` loses least over both.
    let kernel = |call: &Call| {
        time_of_variant(call, if call.threads == 1 { [1.0, 30.0, 2.5] } else { [30.0, 1.0, 2.5] })
    };
    let mut rig = Rig::new(Fake::new(kernel), true);
    let mut studies =
        [1, 2].map(|threads| study(&VARIANTS, Options { threads, ..Options::default() }, true));
    studies.iter_mut().for_each(|study| examine(study, &mut rig));
    let all =
        |studies: &[Study]| Vec::from_iter(studies.iter().flat_map(|it| records_of(it, false)));
    let before = all(&studies);
    hold_finals(studies.iter_mut(), &before, &mut rig);
    let after = all(&studies);
    for at in [2, 5] {
        assert_eq!(
            [before[at].rank(), after[at].rank()],
            [Rank::Dropped, Rank::Finalist].map(Some)
        );
        assert!((2.4..2.6).contains(&after[at].over_best().unwrap()));
    }
}

#[test]
fn scaling_has_an_interval_and_forgets_no_fault() {
    let kernel = |call: &Call| match call.name {
        "flaky" if call.threads == 4 && call.launch > 3 => Err(signal(libc::SIGABRT)),
        _ => Ok(12.0 * MICRO / (call.threads as f64).sqrt()),
    };
    let mut rig = Rig::new(Fake::new(kernel), true);
    let mut studies = [1, 2, 4]
        .map(|threads| study(&["sound", "flaky"], Options { threads, ..Options::default() }, true));
    studies.iter_mut().for_each(|study| examine(study, &mut rig));
    scale(&mut studies, &mut rig);
    let [one, two, four] = studies.each_ref().map(|it| records_of(it, false));
    let [low, high] = four[0].scaling.unwrap().interval.unwrap();
    assert!((1.95..=2.0).contains(&low) && (2.0..2.05).contains(&high), "{low} to {high}");
    assert_eq!(one[0].scaling.unwrap().interval, None);
    assert_eq!((two[1].scaling.is_some(), four[1].status), (true, Status::Failed));
}

fn fresh(contender: &str) -> Feed {
    let gain = Gain { contender: contender.into(), inputs: vec!["x".into()], factor: 5.0 };
    Feed { draws: [("x".into(), 64)].into(), gain: Some(gain), ..Feed::default() }
}

/// The old kernel is five times as quick on one input as on fresh ones. The new one gains nothing.
fn learns_if_old(call: &Call) -> Attempt<f64> {
    Ok(MICRO
        * if !call.is_old {
            20.0
        } else if call.feed.is_plain() {
            6.0
        } else {
            30.0
        })
}

#[test]
fn two_builds_get_fresh_values_if_either_needs_them() {
    let mut fake = against(&["base"], learns_if_old);
    fake.old_feed = Some(fresh("base"));
    let all = sweep(&["base"], fake);
    assert_eq!(all[0].change.unwrap().verdict, Verdict::Faster);
    assert!(matches!(all[0].notes[..], [Note::ComparedOnFreshValues(_)]), "{:?}", all[0].notes);
}

#[test]
fn a_build_with_only_the_plain_method_is_compared_by_that() {
    let mut fake =
        against(&["base"], |call| Ok(MICRO * if call.feed.is_plain() { 6.0 } else { 30.0 }));
    fake.old_feed = None;
    let (mut study, mut rig) = (study(&["base"], Options::default(), false), Rig::new(fake, true));
    study.include(&fresh("base"));
    examine(&mut study, &mut rig);
    compare(&mut study, &mut other(), Rigor::Verdict, &mut rig);
    let record = records_of(&study, true).remove(0);
    assert!(
        record.time_ns.unwrap().median > 30.0 * MICRO
            && record.notes.contains(&Note::ComparedOnOneInput)
    );
    assert_eq!(record.change.unwrap().verdict, Verdict::Same);
}

#[test]
fn only_a_change_with_a_verdict_is_a_wait_and_its_crash_is_no_fault() {
    let kernel = |call: &Call| match call
        .feed
        .tweak
        .as_ref()
        .filter(|it| !it.is_control)
        .map(|it| it.kind)
    {
        Some(TweakKind::Cold) => Ok(20.0 * MICRO),
        Some(TweakKind::Misaligned) => Err(signal(libc::SIGSEGV)),
        Some(TweakKind::Subnormal) => Ok(10.1 * MICRO),
        None => Ok(10.0 * MICRO),
    };
    let (mut study, mut rig) =
        (study(&["a"], Options::default(), false), Rig::new(Fake::new(kernel), true));
    study.cases[0].info.inputs.insert(
        "x".into(),
        opbench_runtime::tensor::TensorInfo { bytes: 64, ..Default::default() },
    );
    examine(&mut study, &mut rig);
    explain(&mut study, &mut rig);
    let record = records_of(&study, false).remove(0);
    let explanation = record.explanation.unwrap();
    let waits = Vec::from_iter(
        explanation.waits.iter().map(|it| format!("{} {:.1}", it.with, it.change.ratio)),
    );
    assert_eq!((waits, record.status), (vec!["`x` cold 2.0".to_owned()], Status::Ok));
    assert_eq!(explanation.tried, ["`x` subnormal", "fresh values"]);
    assert!(explanation.remarks.iter().any(|it| it.starts_with("with `x` misaligned, it failed")));
}

#[test]
fn the_best_so_far_is_the_quickest_of_three_builds() {
    // The microseconds of this build, of the last, and of the best before.
    let best = |times: [f64; 3]| {
        let fake = against(&["a"], move |call| Ok(times[call.build.0] * MICRO));
        let (mut study, mut rig) = (study(&["a"], Options::default(), false), Rig::new(fake, true));
        examine(&mut study, &mut rig);
        compare(&mut study, &mut other(), Rigor::Verdict, &mut rig);
        let builds = [(1, BuildId(1)), (4, BuildId(2))].into();
        find_best(
            &mut study,
            &BestBuilds { builds, cases: [(key("a"), (4, "a".into()))].into(), threshold: 0.02 },
            &mut rig,
        );
        let record = records_of(&study, true).remove(0);
        (
            record.best_so_far.as_ref().unwrap().builds_ago,
            (record.best_time().unwrap() / MICRO).round(),
        )
    };
    assert_eq!(best([12.0, 15.0, 10.0]), (4, 10.0));
    assert_eq!(best([8.0, 15.0, 10.0]), (0, 8.0));
    assert_eq!(best([12.0, 7.0, 10.0]), (1, 7.0));
    assert_eq!(best([10.0, 10.0, 10.0]), (4, 10.0));
}
