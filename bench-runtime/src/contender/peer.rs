use std::rc::Rc;

use opbench_kernels::DType;
use tempfile::TempDir;

use super::blame::Blame;
use super::builder::ArgumentBuilder;
use super::folder::write_arguments;
use super::interface::{Answer, Contender};
use super::peer_program::PeerProgram;
use crate::base::{Attempt, Context, Result, gpu};
use crate::input::Variation;
use crate::ipc::{Reply, Request};
use crate::measure::Subject;
use crate::params::Device;
use crate::registry::Role;
use crate::tensor::{Data, read_tensor};

/// One function of a peer, on the inputs of one of our cases.
pub(crate) struct PeerContender<'a> {
    pub(crate) program: &'a PeerProgram,
    pub(crate) name: String,
    pub(crate) builder: Rc<ArgumentBuilder>,
    pub(crate) blame: Blame,
}

impl PeerContender<'_> {
    fn id(&self) -> String {
        self.builder.declared.clone().renamed(&self.name).id
    }

    /// Hands the peer the inputs and the poisoned outputs, in a folder that lasts until it is dropped.
    fn load(&self, variation: Variation<'_>) -> Attempt<TempDir> {
        let folder = TempDir::with_prefix("opbench-").context("a folder for the peer's inputs")?;
        let mut record = self.builder.record().renamed(&self.name);
        // A peer opens the card itself.
        if self.builder.case.device == Device::Cuda && gpu::ordinal() > 0 {
            record.device = format!("cuda:{}", gpu::ordinal());
        }
        let is_tensor = |role: &Role| role.is_input() || role.is_out();
        write_arguments(folder.path(), &record, &self.builder, variation, is_tensor)?;
        let request = Request::Load { id: record.id, folder: folder.path().into() };
        self.program.wake(|child| child.tell(&request))?;
        Ok(folder)
    }
}

impl Contender for PeerContender<'_> {
    fn arguments(&self) -> &ArgumentBuilder {
        &self.builder
    }

    fn answer(&self, variation: Variation<'_>) -> Attempt<Answer> {
        let folder = self.blame.step(|| self.load(variation))?;
        let request = Request::Answer { id: self.id(), folder: folder.path().into() };
        let files = match self.program.wake(|child| child.ask(&request))? {
            Reply::Answer { files } => files,
            other => return Err(other.into_failure()),
        };
        let read = |file| read_tensor(&folder.path().join(file), None, DType::U64);
        Ok(Data(files.iter().map(read).collect::<Result<_>>()?).into())
    }

    fn lend_subject(&mut self) -> Attempt<Box<dyn Subject + '_>> {
        self.blame.step(|| self.load(Variation::TIMED))?;
        Ok(Box::new(&*self))
    }

    fn blame(&self) -> &Blame {
        &self.blame
    }
}

impl Subject for &PeerContender<'_> {
    fn sample(&mut self, lead_in: u64, calls: u64) -> Attempt<f64> {
        self.blame.start_step();
        self.program.wake(|child| child.sample(self.id(), lead_in, calls))
    }
}
