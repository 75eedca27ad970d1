//! Checking a backward pass against differences of its forward function.
//!
//! For a random direction `v` and the cotangent `c`, a right gradient `g` has `g . v = c . df(v)`.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use opbench_kernels::{Complex64, DType, Scalar};
use rand::RngExt;

use crate::base::{Attempt, Cause, Context, Result, Seed, bail, ensure};
use crate::check::Positions;
use crate::contender::{
    Answer, ArgumentBuilder, DescribedArgument, ReferenceCall, ReferenceInputs,
};
use crate::input::Variation;
use crate::registry::NamedReference;
use crate::tensor::{Array, Flavor, Part};

const DIRECTIONS: u64 = 2;
/// Relative to each value, so that none crosses zero, where functions such as ReLU have a kink.
const STEP: f64 = 1e-6;
/// How far the forward function's results may be off through rounding.
const ROUNDING: f64 = 1e-14;

pub(super) fn check(
    function: &NamedReference,
    builder: &ArgumentBuilder,
    answer: &Answer,
    flavor: Flavor,
) -> Attempt<()> {
    let mut inputs = Vec::from_iter(builder.inputs());
    let Some(last) = inputs.pop() else {
        bail!("a backward pass takes the cotangent as its last input")
    };
    ensure!(!answer.data.0.is_empty(), "a backward pass must give at least one gradient");
    let names = Vec::from_iter(inputs.iter().map(|arg| arg.name));
    let cotangent = only(builder.parts(last, Variation { flavor, ..Variation::TIMED })?)?;
    let variation = Variation { flavor, ..Variation::TIMED };
    let forward = Forward { function, builder, inputs: &names, cotangent, variation };
    let still = forward.weighted(None)?;
    for (at, gradient) in answer.data.0.iter().enumerate() {
        let name = answer.names.get(at).and_then(|out| out.strip_prefix("grad_"));
        let input = inputs.iter().find(|arg| Some(arg.name) == name).or(inputs.get(at));
        let Some(input) = input else {
            bail!("there are more gradients than the inputs {names:?}")
        };
        let bounds = builder.case.function.tolerance.bounds(gradient.dtype(), 1)?;
        let rtol = bounds.rtol.max(bounds.norm_rtol.unwrap_or(0.0));
        for round in 0..DIRECTIONS {
            let direction = Direction { input, round };
            let (got, size) = direction.times(gradient.values(), &forward)?;
            let (expected, noise) = forward.slope(direction, &still)?;
            let allowed = bounds.atol + noise + 4.0 * rtol.max(1e-7) * size.max(expected.norm());
            if !got.is_finite() || (got - expected).norm() > allowed {
                let [got, expected] = [got, expected].map(|value| {
                    if value.im == 0.0 { Scalar::Real(value.re) } else { Scalar::Complex(value) }
                });
                let input = input.name;
                return Err(Cause::WrongAnswer.with(format!(
                    "the gradient of `{input}` is wrong: along a random direction it gives {got}, and differences of the forward function give {expected} (tolerance {allowed:.1e})"
                )));
            }
        }
    }
    Ok(())
}

fn only(mut parts: Vec<Part>) -> Result<Part> {
    ensure!(
        parts.len() == 1,
        "the forward function's result and the cotangent must be one tensor each"
    );
    Ok(parts.remove(0))
}

/// A random change to the values of one input.
#[derive(Clone, Copy)]
struct Direction<'a> {
    input: &'a DescribedArgument,
    round: u64,
}

impl Direction<'_> {
    /// Replaces each value by `change(value, its element of this direction)`.
    fn apply(self, values: &mut Array, seed: Seed, change: impl Fn(Complex64, f64) -> Complex64) {
        let mut random = seed.with_text("direction").with(self.round).random();
        for at in 0..values.len() {
            let value = values.get(at).to_complex();
            // A power of two times a few bits is exact in every type. Padding holds NaN.
            let size = if value.is_finite() { value.l1_norm().log2().floor().exp2() } else { 1.0 };
            let along = size * (f64::from(random.random_range(-32..32)) + 0.5) / 32.0;
            values.set(at, Scalar::Complex(change(value, along)));
        }
    }

    /// The product with a gradient, and the size of its terms.
    fn times(self, gradient: &Array, forward: &Forward<'_>) -> Result<(Complex64, f64)> {
        let drawn = RefCell::new(Vec::new());
        let adjust = |_: &str, values: &mut Array, seed| {
            self.apply(values, seed, |_, along| along.into());
            drawn.replace(vec![Part::Dense(values.clone())]);
        };
        // Building the argument puts the direction in the order of its stored values, as the gradient is.
        let variation = Variation { adjust: Some(&adjust), ..forward.variation };
        let stored = forward.builder.parts(self.input, variation)?;
        let len = |parts: &[Part]| parts.iter().map(|part| part.values().len()).sum::<usize>();
        let [got, wanted] = [gradient.len(), len(&stored)];
        // The gradient of a broadcast input may also be summed down to the drawn shape.
        let parts = if got == wanted { &stored } else { &*drawn.borrow() };
        let name = self.input.name;
        ensure!(len(parts) == got, "the gradient of `{name}` has {got} values, not {wanted}");
        let (mut sum, mut squares) = (Complex64::ZERO, 0.0);
        let steps = parts.iter().map(Part::values).flat_map(elements);
        for term in steps.zip(elements(gradient)).map(|(step, slope)| step * slope) {
            sum += term;
            squares += term.norm_sqr();
        }
        Ok((sum, squares.sqrt()))
    }
}

