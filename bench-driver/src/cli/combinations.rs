//! Flags that cannot go together are refused, and a flag that has no effect gets a warning.

use super::args::Args;
use crate::base::{Result, bail, unique, warn};

/// A flag, and those that cannot be used with it.
const CONFLICTS: [(&str, &str); 11] = [
    ("--explain", "--criterion --hunt --profile --in-process"),
    ("--isa", "--criterion --hunt --profile --in-process --dump"),
    (
        "--build",
        "--criterion --hunt --profile --in-process --against --baseline --save-baseline --dump",
    ),
    ("--workload", "--samples --hunt --criterion"),
    ("--criterion", "--against --peer --shard --fail-on-regression --profile --hunt"),
    ("--hunt", "--baseline --save-baseline --profile --exact --merge --dump"),
    ("--merge", "--against --list"),
    ("--against", "--baseline"),
    ("--check", "--save-baseline --gate-on-total"),
    ("--in-process", "--timeout --hunt"),
    ("--profile", "--fail-on-regression"),
];

/// These use this process's one pool of threads.
const WITH_ONE_COUNT: [&str; 3] = ["--criterion", "--profile", "--in-process"];

/// A flag, and those of which it needs one.
const NEEDS: [(&str, &str); 3] = [
    ("--fail-on-regression", "--against --baseline --merge --list"),
    ("--gate-on-total", "--fail-on-regression"),
    ("--gate-on-total", "--workload --merge"),
];

/// A flag, and those without which it has no effect.
const GOES_WITH: [(&str, &str); 2] =
    [("--markdown-limit", "--markdown"), ("--waive", "--against --baseline --merge")];

const RUNNING: &str = "--max-time --finalists --peer --reference --timeout --dump --criterion --check --explain --isa --build";
const COMPARING: &str = "--against --baseline --save-baseline";
const WRITING: &str =
    "--json --csv --markdown --html --dispatch --bencher --bencher-v1 --github-benchmark";
const IN_TESTS: &str = "under `cargo test`, or without --bench";

/// A mode, and the flags that have no effect in it. Of two modes, the earlier one runs.
const IGNORED: [(&str, &[&str]); 7] = [
    (
        "--merge",
        &[
            RUNNING,
            "--profile --workload --set --samples --seed --threads --cache --max-memory --in-process",
        ],
    ),
    (
        "--list",
        &[
            RUNNING,
            COMPARING,
            "--hunt --profile --waive --strict --fail-on-regression --threads --threshold --cache --max-memory --in-process",
        ],
    ),
    ("--hunt", &["--samples"]),
    ("--profile", &[RUNNING, COMPARING, WRITING, "--strict --threshold --waive"]),
    ("--check", &["--criterion --threshold --finalists --explain"]),
    (IN_TESTS, &[COMPARING, "--criterion --threshold --finalists --explain"]),
    ("--criterion", &["--threshold --finalists --waive"]),
];

/// A replay leaves these to the variables of the first run, so only a typed one gets a warning.
const IGNORED_BY_EXACT: &str = "--tag --skip-tag --op --dtype --workload --samples --shard";

/// `given` has the typed flags, and then those of the variables.
pub(super) fn check_combination(args: &Args, given: &[&str], typed: usize) -> Result<()> {
    let any_of = |flags: &'static str| flags.split(' ').find(|it| given.contains(it));
    for (flag, others) in CONFLICTS.iter().filter(|(flag, _)| given.contains(flag)) {
        if let Some(other) = any_of(others) {
            bail!("{flag} cannot be used with {other}");
        }
    }
    if let Some(flag) =
        WITH_ONE_COUNT.iter().find(|it| args.threads.len() > 1 && given.contains(it))
    {
        bail!("{flag} cannot be used with several counts of --threads");
    }
    let is_alone =
        |(flag, others): &&(&str, &'static str)| given.contains(flag) && any_of(others).is_none();
    let either = |others: &str| others.trim_end_matches(" --list").replace(' ', " or ");
    if let Some((flag, others)) = NEEDS.iter().find(is_alone) {
        bail!("{flag} needs {}", either(others));
    }
    for (flag, others) in GOES_WITH.iter().filter(is_alone) {
        warn(format_args!("{flag} has no effect without {}", either(others)));
    }
    ignored(args, given, typed).iter().for_each(warn);
    Ok(())
}

fn ignored(args: &Args, given: &[&str], typed: usize) -> Vec<String> {
    let mut warnings = Vec::new();
    let mut effective = unique(given.iter().copied());
    let mut add = |flags: Vec<&str>, place: &str| {
        let verb = if flags.len() == 1 { "has" } else { "have" };
        warnings.extend(
            (!flags.is_empty()).then(|| format!("{} {verb} no effect {place}", flags.join(", "))),
        );
    };
    let has_mode = IGNORED.iter().any(|(mode, _)| *mode != "--criterion" && given.contains(mode));
    for (mode, lists) in IGNORED {
        if effective.contains(&mode) || (mode == IN_TESTS && !has_mode && !args.libtest.bench) {
            let is_ignored = |flag: &mut &str| {
                lists.iter().flat_map(|list| list.split(' ')).any(|it| it == *flag)
            };
            add(
                effective.extract_if(.., is_ignored).collect(),
                &if mode == IN_TESTS { mode.to_owned() } else { format!("with {mode}") },
            );
        }
    }
    if ["--criterion", "--baseline", "--save-baseline"].iter().all(|it| effective.contains(it)) {
        add(vec!["--save-baseline"], "with both --criterion and --baseline");
    }
    if args
        .selection
        .exact
        .as_ref()
        .is_some_and(|ids| !ids.is_empty() || !args.selection.filter.is_empty())
    {
        add(
            IGNORED_BY_EXACT
                .split(' ')
                .filter(|it| given[..typed].contains(it) && effective.contains(it))
                .collect(),
            "with --exact",
        );
    }
    warnings
}
