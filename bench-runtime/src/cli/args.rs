use std::ffi::OsStr;
use std::path::PathBuf;

use clap::builder::{FalseyValueParser, OsStringValueParser, TypedValueParser};
use clap::{ArgAction, CommandFactory, FromArgMatches};

use crate::plan::{DeviceChoice, Options, Selection};
use crate::results::Cache;

const AFTER_HELP: &str = "\
Each flag has a variable: --max-time is OPBENCH_MAX_TIME, and FILTER is OPBENCH_FILTER.
Exit codes: 0 fine, 1 a case failed, 2 bad usage, 3 a regression.";

/// Checks and times the registered benchmarks
#[derive(Debug, clap::Parser)]
#[command(name = "opbench", override_usage = "cargo bench -- [FILTER]... [FLAGS]", after_help = AFTER_HELP, args_override_self = true)]
pub(crate) struct Args {
    #[command(flatten)]
    pub(crate) selection: Selection,

    /// List the cases, and build nothing
    #[arg(long, help_heading = "Modes")]
    pub(crate) list: bool,
    /// Check the cases, and time nothing
    #[arg(long, alias = "test", help_heading = "Modes")]
    pub(crate) check: bool,
    /// Time the cases with criterion
    #[arg(long, help_heading = "Modes", conflicts_with_all = ["against", "peer", "shard", "fail_on_regression", "profile", "hunt"])]
    pub(crate) criterion: bool,
    /// Call one case plainly for this long, for perf or Nsight
    #[arg(long, value_name = "SECS", value_parser = seconds, num_args = 0..=1, default_missing_value = "5", help_heading = "Modes")]
    pub(crate) profile: Option<f64>,
    /// Search the fuzzed spaces for wrong or slow configs
    #[arg(long, value_name = "SECS", value_parser = seconds, help_heading = "Modes")]
    #[arg(conflicts_with_all = ["against", "baseline", "save_baseline", "profile", "exact", "merge", "dump", "fail_on_regression"])]
    pub(crate) hunt: Option<f64>,
    /// Join results files, and report on them
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = ["against", "list"], help_heading = "Modes")]
    pub(crate) merge: Vec<PathBuf>,

    /// Threads for kernels [default: all]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=4096), help_heading = "Measuring")]
    threads: Option<u16>,
    /// The cap on measuring each case [default: 0.18]
    #[arg(long, value_name = "SECS", value_parser = seconds, help_heading = "Measuring")]
    pub(crate) max_time: Option<f64>,
    /// The least difference that counts [default: 1; 2 between builds]
    #[arg(long, value_name = "PERCENT", value_parser = percent, help_heading = "Measuring")]
    threshold: Option<f64>,
    /// The state of the caches at each call [default: hot]
    #[arg(long, value_name = "hot|cold", hide_possible_values = true, help_heading = "Measuring")]
    cache: Option<Cache>,
    /// Add the contenders that this program serves
    #[arg(long, value_name = "COMMAND", help_heading = "Measuring")]
    peer: Vec<String>,

    /// Compare with another build, in alternation
    #[arg(
        long,
        value_name = "REV|BINARY",
        group = "other",
        conflicts_with = "check",
        help_heading = "Comparing"
    )]
    pub(crate) against: Option<String>,
    /// Compare with a stored run
    #[arg(
        long,
        value_name = "NAME",
        group = "other",
        conflicts_with = "check",
        help_heading = "Comparing"
    )]
    pub(crate) baseline: Option<String>,
    /// Store this run under a name
    #[arg(long, value_name = "NAME", conflicts_with = "check", help_heading = "Comparing")]
    pub(crate) save_baseline: Option<String>,
    /// Exit 3 if a case is this much slower, or none is compared
    #[arg(long, value_name = "PERCENT", value_parser = percent, help_heading = "Comparing")]
    pub(crate) fail_on_regression: Option<f64>,

    /// Fail a case if one call takes this long [default: 300]
    #[arg(long, value_name = "SECS", value_parser = seconds, help_heading = "Limits")]
    timeout: Option<f64>,
    /// Fail a case with larger arguments [default: half of memory]
    #[arg(long, value_name = "SIZE", value_parser = size, help_heading = "Limits")]
    max_memory: Option<u64>,
    /// Use no worker process, for debuggers; a crash ends the run
    #[arg(long, conflicts_with_all = ["timeout", "hunt"], help_heading = "Limits")]
    pub(crate) in_process: bool,

    #[command(flatten)]
    pub(crate) files: Files,
    #[command(flatten)]
    pub(crate) libtest: Libtest,
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Output")]
pub(crate) struct Files {
    /// The results, complete
    #[arg(long, value_name = "FILE")]
    pub(crate) json: Option<PathBuf>,
    /// A table with a column for each parameter
    #[arg(long, value_name = "FILE")]
    pub(crate) csv: Option<PathBuf>,
    /// A summary for a pull request
    #[arg(long, value_name = "FILE")]
    pub(crate) markdown: Option<PathBuf>,
    /// One self-contained page with charts
    #[arg(long, value_name = "FILE")]
    pub(crate) html: Option<PathBuf>,
    /// Bencher's metric format
    #[arg(long, value_name = "FILE")]
    pub(crate) bencher: Option<PathBuf>,
    /// github-action-benchmark's custom format
    #[arg(long, value_name = "FILE")]
    pub(crate) github_benchmark: Option<PathBuf>,
    /// Each case's inputs and output, as NumPy files
    #[arg(long, value_name = "DIR")]
    pub(crate) dump: Option<PathBuf>,
}

