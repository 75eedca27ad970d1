//! What every layer uses: the runtime's base, printing, and writing files safely.

pub(crate) mod disk;
mod print;

pub(crate) use opbench_runtime::base::*;
pub(crate) use print::{say, tell, warn};
