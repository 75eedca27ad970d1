//! Dense host tensors.

use ndarray::{ArrayView, ArrayViewD, ArrayViewMutD, Dimension, IxDyn, ShapeBuilder};

use crate::error::ensure;
use crate::{Buffer, Element, Error, Result};

/// The number of elements of a shape.
///
/// # Errors
/// If the product of the sizes other than 0 is past `isize::MAX`.
pub fn element_count(shape: &[usize]) -> Result<usize> {
    shape
        .iter()
        .try_fold(1_isize, |count, &size| count.checked_mul(size.max(1).try_into().ok()?))
        .map(|_| shape.iter().product())
        .ok_or_else(|| Error::Invalid(format!("the element count of shape {shape:?} overflows")))
}

/// The strides, in elements, of a row-major array.
pub(crate) fn row_major_strides(shape: &[usize]) -> Vec<usize> {
    let mut strides = vec![1; shape.len()];
    for dim in (1..shape.len()).rev() {
        strides[dim - 1] = strides[dim] * shape[dim].max(1);
    }
    strides
}

/// A dense tensor on the host that owns aligned, possibly strided storage.
#[derive(Debug)]
pub struct Tensor<T> {
    shape: Vec<usize>,
    strides: Vec<usize>,
    storage: Buffer<T>,
}

impl<T: Element> Tensor<T> {
    /// A row-major tensor of `values`.
    pub fn new(shape: &[usize], values: impl Into<Buffer<T>>) -> Result<Self> {
        let (count, storage) = (element_count(shape)?, values.into());
        ensure!(
            storage.len() == count,
            "shape {shape:?} needs {count} values, not {}",
            storage.len()
        );
        Ok(Self { shape: shape.to_vec(), strides: row_major_strides(shape), storage })
    }

    /// A row-major tensor of zeros.
    pub fn zeros(shape: &[usize]) -> Result<Self> {
        Self::new(shape, Buffer::zeros(element_count(shape)?))
    }

    /// A tensor over `storage` with the given strides, in elements. A stride of 0 broadcasts.
    pub fn strided(shape: &[usize], strides: &[usize], storage: Buffer<T>) -> Result<Self> {
        ensure!(
            shape.len() == strides.len()
                && ArrayView::from_shape(IxDyn(shape).strides(IxDyn(strides)), &storage).is_ok(),
            "shape {shape:?} with strides {strides:?} does not fit {} elements",
            storage.len()
        );
        Ok(Self { shape: shape.to_vec(), strides: strides.to_vec(), storage })
    }

    /// The size of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The step of each dimension in [`storage`](Self::storage), in elements.
    pub fn strides(&self) -> &[usize] {
        &self.strides
    }

    /// The memory under the tensor. For a row-major tensor, these are its elements in order.
    pub fn storage(&self) -> &[T] {
        &self.storage
    }

    /// The memory under the tensor, for writing.
    pub fn storage_mut(&mut self) -> &mut [T] {
        &mut self.storage
    }

    /// Gives up the memory under the tensor.
    pub fn into_storage(self) -> Buffer<T> {
        self.storage
    }

    /// A view of the elements.
    pub fn view(&self) -> ArrayViewD<'_, T> {
        ArrayViewD::from_shape(
            IxDyn(&self.shape).strides(IxDyn(&self.safe_strides())),
            &self.storage,
        )
        .expect("the constructors check the strides")
    }

    /// A view for writing.
    ///
    /// # Panics
    /// If two elements share memory, as in a broadcast tensor.
    pub fn view_mut(&mut self) -> ArrayViewMutD<'_, T> {
        let layout = IxDyn(&self.shape).strides(IxDyn(&self.safe_strides()));
        ArrayViewMutD::from_shape(layout, &mut self.storage)
            .expect("a tensor whose elements overlap cannot be written")
    }

    /// ndarray wants even an empty array's strides to stay inside its storage.
    fn safe_strides(&self) -> Vec<usize> {
        if self.shape.contains(&0) { vec![0; self.shape.len()] } else { self.strides.clone() }
    }
}

impl<T: Element> Clone for Tensor<T> {
    fn clone(&self) -> Self {
        Self {
            shape: self.shape.clone(),
            strides: self.strides.clone(),
            storage: self.storage.clone(),
        }
    }

    fn clone_from(&mut self, source: &Self) {
        self.shape.clone_from(&source.shape);
        self.strides.clone_from(&source.strides);
        self.storage.clone_from(&source.storage);
    }
}

/// Tensors are equal if their shapes and elements are, whatever their strides.
impl<T: Element> PartialEq for Tensor<T> {
    fn eq(&self, other: &Self) -> bool {
        self.view() == other.view()
    }
}

/// Copies a view into a row-major tensor.
impl<T: Element, D: Dimension> From<ArrayView<'_, T, D>> for Tensor<T> {
    fn from(view: ArrayView<'_, T, D>) -> Self {
        let mut tensor = Self::zeros(view.shape()).expect("a view's size fits");
        tensor.view_mut().assign(&view);
        tensor
    }
}

/// Checks that a slice holds a row-major array of `shape`.
pub(crate) fn check_dense<T>(name: &str, values: &[T], shape: &[usize]) -> Result<()> {
    check_dense_len(name, values.len(), shape)
}

/// As [`check_dense`], for an array that may be on a GPU.
pub(crate) fn check_dense_len(name: &str, len: usize, shape: &[usize]) -> Result<()> {
    ensure!(
        len == element_count(shape)?,
        "{name} must have shape {shape:?}, but its length is {len}"
    );
    Ok(())
}
