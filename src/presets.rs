//! Ready-made fuzzed spaces.
//!
//! Each has a rank `dim` of 1, 2 or 3, and sizes `k0`, `k1` and `k2` of which the first `dim` count. A
//! tensor has from 4096 to 2^25 elements.

use crate::{Fuzzer, fuzzed_params};

const LEAST: usize = 4096;
const MOST: usize = 1 << 25;
/// 2 GiB of `f32`.
const MOST_ALLOCATED: usize = 1 << 29;

fuzzed_params! {
    /// One sparse COO tensor. `random_value` tells apart samples that are otherwise equal.
    ///
    /// ```
    /// # use opbench::prelude::*;
    /// #[op_bench(configs = opbench::presets::SPARSE_UNARY)]
    /// fn total(
    ///     #[sparse(k, rank = dim, sparse_dim = sparse_dim, density = density, coalesced = coalesced)]
    ///     x: &Coo<f32>,
    /// ) -> f32 {
    ///     x.values().iter().sum()
    /// }
    /// ```
    pub SPARSE_UNARY {
        strict dim in { 1 => 0.3, 2 => 0.4, 3 => 0.3 },
        strict sparse_dim in { 1 => 0.4, 2 => 0.4, 3 => 0.2 },
        strict k[3] in { loguniform(16..=1 << 24) => 0.8, pow2(16..=1 << 24) => 0.2 },
        density in { 0.1 => 0.4, 0.05 => 0.3, 0.01 => 0.3 },
        coalesced in [true, false],
        random_value in uniform(0..=u32::MAX),
        where k.take(dim).product() <= MOST,
        where k.take(dim).product() >= LEAST,
    }

    /// One strided dense tensor, which allocates at most 2 GiB as `f32`.
    ///
    /// ```
    /// # use opbench::prelude::*;
    /// #[op_bench(configs = opbench::presets::DENSE_UNARY)]
    /// fn total(#[dense(k, rank = dim, steps = step, permute = !contiguous)] x: ArrayViewD<f32>) -> f32 {
    ///     x.sum()
    /// }
    /// ```
    pub DENSE_UNARY {
        strict dim in { 1 => 0.3, 2 => 0.4, 3 => 0.3 },
        strict k[3] in { loguniform(16..=1 << 24) => 0.8, pow2(16..=1 << 24) => 0.2 },
        step[3] in { 1 => 0.8, 2 => 0.06, 4 => 0.06, 8 => 0.04, 16 => 0.04 },
        contiguous in { true => 0.75, false => 0.25 },
        where k.take(dim).product() >= LEAST,
        where k.take(dim).product() <= MOST,
        where k.take(dim).product() * step.take(dim).product() <= MOST_ALLOCATED,
    }

    /// Two strided dense tensors. Each size of the second is that of the first, or 1 to broadcast.
    ///
    /// ```
    /// # use opbench::{kernels::ndarray::ArrayD, prelude::*};
    /// #[op_bench(configs = opbench::presets::DENSE_BINARY)]
    /// fn add(
    ///     #[dense(k, rank = dim, steps = step, permute = !contiguous)] x: ArrayViewD<f32>,
    ///     #[dense(y_k, rank = dim, steps = y_step, permute = !y_contiguous)] y: ArrayViewD<f32>,
    /// ) -> ArrayD<f32> {
    ///     &x + &y
    /// }
    /// ```
    pub DENSE_BINARY {
        strict dim in { 1 => 0.3, 2 => 0.4, 3 => 0.3 },
        strict k[3] in { loguniform(16..=1 << 24) => 0.8, pow2(16..=1 << 24) => 0.2 },
        step[3] in { 1 => 0.8, 2 => 0.06, 4 => 0.06, 8 => 0.04, 16 => 0.04 },
        contiguous in { true => 0.75, false => 0.25 },
        strict y_k[3] in { k => 0.8, 1 => 0.2 },
        y_step[3] in { 1 => 0.8, 2 => 0.06, 4 => 0.06, 8 => 0.04, 16 => 0.04 },
        y_contiguous in { true => 0.75, false => 0.25 },
        where k.take(dim).product() >= LEAST,
        where k.take(dim).product() <= MOST,
        where k.take(dim).product() * step.take(dim).product() <= MOST_ALLOCATED,
        where y_k.take(dim).product() * y_step.take(dim).product() <= MOST_ALLOCATED,
    }

    /// Sizes that suit an FFT, of the form 2^a 3^b 5^c, for an `f64` tensor.
    ///
    /// ```
    /// # use opbench::prelude::*;
    /// #[op_bench(configs = opbench::presets::SPECTRAL)]
    /// fn power(#[dense(k, rank = dim)] x: &[f64]) -> f64 {
    ///     x.iter().map(|value| value * value).sum()
    /// }
    /// ```
    pub SPECTRAL {
        strict dim in { 1 => 0.3, 2 => 0.4, 3 => 0.3 },
        k[3] in smooth(17..=16384),
        where k.take(dim).product() >= LEAST,
        where k.take(dim).product() <= MOST,
    }
}

/// Two sparse COO tensors of one shape. Give both the attribute that [`SPARSE_UNARY`] shows: each
/// argument draws its own pattern.
pub const SPARSE_BINARY: Fuzzer = SPARSE_UNARY;
