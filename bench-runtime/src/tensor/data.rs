//! One tensor in any format, and a list of them.

use opbench_kernels::DType;

use super::array::Array;
use super::sparse::SparseArray;
use crate::base::Result;

/// A copy of some tensors, in the form in which opbench compares and saves them.
///
/// [`Output::to_data`](crate::Output::to_data) makes one. Collect several into one to describe a value with several fields.
#[derive(Debug, Clone, Default)]
pub struct Data(pub(crate) Vec<Part>);

impl FromIterator<Data> for Data {
    fn from_iter<I: IntoIterator<Item = Data>>(items: I) -> Self {
        Self(items.into_iter().flat_map(|data| data.0).collect())
    }
}

/// One tensor.
#[derive(Debug, Clone, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "parts are few, and boxing would only add noise")]
pub(crate) enum Part {
    Dense(Array),
    Sparse(SparseArray),
}

impl Part {
    pub(crate) fn shape(&self) -> &[usize] {
        match self {
            Self::Dense(array) => &array.shape,
            Self::Sparse(sparse) => &sparse.shape,
        }
    }

    pub(crate) fn dtype(&self) -> DType {
        self.values().dtype
    }

    pub(crate) fn bytes(&self) -> u64 {
        let Self::Sparse(sparse) = self else { return self.values().bytes.len() as u64 };
        let arrays = [&sparse.values, &sparse.indices].into_iter().chain(&sparse.indptr);
        arrays.map(|array| array.bytes.len() as u64).sum()
    }

    /// The stored values.
    pub(crate) fn values(&self) -> &Array {
        match self {
            Self::Dense(array) => array,
            Self::Sparse(sparse) => &sparse.values,
        }
    }

    pub(crate) fn values_mut(&mut self) -> &mut Array {
        match self {
            Self::Dense(array) => array,
            Self::Sparse(sparse) => &mut sparse.values,
        }
    }

    /// The same structure with its values converted.
    pub(crate) fn cast(mut self, dtype: DType) -> Self {
        if self.dtype() != dtype {
            *self.values_mut() = self.values().converted(dtype);
        }
        self
    }

    pub(crate) fn into_dense(self) -> Result<Array> {
        match self {
            Self::Dense(array) => Ok(array),
            Self::Sparse(sparse) => sparse.to_dense(),
        }
    }
}

impl From<Array> for Part {
    fn from(array: Array) -> Self {
        Self::Dense(array)
    }
}

impl From<Part> for Data {
    fn from(part: Part) -> Self {
        Self(vec![part])
    }
}
