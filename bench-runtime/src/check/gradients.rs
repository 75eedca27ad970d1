//! A derivative's Jacobian against differences of the dense op.
//!
//! Each argument has a Jacobian of its own, with a row for each element of the result and a column for each
//! stored value.

use opbench_kernels::{Complex64, DType, Scalar};

use super::align::{Positions, wide, widened};
use super::compare::Judge;
use super::dense_function::DenseFunction;
use super::tolerance::coarsest;
use crate::base::{Context, Result, ensure};
use crate::tensor::{Array, Data, Part};

const MOST_ENTRIES: usize = 1 << 24;
/// The step of the differences, relative to the value. It balances rounding against truncation.
const STEP: f64 = 1.0 / 1024.0;
/// How far an f64 result may be off through rounding, relative to the largest of its elements.
const ROUNDING: f64 = 16.0 * f64::EPSILON;

type Derivative<'a> = &'a mut dyn FnMut(Data) -> Result<Data>;

pub(super) fn forward(op: &DenseFunction<'_>, args: &Data, jvp: Derivative<'_>) -> Result<()> {
    let point = BasePoint::new(op, args)?;
    let result = Part::Dense(point.result.clone());
    for &arg in &point.chosen {
        let (mut jacobian, columns) = (None, args.0[arg].values().len());
        let weight = weight(args.0[arg].dtype());
        for column in 0..columns {
            let tangents = args.0.iter().map(|part| zeros_like(part.values()).map(Part::Dense));
            let mut tangents = Data(tangents.collect::<Result<_>>()?);
            tangents.0[arg].values_mut().set(column, Scalar::Complex(weight));
            let tangent = jvp(tangents).and_then(only).context("the JVP")?;
            let positions = Positions::new(&tangent, &result).context("the JVP")?;
            let tangent = positions.project(&tangent)?;
            let jacobian = point.allocated(&mut jacobian, arg, tangent.dtype)?;
            (0..tangent.len()).for_each(|at| jacobian.set(at * columns + column, tangent.get(at)));
        }
        point.compare(arg, "forward", jacobian, weight, false)?;
    }
    Ok(())
}

pub(super) fn reverse(op: &DenseFunction<'_>, args: &Data, vjp: Derivative<'_>) -> Result<()> {
    let point = BasePoint::new(op, args)?;
    let (mut jacobians, weight) = (vec![None; point.chosen.len()], weight(point.result.dtype));
    for row in 0..point.result.len() {
        let mut cotangent = zeros_like(&point.result)?;
        cotangent.set(row, Scalar::Complex(weight));
        let gradients = vjp(Part::Dense(cotangent).into()).context("the VJP")?.0;
        let [got, all, chosen] = [gradients.len(), args.0.len(), point.chosen.len()];
        ensure!(
            got == all || got == chosen,
            "the VJP gives {got} gradients, but there are {all} arguments and the chosen ones are {:?}",
            point.chosen
        );
        for (at, (&arg, jacobian)) in point.chosen.iter().zip(&mut jacobians).enumerate() {
            let gradient = gradients[if got == chosen { at } else { arg }].values();
            let [len, columns] = [gradient.len(), args.0[arg].values().len()];
            ensure!(
                len == columns,
                "the gradient of argument {arg} has {len} values, not {columns}"
            );
            let jacobian = point.allocated(jacobian, arg, gradient.dtype)?;
            (0..columns).for_each(|at| jacobian.set(row * columns + at, gradient.get(at)));
        }
    }
    point.chosen.iter().zip(jacobians).try_for_each(|(&arg, jacobian)| {
        point.compare(arg, "reverse", jacobian, weight, !args.0[arg].dtype().is_complex())
    })
}

/// The one value of a tangent or cotangent that is not zero. With a real weight, a wrongly conjugated
/// gradient would pass.
fn weight(dtype: DType) -> Complex64 {
    Complex64::new(1.0, if dtype.is_complex() { 1.0 } else { 0.0 })
}

fn zeros_like(array: &Array) -> Result<Array> {
    Array::zeros(array.dtype, &array.shape)
}

fn only(mut data: Data) -> Result<Part> {
    ensure!(data.0.len() == 1, "a gradient check needs one result, not {}", data.0.len());
    Ok(data.0.remove(0))
}

/// The arguments at which the op is differentiated.
struct BasePoint<'a> {
    op: &'a DenseFunction<'a>,
    args: &'a Data,
    /// In rising order.
    chosen: Vec<usize>,
    result: Array,
}

