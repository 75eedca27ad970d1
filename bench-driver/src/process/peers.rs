//! The peers of a run. They take seconds to start, so they outlive the workers that use them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use opbench_runtime::protocol::{Errand, PeerAddress, Reply};
use opbench_runtime::worker::Runner;

use super::peer_program::PeerProgram;
use crate::base::Attempt;

pub(crate) struct Peers {
    timeout: f64,
    /// By their command and their threads.
    programs: RefCell<HashMap<PeerAddress, PeerProgram>>,
}

impl Peers {
    pub(crate) fn new(timeout: f64) -> Rc<Self> {
        Rc::new(Self { timeout, programs: RefCell::default() })
    }

    pub(crate) fn run(&self, peer: PeerAddress, errand: Errand) -> Attempt<Reply> {
        let mut programs = self.programs.borrow_mut();
        let program =
            programs.entry(peer.clone()).or_insert_with(|| PeerProgram::new(peer, self.timeout));
        match errand {
            Errand::Offers => program.offers(),
            Errand::Folder => program.folder(),
            Errand::Ask(request) => program.ask(&request),
        }
    }

    /// For running groups in this process.
    pub(crate) fn runner(self: Rc<Self>) -> Runner {
        Runner::new(Rc::new(move |peer, errand| self.run(peer, errand)))
    }
}
