//! The hunt against models of kernels, on a clock that only their calls advance.

use opbench_runtime::__private::Distribution::{LogUniform, Pow2, Uniform};
use opbench_runtime::__private::Expr::{Int, Param};
use opbench_runtime::__private::{
    Binary, Column, Constraint, Distribution, Expr, FuzzedParam, Fuzzer, kind,
};
use opbench_runtime::Config;
use opbench_runtime::measure::{Comparison, Verdict};
use opbench_runtime::plan::{Space, int};
use opbench_runtime::protocol::OutputChange;
use rand::RngExt;

use super::findings::Cluster;
use super::glances::Glances;
use super::lab::{Effort, Goal, Lab, Paired};
use super::search::search;
use crate::base::{Cause, Random, Seed, sorted};
use crate::results::examples::{case, time};
use crate::results::{Finding, Kind, Record, Versus};

const fn param(name: &'static str, distribution: Distribution) -> FuzzedParam {
    FuzzedParam { column: Column { name, kinds: kind::NATURAL }, strict: false, distribution }
}

const N: Expr = Param("n");
const SIZES: &[FuzzedParam] = &[param("n", LogUniform(Int(1), Int(1 << 20)))];
const LINE: Fuzzer = Fuzzer::new(SIZES, &[0], &[]);
const POWERS: Fuzzer = Fuzzer::new(&[param("n", Pow2(Int(1), Int(1 << 22)))], &[0], &[]);
const SIDES: &[FuzzedParam] =
    &[param("m", Uniform(Int(1), Int(2000))), param("n", Uniform(Int(1), Int(2000)))];
const AREA: Expr =
    Expr::Binary(Binary::Ge, &[Expr::Binary(Binary::Mul, &[Param("m"), N]), Int(1000)]);
const PLANE: Fuzzer = Fuzzer::new(SIDES, &[0, 1], &[Constraint { text: "area", holds: AREA }]);
const BY_48: Expr = Expr::Binary(Binary::Eq, &[Expr::Binary(Binary::Rem, &[N, Int(48)]), Int(0)]);
const THIN: Fuzzer = Fuzzer::new(SIZES, &[0], &[Constraint { text: "thin", holds: BY_48 }]);

enum Does {
    /// This many nanoseconds for each element.
    Takes(f64),
    Wrong,
    Crashes(Cause, String),
    /// It takes this many times as long as in the other build.
    Regresses(f64),
    Differs,
    /// It crashes when a suspect is confirmed, and is slow otherwise.
    CrashesLate,
}
use Does::{Crashes, CrashesLate, Differs, Regresses, Takes, Wrong};

/// A contender `ours`, whose behaviour is a function of `m` and `n`, and perhaps a plain baseline.
struct Model {
    kernel: fn(i128, i128) -> Does,
    has_baseline: bool,
    space: Space,
    clock: f64,
    random: Random,
}

impl Model {
    /// An effort of `None` confirms a suspect.
    fn record(&mut self, contender: &str, config: &Config, effort: Option<Effort>) -> Record {
        assert!(self.space.holds(config), "{config} is outside the space");
        let (m, n) = (int(config, "m").unwrap_or(1), int(config, "n").unwrap());
        let does = if contender == "base" { Takes(1.0) } else { (self.kernel)(m, n) };
        let noise =
            if effort == Some(Effort::Glance) && self.random.random_bool(0.05) { 4.0 } else { 1.0 };
        let record = Record {
            bytes: Some(4 * (m * n) as u64),
            time_ns: None,
            ..case(&format!("op/{contender}/{config}"), 0.0)
        };
        self.clock += 0.0005 + (m * n) as f64 * 2e-8;
        let is_timed = effort.is_none_or(|it| it == Effort::Glance);
        let taking = |ns: f64| Record {
            time_ns: time((20.0 + ns * (m * n) as f64) * noise).filter(|_| is_timed),
            ..record.clone()
        };
        match does {
            Takes(ns) => taking(ns),
            Wrong => record.stopped(Cause::WrongAnswer.with(format!("differs at {n}"))),
            Crashes(cause, reason) => record.stopped(cause.with(reason)),
            Regresses(ratio) => {
                Record { change: is_timed.then(|| around(ratio * noise)), ..taking(1.0) }
            }
            Differs => {
                let change = OutputChange {
                    worst: None,
                    norm: None,
                    mismatch: Some("another output".into()),
                };
                Record {
                    output_change: Some(change).filter(|_| effort != Some(Effort::Check)),
                    ..taking(1.0)
                }
            }
            CrashesLate if effort.is_none() => record.stopped(Cause::Other.with("late".into())),
            CrashesLate => taking(3.0),
        }
    }

