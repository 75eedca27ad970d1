//! Probing in a new process, since a process keeps its threads and whatever earlier calls have left.

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::{Child, Command};
use std::time::Duration;

use opbench_kernels::DType;

use super::admission::suits;
use super::table::Change;
use super::{Miss, Round, Tried};
use crate::base::{Cause, join};
use crate::contender::Answer;
use crate::input::Alteration;
use crate::plan::{CaseKey, Coverage, Options, other_shapes};
use crate::protocol::{Channel, Fragility, Reply, Request, WORKER_FLAG};
use crate::registry::Weakness;
use crate::tensor::{Data, read_tensor};
use crate::worker::member::Member;
use crate::worker::trial::Trial;

const PRIMES: [usize; 8] = [3, 5, 7, 11, 13, 17, 19, 23];
/// The second count is one more than the rows if that lies in this range, and else its start.
const MANY_THREADS: std::ops::Range<usize> = 37..300;
/// The share of `--max-time` for which threads are made to collide.
const SHAKING_SHARE: f64 = 0.15;

/// A worker of this build that serves one probe.
struct Retake {
    process: Child,
    channel: Channel,
}

impl Round<'_> {
    pub(super) fn on_other_threads(&self, tried: &Tried) -> Vec<(usize, Miss)> {
        let options = self.probing.options;
        let [few, many] = thread_counts(&self.members[tried[0].0], options.threads);
        // Where another config has had them all, the count that divides nothing is enough.
        let further = [many, 1]
            .into_iter()
            .filter(|&it| it != options.threads && options.coverage != Coverage::Elsewhere);
        let (mut left, mut misses) = (tried.to_vec(), Vec::new());
        for threads in [few].into_iter().chain(further) {
            misses.extend(self.in_new_processes(&left, threads, &|retake, trial| {
                let miss = self.compare(retake, trial, &format!(" with `--threads {threads}`"));
                let is_ready = !matches!(miss, Some(Miss::Untried))
                    && matches!(retake.process.try_wait(), Ok(None));
                // A miss may itself come from a race, which is the graver finding.
                let shake = || self.shake(retake, trial.at, threads);
                (threads == few && is_ready).then(shake).flatten().or(miss)
            }));
            left.retain(|(at, _)| misses.iter().all(|(missed, _)| missed != at));
        }
        misses
    }

    pub(super) fn after_other_shapes(&self, tried: &Tried) -> Vec<(usize, Miss)> {
        let options = self.probing.options;
        let shapes_of = |&(at, _): &(usize, _)| {
            (at, other_shapes(&self.members[at].contender.arguments().case, options.seed))
        };
        let shapes = HashMap::<_, _>::from_iter(tried.iter().map(shapes_of));
        let tried = Vec::from_iter(tried.iter().filter(|(at, _)| !shapes[at].is_empty()).copied());
        self.in_new_processes(&tried, options.threads, &|retake, trial| {
            let earlier = &shapes[&trial.at];
            // What goes wrong at those configs is for their own cases to show.
            let mut calls = earlier.iter().map(|id| Request::Call { id: id.clone(), known: None });
            // A fault on a GPU fails every later call.
            let is_on_gpu = self.members[trial.at].seen.case.is_on_gpu();
            let is_lost = |reply| matches!(reply, Reply::Failed { .. }) && is_on_gpu;
            if calls.any(|call| retake.ask(&call).map_or(true, is_lost)) {
                return Some(Miss::Untried);
            }
            let configs = join(earlier.iter().map(CaseKey::config), " and at ");
            self.compare(retake, trial, &format!(", after a call at {configs}"))
        })
    }

    /// Rivals share a process, and the inputs that it has built, until one misses. That one gets its own.
    fn in_new_processes(
        &self,
        tried: &Tried,
        threads: usize,
        probe: &dyn Fn(&mut Retake, Trial<'_>) -> Option<Miss>,
    ) -> Vec<(usize, Miss)> {
        // Probes these in turn in a new process. Returns that, and the last one's miss.
        let afresh = |trials: &[Trial<'_>]| {
            let (mut retake, mut miss) = (None, Some(Miss::Untried));
            for &trial in trials {
                self.members[trial.at].contender.blame().start_step();
                retake = retake.or_else(|| self.start(threads).ok());
                miss = retake.as_mut().map_or(Some(Miss::Untried), |retake| probe(retake, trial));
            }
            (retake, miss)
        };
        let (mut shared, mut served) = (None, Vec::new());
        let miss_of = |&(at, oracle): &(usize, _)| {
            let trial = self.trial(at, oracle);
            self.members[at].contender.blame().start_step();
            served.push(trial);
            let miss = match shared.as_mut().map(|retake| probe(retake, trial)) {
                Some(None) => None,
                Some(race @ Some(Miss::Wrong(_))) => race,
                after_rivals => {
                    let lineup = std::mem::replace(&mut served, vec![trial]);
                    let alone = twice(|| {
                        let miss;
                        (shared, miss) = afresh(&[trial]);
                        miss
                    });
                    match (alone, after_rivals.flatten()) {
                        // If a rival has caused the miss, it comes again after that rival.
                        (None, Some(Miss::Fragile(it))) => {
                            afresh(&lineup).1.is_none().then(|| once(&it))
                        }
                        (alone, _) => alone,
                    }
                }
            }?;
            (shared, served) = (None, Vec::new());
            Some((at, miss))
        };
        tried.iter().filter_map(miss_of).collect()
    }

    fn shake(&self, retake: &mut Retake, at: usize, threads: usize) -> Option<Miss> {
        let member = &self.members[at];
        let (id, ns) =
            (member.seen.case.id.clone(), SHAKING_SHARE * self.probing.options.budget().ns);
        let contends = member.is_open_to(&[Weakness::Ties])
            && suits(Change::Altered(Alteration::Contended), None, self.members, at);
        let reason = match retake.ask(&Request::Shake { id, ns, contends }) {
            Ok(Reply::Failed { reason, .. }) => reason,
            Ok(_) => return None,
            Err(error) => retake.death(&error)?,
        };
        Some(Miss::Wrong(format!(
            "its threads race: on {threads} threads that were held up at random, {reason}"
        )))
    }

    fn start(&self, threads: usize) -> io::Result<Retake> {
        // Only a worker is known to be a program that can serve as one.
        if !self.probing.progress.is_watched() {
            return Err(ErrorKind::Unsupported.into());
        }
        let options = Options { threads, peers: Vec::new(), ..self.probing.options.clone() };
        // Spinning threads can take any time if there are more than cores, so a slow answer tells nothing.
        let seconds = (self.probing.timeout as f64).min(options.timeout) / 4.0;
        Retake::start(options, Duration::from_secs_f64(seconds))
    }

    /// Judges its answer on the timed data.
    fn compare(&self, retake: &mut Retake, trial: Trial<'_>, details: &str) -> Option<Miss> {
        let member = &self.members[trial.at];
        let truth = member.truth.as_ref()?;
        let call =
            Request::Call { id: member.seen.case.id.clone(), known: Some(truth.fingerprint) };
        let reason = match retake.ask(&call) {
            Ok(Reply::Answer { files }) => {
                let read = |(at, file): (usize, &std::path::PathBuf)| {
                    read_tensor(file, truth.dtypes.get(at).copied(), DType::U64)
                };
                let parts: Result<Vec<_>, _> = files.iter().enumerate().map(read).collect();
                files.first().and_then(|it| it.parent()).map(std::fs::remove_dir_all);
                let Ok(parts) = parts else { return Some(Miss::Untried) };
                let failure =
                    trial.verdict(&Answer::from(Data(parts)), &truth.expected).outcome.err();
                failure.filter(|it| it.cause == Cause::WrongAnswer)?.reason
            }
            Ok(Reply::Failed { reason, .. }) => reason,
            Ok(_) => return None,
            Err(error) => match retake.death(&error) {
                Some(how) => how,
                None => return Some(Miss::Untried),
            },
        };
        Some(self.fragile(details, &reason))
    }
}

