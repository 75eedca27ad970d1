//! From an argument's attribute and type to its value.
//!
//! An [`Attribute`] and a config give a [`Description`]. A [`Source`] adds the seed. The argument's type,
//! through [`Arg`] and [`Input`], builds itself from the source.

mod alteration;
mod arg;
mod attribute;
mod chosen;
mod description;
mod device;
mod host;
mod layout;
mod owned;
mod packed;
mod packers;
mod packing;
mod placing;
mod reference;
mod source;
mod span;
mod strided;
mod touches;
mod variation;
mod viewed;
mod window;

pub(crate) use alteration::{Alteration, Place, Spot};
pub use arg::Arg;
pub(crate) use arg::{ArgList, Form, Slot, Writable};
pub(crate) use attribute::checked_rotation;
pub use attribute::{Attribute, AttributeKind, Key, PatternExpr, ValuesExpr};
pub use chosen::{Chosen, ChosenForm, FormOf};
pub(crate) use description::{Description, End};
pub(crate) use layout::Layouts;
pub use packed::Packed;
pub use packing::Functions;
pub(crate) use packing::{Identity, Packing};
pub(crate) use reference::Reference;
pub use reference::{BorrowedArg, OwnArg, PlainArg, TensorArg, arguments_of, reference};
pub(crate) use source::{BuildLog, Passing};
pub use source::{Input, Source};
pub(crate) use span::{Loan, Span};
pub use strided::{Nesting, Strided};
pub(crate) use touches::Touches;
pub(crate) use variation::{Conversion, Edit, Placement, Reversal, Rewrite, Sharing, Variation};
