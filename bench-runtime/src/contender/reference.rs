//! Calling a reference on a case's inputs.

use std::any::Any;
use std::cell::RefCell;

use super::builder::ArgumentBuilder;
use crate::base::{Attempt, Context, Result, ensure, guarded, invalid};
use crate::input::{Form, Reference, Slot, Source, Variation};
use crate::registry::{NamedReference, Role};
use crate::tensor::Data;

/// A reference may always use this much memory, however small the case.
const LEAST_BYTES: u128 = 64 << 20;

/// A reference with its arguments built.
pub(crate) struct ReferenceCall {
    reference: Box<dyn Reference>,
    values: Vec<Box<dyn Any>>,
    label: String,
}

impl ReferenceCall {
    /// The first of the case's references whose inputs fit in about the memory that the case takes.
    pub(crate) fn first_that_fits(
        builder: &ArgumentBuilder,
        variation: Variation<'_>,
        case_bytes: u64,
    ) -> Result<Self> {
        let inputs = Vec::from_iter(builder.inputs().map(|arg| arg.name));
        let mut call = Err(invalid!("there is no reference"));
        for named in builder.case.function.references {
            call = call.or_else(|_| Self::new(named, builder, &inputs, variation, case_bytes));
        }
        call
    }

    pub(crate) fn new(
        named: &NamedReference,
        builder: &ArgumentBuilder,
        inputs: &[&'static str],
        variation: Variation<'_>,
        case_bytes: u64,
    ) -> Result<Self> {
        let reference = (named.make)();
        let forms = reference.forms();
        let label = format!("the reference `{}`", named.name);
        let names = argument_names(named, &forms, builder, inputs).context(&label)?;
        let mut values = Vec::new();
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
                        drawn_as: arg.form.dtype,
                        most_bytes: least.max(4 * u128::from(case_bytes)),
                        ..builder.source(arg, 0, variation, &RefCell::default())
                    })
                }
                None => form.build_param(name, &builder.case.config),
            };
            values.push(value.context(format_args!("{label} cannot take `{name}`"))?);
        }
        Ok(Self { reference, values, label })
    }

    pub(crate) fn call(self) -> Attempt<Data> {
        let slots = self.values.iter().map(|value| Slot::Shared(&**value)).collect();
        guarded(|| self.reference.call(slots)).map_err(|failure| failure.context(&self.label))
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
    let params = Vec::from_iter(params.map(|arg| arg.name));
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
