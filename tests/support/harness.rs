//! Collects the test functions of a target, and hands them to libtest-mimic.

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

pub(crate) struct Test {
    pub(crate) path: &'static str,
    pub(crate) function: fn(),
}

inventory::collect!(Test);

/// Registers functions as tests. One that is left out shows as dead code.
macro_rules! tests {
    ($($function:ident),* $(,)?) => {$(
        #[allow(unexpected_cfgs)]
        const _: () = {
            inventory::submit!($crate::support::Test {
                path: concat!(module_path!(), "::", stringify!($function)),
                function: $function,
            });
        };
    )*};
}
pub(crate) use tests;

pub(super) fn run() -> ExitCode {
    let trial = |test: &'static Test| {
        let (_, name) = test.path.split_once("::").expect("a path has a crate");
        Trial::test(name, || {
            (test.function)();
            Ok(())
        })
    };
    let mut trials = Vec::from_iter(inventory::iter::<Test>().map(trial));
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}
