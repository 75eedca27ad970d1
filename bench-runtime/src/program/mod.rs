//! A compiled program's machine code: reading it, moving it, and telling whether a part of it has changed.
//!
//! Where the linker puts a loop can change its time by a factor of two. To tell that from the effect of an
//! edit, a program is timed in several [`Placements`]. This works for x86-64 Linux programs.

mod code;
mod elf;
mod fingerprint;
mod moving;
mod placements;
mod x86;

pub(crate) use fingerprint::distance_from_entry;
pub(crate) use placements::{CYCLE, Placements};