/// What cargo, libtest's users and nextest pass to any test binary.
#[derive(Debug, clap::Args)]
pub(crate) struct Libtest {
    #[arg(long, hide = true)]
    pub(crate) bench: bool,
    /// Only the cases whose device is missing
    #[arg(long, hide = true)]
    pub(crate) ignored: bool,
    #[arg(long, hide = true)]
    pub(crate) format: Option<String>,
    #[arg(long, hide = true)]
    pub(crate) color: Option<String>,
    #[arg(long, short, hide = true)]
    pub(crate) quiet: bool,
    #[arg(long, hide = true, aliases = ["no-capture", "show-output", "include-ignored", "exclude-should-panic", "report-time"])]
    nocapture: bool,
    #[arg(long, short = 'Z', hide = true)]
    test_threads: Option<String>,
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|seconds| *seconds > 0.0 && *seconds < 1e9)
        .ok_or("expected a number of seconds above 0")
}

/// Returns a fraction.
fn percent(text: &str) -> Result<f64, &'static str> {
    let percent = text
        .trim_end_matches('%')
        .parse::<f64>()
        .ok()
        .filter(|percent| (0.0..1e9).contains(percent));
    percent.map(|percent| percent / 100.0).ok_or("expected a percentage of 0 or more")
}

fn size(text: &str) -> Result<u64, &'static str> {
    parse_size::parse_size(text).map_err(|_| "expected a size such as 512MB or 4GiB")
}

impl Args {
    pub(crate) fn from_command_line() -> Self {
        let matches = Self::command_with_variables().get_matches();
        let args = Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
        // One hang must not take many times as long as the hunt was given.
        let timeout = args.timeout.or(args.hunt.map(|seconds| (seconds / 2.0).clamp(10.0, 300.0)));
        Self { selection: args.selection.normalized(), timeout, ..args }
    }

    /// The flags that the `OPBENCH_*` variables alone give.
    #[cfg(feature = "criterion")]
    pub(crate) fn from_variables() -> Result<Self, clap::Error> {
        Self::from_arg_matches(&Self::command_with_variables().try_get_matches_from(["opbench"])?)
    }

    fn command_with_variables() -> clap::Command {
        let is_on = |value: &OsStr| {
            FalseyValueParser::new()
                .parse_ref(&clap::Command::default(), None, value)
                .unwrap_or(true)
        };
        Self::command().mut_args(|arg| {
            let variable = format!("OPBENCH_{}", arg.get_id().as_str().to_uppercase());
            let value = std::env::var_os(&variable).unwrap_or_default();
            // CI systems set a variable to nothing where they mean to leave it out.
            match arg.get_action() {
                _ if arg.is_hide_set() || value.is_empty() => arg,
                ArgAction::SetTrue if is_on(&value) => {
                    arg.env(variable).value_parser(OsStringValueParser::new().map(|_| true))
                }
                // A switch that is off is left alone, so that it conflicts with no flag.
                ArgAction::SetTrue => arg,
                _ => arg.env(variable),
            }
        })
    }

    /// Whether this is `cargo test` or nextest, which pass neither `--bench` nor `--check`.
    pub(crate) fn is_test(&self) -> bool {
        !self.libtest.bench && !self.check
    }

    pub(crate) fn times(&self) -> bool {
        self.libtest.bench && !self.check
    }

    /// The least loss to the baseline that a hunt reports.
    pub(crate) fn hunt_threshold(&self) -> f64 {
        self.threshold.unwrap_or(0.2)
    }

    /// The least difference between two builds or runs that counts. A lower limit of the gate lowers it.
    pub(crate) fn change_threshold(&self) -> f64 {
        let gate = self.fail_on_regression.filter(|&gate| gate > 0.0);
        self.threshold.unwrap_or(0.02).min(gate.unwrap_or(f64::INFINITY))
    }

    pub(crate) fn options(&self) -> Options {
        let default = Options::default();
        Options {
            seed: self.selection.seed,
            threads: self.threads.map_or(default.threads, usize::from),
            gpu: if let Some(DeviceChoice::Cuda(card)) = self.selection.device { card } else { 0 },
            times: self.times(),
            max_time: self.max_time.unwrap_or(default.max_time),
            threshold: self.threshold.unwrap_or(default.threshold),
            cache: self.cache.unwrap_or_default(),
            timeout: self.timeout.unwrap_or(default.timeout),
            max_memory: self.max_memory.unwrap_or(default.max_memory),
            dump: self.files.dump.clone(),
            peers: self.peer.clone(),
            ..default
        }
    }

    /// The flags that a replay needs besides the id.
    pub(crate) fn replay_flags(&self) -> Vec<(&'static str, String)> {
        let card =
            Some(self.options().gpu).filter(|&card| card > 0).map(|card| format!("cuda:{card}"));
        let flags = [
            ("--seed", Some(self.selection.seed.to_string())),
            ("--threads", self.threads.map(|threads| threads.to_string())),
            ("--cache", self.cache.map(|cache| cache.to_string())),
            ("--timeout", self.timeout.map(|timeout| timeout.to_string())),
            ("--max-memory", self.max_memory.map(|bytes| bytes.to_string())),
            ("--device", card),
        ];
        let peers = self.peer.iter().map(|peer| ("--peer", Some(peer.clone())));
        flags.into_iter().chain(peers).filter_map(|(flag, value)| Some((flag, value?))).collect()
    }
}
