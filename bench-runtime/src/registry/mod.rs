//! What the macros emit, and the timed loop that they bind each function to.

mod batch;
mod callable;
mod function;
mod gathering;
mod returned;
mod weakness;

pub(crate) use batch::{Batch, loop_floor};
pub use batch::{Bound, SlotSets, as_set_up, plain, with_set_up};
pub use callable::{CallableKind, OnceKind, ValueKind, returned_by};
pub use function::{Argument, Function, Module, NamedReference, Role, Variant, has_variant};
pub(crate) use gathering::functions;
pub use returned::{FallibleKind, OtherKind, PlainKind, Readable, Unreadable, type_of};
pub use weakness::Weakness;
