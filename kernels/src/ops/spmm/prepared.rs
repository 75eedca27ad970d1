//! A matrix that is rearranged once for many products with dense matrices of one width.

use std::ops::Range;

use super::cpu::{PRODUCTS_PER_THREAD, spmm};
use super::passes;
use super::tile::{Product, Walk};
use crate::ops::spmv;
use crate::parallel::{balanced_ranges, take};
use crate::simd::Simd;
use crate::sparse::strips::{Reading, Strip, widest};
use crate::sparse::{Csr, CsrView, Index};
use crate::tensor::check_dense;
use crate::{Buffer, Caches, Element, Result, parallel};

/// Rows are reordered within blocks of at most this many, so that `c` is still written nearly in order.
const MOST_BLOCK: usize = 1 << u8::BITS;

/// A copy of a matrix, rearranged so that [`spmm`](super::spmm) is faster.
///
/// The columns are cut into bands whose rows of `b` fit a cache: the first level for a matrix as full as
/// pruned weights. Short rows are sorted by length, so the CPU can predict where each ends. A matrix that
/// gains from neither stays as it is.
///
/// ```
/// use opbench_kernels::ops::spmm::Prepared;
/// use opbench_kernels::sparse::Csr;
///
/// let a = Csr::<f32>::new([1, 2], [0, 2], [0, 1], [1.0, 10.0])?;
/// let a = Prepared::new(&a, 3);
/// let mut c = [0.0; 3];
/// a.multiply(&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0], &mut c)?;
/// assert_eq!(c, [41.0, 52.0, 63.0]);
/// # Ok::<(), opbench_kernels::Error>(())
/// ```
#[derive(Debug, Clone)]
pub struct Prepared<T: Element, I: Index = u32> {
    shape: [usize; 2],
    n: usize,
    form: Form<T, I>,
}

#[derive(Debug, Clone)]
enum Form<T: Element, I: Index> {
    ForVector(spmv::Prepared<T, I>),
    Unchanged(Csr<T, I>),
    Bands { bands: Vec<Band<T, I>>, block: usize },
}

/// The entries of one band of columns.
#[derive(Debug, Clone)]
struct Band<T: Element, I: Index> {
    /// Each block's rows, perhaps in the order of their lengths.
    sorted: Csr<T, I>,
    /// Where each of those rows belongs in its block.
    places: Vec<u8>,
}

impl<T: Element, I: Index> Prepared<T, I> {
    /// Prepares `a` for this machine's caches, and for dense matrices of `n` columns.
    ///
    /// The order in which a row is added up, and so its rounding, can depend on the machine.
    pub fn new(a: &Csr<T, I>, n: usize) -> Self {
        Self::for_machine(Simd::best(), a.view(), n)
    }

    pub(super) fn for_machine(simd: Simd, a: CsrView<T, I>, n: usize) -> Self {
        let width = n.min(widest::<T>(simd));
        let count = passes::for_prepared(simd.caches, a, width);
        let sorts = gains_from_sorting(simd.caches, a, width, count);
        // Threads share whole blocks.
        let blocks = a.rows().div_ceil(MOST_BLOCK).next_multiple_of(rayon::current_num_threads());
        let block = a.rows().div_ceil(blocks.max(1)).max(MOST_BLOCK / 8);
        let form = match (n, count) {
            (1, _) => Form::ForVector(spmv::Prepared::for_machine(simd, a)),
            (_, 1) if !sorts => Form::Unchanged(a.to_csr()),
            _ => {
                let bands = a.bands(0..a.rows(), count).into_iter();
                let bands = bands.map(|band| Band::new(band.view(), block, sorts)).collect();
                Form::Bands { bands, block }
            }
        };
        Self { shape: [a.rows(), a.cols], n, form }
    }

    /// The numbers of rows and columns of the sparse matrix.
    pub fn shape(&self) -> [usize; 2] {
        self.shape
    }

    /// Overwrites `c`, of shape `[rows, n]`, with the matrix times `b`, of shape `[cols, n]`.
    ///
    /// # Errors
    /// If `b` or `c` has the wrong length.
    pub fn multiply(&self, b: &[T], c: &mut [T]) -> Result<()> {
        check_dense("b", b, &[self.shape[1], self.n])?;
        check_dense("c", c, &[self.shape[0], self.n])?;
        self.multiply_with(Simd::best(), b, c);
        Ok(())
    }

