//! The program of one `--peer`.

use opbench_runtime::measure::allocator;
use opbench_runtime::protocol::{Offer, PeerAddress, Reply, Request};
use rustix::process::Signal;

use super::exchange::Exchange;
use super::peer_process::PeerProcess;
use crate::base::{Attempt, Failure, bail, skip};

const THREAD_VARIABLES: [&str; 4] =
    ["OPBENCH_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"];

/// It starts on first use, and again for the next group if it dies.
pub(super) struct PeerProgram {
    address: PeerAddress,
    timeout: f64,
    /// `None` before its start and after its death. A failure to start is kept, and not tried again.
    state: Option<Attempt<Running>>,
}

struct Running {
    process: PeerProcess,
    offers: Vec<Offer>,
    exchange: Exchange,
}

impl PeerProgram {
    pub(super) fn new(address: PeerAddress, timeout: f64) -> Self {
        Self { address, timeout, state: None }
    }

    pub(super) fn offers(&mut self) -> Attempt<Reply> {
        let state = self.state.take().unwrap_or_else(|| self.start());
        let running = self.state.insert(state).as_ref().map_err(Clone::clone)?;
        Ok(Reply::hello(running.offers.clone()))
    }

    fn start(&self) -> Attempt<Running> {
        let PeerAddress { command, threads } = &self.address;
        let threads = THREAD_VARIABLES.map(|name| (name, threads.to_string()));
        let warm = allocator::variables().map(|(name, value)| (name, value.to_owned()));
        let exchange = Exchange::new()?;
        let variables = threads.into_iter().chain(warm);
        let (process, offers) =
            PeerProcess::start(command, variables, &exchange.folders, self.timeout)?;
        if let Some(offer) = offers.iter().find(|offer| offer.name.contains('/')) {
            bail!("a contender's name cannot hold a slash, as `{}` does", offer.name);
        }
        process.signal(Signal::STOP);
        Ok(Running { process, offers, exchange })
    }

    fn running(&mut self) -> Attempt<&mut Running> {
        let command = &self.address.command;
        match &mut self.state {
            Some(Ok(running)) => Ok(running),
            _ => {
                Err(skip(format!("the peer `{command}` died in another case of this group")).into())
            }
        }
    }

    pub(super) fn folder(&mut self) -> Attempt<Reply> {
        Ok(self.running()?.exchange.folder())
    }

    /// A peer is stopped except while it answers, so that its spinning threads never slow a rival.
    pub(super) fn ask(&mut self, request: &Request) -> Attempt<Reply> {
        let name = format!("the peer `{}`", self.address.command);
        let is_load = matches!(request, Request::Load { .. });
        let Running { process, exchange, .. } = self.running()?;
        process.signal(Signal::CONT);
        let reply = match process.child.ask(request) {
            Ok(reply) => reply,
            Err(death) => {
                let death: Failure = death.context(&name);
                let death = if is_load { exchange.explain_death(death) } else { death };
                self.state = None;
                return Err(death);
            }
        };
        if is_load {
            // A case's set-up may have started processes.
            process.find_groups();
        }
        process.signal(Signal::STOP);
        if is_load { exchange.after_load(reply) } else { Ok(reply) }
    }
}
