//! Cutting a matrix into bands of columns, so that a product reads only a part of its dense side at a time.

use std::ops::Range;

use super::{Csr, CsrView, Index};
use crate::{Buffer, Element};

impl<T: Element, I: Index> CsrView<'_, T, I> {
    /// Some rows as `count` matrices that add up to them, each with the entries of one band of columns.
    pub(crate) fn bands(self, rows: Range<usize>, count: usize) -> Vec<Csr<T, I>> {
        // Multiplying by a fraction is quicker than dividing. It is rounded down, so the band is below `count`.
        let scale = ((count as u128) << 64) / self.cols.max(count + 1) as u128;
        let band_of = |col: &I| ((u128::from(scale as u64) * col.index() as u128) >> 64) as usize;

        let mut lens = vec![0; count];
        self.indices[self.entries(rows.clone())].iter().for_each(|col| lens[band_of(col)] += 1);
        let mut bands = Vec::from_iter(lens.iter().map(|&len| Csr::<T, I> {
            shape: [rows.len(), self.cols],
            indptr: Buffer::zeros(rows.len() + 1),
            indices: Buffer::zeros(len),
            values: Buffer::zeros(len),
            coalesced: false,
        }));
        lens.fill(0);
        for (row, entries) in self.each_row(rows).enumerate() {
            for (col, &value) in self.indices[entries.clone()].iter().zip(&self.values[entries]) {
                let (band, len) = (&mut bands[band_of(col)], &mut lens[band_of(col)]);
                band.indices[*len] = *col;
                band.values[*len] = value;
                *len += 1;
            }
            for (band, &len) in bands.iter_mut().zip(&lens) {
                band.indptr[row + 1] = I::from_index(len);
            }
        }
        bands
    }
}
