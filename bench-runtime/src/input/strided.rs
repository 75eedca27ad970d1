//! A tensor as other libraries describe theirs.

use opbench_kernels::{DType, Element};

use super::source::{Input, Passing, Source, Strides};
use crate::base::Result;
use crate::tensor::{Dense, poisoned};

/// A dense input as its storage, an offset and strides, from which to make another library's tensor.
///
/// The element at `index` is `storage[offset + Σ index[d] * strides[d]]`, and the rest of the storage holds
/// poison. A type that is built from one is probed and hunted on other layouts, as a view is. The package's
/// `docs/guides/libraries.md` shows candle, faer and nalgebra.
#[derive(Debug, Clone)]
pub struct Strided<T> {
    storage: Vec<T>,
    strides: Vec<usize>,
    recipe: Dense,
}

/// How to get a [`Strided`] tensor from a library that can reshape and permute, but takes no strides.
///
/// Reshape the storage from the offset on to `sizes`, permute that by `order`, and take index 0 along each of
/// the `gaps` leading dimensions. Then broadcast to the tensor's shape.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Nesting {
    /// The storage as a row-major array.
    pub sizes: Vec<usize>,
    /// Its dimensions: first those that step over gaps, and then the tensor's own.
    pub order: Vec<usize>,
    /// How many dimensions step over gaps.
    pub gaps: usize,
}

impl<T> Strided<T> {
    /// The size of each dimension.
    pub fn shape(&self) -> &[usize] {
        self.recipe.full_shape()
    }

    /// The step of each dimension, in elements. A step of 0 broadcasts.
    pub fn strides(&self) -> &[usize] {
        &self.strides
    }

    /// Where the first element lies in the storage.
    pub fn offset(&self) -> usize {
        self.recipe.offset
    }

    /// All its memory.
    pub fn storage(&self) -> &[T] {
        &self.storage
    }

    /// Gives up its memory.
    pub fn into_storage(self) -> Vec<T> {
        self.storage
    }

    /// The same layout, in terms of a reshape and a permutation.
    pub fn nesting(&self) -> Nesting {
        let Dense { shape, steps, order, .. } = &self.recipe;
        let (mut sizes, mut of_gaps, mut of_dims) = (Vec::new(), Vec::new(), vec![0; shape.len()]);
        for dim in order.clone().unwrap_or_else(|| (0..shape.len()).collect()) {
            of_dims[dim] = sizes.len();
            sizes.push(shape[dim]);
            if let Some(step) = steps.as_ref().map(|steps| steps[dim]).filter(|&step| step > 1) {
                of_gaps.push(sizes.len());
                sizes.push(step);
            }
        }
        Nesting { sizes, gaps: of_gaps.len(), order: [of_gaps, of_dims].concat() }
    }
}

impl<T: Element> Input for Strided<T> {
    const DTYPE: Option<DType> = Some(T::DTYPE);

    fn build(source: &Source<'_>) -> Result<Self> {
        // Its memory is not watched, but it gets the layouts of an argument that is.
        let passing = source.position.map(|position| Passing {
            may_be_window: false,
            position,
            is_mutable: false,
        });
        let (array, recipe) =
            Source { passing, ..*source }.dense(T::DTYPE, Strides::NotNegative)?;
        source.log.borrow_mut().view_rank = recipe.shape.len();
        let unshifted = Dense { offset: 0, ..recipe.clone() };
        let laid_out = unshifted.tensor::<T>(unshifted.laid_out(array)?)?;
        let mut storage = poisoned(T::DTYPE, 0, &[recipe.offset])?.into_buffer::<T>().to_vec();
        storage.extend_from_slice(laid_out.storage());
        let recipe = match recipe.strides()? {
            Some(_) => recipe,
            None => Dense::new(recipe.full_shape()).offset(recipe.offset),
        };
        Ok(Self { storage, strides: laid_out.strides().to_vec(), recipe })
    }
}