impl<'a> BasePoint<'a> {
    fn new(op: &'a DenseFunction<'a>, args: &'a Data) -> Result<Self> {
        let floats = (0..args.0.len()).filter(|&arg| args.0[arg].dtype().epsilon().is_some());
        let mut chosen: Vec<_> = floats.collect();
        if let Some(asked) = &op.chosen {
            for arg in asked {
                ensure!(chosen.contains(arg), "argument {arg} is missing, or does not hold floats");
            }
            chosen.retain(|arg| asked.contains(arg));
        }
        ensure!(!chosen.is_empty(), "there is no argument to differentiate");
        let result = only(op.call(args.clone(), None)?)?.into_dense()?;
        let is_double = matches!(result.dtype, DType::F64 | DType::C128);
        ensure!(is_double, "the dense op must work in f64 or Complex64, for precise differences");
        for &arg in &chosen {
            let (rows, columns) = (result.len(), args.0[arg].values().len());
            ensure!(
                rows.saturating_mul(columns) <= MOST_ENTRIES,
                "the Jacobian of argument {arg} has {rows} x {columns} entries; use smaller arguments"
            );
        }
        Ok(Self { op, args, chosen, result })
    }

    /// A derivative's type is known only once it has been called.
    fn allocated<'j>(
        &self,
        jacobian: &'j mut Option<Array>,
        arg: usize,
        dtype: DType,
    ) -> Result<&'j mut Array> {
        let shape = [self.result.len(), self.args.0[arg].values().len()];
        match jacobian {
            Some(jacobian) => Ok(jacobian),
            None => Ok(jacobian.insert(Array::zeros(dtype, &shape)?)),
        }
    }

    fn compare(
        &self,
        arg: usize,
        mode: &str,
        actual: Option<Array>,
        weight: Complex64,
        is_real: bool,
    ) -> Result<()> {
        let Some(actual) = actual else { return Ok(()) };
        let is_complex = self.result.dtype.is_complex() && !is_real;
        let dtype = if is_complex { DType::C128 } else { wide(actual.dtype) };
        let (mut expected, columns) = (Array::zeros(dtype, &actual.shape)?, actual.shape[1]);
        for column in 0..columns {
            let (slopes, noise) = self.differences(arg, column)?;
            for (at, slope) in (column..).step_by(columns).zip(slopes) {
                let slope = if is_real { (weight * slope).re.into() } else { weight * slope };
                // A smaller gap is within the rounding error of the differences.
                let is_met = (actual.get(at).to_complex() - slope).norm() <= noise;
                expected.set(at, if is_met { actual.get(at) } else { Scalar::Complex(slope) });
            }
        }
        let input_dtype = coarsest(self.args.0.iter().map(Part::dtype));
        let scaled = if weight.im == 0.0 { "" } else { ", times 1+i" };
        Judge { input_dtype, ..Judge::plain(self.op.tolerance) }
            .compare_at(0, &Part::Dense(actual), &Part::Dense(expected))
            .context(format_args!(
                "the {mode} Jacobian of argument {arg} ([result element, stored value]{scaled})"
            ))
    }

    /// One column by central differences of the fourth order, and a bound on its rounding error.
    fn differences(&self, arg: usize, column: usize) -> Result<(Vec<Complex64>, f64)> {
        let mut args = Data(self.args.0.iter().cloned().map(widened).collect());
        let value = args.0[arg].values().get(column).to_complex();
        // Padding may hold anything.
        let size = Some(value.norm()).filter(|size| size.is_normal()).unwrap_or(1.0).max(STEP);
        let step = STEP * size.log2().floor().exp2();
        let (mut slopes, mut largest) = (vec![Complex64::ZERO; self.result.len()], 0.0_f64);
        for (steps, factor) in [(1.0, 8.0), (-1.0, -8.0), (2.0, -1.0), (-2.0, 1.0)] {
            args.0[arg].values_mut().set(column, Scalar::Complex(value + steps * step));
            let moved = only(self.op.call(args.clone(), None)?)?.into_dense()?;
            ensure!(moved.len() == slopes.len(), "the dense op's shape depends on the values");
            for (row, slope) in slopes.iter_mut().enumerate() {
                let [moved, still] = [&moved, &self.result].map(|at| at.get(row).to_complex());
                ensure!(moved.is_finite(), "the dense op gives {moved} near these arguments");
                *slope += (moved - still) * factor / (12.0 * step);
                largest = largest.max(if moved == still { 0.0 } else { moved.l1_norm() });
            }
        }
        Ok((slopes, ROUNDING * largest / step))
    }
}
