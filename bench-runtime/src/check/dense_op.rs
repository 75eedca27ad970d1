//! The dense op that a kernel is checked against. Only the conversions here are generic.

use super::compare::Judge;
use super::dense_function::DenseFunction;
use super::from_data::{FromData, typed};
use super::results::{same_structure, stored_values};
use super::tolerance::Tolerance;
use super::{batching, gradients};
use crate::base::{Context, Result};
use crate::tensor::{Data, Output, Part};

/// A plain dense function, against which a kernel's results, derivatives and batching are checked.
///
/// The function gets dense copies of the arguments, in the types that it names. Name `f64` or `Complex64`,
/// so that its own rounding does not count; the gradient checks insist on that.
///
/// ```
/// # mod opbench { pub use {opbench_kernels as kernels, opbench_runtime::*}; }
/// use opbench::check::{DenseOp, written};
/// use opbench::kernels::ndarray::{Array1, Array2};
/// use opbench::kernels::ops::spmv;
/// use opbench::{Sparse, Values};
///
/// let a = Sparse::new(&[5, 4]).nnz(12).raw().values(Values::normal(0.0, 1.0)).csr::<f32, u32>(0)?;
/// let x = [1.0, -2.0, 0.0, 0.5];
/// let product = DenseOp::new(|(a, x): (Array2<f64>, Array1<f64>)| a.dot(&x));
///
/// product.check((&a, x), written(&[5], |y| spmv::spmv(&a, &x, y)))?;
/// product.check_jvp((&a, x), |(d_values, d_x): (Vec<f32>, Vec<f32>)| {
///     written(&[5], |d_y| spmv::jvp(&a, &x, &d_values, &d_x, d_y))
/// })?;
/// product.check_vjp((&a, x), |cotangent: Vec<f32>| spmv::vjp_reference(&a, &x, &cotangent))?;
/// # Ok::<(), opbench::Error>(())
/// ```
#[must_use = "nothing is checked until one of the `check` methods is called"]
pub struct DenseOp<'a>(DenseFunction<'a>);

impl<'a> DenseOp<'a> {
    /// The function takes one argument, or a tuple of them.
    pub fn new<A: FromData, R: Output>(function: impl Fn(A) -> R + 'a) -> Self {
        let function = Box::new(move |args| function(typed(args)?).to_data());
        Self(DenseFunction { function, tolerance: Tolerance::DEFAULT, chosen: None })
    }

    /// Replaces the default tolerance.
    pub fn tolerance(self, tolerance: Tolerance) -> Self {
        Self(DenseFunction { tolerance, ..self.0 })
    }

    /// Limits the gradient checks to the arguments at these positions. The default is all that hold floats.
    pub fn with_respect_to(self, positions: &[usize]) -> Self {
        Self(DenseFunction { chosen: Some(positions.to_vec()), ..self.0 })
    }

    /// Checks that `result`, made dense, is what this op gives for the dense forms of `args`.
    pub fn check(&self, args: impl Output, result: impl Output) -> Result<()> {
        self.check_data(&args.to_data()?, &result.to_data()?)
    }

    /// Checks two paths to a result, such as a plain and a tuned one: each against this op, and the second
    /// for being [`equivalent`](super::equivalent) to the first.
    pub fn check_paths(
        &self,
        args: impl Output,
        first: impl Output,
        second: impl Output,
    ) -> Result<()> {
        self.check_both(&args.to_data()?, &first.to_data()?, &second.to_data()?)
    }

    /// Checks a forward derivative: its whole Jacobian must equal the differences of this op.
    ///
    /// `jvp` takes a tangent for each argument, shaped as that argument's stored values, and returns the
    /// result's tangent. It runs once for each stored value, so keep the arguments small. The op must be
    /// smooth at `args`.
    pub fn check_jvp<T: FromData, R: Output>(
        &self,
        args: impl Output,
        mut jvp: impl FnMut(T) -> R,
    ) -> Result<()> {
        gradients::forward(&self.0, &args.to_data()?, &mut |steps| jvp(typed(steps)?).to_data())
    }

    /// Checks a reverse derivative, as [`check_jvp`](Self::check_jvp) does a forward one.
    ///
    /// `vjp` takes a cotangent shaped as the dense result. It returns the gradients of the stored values of
    /// all arguments, or of the chosen ones. As in JAX, a complex op must be holomorphic, and nothing is
    /// conjugated.
    pub fn check_vjp<C: FromData, G: Output>(
        &self,
        args: impl Output,
        mut vjp: impl FnMut(C) -> G,
    ) -> Result<()> {
        gradients::reverse(&self.0, &args.to_data()?, &mut |weights| vjp(typed(weights)?).to_data())
    }

    /// Checks that a batched op equals this op on each member of the batch.
    ///
    /// `make_args(seed)` gives one member's arguments. Three members are stacked, in up to 16 random ways:
    /// each argument either gets a new dimension, or is the first member's and is shared by all. In a sparse
    /// argument the new dimension is a batch dimension. `batched` takes the stacked arguments and the place of
    /// each one's new dimension, and returns a result whose first dimension is the batch.
    ///
    /// ```
    /// # mod opbench { pub use {opbench_kernels as kernels, opbench_runtime::*}; }
    /// use opbench::check::DenseOp;
    /// use opbench::kernels::ndarray::{Array2, ArrayD, Axis};
    /// use opbench::Dense;
    ///
    /// let row_sums = DenseOp::new(|x: Array2<f64>| x.sum_axis(Axis(1)));
    /// row_sums.check_batching(
    ///     |seed| Dense::new(&[4, 5]).generate::<f32>(seed),
    ///     |x: ArrayD<f32>, dims| match dims {
    ///         [Some(0)] => x.sum_axis(Axis(2)),
    ///         [Some(1)] => x.sum_axis(Axis(2)).reversed_axes(),
    ///         _ => x.sum_axis(Axis(1)).reversed_axes(),
    ///     },
    /// )?;
    /// # Ok::<(), opbench::Error>(())
    /// ```
    pub fn check_batching<A: Output, B: FromData, R: Output>(
        &self,
        mut make_args: impl FnMut(u64) -> A,
        mut batched: impl FnMut(B, &[Option<usize>]) -> R,
    ) -> Result<()> {
        batching::check(&self.0, &mut |seed| make_args(seed).to_data(), &mut |args, dims| {
            batched(typed(args)?, dims).to_data()
        })
    }

    fn check_data(&self, args: &Data, result: &Data) -> Result<()> {
        self.0.compare(args, result, &|nudge| self.0.call(args.clone(), nudge))
    }

    fn check_both(&self, args: &Data, first: &Data, second: &Data) -> Result<()> {
        self.check_data(args, first).context("the first path")?;
        self.check_data(args, second).context("the second path")?;
        let what = "the second path is not equivalent to the first";
        same_structure(second, first).context(what)?;
        // The dense forms agree, but duplicate entries could still split a value differently.
        let is_sparse = |part: &&Part| matches!(part, Part::Sparse(_));
        let [first, second] = [first, second]
            .map(|path| stored_values(&Data(path.0.iter().filter(is_sparse).cloned().collect())));
        Judge::plain(self.0.tolerance).compare(&second, &first, &[]).context(what)
    }
}