    pub(super) fn multiply_with(&self, simd: Simd, b: &[T], mut c: &mut [T]) {
        let (bands, block) = match &self.form {
            Form::ForVector(a) => return a.multiply_with(simd, b, c),
            Form::Unchanged(a) => return spmm(simd, a.view(), b, self.n, c),
            Form::Bands { .. } if c.is_empty() => return,
            Form::Bands { bands, block } => (bands, *block),
        };
        let Self { shape: [rows, _], n, .. } = *self;
        let row_of = |number: usize| rows.min(number * block);
        let work_before = |number: usize| -> usize {
            bands.iter().map(|band| band.sorted.view().work_before(row_of(number))).sum()
        };
        let blocks = rows.div_ceil(block);
        let least = (PRODUCTS_PER_THREAD / n.max(16)).max(1);
        let count = parallel::part_count(work_before(blocks), least).min(blocks);
        let parts = balanced_ranges(blocks, count, work_before).map(|blocks| {
            let rows = row_of(blocks.start)..row_of(blocks.end);
            (rows.clone(), take(&mut c, rows.len() * n))
        });
        let entries: usize = bands.iter().map(|band| band.sorted.nnz()).sum();
        let reading = Reading { rows: entries, threads: count, bands: bands.len(), joins: true };
        let strips = Strip::all(simd, b, n, reading);
        parallel::for_each(parts, |(rows, c)| {
            strips.iter().for_each(|b| multiply_rows(simd, bands, block, b, n, rows.clone(), c));
        });
    }
}

/// Whether mispredicting the ends of rows costs more than writing `c` out of order.
fn gains_from_sorting<T: Element, I: Index>(
    caches: &Caches,
    a: CsrView<T, I>,
    n: usize,
    bands: usize,
) -> bool {
    /// A row with more products than this takes far longer than one mispredicted branch.
    const MOST_PRODUCTS: usize = 4096;
    let products = (a.indices.len() / bands / a.rows().max(1)).saturating_mul(n);
    let waits_for_memory = passes::bytes_of_b(a, n) / bands > 4 * caches.second;
    // In a banded matrix, neighbouring rows share rows of `b`.
    a.rows() > MOST_BLOCK / 2
        && products <= MOST_PRODUCTS
        && !waits_for_memory
        && a.has_spread_rows()
}

fn multiply_rows<T: Element, I: Index>(
    simd: Simd,
    bands: &[Band<T, I>],
    block: usize,
    b: &Strip<T>,
    n: usize,
    rows: Range<usize>,
    c: &mut [T],
) {
    let band_bytes = b.bytes() / bands.len();
    let prefetches = simd.caches.favours_prefetching(band_bytes);
    // A small band is quickly loaded again, so a block of `c` can stay in the cache through all of them.
    let together = if band_bytes <= simd.caches.first { block } else { rows.len().max(1) };
    for (first, c) in rows.step_by(together).zip(c.chunks_mut(together * n)) {
        for (at, Band { sorted, places }) in bands.iter().enumerate() {
            let product = Product { simd, a: sorted.view(), n, prefetches };
            for (first, c) in (first..).step_by(block).zip(c.chunks_mut(block * n)) {
                let (starts, places) = (&sorted.indptr[first..], &places[first..][..c.len() / n]);
                let ends = &starts[1..=places.len()];
                product.tile(b, Walk::Rows { starts, ends, places: Some(places), adds: at > 0 }, c);
            }
        }
    }
}

impl<T: Element, I: Index> Band<T, I> {
    fn new(a: CsrView<T, I>, block: usize, sorts: bool) -> Self {
        let mut sorted = Csr::<T, I> {
            shape: [a.rows(), a.cols],
            indptr: Buffer::zeros(a.rows() + 1),
            indices: Buffer::zeros(a.indices.len()),
            values: Buffer::zeros(a.values.len()),
            coalesced: false,
        };
        let mut places = Vec::from_iter((0..a.rows()).map(|row| (row % block) as u8));
        let mut end = 0;
        for (first, places) in (0..).step_by(block).zip(places.chunks_mut(block)) {
            let entries_of = |place: u8| {
                let row = first + usize::from(place);
                a.entries(row..row + 1)
            };
            if sorts {
                places.sort_by_key(|&place| entries_of(place).len());
            }
            for (row_end, &place) in sorted.indptr[first + 1..].iter_mut().zip(&*places) {
                let from = entries_of(place);
                let to = end..end + from.len();
                end = to.end;
                *row_end = I::from_index(end);
                sorted.indices[to.clone()].copy_from_slice(&a.indices[from.clone()]);
                sorted.values[to].copy_from_slice(&a.values[from]);
            }
        }
        Self { sorted, places }
    }
}
