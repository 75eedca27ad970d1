//! The checks that need no second implementation.

use opbench_kernels::{Element, Tensor};

use super::compare::Judge;
use super::tolerance::Tolerance;
use crate::base::{Context, Result, bail, ensure, join};
use crate::tensor::{Array, Data, Output, Part, SparseArray, poison};

/// Checks that two results hold the same elements, within the tolerance.
///
/// Formats and element types may differ: duplicates are summed, and padding is left out. NaN equals NaN.
///
/// ```
/// # use opbench_runtime as opbench;
/// use opbench::check::{Tolerance, close};
///
/// close([1.0_f32, 2.0001], [1.0, 2.0], Tolerance::DEFAULT)?;
/// let error = close([1.0_f32, 2.5], [1.0, 2.0], Tolerance::DEFAULT.atol(0.1)).unwrap_err();
/// assert!(error.to_string().contains("the worst is at [1]: got 2.5, expected 2.0"));
/// # Ok::<(), opbench::Error>(())
/// ```
pub fn close(actual: impl Output, expected: impl Output, tolerance: Tolerance) -> Result<()> {
    Judge::plain(tolerance).compare(&actual.to_data()?, &expected.to_data()?, &[])
}

/// Checks that two results have the same format, shape, types and indices, and stored values that are
/// within the tolerance.
///
/// ```
/// # use opbench_runtime as opbench;
/// use opbench::Sparse;
/// use opbench::check::{Tolerance, close, equivalent};
///
/// let recipe = Sparse::new(&[8, 8]).nnz(10);
/// let sorted = recipe.coo::<f32, u32>(0)?;
/// let split = recipe.coalesced(false).coo::<f32, u32>(0)?;
/// close(&split, &sorted, Tolerance::EXACT)?;
/// assert!(equivalent(&split, &sorted, Tolerance::DEFAULT).is_err());
/// # Ok::<(), opbench::Error>(())
/// ```
pub fn equivalent(actual: impl Output, expected: impl Output, tolerance: Tolerance) -> Result<()> {
    let (actual, expected) = (actual.to_data()?, expected.to_data()?);
    same_structure(&actual, &expected)?;
    Judge::plain(tolerance).compare(&stored_values(&actual), &stored_values(&expected), &[])
}

/// Runs a kernel that writes to a row-major buffer of this shape, and returns what it wrote.
///
/// The kernel runs twice, on buffers that hold different poison, and must leave the same in both. That
/// catches one that skips an element, adds to its output, or is right only once.
///
/// ```
/// # use opbench_runtime as opbench;
/// use opbench::check::written;
///
/// assert_eq!(written(&[3], |out| out.fill(7_u8))?.storage(), [7; 3]);
/// assert!(written(&[3], |out| out[..2].fill(7_u8)).is_err());
/// # Ok::<(), opbench::Error>(())
/// ```
pub fn written<T: Element, R: Output>(
    shape: &[usize],
    mut kernel: impl FnMut(&mut [T]) -> R,
) -> Result<Tensor<T>> {
    let mut call = |round| -> Result<Tensor<T>> {
        let mut out = Tensor::zeros(shape)?;
        poison(T::DTYPE, round).fill(0, out.storage_mut())?;
        kernel(out.storage_mut()).to_data()?;
        Ok(out)
    };
    let first = call(0)?;
    close(call(1)?, &first, Tolerance::DEFAULT)
        .context("two calls on different poison gave different outputs")?;
    Ok(first)
}

pub(super) fn stored_values(data: &Data) -> Data {
    Data(data.0.iter().map(|part| Part::Dense(part.values().clone())).collect())
}

pub(super) fn same_structure(actual: &Data, expected: &Data) -> Result<()> {
    let [got, wanted] = [actual, expected].map(|data| join(data.0.iter().map(describe), " and "));
    ensure!(got == wanted, "it is {got}, expected {wanted}");
    for (index, parts) in actual.0.iter().zip(&expected.0).enumerate() {
        let (Part::Sparse(actual), Part::Sparse(expected)) = parts else { continue };
        let indptrs = actual.indptr.as_ref().zip(expected.indptr.as_ref());
        let indices = Some((&actual.indices, &expected.indices));
        for (name, buffers) in [("indptr", indptrs), ("indices", indices)] {
            let Some((actual, expected)) = buffers else { continue };
            let data = |array: &Array| Data::from(Part::Dense(array.clone()));
            let mut judge = Judge::plain(Tolerance::EXACT);
            if let Err(error) = judge.compare(&data(actual), &data(expected), &[name]) {
                bail!("output {index} has another structure: {error}");
            }
        }
    }
    Ok(())
}

/// All that equivalent tensors share, but for their buffers.
fn describe(part: &Part) -> String {
    let (dtype, shape) = (part.dtype(), part.shape());
    let Part::Sparse(sparse) = part else { return format!("dense {dtype} {shape:?}") };
    let (SparseArray { format, layout, indices, .. }, nse) = (sparse, sparse.nse());
    format!("{format:?}<{dtype}, {}> {shape:?} (layout {layout}, {nse} entries)", indices.dtype)
}
