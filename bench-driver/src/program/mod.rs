//! Benchmark programs: running them, reading and moving their machine code, and clearing up after them.
//!
//! Where the linker puts a loop can change its time by a factor of two. To tell that from the effect of an
//! edit, a [`Program`] is timed in several placements. This works for x86-64 Linux programs.

mod code;
mod elf;
mod executable;
mod fingerprint;
mod libraries;
mod moving;
mod operation;
mod placements;
mod scratch;
mod target;
mod x86;

pub(crate) use executable::{Executable, write_program};
pub(crate) use libraries::{are_unchanged, loaded_libraries};
pub(crate) use operation::{Flow, Memory, Operation, RBP, RSP, Work};
pub(crate) use placements::{CYCLE, Program, Surroundings};
pub(crate) use scratch::{Scratch, serve_as_janitor};
pub use target::Target;
