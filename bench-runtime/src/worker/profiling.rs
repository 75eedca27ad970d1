//! Making calls under the profiler. None of them is timed.

use opbench_kernels::cuda::{Launch, Scarce};

use crate::base::{Attempt, gpu, skip};
use crate::contender::Contender;
use crate::input::Sharing;
use crate::measure::{HAS_PROFILER, Launches, Profile, Sampling, Subject, profiled, wall_clock};
use crate::params::Device;
use crate::plan::{Feed, Options};

/// The share of `--max-time` for a glance at a case's hot code, which takes about so many samples.
const GLANCE_SHARE: f64 = 0.017;
const GLANCE_SAMPLES: f64 = 36.0;
/// A signal takes several microseconds.
const LEAST_PERIOD_NS: f64 = 70e3;
/// The calls may be a small part of the time, as between flushes of the caches.
const MOST_OVERHEAD: f64 = 4.0;
const LONGEST_TRACING_NS: f64 = 150e6;

/// A few samples of a case that has just been timed. They show how wide its vectors are.
#[derive(Clone, Copy)]
pub(super) enum Glance {
    None,
    /// In calls of its own, for so many nanoseconds.
    Apart(f64),
    /// A further call would take too long, so those of the audit serve.
    InAudit(Sampling),
}

impl Glance {
    pub(super) fn new(call_ns: Option<f64>, options: &Options) -> Self {
        let ns = GLANCE_SHARE * options.budget().ns;
        match call_ns {
            Some(call_ns)
                if cfg!(target_arch = "x86_64") && ns > GLANCE_SAMPLES / 3.0 * LEAST_PERIOD_NS =>
            {
                if call_ns <= ns {
                    Self::Apart(ns)
                } else {
                    Self::InAudit(Self::sampling(call_ns))
                }
            }
            _ => Self::None,
        }
    }

    pub(super) fn sampling(ns: f64) -> Sampling {
        Sampling::ThisThread((ns / GLANCE_SAMPLES).max(LEAST_PERIOD_NS) as u32)
    }
}

/// Samples all threads for about `ns`. If it `traces`, it then steps through the code that they spend time in.
pub(super) fn profile(
    contender: &dyn Contender,
    feed: &Feed,
    ns: f64,
    traces: bool,
) -> Attempt<Profile> {
    if contender.arguments().case.device == Device::Cuda {
        return Ok(Profile { launches: Some(launches(contender, feed)?), ..Profile::default() });
    } else if !HAS_PROFILER {
        return Err(skip("sampling needs Linux on x86-64 or Arm").into());
    }
    let mut subject = contender.load(feed, Sharing::Rivals)?;
    // The first calls start threads, and touch fresh pages.
    keep_calling(&mut *subject, ns / 20.0)?;
    let period_ns = (ns / 20_000.0).max(LEAST_PERIOD_NS) as u32;
    let (outcome, mut profile) =
        profiled(Sampling::AllThreads(period_ns), || keep_calling(&mut *subject, ns));
    outcome?;
    if traces {
        let ns = ns.min(LONGEST_TRACING_NS);
        let (outcome, traced) = profiled(Sampling::Traces, || keep_calling(&mut *subject, ns));
        profile.traces = outcome.map(|()| traced.traces)?;
    }
    Ok(profile)
}

/// What one call launches, after a first that may have set things up.
fn launches(contender: &dyn Contender, feed: &Feed) -> Attempt<Vec<Launches>> {
    let (gpu, mut subject) = (gpu::get()?, contender.load(feed, Sharing::Rivals)?);
    subject.call()?;
    let (outcome, all) = gpu.launches_of(|| subject.call());
    let all = outcome.and(all.map_err(Into::into))?;
    let describe = |it: Launch| Launches {
        kernel: it.kernel.to_owned(),
        count: all.iter().filter(|&other| *other == it).count(),
        blocks: it.blocks,
        threads: it.threads,
        registers: it.registers,
        local_bytes: it.local_bytes,
        shared_bytes: it.shared_bytes,
        resident_blocks: it.resident_blocks,
        occupancy: it.occupancy,
        limited_by: String::from(match it.scarce {
            Scarce::Threads => "threads",
            Scarce::Blocks => "blocks",
            Scarce::SharedMemory => "shared memory",
            Scarce::Registers => "registers",
        }),
        waves: it.blocks as f64 / f64::from(it.resident_blocks.max(1) * gpu.multiprocessors()),
    };
    let firsts = all.iter().enumerate().filter(|&(at, it)| !all[..at].contains(it));
    Ok(firsts.map(|(_, it)| describe(it.clone())).collect())
}

/// Time that other programs take gives no samples, so it does not count.
pub(super) fn keep_calling(subject: &mut dyn Subject, ns: f64) -> Attempt<()> {
    let now = |subject: &dyn Subject| wall_clock() - subject.lost().in_all;
    let (start, mut spent, mut calls) = (now(subject), 0.0, 1);
    while spent < ns && now(subject) - start < MOST_OVERHEAD * ns {
        let before = now(subject);
        let timed_ns = subject.sample(0, calls)?;
        let had_ns = (now(subject) - before).max(0.0);
        spent += timed_ns.min(had_ns);
        if had_ns < ns / 50.0 && timed_ns < ns / 2.0 {
            calls *= 2;
        }
    }
    Ok(())
}
