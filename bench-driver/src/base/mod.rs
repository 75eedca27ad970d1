//! What every layer uses: the runtime's base, printing, writing files safely, and locking folders.

pub(crate) mod disk;
mod lock;
mod print;

pub(crate) use lock::Lock;
pub(crate) use opbench_runtime::base::*;
pub(crate) use print::{say, tell, warn};
