//! What the flags ask for. `flags.rs` describes each.

use std::path::{Path, PathBuf};

use opbench_runtime::measure::Tier;
use opbench_runtime::plan::{Cache, Coverage, DeviceChoice, Options, Selection};

use crate::base::disk::resolve;
use crate::revision::Way;

#[derive(Default)]
pub(crate) struct Args {
    pub(crate) selection: Selection,
    pub(crate) list: bool,
    pub(crate) check: bool,
    pub(crate) strict: bool,
    pub(crate) explain: bool,
    pub(crate) criterion: bool,
    pub(crate) profile: Option<f64>,
    pub(crate) hunt: Option<f64>,
    pub(crate) merge: Vec<PathBuf>,
    /// In rising order.
    pub(super) threads: Vec<usize>,
    /// In falling order.
    pub(crate) tiers: Vec<Tier>,
    pub(crate) builds: Vec<Way>,
    pub(crate) max_time: Option<f64>,
    pub(super) threshold: Option<f64>,
    pub(super) finalists: Option<usize>,
    pub(super) cache: Option<Cache>,
    pub(super) peer: Vec<String>,
    pub(crate) reference: Option<String>,
    pub(crate) against: Option<String>,
    pub(crate) baseline: Option<String>,
    pub(crate) save_baseline: Option<String>,
    pub(crate) fail_on_regression: Option<f64>,
    pub(crate) gate_on_total: bool,
    pub(crate) waive: Vec<String>,
    pub(super) timeout: Option<f64>,
    pub(super) max_memory: Option<u64>,
    pub(crate) in_process: bool,
    pub(super) files: Files,
    pub(crate) libtest: Libtest,
}

#[derive(Default)]
pub(super) struct Files {
    pub(super) json: Option<PathBuf>,
    pub(super) csv: Option<PathBuf>,
    pub(super) markdown: Option<PathBuf>,
    pub(super) markdown_limit: Option<u64>,
    pub(super) html: Option<PathBuf>,
    pub(super) dispatch: Option<PathBuf>,
    pub(super) bencher: Option<PathBuf>,
    pub(super) bencher_v1: Option<PathBuf>,
    pub(super) github_benchmark: Option<PathBuf>,
    pub(super) dump: Option<PathBuf>,
}

#[derive(Default)]
pub(crate) struct Libtest {
    pub(crate) bench: bool,
    /// Asks for only the cases whose device is missing.
    pub(crate) ignored: bool,
    pub(crate) format: Option<String>,
    pub(super) color: Option<String>,
    pub(super) quiet: bool,
}

impl Args {
    /// Applies the defaults that depend on other flags.
    pub(crate) fn completed(self) -> Self {
        // One hang must not take many times as long as the hunt was given.
        let timeout = self.timeout.or(self.hunt.map(|seconds| (seconds / 2.0).clamp(10.0, 300.0)));
        let selection = if self.merge.is_empty() {
            self.selection.normalized().or_default_tag()
        } else {
            Selection { workload: None, ..self.selection.normalized() }
        };
        Self { selection, timeout, ..self }
    }

    /// Whether this is `cargo test` or nextest, which pass neither `--bench` nor `--check`.
    pub(crate) fn is_test(&self) -> bool {
        !self.libtest.bench && !self.check
    }

    pub(crate) fn times(&self) -> bool {
        self.libtest.bench && !self.check
    }

    /// The files that the run writes or prints to, each in its one spelling.
    pub(crate) fn output_paths(&self) -> Vec<PathBuf> {
        let Files {
            json,
            csv,
            markdown,
            html,
            dispatch,
            bencher,
            bencher_v1,
            github_benchmark,
            ..
        } = &self.files;
        let asked = [json, csv, markdown, html, dispatch, bencher, bencher_v1, github_benchmark];
        let asked = asked.into_iter().flatten().map(PathBuf::as_path);
        asked.chain(["/dev/stdout", "/dev/stderr"].map(Path::new)).flat_map(resolve).collect()
    }

    /// The least loss to the baseline that a hunt reports.
    pub(crate) fn hunt_threshold(&self) -> f64 {
        self.threshold.unwrap_or(0.2)
    }

    /// The least difference between two builds or runs that counts. A lower limit of the gate lowers it.
    pub(crate) fn change_threshold(&self) -> f64 {
        let gate = self.fail_on_regression.filter(|&gate| gate > 0.0);
        let usual = if self.hunt.is_some() { 0.1 } else { 0.02 };
        self.threshold.unwrap_or(usual).min(gate.unwrap_or(f64::INFINITY))
    }

    pub(crate) fn thread_counts(&self) -> Vec<usize> {
        if self.threads.is_empty() { vec![self.options().threads] } else { self.threads.clone() }
    }

    /// With several thread counts, these have the largest.
    pub(crate) fn options(&self) -> Options {
        let default = Options::default();
        Options {
            seed: self.selection.seed,
            threads: self.threads.last().copied().unwrap_or(default.threads),
            gpu: if let Some(DeviceChoice::Cuda(card)) = self.selection.device { card } else { 0 },
            times: self.times(),
            max_time: self.max_time.unwrap_or(default.max_time),
            threshold: self.threshold.unwrap_or(default.threshold),
            cache: self.cache.unwrap_or_default(),
            timeout: self.timeout.unwrap_or(default.timeout),
            max_memory: self.max_memory.unwrap_or(default.max_memory),
            dump: self.files.dump.clone(),
            peers: self.peer.clone(),
            probes_fully: self.check || self.strict,
            coverage: if self.strict { Coverage::Owed } else { Coverage::Partial },
            reference: self.reference.clone(),
            finalists: self.finalists.unwrap_or(default.finalists),
            ..default
        }
    }
}
