//! Calling a reference on a case's inputs.

use std::any::Any;
use std::cell::RefCell;

use super::builder::ArgumentBuilder;
use crate::base::{Attempt, Context, Result, ensure, guarded, invalid};
use crate::input::{Form, Reference, Slot, Source, Variation};
use crate::params::Config;
use crate::registry::{NamedReference, Role};
use crate::tensor::Data;

/// A reference may always use this much memory, however small the case.
const LEAST_BYTES: u128 = 64 << 20;

/// A reference with its arguments built.
pub(crate) struct ReferenceCall {
    reference: Box<dyn Reference>,
    values: Vec<Box<dyn Any>>,
    label: String,
    /// The parameters that it takes.
    pub(crate) params: Vec<&'static str>,
}

/// What a reference is called on.
#[derive(Clone, Copy)]
pub(crate) struct ReferenceInputs<'a> {
    /// Of the function that names the reference.
    pub(crate) owner: &'a ArgumentBuilder,
    /// Of the case that is checked. The reference gets the values that this one got.
    pub(crate) checked: &'a ArgumentBuilder,
    pub(crate) variation: Variation<'a>,
    /// For the parameters that the reference takes.
    pub(crate) config: &'a Config,
}

impl<'a> ReferenceInputs<'a> {
    pub(crate) fn new(
        owner: &'a ArgumentBuilder,
        checked: &'a ArgumentBuilder,
        variation: Variation<'a>,
    ) -> Self {
        Self { owner, checked, variation, config: &owner.case.config }
    }
}

impl ReferenceCall {
    /// The first of the owner's references whose inputs fit in about the memory that the case takes.
    pub(crate) fn first_that_fits(on: ReferenceInputs<'_>) -> Result<Self> {
        let inputs = Vec::from_iter(on.owner.inputs().map(|arg| arg.name));
        let mut call = Err(invalid!("there is no reference"));
        for named in on.owner.case.function.references {
            call = call.or_else(|_| Self::new(named, &inputs, on));
        }
        call
    }

    pub(crate) fn new(
        named: &NamedReference,
        inputs: &[&'static str],
        on: ReferenceInputs<'_>,
    ) -> Result<Self> {
        let ReferenceInputs { owner: builder, checked, variation, config } = on;
        let reference = (named.make)();
        let forms = reference.forms();
        let label = format!("the reference `{}`", named.name);
        let names = argument_names(named, &forms, builder, inputs).context(&label)?;
        let mut values = Vec::new();
        let mut params = Vec::new();
        for (name, form) in names.into_iter().zip(&forms) {
            ensure!(
                form.writable.is_none() && !form.on_gpu,
                "{label} must take `{name}` on the host, and not as mutable"
            );
            let value = match builder.inputs().find(|arg| arg.name == name) {
                Some(arg) => {
                    // The limit is for the dense form of a sparse input, which can be far larger than the case.
                    let least = LEAST_BYTES.max(arg.description.bytes(form.dtype)?);
                    (form.build)(&Source {
                        drawn_as: checked.drawn_type(name).or(builder.drawn_type(name)),
                        // The owner's own conversions have no bearing on the case that is checked.
                        variation: Variation {
                            conversions: variation.conversions.or(Some(&checked.case.conversions)),
                            ..variation
                        },
                        passing: None,
                        position: None,
                        most_bytes: least.max(4 * u128::from(checked.bytes())),
                        ..builder.source(arg, 0, variation, &RefCell::default())
                    })
                }
                None => {
                    params.push(name);
                    form.build_param(name, config)
                }
            };
            values.push(value.context(format_args!("{label} cannot take `{name}`"))?);
        }
        Ok(Self { reference, values, label, params })
    }

    pub(crate) fn call(self) -> Attempt<Data> {
        let Self { reference, values, label, .. } = self;
        let call = move || {
            let result = reference.call(values.iter().map(|it| Slot::Shared(&**it)).collect())?;
            drop(values);
            result.to_data()
        };
        guarded(call).map_err(|failure| failure.context(&label))
    }
}

/// Unless they are listed, a reference takes the inputs in order, and none or all of the parameters.
fn argument_names(
    named: &NamedReference,
    forms: &[Form],
    builder: &ArgumentBuilder,
    inputs: &[&'static str],
) -> Result<Vec<&'static str>> {
    if let Some(names) = named.args {
        let [wanted, listed] = [forms.len(), names.len()];
        ensure!(wanted == listed, "it has {wanted} arguments, and {listed} are listed");
        return Ok(names.to_vec());
    }
    let params = builder.args.iter().filter(|arg| matches!(arg.role, Role::Param));
    let is_shared = |name: &&str| builder.case.tuned.value(name).is_none();
    let params = Vec::from_iter(params.map(|arg| arg.name).filter(is_shared));
    let taken = forms.iter().filter(|form| form.is_param()).count();
    ensure!(
        forms.len() - taken == inputs.len() && (taken == 0 || taken == params.len()),
        "it must take the inputs {inputs:?} and none or all of the parameters {params:?}; or list what it takes, as in `{}(x, n)`",
        named.name
    );
    let [mut inputs, mut params] = [inputs.iter(), params.iter()];
    let next_name = |form: &Form| if form.is_param() { params.next() } else { inputs.next() };
    Ok(forms.iter().filter_map(next_name).copied().collect())
}