/// A miss that an equal process does not repeat is not down to the probe: the kernel errs at random.
fn twice(mut probe: impl FnMut() -> Option<Miss>) -> Option<Miss> {
    match probe()? {
        Miss::Fragile(fragility) => Some(match probe() {
            None => once(&fragility),
            Some(race @ Miss::Wrong(_)) => race,
            Some(_) => Miss::Fragile(fragility),
        }),
        other => Some(other),
    }
}

fn once(Fragility { reason, .. }: &Fragility) -> Miss {
    Miss::Wrong(format!("it failed once, and not again, {reason}"))
}

/// One that divides none of its sizes, and one that is more than its rows.
fn thread_counts(Member { seen, .. }: &Member<'_>, usual: usize) -> [usize; 2] {
    let shapes = || seen.case.inputs.values().chain(seen.case.outputs.values()).map(|it| &it.shape);
    let divides_nothing =
        |&count: &usize| count != usual && shapes().flatten().all(|size| size % count != 0);
    let rows = shapes().filter_map(|it| it.first()).map(|rows| rows + 1);
    let many = rows.filter(|it| MANY_THREADS.contains(it)).max();
    [
        PRIMES.into_iter().find(divides_nothing).unwrap_or(PRIMES[0]),
        many.unwrap_or(MANY_THREADS.start),
    ]
}

impl Retake {
    fn start(options: Options, patience: Duration) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        ours.set_read_timeout(Some(patience))?;
        // On Linux this is the running program even after a rebuild has replaced its file.
        let program = if cfg!(target_os = "linux") {
            "/proc/self/exe".into()
        } else {
            std::env::current_exe()?
        };
        let process = Command::new(program)
            .arg(WORKER_FLAG)
            .env("RAYON_NUM_THREADS", options.threads.to_string())
            .stdin(OwnedFd::from(theirs))
            .spawn()?;
        let mut retake = Self { process, channel: Channel::new(ours) };
        retake.channel.receive::<Reply>()?;
        retake.ask(&Request::Configure { options, progress: None }).map(|_| retake)
    }

    /// How it ended, unless the error is only that it takes too long.
    fn death(&mut self, error: &io::Error) -> Option<String> {
        use ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
        let is_gone = matches!(error.kind(), UnexpectedEof | BrokenPipe | ConnectionReset);
        Some(format!("the process ended with {}", is_gone.then(|| self.process.wait().ok())??))
    }

    fn ask(&mut self, request: &Request) -> io::Result<Reply> {
        self.channel.send(request)?;
        self.channel.receive()
    }
}

impl Drop for Retake {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
