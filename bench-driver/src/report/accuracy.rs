//! How the reports word a case's error, its weaknesses, and a change in its output.

use opbench_runtime::protocol::{Distance, OutputChange};

use super::grid::Cell;
use super::text::Tone;
use crate::base::join;
use crate::results::{Check, Record, Status};

/// An error of the whole output up to these is what rounding does to a kernel of full precision.
const TRIVIAL_NORM: f64 = 1e-5;
const TRIVIAL_NORM_IN_F64: f64 = 1e-12;

/// The case's error, unless it is trivial.
pub(super) fn notable_error(record: &Record) -> Option<&Distance> {
    let has = |dtypes: &[&str]| {
        let mut tensors = record.inputs.values().chain(record.outputs.values());
        tensors.any(|tensor| dtypes.contains(&&tensor.dtype[..]))
    };
    let is_f64 = has(&["f64", "complex128"]) && !has(&["f16", "bf16", "f32", "complex64"]);
    let trivial = if is_f64 { TRIVIAL_NORM_IN_F64 } else { TRIVIAL_NORM };
    record.error.as_ref().filter(|error| error.norm.is_none_or(|norm| norm > trivial))
}

/// Two digits and an exponent.
pub(super) fn error_text(value: Option<f64>) -> String {
    value.map_or("inf".into(), |value| format!("{value:.1e}"))
}

pub(super) fn ulps_text(ulps: f64) -> String {
    if ulps < 1000.0 { format!("{ulps:.1}") } else { error_text(Some(ulps)) }
}

/// The causes, such as `large, ties`.
pub(super) fn weaknesses(record: &Record) -> String {
    join(record.fragile.iter().map(|it| it.cause), ", ")
}

pub(super) fn check_cell(record: &Record) -> Option<Cell> {
    match (record.check, record.status) {
        (Check::Failed, _) => Some(Cell::new("WRONG", Tone::Bad)),
        (_, Status::Failed) => Some(Cell::new("ERROR", Tone::Bad)),
        _ if !record.fragile.is_empty() => {
            let more = if record.fragile.len() > 1 { "+" } else { "" };
            Some(Cell::new(format!("FRAGILE {}{more}", record.fragile[0].cause), Tone::Doubtful))
        }
        (Check::Passed, _) => Some(Cell::new("ok", Tone::Good)),
        (Check::None, _) => None,
    }
}

/// How far the output has moved from the other build's, if at all.
pub(super) fn output_cell(record: &Record) -> Option<Cell> {
    match record.output_change.as_ref()? {
        OutputChange { mismatch: Some(_), norm: None, .. } => Some(Cell::new("DIFFERS", Tone::Bad)),
        OutputChange { mismatch: Some(_), norm, .. } => {
            Some(Cell::new(format!("DIFFERS {}", error_text(*norm)), Tone::Bad))
        }
        OutputChange { norm, .. } => {
            let norm = norm.filter(|&norm| norm > 0.0)?;
            Some(Cell::new(format!("output moved {norm:.1e}"), Tone::Faint))
        }
    }
}
