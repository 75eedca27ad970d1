//! The names and the configs that several suites share.

pub(crate) use opbench::kernels::cuda::{CudaCoo, CudaCsr, CudaTensor, cusparse::Plan};
pub(crate) use opbench::kernels::{ops, sparse::SparseTensor};
pub(crate) use opbench::{Result, prelude::*, presets::*};

#[cfg(feature = "faer")]
pub(crate) use crate::with_faer::*;
pub(crate) use crate::with_sprs::*;

pub(crate) type Done = Result<()>;
pub(crate) type Floats = CudaSlice<f32>;
pub(crate) type OnGpu<T> = CudaTensor<T>;

configs! {
    pub(crate) CPU { device in [Cpu] }
    pub(crate) CUDA { device in [Cuda] }
    pub(crate) BOTH = CPU + CUDA;

    /// 1% of the cells, which fits in the caches.
    pub(crate) SMALL { (rows, cols, nnz, pattern) in [(4096, 4096, 167_773, "uniform")] }
    pub(crate) LARGE { (rows, cols, nnz, pattern) in [(100_000, 100_000, 2_000_000, "uniform")] }
    REGULAR = SMALL * { tags = ["short"] } + LARGE * { tags = ["long"] };
    pub(crate) MATRICES = REGULAR + IRREGULAR * { tags = ["irregular"] };
    /// The columns of the dense matrices.
    pub(crate) WIDTH { n in [64] }
    /// The irregular matrices get widths that fill no whole number of vectors.
    pub(crate) PRODUCTS = REGULAR * WIDTH + IRREGULAR * { n in [7, 100], tags = ["irregular"] };
    /// Cargo runs a bench target in its package's folder.
    pub(crate) FILES { matrix in ["benches/data/grid.mtx"] }
}

fuzzed_params! {
    /// Any proportions, with rows that are even, skewed or clustered.
    pub(crate) IRREGULAR {
        rows in loguniform(256..=1 << 16),
        cols in loguniform(256..=1 << 16),
        nnz in loguniform(1 << 12..=1 << 20),
        strict pattern in { "uniform" => 0.4, "power_law(1)" => 0.4, "block(8)" => 0.2 },
        where nnz >= rows && nnz * 8 <= rows * cols,
    }
}
