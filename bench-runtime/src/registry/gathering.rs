//! From what is registered to the list of functions: each rival is merged with its op's module, and lists
//! that have tags of their own are parted. After this, every function is as if it had been written in full.

use std::sync::LazyLock;

use opbench_kernels::DType;

use super::function::{Argument, Function, Role};
use crate::base::{sort_by_key, unique};

/// Each registered function's `position` makes room for this many that come from it.
const ROOM: usize = 1 << 16;

/// Every function, in source order, which is the same in each process of one build.
pub(crate) fn functions() -> &'static [&'static Function] {
    static ALL: LazyLock<Vec<&Function>> =
        LazyLock::new(|| {
            let mut all: Vec<&Function> = Vec::new();
            for registered in inventory::iter::<Function> {
                let parts = merged(registered).into_iter().flat_map(parted_by_tags).enumerate();
                let position = |at| registered.position * ROOM + at;
                all.extend(parts.map(|(at, it)| {
                    &*Box::leak(Box::new(Function { position: position(at), ..it }))
                }));
            }
            sort_by_key(&mut all, |it| (it.location, it.position, it.op, it.name));
            all
        });
    &ALL
}

/// The function with each of its module's templates that is for it.
fn merged(function: &Function) -> Vec<Function> {
    let Some(module) = function.module else { return vec![*function] };
    let templates = if function.inherits_configs { module.lists } else { module.bases };
    let dtype = function.dtype.or_else(|| nearest_type(function, templates));
    let suiting = templates.iter().filter(|it| it.dtype.is_none() || it.dtype == dtype);
    suiting.map(|template| Function { dtype, ..with_template(function, template) }).collect()
}

/// The type at which a rival that is not generic joins: that of its first tensor that has one of the op's.
/// If none has, it is a rival in mixed precision at the op's first type.
fn nearest_type(function: &Function, templates: &[Function]) -> Option<DType> {
    let is_tensor = |arg: &Argument| templates[0].args.iter().any(|it| it.name == arg.name);
    let tensors = function.args.iter().zip(function.first_variant().forms);
    let mut dtypes = tensors.filter(|(arg, _)| is_tensor(arg)).filter_map(|(_, form)| form.dtype);
    dtypes.find(|&dtype| templates.iter().any(|it| it.dtype == Some(dtype))).or(templates[0].dtype)
}

/// The function's own keys replace the template's.
fn with_template(own: &Function, template: &'static Function) -> Function {
    fn or<T>(own: &'static [T], inherited: &'static [T]) -> &'static [T] {
        if own.is_empty() { inherited } else { own }
    }
    let described = |arg: &Argument| {
        let tensor = template.args.iter().find(|tensor| tensor.name == arg.name);
        *tensor.filter(|_| matches!(arg.role, Role::Param)).unwrap_or(arg)
    };
    Function {
        op: template.op,
        template: Some(template),
        tags: or(own.tags, template.tags),
        configs: if own.inherits_configs { template.configs } else { own.configs },
        samples: own.samples.or(template.samples),
        rotate: own.rotate.or(template.rotate),
        tolerance: own.tolerance.or(template.tolerance),
        compare: own.compare.or(template.compare),
        exempt: [own.exempt, template.exempt].concat().leak(),
        references: or(own.references, template.references),
        forward: own.forward.or(template.forward),
        flops: own.flops.or(template.flops),
        bytes: own.bytes.or(template.bytes),
        args: Vec::from_iter(own.args.iter().map(described)).leak(),
        ..*own
    }
}

fn parted_by_tags(function: Function) -> Vec<Function> {
    let part = |(tags, configs): (Vec<_>, _)| {
        let backward = function.forward.map(|_| "backward");
        let mut tags =
            unique(tags.into_iter().chain(function.tags.iter().copied()).chain(backward));
        tags.extend(tags.is_empty().then_some("short"));
        Function { tags: tags.leak(), configs, ..function }
    };
    function.configs.parted_by_tags().into_iter().map(part).collect()
}
