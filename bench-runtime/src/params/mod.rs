//! Parameters: their values, expressions over them, and the lists and spaces of configs.

mod config;
mod convert;
mod distribution;
mod expr;
mod fuzzer;
pub(crate) mod listed;
mod lists;
mod operators;
mod spelling;
mod table;
mod term;
mod tuning;
mod value;

pub use config::Config;
pub use convert::FromValue;
pub use distribution::Distribution;
pub use expr::Expr;
pub(crate) use expr::{KnownInput, Scope};
pub(crate) use fuzzer::Rejections;
pub use fuzzer::{Constraint, FuzzedParam, Fuzzer, Sample};
pub use lists::Configs;
pub use operators::{Binary, Unary};
pub(crate) use spelling::{split_config, split_list};
pub use table::{Axis, Column, values_of};
pub(crate) use term::{Expansion, Override, Term};
pub use tuning::Tuning;
pub use value::{Device, Value, kind};