fn elements(array: &Array) -> impl Iterator<Item = Complex64> {
    (0..array.len()).map(|at| array.get(at).to_complex())
}

struct Forward<'a> {
    function: &'a NamedReference,
    builder: &'a ArgumentBuilder,
    inputs: &'a [&'static str],
    cotangent: Part,
    variation: Variation<'a>,
}

impl Forward<'_> {
    /// The slope of `cotangent . forward` along the direction, and a bound on its error.
    fn slope(&self, direction: Direction<'_>, still: &Array) -> Attempt<(Complex64, f64)> {
        let above = self.weighted(Some((direction, STEP)))?;
        let below = self.weighted(Some((direction, -STEP)))?;
        let keeps_shape = above.len() == still.len() && below.len() == still.len();
        ensure!(keeps_shape, "the forward function's shape depends on the values");
        let (mut rise, mut squares, mut bends) = (Complex64::ZERO, 0.0, 0.0);
        for ((above, below), still) in elements(&above).zip(elements(&below)).zip(elements(still)) {
            rise += above - below;
            squares += still.norm_sqr();
            // Where a step crosses a kink, as at a tie in a maximum, this is the size of the error.
            bends += (above + below - 2.0 * still).norm_sqr();
        }
        ensure!(rise.is_finite(), "the forward function gives {rise}, so it has no gradient here");
        Ok((rise / (2.0 * STEP), (ROUNDING * squares.sqrt() + 2.0 * bends.sqrt()) / STEP))
    }

    /// Each element of the result times that of the cotangent, after a step if one is given.
    fn weighted(&self, step: Option<(Direction<'_>, f64)>) -> Attempt<Array> {
        let output = self.call(step)?;
        let (stored, weights) = (output.values(), self.cotangent.values());
        // A sparse result's cotangent may be given for its stored values alone.
        let is_bare = self.cotangent.shape().len() == 1 && output.shape().len() > 1;
        let (mut products, weights) = if is_bare && stored.len() == weights.len() {
            (stored.clone(), Cow::Borrowed(weights))
        } else {
            let positions = Positions::new(&self.cotangent, &output)
                .context("the cotangent does not fit the forward function's result")?;
            (positions.project(&output)?.into_owned(), positions.project(&self.cotangent)?)
        };
        if weights.dtype.is_complex() {
            products = products.converted(DType::C128);
        }
        for (at, weight) in elements(&weights).enumerate() {
            products.set(at, Scalar::Complex(weight * products.get(at).to_complex()));
        }
        Ok(products)
    }

    fn call(&self, step: Option<(Direction<'_>, f64)>) -> Attempt<Part> {
        let is_double = |dtype| matches!(dtype, DType::F64 | DType::C128);
        let takes_doubles = Cell::new(true);
        let adjust = |name: &str, values: &mut Array, seed| {
            if let Some((direction, step)) = step.filter(|(it, _)| it.input.name == name) {
                direction.apply(values, seed, |value, along| value + step * along);
                takes_doubles.set(is_double(values.dtype));
            }
        };
        let Self { function, builder, inputs, .. } = *self;
        let variation = Variation { adjust: Some(&adjust), ..self.variation };
        let call = ReferenceCall::new(
            function,
            inputs,
            ReferenceInputs::new(builder, builder, variation),
        )?;
        let output = only(call.call()?.0)?;
        ensure!(
            is_double(output.dtype()) && takes_doubles.get(),
            "`{}` must take and return f64 or Complex64, for its differences to be precise",
            function.name
        );
        Ok(output)
    }
}
