//! Which element type's groups a function belongs to.

use std::collections::HashMap;
use std::sync::LazyLock;

use opbench_kernels::DType;

use super::key::CaseKey;
use crate::base::{sorted, unique};
use crate::registry::{Function, Role, functions};

/// The value of `dtype` in the configs of the function at this position. A function with no `types` has
/// one too if it takes the same tensors as a generic rival does at that type.
pub(crate) fn group_dtype(index: usize) -> Option<DType> {
    static ALL: LazyLock<Vec<Option<DType>>> = LazyLock::new(|| {
        let mut generic = HashMap::<_, Vec<&Function>>::new();
        for function in functions().iter().filter(|function| function.dtype.is_some()) {
            generic.entry(function.op).or_default().push(function);
        }
        let dtype = |it: &&Function| it.dtype.or_else(|| adopted(it, generic.get(it.op)?));
        functions().iter().map(dtype).collect()
    });
    ALL[index]
}

fn adopted(function: &Function, generic: &[&Function]) -> Option<DType> {
    let lists = |it: &Function| {
        Vec::from_iter(it.configs.terms().into_iter().map(|it| sorted(it.names.into_iter())))
    };
    let ours = lists(function);
    let rivals = generic.iter().filter(|rival| lists(rival).iter().any(|list| ours.contains(list)));
    // Inputs decide. Outputs do only where the inputs fit several types, since a result may be wider.
    let fitting = |counts: fn(&Role) -> bool| {
        unique(
            rivals
                .clone()
                .filter(|it| takes_the_same(function, it, counts))
                .filter_map(|it| it.dtype),
        )
    };
    let by_inputs = fitting(Role::is_input);
    let dtypes =
        if by_inputs.len() == 1 { by_inputs } else { fitting(|it| it.is_input() || it.is_out()) };
    let [dtype] = dtypes[..] else { return None };
    // Two functions with one name would get one id.
    let is_taken = generic.iter().any(|it| it.name == function.name && it.dtype == Some(dtype));
    (!is_taken).then_some(dtype)
}

/// Whether the two have tensors in common, by name, and each has the same element type in both.
fn takes_the_same(ours: &Function, theirs: &Function, counts: fn(&Role) -> bool) -> bool {
    let tensors = |function: &Function| {
        let args = function.args.iter().zip(function.first_variant().forms);
        Vec::from_iter(
            args.filter(|(arg, _)| counts(&arg.role))
                .filter_map(|(arg, form)| Some((arg.name, form.dtype?))),
        )
    };
    let theirs = tensors(theirs);
    let agrees = |(name, dtype)| theirs.iter().find(|it| it.0 == name).map(|it| it.1 == dtype);
    tensors(ours).into_iter().filter_map(agrees).reduce(|all, one| all && one) == Some(true)
}

/// The `dtype` that this key lacks, if it names a function with no `types` that has joined that type's groups.
pub fn adopted_dtype(key: &CaseKey) -> Option<DType> {
    let ours = sorted(key.params.iter().map(|(name, _)| &name[..]));
    let is_it = |function: &Function| {
        (function.op, function.name) == (&key.op[..], key.function())
            && function.dtype.is_none()
            && function.configs.terms().into_iter().any(|it| sorted(it.names.into_iter()) == ours)
    };
    functions().iter().position(|it| is_it(it)).and_then(group_dtype)
}

/// Whether some config of this op has the parameter. `None` if there is no such op.
pub fn has_parameter(op: &str, name: &str) -> Option<bool> {
    let of_op = functions().iter().filter(|it| it.op == op);
    of_op
        .map(|it| it.configs.terms().iter().any(|term| term.names.contains(&name)))
        .reduce(|a, b| a || b)
}