    fn group(&mut self, config: &Config, effort: Option<Effort>) -> Vec<Record> {
        let mut records = Vec::new();
        for name in ["base", "ours"].into_iter().skip(usize::from(!self.has_baseline)) {
            let mut record = self.record(name, config, effort);
            record.versus = records.first().and_then(|base: &Record| {
                Some(Versus { id: base.id.clone(), comparison: comparison(&record, base)? })
            });
            records.push(record);
        }
        records
    }
}

fn around(ratio: f64) -> Comparison {
    Comparison::new(ratio, [ratio * 0.95, ratio * 1.05], Verdict::Unclear)
}

fn comparison(ours: &Record, theirs: &Record) -> Option<Comparison> {
    Some(around(ours.time_ns?.median / theirs.time_ns?.median))
}

impl Lab for Model {
    fn now(&self) -> f64 {
        self.clock
    }

    fn run(&mut self, _: &str, config: &Config, effort: Effort) -> Vec<Record> {
        self.clock += if effort == Effort::Glance { 0.01 } else { 0.0 };
        self.group(config, Some(effort))
    }

    fn measure(&mut self, _: &Cluster, config: &Config) -> Vec<Record> {
        self.clock += 0.4;
        self.group(config, None)
    }

    fn pair(&mut self, cluster: &Cluster, at: [&Config; 2]) -> Paired {
        self.clock += 0.4;
        let records = at.map(|config| self.record(&cluster.contender, config, None));
        Paired {
            comparison: comparison(&records[0], &records[1]),
            records: records.map(|it| vec![it]),
        }
    }
}

/// The findings of a 10 s hunt, for each of several seeds.
fn hunts(fuzzer: Fuzzer, has_baseline: bool, kernel: fn(i128, i128) -> Does) -> Vec<Vec<Finding>> {
    let space = Space::of("op", fuzzer);
    let hunt = |seed: Seed| {
        let random = seed.random();
        let mut lab = Model { kernel, has_baseline, space: space.clone(), clock: 0.0, random };
        let goal = Goal {
            seconds: 10.0,
            seed: seed.with(1),
            times: true,
            least_loss: 1.2,
            least_change: 1.1,
        };
        let spaces = std::slice::from_ref(&space);
        let glances = search(Glances::new(&mut lab, goal, spaces), spaces, &mut |_| ());
        assert!(glances.lab.now() < 12.5, "it took {} s", glances.lab.now());
        glances.findings.ranked(&|_| String::new()).0
    };
    (0..4).map(Seed).map(hunt).collect()
}

#[track_caller]
fn assert_all_find(hunts: Vec<Vec<Finding>>, expected: &[&str]) {
    for findings in hunts {
        let found = findings.iter().map(|it| format!("{} {}", it.kind, it.id.config()));
        assert_eq!(sorted(found), expected);
    }
}

fn wrong_if(is_wrong: bool) -> Does {
    if is_wrong { Wrong } else { Takes(1.0) }
}

fn kinds(findings: &[Finding]) -> Vec<Kind> {
    findings.iter().map(|finding| finding.kind).collect()
}

fn n_of(finding: &Finding) -> u64 {
    finding.params["n"].as_u64().unwrap()
}

#[test]
fn a_failure_shrinks_to_its_least_config_whatever_its_pattern() {
    assert_all_find(hunts(LINE, true, |_, n| wrong_if(n % 64 == 63)), &["wrong n=63"]);
    assert_all_find(hunts(LINE, true, |_, n| wrong_if(n >= 70_001)), &["wrong n=70001"]);
    assert_all_find(hunts(LINE, true, |_, n| wrong_if(n > 900 && n % 37 == 5)), &["wrong n=930"]);
}

/// Hunts for `seconds`, and shows `watch` the findings after each step.
fn watched(seconds: f64, kernel: fn(i128, i128) -> Does, watch: &mut dyn FnMut(Vec<Finding>)) {
    let space = Space::of("op", LINE);
    let mut lab = Model {
        kernel,
        has_baseline: false,
        space: space.clone(),
        clock: 0.0,
        random: Seed(0).random(),
    };
    let goal = Goal { seconds, seed: Seed(1), times: true, least_loss: 1.2, least_change: 1.1 };
    let spaces = std::slice::from_ref(&space);
    search(Glances::new(&mut lab, goal, spaces), spaces, &mut |it| {
        watch(it.findings.iter().cloned().collect())
    });
}

#[test]
fn a_failure_is_a_finding_before_it_is_shrunk() {
    let mut sizes = Vec::new();
    watched(10.0, |_, n| wrong_if(n > 5), &mut |all| sizes.extend(all.iter().map(n_of)));
    assert!(sizes[0] > 6 && sizes[sizes.len() - 1] == 6, "{sizes:?}");
}

