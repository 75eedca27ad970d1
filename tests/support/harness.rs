//! Collects the test functions of a target, and hands them to libtest-mimic.

use std::cell::Cell;
use std::collections::HashMap;
use std::process::{Command, ExitCode};

use libtest_mimic::{Arguments, Trial};

/// Says what is lacking, if anything is. A test whose need is not met counts as ignored.
pub(crate) type Need = fn() -> Result<(), String>;

pub(crate) struct Test {
    pub(crate) path: &'static str,
    pub(crate) function: fn(),
    pub(crate) need: (&'static str, Need),
}

inventory::collect!(Test);

thread_local! {
    static RUNNING: Cell<&'static str> = const { Cell::new("") };
}

/// Registers functions as tests, after `needs FUNCTION:` if they have a [`Need`]. One that is left out shows as dead code.
macro_rules! tests {
    (needs $need:path: $($function:ident),* $(,)?) => {$(
        #[allow(unexpected_cfgs)]
        const _: () = {
            inventory::submit!($crate::support::Test {
                path: concat!(module_path!(), "::", stringify!($function)),
                function: $function,
                need: (stringify!($need), $need),
            });
        };
    )*};
    ($($function:ident),* $(,)?) => {
        $crate::support::tests![needs $crate::support::nothing: $($function),*];
    };
}
pub(crate) use tests;

pub(crate) fn nothing() -> Result<(), String> {
    Ok(())
}

pub(crate) fn need(is_there: bool, what: &str) -> Result<(), String> {
    if is_there { Ok(()) } else { Err(format!("they need {what}")) }
}

/// If this variable is set, the need must be met, so that CI cannot pass without its tests.
pub(crate) fn required_by(variable: &str, outcome: Result<(), String>) -> Result<(), String> {
    outcome.inspect_err(|why| assert!(std::env::var_os(variable).is_none(), "{variable}: {why}"))
}

pub(crate) fn python_with(modules: &str) -> Result<(), String> {
    let import = Command::new("python3").args(["-c", &format!("import {modules}")]).output();
    let is_there = import.is_ok_and(|it| it.status.success());
    required_by("OPBENCH_TEST_PYTHON", need(is_there, &format!("python3 with {modules}")))
}

pub(crate) fn numpy() -> Result<(), String> {
    python_with("numpy")
}

/// Of the test that this thread runs.
pub(crate) fn test_name() -> &'static str {
    RUNNING.get()
}

pub(crate) fn run_tests(one_at_a_time: bool) -> ExitCode {
    let mut arguments = Arguments::from_args();
    arguments.test_threads = if one_at_a_time { Some(1) } else { arguments.test_threads };
    let mut needs = HashMap::new();
    let trial = |test: &'static Test| {
        let (_, name) = test.path.split_once("::").expect("a path has a crate");
        let is_met = *needs.entry(test.need.0).or_insert_with(|| {
            test.need.1().inspect_err(|why| eprintln!("Some tests are ignored: {why}")).is_ok()
        });
        let run = move || {
            RUNNING.set(name);
            (test.function)();
            Ok(())
        };
        Trial::test(name, run).with_ignored_flag(!is_met)
    };
    let mut trials = Vec::from_iter(inventory::iter::<Test>().map(trial));
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&arguments, trials).exit_code()
}
