//! What `#[op_bench]` registers: constant descriptions of functions, collected at start-up.

#![expect(missing_docs, reason = "only generated code names these")]

use opbench_kernels::DType;

use super::batch::{Bound, SlotSets};
use super::weakness::Weakness;
use crate::base::{Context, Result};
use crate::check::{Comparer, Tolerance};
use crate::input::{Attribute, AttributeKind, Description, Form, Reference};
use crate::measure::process::distance_from_entry;
use crate::params::{Config, Configs, Device, Expr, Scope, Tuning, Value};
use crate::tensor::BlockType;

/// One `#[op_bench]` attribute on one function, at one element type.
#[derive(Clone, Copy)]
pub struct Function {
    pub op: &'static str,
    pub name: &'static str,
    /// The file, line and column of the function's name, which its stacked attributes share.
    pub location: (&'static str, u32, u32),
    /// Tells apart the attributes and element types of one function.
    pub position: usize,
    /// The op that it joins.
    pub module: Option<&'static Module>,
    pub inherits_configs: bool,
    /// The part of `module` that it has been merged with.
    pub template: Option<&'static Function>,
    pub baseline: bool,
    pub tags: &'static [&'static str],
    pub configs: Configs,
    pub dtype: Option<DType>,
    pub samples: Option<usize>,
    pub rotate: Option<Expr>,
    pub tolerance: Tolerance,
    /// Replaces the comparison of elements within the tolerance.
    pub compare: Option<fn() -> Comparer>,
    /// The kinds of data that the function is not meant for.
    pub exempt: &'static [Weakness],
    /// The first whose inputs fit in memory gives the expected output.
    pub references: &'static [NamedReference],
    /// The function that this one is the backward pass of.
    pub forward: Option<NamedReference>,
    pub flops: Option<Expr>,
    pub bytes: Option<Expr>,
    pub args: &'static [Argument],
    /// The products of axes that `tune` joins.
    pub tuning: &'static [Tuning],
    /// `None` stands for one that a `where` keeps from being compiled.
    pub variants: &'static [Option<Variant>],
}

/// What an op's module gives the functions that join it, as templates: functions that have no code, and whose
/// arguments are the op's tensors.
pub struct Module {
    /// All its lists, joined.
    pub configs: Configs,
    /// One for each attribute that has configs, at each of its element types.
    pub lists: &'static [Function],
    /// What those attributes share, at each element type. A rival with its own configs gets this.
    pub bases: &'static [Function],
}

#[derive(Clone, Copy)]
pub struct Argument {
    pub name: &'static str,
    pub role: Role,
}

#[derive(Clone, Copy)]
pub enum Role {
    Param,
    /// The back end: `&Gpu` or `&Host`.
    Context,
    Input(Attribute),
    Out(Attribute),
    /// Memory that is the function's own, and no part of its answer.
    Scratch(Attribute),
}

/// A function as it is compiled for one back end, one format, and one value of each const parameter.
pub struct Variant {
    /// The type of each argument.
    pub forms: &'static [Form],
    pub constants: &'static [(&'static str, i128)],
    /// The value of the parameter `format` that it is for, if the function has `formats`.
    pub format: Option<&'static str>,
    pub bind: fn(SlotSets<'_>) -> Bound<'_>,
}

#[derive(Clone, Copy)]
pub struct NamedReference {
    pub name: &'static str,
    /// The inputs and parameters to pass, if the attribute lists them.
    pub args: Option<&'static [&'static str]>,
    pub make: fn() -> Box<dyn Reference>,
}

inventory::collect!(Function);

pub const fn has_variant(mut variants: &[Option<Variant>]) -> bool {
    while let [None, rest @ ..] = variants {
        variants = rest;
    }
    !variants.is_empty()
}

impl Module {
    pub const fn configs(&self) -> Configs {
        self.configs
    }

    pub const fn has_type(&self, dtype: Option<DType>) -> bool {
        let mut bases = self.bases;
        while let [base, rest @ ..] = bases {
            match (base.dtype, dtype) {
                (Some(theirs), Some(ours)) if theirs as u8 != ours as u8 => bases = rest,
                _ => return true,
            }
        }
        false
    }
}

impl Function {
    /// Whether the two are attributes of one function.
    pub(crate) fn is_stacked_with(&self, other: &Self) -> bool {
        self.location == other.location && self.position != other.position
    }