#[test]
fn a_suspected_regression_is_confirmed_after_the_time_is_up() {
    let mut last = Vec::new();
    watched(0.001, |_, _| Regresses(10.0), &mut |all| last = all);
    assert_eq!(kinds(&last), [Kind::Regressed]);
}

#[test]
fn shrinking_stays_inside_the_constraints() {
    assert_all_find(hunts(THIN, true, |_, n| wrong_if(n > 100)), &["wrong n=144"]);
    assert_all_find(hunts(PLANE, true, |m, n| wrong_if(m == n)), &["wrong m=32,n=32"]);
    for findings in hunts(PLANE, true, |_, n| wrong_if(n % 64 == 63)) {
        let [finding] = &findings[..] else { panic!("{findings:?}") };
        let (m, n) = (finding.params["m"].as_u64().unwrap(), n_of(finding));
        assert!(n % 64 == 63 && m * n >= 1000, "{m} {n} does not fail");
        assert!((m - 1) * n < 1000 && m * (n - 63) < 1063, "{m} {n} is not the least");
    }
}

#[test]
fn failures_with_one_cause_merge_and_others_do_not() {
    let kernel = |_, n| match n {
        _ if n % 64 == 63 => Wrong,
        _ if n % 16 == 1 && n > 1 => Crashes(Cause::Panic("a.rs:1".into()), format!("index {n}")),
        _ if n % 32 == 0 => Crashes(Cause::Panic("a.rs:2".into()), format!("index {n}")),
        _ if n > 5000 => Crashes(Cause::Other, format!("no room for [{n}, 2]")),
        _ => Takes(1.0),
    };
    let hunts = hunts(LINE, true, kernel);
    assert!(hunts.iter().flatten().all(|finding| finding.alike > 0));
    assert_all_find(hunts, &["crash n=17", "crash n=32", "crash n=5001", "wrong n=63"]);
}

#[test]
fn a_dip_is_found_alone_and_beside_a_baseline() {
    let kernel = |_, n| Takes(if n % 1024 == 0 { 3.0 } else { 1.0 });
    for (has_baseline, expected) in
        [(false, &[Kind::Cliff][..]), (true, &[Kind::Slower, Kind::Cliff])]
    {
        for findings in hunts(LINE, has_baseline, kernel) {
            assert_eq!(kinds(&findings), expected);
            assert!(findings.iter().all(|finding| n_of(finding).is_multiple_of(1024)));
        }
    }
}

#[test]
fn noise_and_gradual_falls_are_not_findings() {
    assert_all_find(hunts(LINE, true, |_, _| Takes(1.0)), &[]);
    assert_all_find(hunts(PLANE, true, |_, _| Takes(1.1)), &[]);
    let spills = |_, n| Takes(1.0 + 4.0 * (1.0 - 8192.0 / n as f64).max(0.0));
    assert_all_find(hunts(LINE, false, spills), &[]);
}

#[test]
fn a_step_is_traced_to_its_edge() {
    let kernel = |_, n| Takes(if n >= 5000 { 4.0 } else { 1.0 });
    assert_all_find(hunts(LINE, false, kernel), &["cliff n=5000"]);
}

#[test]
fn cache_steps_are_one_finding_after_the_dips() {
    let kernel = |_, n: i128| {
        let spills = [1 << 12, 1 << 18].iter().filter(|&&size| n > size).count();
        Takes(2.5_f64.powi(spills as i32) * if n == 1 << 15 { 4.0 } else { 1.0 })
    };
    for findings in hunts(POWERS, false, kernel) {
        assert_eq!(kinds(&findings), [Kind::Cliff; 2]);
        assert_eq!(n_of(&findings[0]), 1 << 15);
        assert!(findings[1].reason.contains("step"), "{}", findings[1].reason);
    }
}

#[test]
fn the_worst_loss_is_the_one_kept() {
    let kernel = |_, n| Takes(1.5 + 6.0 / (1.0 + (n as f64 / 20_000.0).ln().powi(2)));
    for findings in hunts(LINE, true, kernel) {
        assert_eq!(kinds(&findings), [Kind::Slower]);
        assert!(findings[0].versus.as_ref().unwrap().comparison.ratio > 6.0);
    }
}

#[test]
fn changes_from_the_other_build_are_found_and_noise_is_not() {
    assert_all_find(hunts(LINE, false, |_, _| Regresses(1.0)), &[]);
    let kernel =
        |_, n| if n % 64 == 63 { Differs } else { Regresses(if n == 4096 { 1.5 } else { 1.0 }) };
    assert_all_find(hunts(LINE, false, kernel), &["differs n=63", "regressed n=4096"]);
}

#[test]
fn a_crash_while_a_suspect_is_confirmed_is_a_finding() {
    assert_all_find(
        hunts(POWERS, true, |_, n| if n == 4096 { CrashesLate } else { Takes(1.0) }),
        &["crash n=4096"],
    );
}
