//! Rivals that take an input in another float type.

use opbench_kernels::DType;

use super::case::Case;
use crate::input::Conversion;

/// An input's values are drawn in the type in which the first of the group takes it. The others get them rounded.
pub(super) fn add_conversions(group: &mut [Case]) {
    let mut drawn: Vec<(&str, DType)> = Vec::new();
    for case in group {
        case.conversions.clear();
        let inputs = case.function.args.iter().zip(case.variant.forms);
        for (arg, form) in inputs.filter(|(arg, _)| arg.role.is_input()) {
            let Some(to) = form.dtype else { continue };
            match drawn.iter().find(|(name, _)| *name == arg.name) {
                Some(&(_, from)) if from != to && Conversion::is_possible(from, to) => {
                    case.conversions.push(Conversion { input: arg.name, from, to });
                }
                Some(_) => {}
                None => drawn.push((arg.name, to)),
            }
        }
    }
}
