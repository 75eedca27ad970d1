//! One build of the benchmarks, and its copies that differ only in where their code lies.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use opbench_runtime::measure::{CPUID_STAND_IN, TIER_VARIABLE, Tier, allocator};
use opbench_runtime::protocol::RUN_MARK;

use super::code::Code;
use super::executable::{Executable, write_program};
use super::moving::alignment;
use super::scratch::Scratch;
use crate::base::{Attempt, Result, ensure, invalid};

/// A linker starts each function at a multiple of 16 bytes, and the processor fetches lines of 64. So this
/// many placements in a row put every function at each place in a line that it could get.
pub(crate) const CYCLE: usize = 4;
const PLACEMENTS: usize = 4 * CYCLE;
/// Each placement lies this much further on than the last, and one unit of the code's alignment. Together they span a page.
const STRIDE: u64 = 256;

/// What a program runs with, where that is not what this process has.
#[derive(Clone, Default)]
pub(crate) struct Surroundings {
    pub(crate) variables: Vec<(OsString, OsString)>,
    pub(crate) working_folder: Option<PathBuf>,
}

/// A program is read, and a copy of it written, only when that is first needed.
pub(crate) struct Program {
    pub(crate) executable: Executable,
    surroundings: Surroundings,
    pub(crate) scratch: Rc<Scratch>,
    code: OnceCell<Result<Code>>,
    /// Serves once the original's path leads to something else.
    spare: OnceCell<Result<PathBuf>>,
    copies: [OnceCell<Result<PathBuf>>; PLACEMENTS],
    masked: OnceCell<Result<Box<Program>>>,
}

impl Program {
    pub(crate) fn new(
        executable: Executable,
        surroundings: Surroundings,
        scratch: Rc<Scratch>,
    ) -> Self {
        Self {
            executable,
            surroundings,
            scratch,
            code: OnceCell::new(),
            spare: OnceCell::new(),
            copies: Default::default(),
            masked: OnceCell::new(),
        }
    }

    pub(crate) fn code(&self) -> Result<&Code> {
        self.code
            .get_or_init(|| Code::read(self.executable.bytes()?))
            .as_ref()
            .map_err(Clone::clone)
    }

    /// The program that can run at this tier. For all but the machine's own, that is one copy with a stand-in for
    /// each `cpuid`.
    pub(crate) fn at_tier(&self, tier: Tier) -> Result<&Self> {
        let masked = || {
            let (code, mut bytes) = (self.code()?, self.executable.bytes()?);
            let name = TIER_VARIABLE.as_bytes();
            ensure!(
                code.elf.bytes.windows(name.len()).any(|it| it == name),
                "its opbench is too old"
            );
            for &address in &code.feature_tests {
                bytes[code.elf.offset_of(address)?..][..2].copy_from_slice(&CPUID_STAND_IN);
            }
            let path = self.scratch.new_path().join(self.executable.name());
            write_program(&path, &bytes)?;
            Ok(Box::new(Self::new(
                Executable::open(&path)?,
                self.surroundings.clone(),
                self.scratch.clone(),
            )))
        };
        if tier == Tier::Native {
            return Ok(self);
        }
        let masked = self.masked.get_or_init(masked).as_deref();
        masked.map_err(|why| {
            invalid!("the features of {} cannot be masked: {why}", self.executable.path.display())
        })
    }

    /// A file that holds the program as it was linked, if `path` is where that was when the run began.
    pub(crate) fn lasting_path(&self, path: &Path) -> PathBuf {
        let is_gone = !self.executable.is_in_place()
            && path.canonicalize().ok() == self.executable.path.canonicalize().ok();
        is_gone.then(|| self.copy(None).ok().cloned()).flatten().unwrap_or_else(|| path.to_owned())
    }

    /// Has `start` run the program, as it was linked or in a placement. The placements' numbers wrap around,
    /// and 0 has the place within a page that the original has.
    pub(crate) fn start<T>(
        &self,
        placement: Option<usize>,
        start: &dyn Fn(Command) -> Attempt<T>,
    ) -> Attempt<T> {
        if placement.is_none() && self.executable.is_in_place() {
            let started = start(self.command(&self.executable.path));
            if self.executable.is_in_place() {
                return started;
            }
        }
        start(self.command(self.copy(placement)?))
    }

    /// Writes the copy, unless it is there.
    pub(crate) fn copy(&self, placement: Option<usize>) -> Result<&PathBuf> {
        let placement = placement.map(|it| it % PLACEMENTS);
        let write = || {
            let bytes = match placement {
                None => self.executable.bytes()?,
                Some(number) => {
                    let code = self.code()?;
                    code.moved(number as u64 * (STRIDE + alignment(&code.functions)))?
                }
            };
            let path = self.scratch.new_path().join(self.executable.name());
            write_program(&path, &bytes).map(|()| path)
        };
        placement
            .map_or(&self.spare, |it| &self.copies[it])
            .get_or_init(write)
            .as_ref()
            .map_err(Clone::clone)
    }

    pub(crate) fn command(&self, path: &Path) -> Command {
        let mut command = Command::new(path);
        command
            .envs(allocator::variables())
            .envs(self.surroundings.variables.iter().cloned())
            .env(RUN_MARK, &self.scratch.folder);
        self.surroundings.working_folder.iter().for_each(|it| _ = command.current_dir(it));
        command
    }
}
