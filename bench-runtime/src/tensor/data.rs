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

impl Data {
    /// Feeds all the buffers to a checksum.
    pub(crate) fn hash_into(&self, hasher: &mut crc32fast::Hasher) {
        self.0.iter().flat_map(Part::arrays).for_each(|array| hasher.update(&array.bytes));
    }
}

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

    fn arrays(&self) -> impl Iterator<Item = &Array> {
        let sparse = if let Self::Sparse(sparse) = self { Some(sparse) } else { None };
        let indices = sparse.into_iter().flat_map(|it| it.indptr.iter().chain([&it.indices]));
        indices.chain([self.values()])
    }

    pub(crate) fn bytes(&self) -> u64 {
        self.arrays().map(|array| array.bytes.len() as u64).sum()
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

    /// Whether all stored values pass a test, apart from padding.
    pub(crate) fn all(&self, test: &dyn Fn(f64) -> bool) -> bool {
        let all_pass = self.values().all(test);
        let (Self::Sparse(sparse), false) = (self, all_pass) else { return all_pass };
        let (mut passes, block) = (true, sparse.block());
        let passes_at = |at| test(sparse.values.get(at).to_complex().re);
        let visited = sparse
            .for_each_entry(|_, entry| passes &= (entry * block..).take(block).all(passes_at));
        visited.is_ok() && passes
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