    pub(crate) fn variants(&self) -> impl Iterator<Item = &'static Variant> + Clone + use<> {
        self.variants.iter().flatten()
    }

    /// For what all variants have in common.
    pub(crate) fn first_variant(&self) -> &'static Variant {
        self.variants().next().expect("the macro asserts that there is one")
    }

    /// Equal for cases whose references are sure to give one answer. `None` if there is no reference.
    pub(crate) fn reference_identity(&self) -> Option<usize> {
        let origin = self.template.filter(|it| std::ptr::eq(it.references, self.references));
        (!self.references.is_empty()).then_some(std::ptr::from_ref(origin.unwrap_or(self)).addr())
    }

    /// The op's tensors and then the other arguments, so that each comes after those that its attribute names.
    /// With each is its position among the arguments, unless the function does not take it.
    pub(crate) fn in_described_order(&self) -> Vec<(&'static Argument, Option<usize>)> {
        let tensors = self.template.map_or(&[][..], |template| template.args);
        let of_op = tensors.iter().map(|tensor| {
            let at = self.args.iter().position(|arg| arg.name == tensor.name);
            (at.map_or(tensor, |at| &self.args[at]), at)
        });
        let own = self.args.iter().enumerate().map(|(at, arg)| (arg, Some(at)));
        of_op.chain(own.filter(|(arg, _)| tensors.iter().all(|it| it.name != arg.name))).collect()
    }

    /// What the attribute of one of its op's tensors declares.
    pub(crate) fn tolerance_of(&self, name: &str) -> Option<Tolerance> {
        let of_op = self.template.map_or(&[][..], |template| template.args);
        let attribute =
            self.args.iter().chain(of_op).find(|arg| arg.name == name)?.role.attribute()?;
        Some(attribute.tolerance).filter(|it| *it != Tolerance::DEFAULT)
    }

    /// The names of the axes of `tune`, some perhaps twice.
    pub(crate) fn axes(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.tuning.iter().flat_map(|it| it.axes.terms()).flat_map(|term| term.names)
    }

    /// Whether it has arguments that tie it to a device.
    pub(crate) fn takes_tensors(&self) -> bool {
        self.args.iter().any(|arg| !matches!(arg.role, Role::Param))
    }

    pub(crate) fn place(&self) -> String {
        format!("{}:{}", self.location.0, self.location.1)
    }
}

impl Role {
    pub(crate) fn is_file(&self) -> bool {
        matches!(self, Self::Input(attribute) if attribute.kind == AttributeKind::File)
    }

    pub(crate) fn is_input(&self) -> bool {
        matches!(self, Self::Input(_))
    }

    pub(crate) fn is_tensor(&self) -> bool {
        self.attribute().is_some()
    }

    pub(crate) fn attribute(&self) -> Option<&Attribute> {
        match self {
            Self::Input(attribute) | Self::Out(attribute) | Self::Scratch(attribute) => {
                Some(attribute)
            }
            Self::Param | Self::Context => None,
        }
    }

    pub(crate) fn is_scratch(&self) -> bool {
        matches!(self, Self::Scratch(_))
    }

    /// Whether it starts as poison.
    pub(crate) fn is_poisoned(&self) -> bool {
        self.is_out() || self.is_scratch()
    }

    pub(crate) fn is_out(&self) -> bool {
        matches!(self, Self::Out(_))
    }
}

impl Argument {
    pub(crate) fn declared_draws(&self, scope: &Scope<'_>) -> Result<Option<usize>> {
        let Role::Input(attribute) = &self.role else { return Ok(None) };
        attribute.draws(scope).context(format_args!("`{}`", self.name))
    }

    pub(crate) fn describe(&self, scope: &Scope<'_>) -> Result<Description> {
        match &self.role {
            Role::Context => Ok(Description::Context),
            Role::Param => scope.config.get(self.name).map(Description::Param),
            Role::Input(attribute) | Role::Out(attribute) | Role::Scratch(attribute) => {
                attribute.describe(scope, self.name).context(format_args!("`{}`", self.name))
            }
        }
    }
}

impl Variant {
    /// Whether the parameter's value is compiled in.
    pub(crate) fn fixes(&self, name: &str) -> bool {
        self.constants.iter().any(|it| it.0 == name) || (name == "format" && self.format.is_some())
    }

    /// Whether it is compiled for these values, as far as they bear on that.
    pub(crate) fn suits(&self, params: &Config) -> bool {
        let format = self.format.zip(params.find("format"));
        format.is_none_or(|(ours, asked)| *asked == ours.into())
            && !params.find("format").is_some_and(|asked| self.has_other_blocks_than(asked))
            && self.constants.iter().all(|&(name, compiled)| match params.find(name) {
                Some(&Value::Bool(value)) => i128::from(value) == compiled,
                other => other.is_none_or(|value| value.as_int() == Some(compiled)),
            })
    }

    /// A function without `formats` must not be timed under the name of another of GGUF's types than its own. That
    /// is its narrowest, since activations may be packed too.
    fn has_other_blocks_than(&self, format: &Value) -> bool {
        let Value::Str(format) = format else { return false };
        let packed = self
            .forms
            .iter()
            .filter(|it| it.holds_blocks && self.format.is_none() && BlockType::is_known(format));
        let types = packed.filter_map(|it| it.packing?.gguf_type());
        types.min_by_key(|it| 256 * it.bytes / it.values).is_some_and(|it| it.name != &**format)
    }

    /// Whether the function returns the closure that is timed. With no arguments, binding calls nothing.
    pub(crate) fn sets_up(&self) -> bool {
        (self.bind)(SlotSets(Vec::new())).is_ok_and(|batch| batch.is_set_up())
    }

    /// Where the code starts that makes its calls, and that builds any argument of a user's type. Such an
    /// argument can hold functions.
    pub(crate) fn entry_points(&self) -> Vec<i64> {
        let own_types = self.forms.iter().filter(|form| form.dtype.is_none());
        let addresses = own_types.map(|form| form.build as usize).chain([self.bind as usize]);
        addresses.filter_map(distance_from_entry).collect()
    }

    /// Where its arguments live.
    pub(crate) fn device(&self) -> Device {
        if self.forms.iter().any(|form| form.on_gpu) { Device::Cuda } else { Device::Cpu }
    }
}
