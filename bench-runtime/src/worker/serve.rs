//! The side of a benchmark binary that serves its cases to a run.

use std::cell::RefCell;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::rc::Rc;

use rustix::event::{PollFd, PollFlags, poll};

use super::last_words::leave_last_words_in;
use super::other_build::compare_with_dump;
use super::profiling::profile;
use super::retake::{call, shake};
use super::runner::Runner;
use crate::base::{Attempt, Context, Failure, bail, capture_panics, gpu, invalid};
use crate::input::Sharing;
use crate::measure::process::{current_core, move_to_core};
use crate::plan::{Case, Plan};
use crate::protocol::{Channel, Courier, Named, Progress, Reply, Request, SampleTime};

/// Answers requests until the driver goes away.
pub fn serve() -> io::Result<()> {
    let stream = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // After this, a kernel that reads standard input cannot take a message.
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    exit_with_driver(stream.try_clone()?);
    capture_panics();
    let line = Line(Rc::new(Channel::new(stream).into()));
    let mut runner = Runner::new(line.courier());
    let mut reply = Reply::hello(Vec::new());
    loop {
        reply = match line.exchange(&reply) {
            Ok(request) => answer(request, &mut runner, &line).unwrap_or_else(Reply::from),
            // A newer driver may ask what this build does not know.
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                Failure::from(invalid!("{error}")).into()
            }
            Err(_) => return Ok(()),
        };
        // This worker may now wait while others use the card.
        gpu::release_memory();
    }
}

/// The socket to the driver, which the errands share.
#[derive(Clone)]
struct Line(Rc<RefCell<Channel>>);

impl Line {
    fn exchange(&self, reply: &Reply) -> io::Result<Request> {
        let mut channel = self.0.borrow_mut();
        channel.send(reply).and_then(|()| channel.receive())
    }

    fn courier(&self) -> Courier {
        let line = self.clone();
        Rc::new(move |peer, errand| match line.exchange(&Reply::Errand { peer, errand }) {
            Ok(Request::Relayed { outcome }) => *outcome,
            _ => bail!("the run did not pass on a peer's reply"),
        })
    }
}

/// Ends this process when the socket closes, even from inside a kernel that never returns.
fn exit_with_driver(stream: UnixStream) {
    // A worker that is paused cannot watch the socket.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
    std::thread::spawn(move || {
        // With no events asked for, only a hang-up ends the wait.
        while poll(&mut [PollFd::new(&stream, PollFlags::empty())], None) != Ok(1) {}
        // SAFETY: `_exit` has no preconditions. Unlike `exit`, it runs no handler that could wait for the kernel.
        unsafe { libc::_exit(0) }
    });
}

fn answer(request: Request, runner: &mut Runner, line: &Line) -> Attempt<Reply> {
    Ok(match request {
        Request::Configure { options, progress } => {
            runner.configure(options);
            if let Some(path) = progress.filter(|_| !runner.progress.is_watched()) {
                let file = File::options().write(true).open(&path).context(path.display())?;
                runner.progress = Rc::new(Progress::new(file));
                runner.progress.descriptor().into_iter().for_each(leave_last_words_in);
            }
            Reply::Done {}
        }
        Request::Examine { cases, crashes, feed } => {
            Reply::Outcome(runner.examine(&cases, &crashes, feed))
        }
        Request::Replay { cases, lineups, ns } => {
            Reply::Outcome(runner.replay(&cases, &lineups, ns)?)
        }
        Request::Profile { case, ns, traces } => {
            let member = runner.open(&case, None, Rc::default())?;
            Reply::Profile(profile(&*member.contender, &case.feed, ns, traces)?)
        }
        Request::Try { id, feed } => Reply::Fed { feed: runner.feed_for(id, feed)? },
        Request::Alternate { cases, ns } => Reply::Outcome(runner.alternate(&cases, ns)?),
        Request::Compare { id, folder } => {
            Reply::Compared { change: compare_with_dump(&id, &folder, &runner.options)? }
        }
        Request::Call { id, known } => call(&id, known, &runner.shared, &runner.options)?,
        Request::Shake { id, ns, contends } => {
            shake(&id, ns, contends, &runner.shared, &runner.options).map(|()| Reply::Done {})?
        }
        Request::List { selection } => {
            Reply::Ids { ids: Plan::new(&selection)?.cases().map(Case::key).collect() }
        }
        Request::Open { id, peer, feed } => {
            let outcome = serve_samples(&Named { id, peer, feed }, runner, line);
            runner.close();
            outcome?
        }
        Request::Close {} => Reply::Done {},
        Request::Sample { .. } => bail!("no case is open"),
        Request::Load { .. }
        | Request::Relayed { .. }
        | Request::Feed(_)
        | Request::Perform { .. }
        | Request::Answer { .. }
        | Request::Refill { .. }
        | Request::SetUp { .. }
        | Request::Spoil { .. } => {
            bail!("this is a worker, and not a peer")
        }
    })
}

/// Opens a case, and samples it until any other request comes.
fn serve_samples(named: &Named, runner: &Runner, line: &Line) -> Attempt<Reply> {
    let member = runner.open(named, None, Rc::default())?;
    let mut subject = member.contender.load(&named.feed, Sharing::Rivals)?;
    let code = member.contender.arguments().case.variant.entry_points();
    let mut reply = Reply::Opened { inputs: subject.inputs_identity(), code };
    while let Ok(Request::Sample { lead_in, calls, core, singly, .. }) = line.exchange(&reply) {
        core.into_iter().for_each(move_to_core);
        if singly {
            subject.time_calls_singly();
        }
        reply = subject.sample(lead_in, calls).map_or_else(Reply::from, |ns| {
            Reply::Time(SampleTime {
                ns,
                cpu_ns: None,
                core: current_core(),
                gpu: subject.gpu_readings(),
            })
        });
    }
    subject.check_memory().map(|()| Reply::Done {})
}
