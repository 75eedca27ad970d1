//! Rivals that take an input in another float type, or pack a tensor.

use opbench_kernels::DType;

use super::case::Case;
use crate::input::{Conversion, Form};

/// An input's values are drawn in the type in which the first of the group takes it. The others get them rounded.
pub(super) fn add_conversions(group: &mut [Case]) {
    let mut drawn: Vec<(&str, DType)> = Vec::new();
    for case in group {
        case.conversions.clear();
        for (arg, &Form { dtype, packing, .. }) in case.function.args.iter().zip(case.variant.forms)
        {
            let Some(to) = dtype else { continue };
            let known = drawn.iter().find(|(name, _)| *name == arg.name).map(|&(_, from)| from);
            if arg.role.is_input() && known.is_none() {
                drawn.push((arg.name, to));
            }
            let from =
                known.filter(|&from| arg.role.is_input() && Conversion::is_possible(from, to));
            let conversion = Conversion { input: arg.name, from: from.unwrap_or(to), to, packing };
            case.conversions
                .extend((conversion.from != to || packing.is_some()).then_some(conversion));
        }
    }
}
