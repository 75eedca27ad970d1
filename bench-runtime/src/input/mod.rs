//! From an argument's attribute and type to its value.
//!
//! An [`Attribute`] and a config give a [`Description`]. A [`Source`] adds the seed. The argument's type,
//! through [`Arg`] and [`Input`], builds itself from the source.

mod alteration;
mod arg;
mod attribute;
mod description;
mod device;
mod host;
mod layout;
mod placing;
mod reference;
mod source;
mod span;
mod strided;
mod touches;
mod variation;
mod viewed;

pub(crate) use alteration::{Alteration, Place, Spot};
pub use arg::Arg;
pub(crate) use arg::{ArgList, Form, Slot};
pub(crate) use attribute::checked_rotation;
pub use attribute::{Attribute, AttributeKind, Key, PatternExpr, ValuesExpr};
pub(crate) use description::{Description, End};
pub(crate) use layout::Layouts;
pub(crate) use reference::Reference;
pub use reference::reference;
pub(crate) use source::{BuildLog, Passing};
pub use source::{Input, Source};
pub(crate) use span::{Loan, Span};
pub use strided::{Nesting, Strided};
pub(crate) use touches::Touches;
pub(crate) use variation::{Conversion, Edit, Placement, Reversal, Rewrite, Sharing, Variation};
