//! Every flag: its line in the help, and what it sets.

use super::args::Args;
use super::value::FlagValue;
use crate::base::Result;
use crate::revision::Way;

/// The usage, the help, and the setter. In the usage, `[VALUE]` is optional and `VALUE...` is one or more.
pub(super) type Flag = (&'static str, &'static str, fn(&mut Args, FlagValue<'_>) -> Result<()>);

macro_rules! flags {
    (|$args:ident, $value:ident| $($usage:literal $help:literal => $set:expr;)+) => {
        &[$(($usage, $help, |$args, $value| {
            let _ = (&$args, $value);
            $set;
            Ok(())
        })),+]
    };
}

pub(super) const FILTER: &str = "FILTER";

pub(super) const SECTIONS: [(&str, &[Flag]); 6] = [
    ("Selection", SELECTION),
    ("Modes", MODES),
    ("Measuring", MEASURING),
    ("Comparing", COMPARING),
    ("Limits", LIMITS),
    ("Output", OUTPUT),
];

const SELECTION: &[Flag] = flags! { |args, value|
    "FILTER" "Run the cases whose id contains any of these; `tag:NAME` means `--tag NAME`" =>
        args.selection.filter.push(value.text()?);
    "--tag A,B" "Any of these tags; `all` is every tag [default: `short`, if there is no tag, op or filter]" =>
        args.selection.tag.extend(value.list()?);
    "--skip-tag A,B" "None of these tags" => args.selection.skip_tag.extend(value.list()?);
    "--op A,B" "Any of these ops" => args.selection.op.extend(value.list()?);
    "--device cpu|cuda[:N]" "Only the cases on this device, which must exist; `cuda:N` picks a card" =>
        args.selection.device = Some(value.device()?);
    "--dtype A,B" "Any of these element types; without `types`, a function has that of its first tensor" => args.selection.dtype.extend(value.list()?);
    "--skip TEXT" "Leave out the cases whose id contains this" => args.selection.skip.push(value.text()?);
    "--exact [ID]" "Run the case with this id, even if no list holds its config" =>
        args.selection.exact.get_or_insert_default().extend(value.if_given(FlagValue::text)?);
    "--workload FILE" "Take configs, and how often each is called, from .csv, .tsv, .jsonl or a .gguf model" =>
        args.selection.workload = Some(value.path()?);
    "--set NAME=V1,V2" "Replace the values of a parameter or a tuned axis, spelt as in ids; a path may be a glob" =>
        args.selection.set.push(value.text()?);
    "--samples N" "The number of configs drawn from each fuzzed space" =>
        args.selection.samples = Some(value.number(1, u64::MAX)? as usize);
    "--seed N" "The seed of all inputs and fuzzed configs [default: 0]" =>
        args.selection.seed = value.number(0, u64::MAX)?;
    "--shard K/N" "Run part K of N, counted from 1; a group stays together" =>
        args.selection.shard = Some(value.shard()?);
};

const MODES: &[Flag] = flags! { |args, value|
    "--list" "List the cases, and build nothing" => args.list = true;
    "--check" "Check, audit and probe the cases, and time nothing" => args.check = true;
    "--strict" "Run every probe, and fail if a case is fragile" => args.strict = true;
    "--explain" "Say where each case's time goes, show its hot loop, and try what it waits for" => args.explain = true;
    "--criterion" "Time the cases with criterion" => args.criterion = true;
    "--profile [SECS]" "Call one case plainly for this long, for perf or Nsight [default: 5]" =>
        args.profile = value.if_given(FlagValue::seconds)?.or(Some(5.0));
    "--hunt SECS" "Search the fuzzed spaces for wrong, slow or changed configs" => args.hunt = Some(value.seconds()?);
    "--merge FILE..." "Join results files, and report on them" => args.merge.push(value.path()?);
};

const MEASURING: &[Flag] = flags! { |args, value|
    "--threads N,M" "Threads for kernels; with several counts, each case runs at each [default: all]" =>
        args.threads = value.counts(4096)?;
    "--isa all|A,B" "Run at these SIMD tiers: sse2, sse4, avx, fma, avx2, avx512, native" => args.tiers = value.tiers()?;
    "--build HOW" "Also run another build of the working tree, as in '-C target-cpu=native'" =>
        args.builds.push(Way::parse(&value.text()?)?);
    "--max-time SECS" "The cap on sampling each case, though a slow one gets three samples [default: 0.18]" => args.max_time = Some(value.seconds()?);
    "--threshold PERCENT" "The least difference that counts [default: 1; 2 between builds]" =>
        args.threshold = Some(value.fraction()?);
    "--cache hot|cold" "The state of the caches at each call [default: hot]" => args.cache = Some(value.cache()?);
    "--finalists N|all" "How many of a tuned function's many variants are measured in full [default: 4]" =>
        args.finalists = Some(value.count_or_all()?);
    "--peer COMMAND" "Add the contenders that this program serves" => args.peer.push(value.text()?);
    "--reference NAME" "Check the others against this contender, such as a peer's" => args.reference = Some(value.text()?);
};

const COMPARING: &[Flag] = flags! { |args, value|
    "--against REV|BINARY|last" "Compare with another build, in alternation; `last` is the previous one that ran" => args.against = Some(value.text()?);
    "--baseline NAME" "Compare with a stored run's program, in alternation" => args.baseline = Some(value.text()?);
    "--save-baseline NAME" "Store this run and its program under a name" => args.save_baseline = Some(value.text()?);
    "--fail-on-regression PERCENT" "Exit 3 if a case is this much slower, or was not measured" =>
        args.fail_on_regression = Some(value.fraction()?);
    "--gate-on-total" "Apply that to a workload's totals in place of its cases" => args.gate_on_total = true;
    "--waive NAME" "Let the gate pass a case that was not measured; give its id, or OP/CONTENDER" => args.waive.push(value.text()?);
};

const LIMITS: &[Flag] = flags! { |args, value|
    "--timeout SECS" "Fail a case if one step, such as a call, takes this long [default: 300]" => args.timeout = Some(value.seconds()?);
    "--max-memory SIZE" "Fail a case whose arguments and their checking need more, as in 4GiB [default: 3/4 of the memory or of its cgroup's limit]" =>
        args.max_memory = Some(value.size()?);
    "--in-process" "Use no worker process, for debuggers; a crash ends the run" => args.in_process = true;
};

const OUTPUT: &[Flag] = flags! { |args, value|
    "--json FILE" "The results, complete" => args.files.json = Some(value.path()?);
    "--csv FILE" "A table with a column for each parameter" => args.files.csv = Some(value.path()?);
    "--markdown FILE" "A summary for a pull request" => args.files.markdown = Some(value.path()?);
    "--markdown-limit N" "The most characters in it [default: 65536, as in a GitHub comment]" =>
        args.files.markdown_limit = Some(value.number(2000, u32::MAX.into())?);
    "--html FILE" "One self-contained page with charts" => args.files.html = Some(value.path()?);
    "--dispatch FILE" "The best variants of tuned functions, as JSON" => args.files.dispatch = Some(value.path()?);
    "--bencher FILE" "Bencher's metric format, version 0" => args.files.bencher = Some(value.path()?);
    "--bencher-v1 FILE" "Version 1, which new Bencher projects need" => args.files.bencher_v1 = Some(value.path()?);
    "--github-benchmark FILE" "github-action-benchmark's custom format" =>
        args.files.github_benchmark = Some(value.path()?);
    "--dump DIR" "Each case's inputs and output, as NumPy files" => args.files.dump = Some(value.path()?);
};

/// What cargo, libtest's users and nextest pass to any test binary. These have no help and no variable.
pub(super) const LIBTEST: &[Flag] = flags! { |args, value|
    "--bench" "" => args.libtest.bench = true;
    "--ignored" "" => args.libtest.ignored = true;
    "--format FORMAT" "" => args.libtest.format = Some(value.text()?);
    "--color WHEN" "" => args.libtest.color = Some(value.text()?);
    "--quiet" "" => args.libtest.quiet = true;
    "--nocapture" "" => {};
    "--test-threads N" "" => {};
};

/// A flag, and its other spellings.
pub(super) const ALIASES: [(&str, &str); 5] = [
    ("--help", "-h"),
    ("--check", "--test"),
    ("--quiet", "-q"),
    ("--test-threads", "-Z"),
    (
        "--nocapture",
        "--no-capture --show-output --include-ignored --exclude-should-panic --report-time",
    ),
];

#[cfg(test)]
#[test]
fn the_manual_lists_these_flags_and_no_others() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reference/flags.md");
    let page = std::fs::read_to_string(page).unwrap().replace("\\|", "|");
    let is_flag = |line: &&str| line.starts_with("| `--") || line.starts_with("| `FILTER");
    let flags = SECTIONS.iter().flat_map(|(_, flags)| *flags);
    // A row's last cell links to more.
    let rows = page.lines().filter(is_flag).map(|row| row.rsplitn(3, '|').last().unwrap());
    assert_eq!(
        Vec::from_iter(rows),
        Vec::from_iter(flags.map(|(usage, help, _)| format!("| `{usage}` | {help} ")))
    );
}
