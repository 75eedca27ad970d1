//! The plans whose results are new sparse matrices. Each waits for the device once, to learn the result's size.

use cudarc::cusparse::sys;

use super::Plan;
use super::session::{BASE, Session, check, pointer, refused, size, sparse_sizes};
use crate::cuda::loan::Loan;
use crate::cuda::{CudaCoo, CudaCsr, Gpu};
use crate::error::ensure;
use crate::ops::coalesce::cuda::{Entries, merge};
use crate::sparse::Index;
use crate::{DType, Element, Result};

impl<'a, T: Element, I: Index> Plan<'a, CudaCsr<T, I>> {
    /// Plans [`sparse_add::cuda::csr`](crate::ops::sparse_add::cuda::csr).
    pub fn sparse_add(gpu: &Gpu, a: &'a CudaCsr<T, I>, b: &'a CudaCsr<T, I>) -> Result<Self> {
        ensure!(a.shape == b.shape, "a has shape {:?}, but b has shape {:?}", a.shape, b.shape);
        a.checked_sizes().and(b.checked_sizes())?;
        let mut session = Session::new::<T, I>(gpu)?;
        let [rows, cols, a_nnz] = sparse_sizes(a.shape, a.nnz(), a.coalesced)?.map(|it| it as i32);
        let b_nnz = sparse_sizes(b.shape, b.nnz(), b.coalesced)?[2] as i32;
        size(a.nnz() + b.nnz())?;
        let (a_indptr, a_indices, a_values) = (
            session.read(&a.indptr)?.cast(),
            session.read(&a.indices)?.cast(),
            session.read(&a.values)?,
        );
        let (b_indptr, b_indices, b_values) = (
            session.read(&b.indptr)?.cast(),
            session.read(&b.indices)?.cast(),
            session.read(&b.values)?,
        );
        let (general, handle, one) = (session.general()?, session.handle, session.one_and_zero[0]);
        macro_rules! call {
            ($f32:ident, $f64:ident, $($rest:expr),+) => {
                if T::DTYPE == DType::F32 { call!($f32; $($rest),+) } else { call!($f64; $($rest),+) }
            };
            ($function:ident; $($rest:expr),+) => {
                // SAFETY: the plan borrows the inputs, and the sum has the room that cuSPARSE has asked for.
                unsafe {
                    sys::$function(
                        handle, rows, cols,
                        one.cast(), general, a_nnz, a_values.cast(), a_indptr, a_indices,
                        one.cast(), general, b_nnz, b_values.cast(), b_indptr, b_indices,
                        general, $($rest),+
                    )
                }
            };
        }
        let buffer = session.buffer(|bytes| {
            use std::ptr::null;
            call!(
                cusparseScsrgeam2_bufferSizeExt,
                cusparseDcsrgeam2_bufferSizeExt,
                null(),
                null(),
                null(),
                bytes
            )
        })?;
        let gpu = gpu.clone();
        let call = move || {
            let (mut indptr, mut nnz) = (gpu.allocate(a.rows() + 1)?, 0);
            let offsets = gpu.write(&mut indptr)?;
            // SAFETY: the plan borrows the inputs, and `indptr` has an offset for each row and the end.
            check(unsafe {
                let (sum, nnz) = (pointer(&offsets), &raw mut nnz);
                sys::cusparseXcsrgeam2Nnz(
                    handle, rows, cols, general, a_nnz, a_indptr, a_indices, general, b_nnz,
                    b_indptr, b_indices, general, sum, nnz, buffer,
                )
            })?;
            let (mut indices, mut values) =
                (gpu.allocate(nnz as usize)?, gpu.allocate(nnz as usize)?);
            let (columns, sums) = (gpu.write(&mut indices)?, gpu.write(&mut values)?);
            check(call!(
                cusparseScsrgeam2,
                cusparseDcsrgeam2,
                pointer(&sums),
                pointer(&offsets),
                pointer(&columns),
                buffer
            ))?;
            drop((offsets, columns, sums));
            Ok(CudaCsr { shape: a.shape, indptr, indices, values, coalesced: true })
        };
        Ok(Self { session, call: Box::new(call) })
    }

    /// Plans [`coo_to_csr`](crate::ops::coo_to_csr::cuda::coo_to_csr), as [`Plan::coalesce`] and one more call.
    pub fn coo_to_csr(gpu: &Gpu, x: &'a CudaCoo<T, I>) -> Result<Self> {
        let Plan { session, call: mut coalesce } = Plan::coalesce(gpu, x)?;
        let (gpu, handle, shape) = (gpu.clone(), session.handle, x.matrix_shape()?);
        let call = move || {
            let CudaCoo { indices: coordinates, values, nnz, .. } = coalesce()?;
            let (mut indptr, mut indices) = (gpu.allocate(shape[0] + 1)?, gpu.allocate(nnz)?);
            gpu.stream().memcpy_dtod(&coordinates.slice(nnz..), &mut indices)?;
            let (rows, offsets) = (gpu.read(&coordinates)?, gpu.write(&mut indptr)?);
            // SAFETY: there is a sorted row for each entry, and `indptr` has room for the offsets.
            check(unsafe {
                sys::cusparseXcoo2csr(
                    handle,
                    pointer(&rows),
                    nnz as i32,
                    shape[0] as i32,
                    pointer(&offsets),
                    BASE,
                )
            })?;
            drop(offsets);
            Ok(CudaCsr { shape, indptr, indices, values, coalesced: true })
        };
        Ok(Self { session, call: Box::new(call) })
    }
}

impl<'a, T: Element, I: Index> Plan<'a, CudaCoo<T, I>> {
    /// Plans [`coalesce`](crate::ops::coalesce::cuda::coalesce), for a matrix. cuSPARSE sorts the entries.
    /// It cannot add up duplicates, so our kernels do that.
    pub fn coalesce(gpu: &Gpu, x: &'a CudaCoo<T, I>) -> Result<Self> {
        let (&[rows, cols], 2) = (x.shape(), x.sparse_dim()) else {
            return Err(refused("tensors other than matrices"));
        };
        let mut session = Session::new::<T, I>(gpu)?;
        let [rows, cols, nnz] = sparse_sizes([rows, cols], x.nnz, true)?.map(|it| it as i32);
        let halves =
            move |loan: &Loan<'_>| [0, x.nnz].map(|start| pointer::<i32>(loan).wrapping_add(start));
        let (handle, [in_row, in_col]) = (session.handle, halves(&gpu.read(&x.indices)?));
        // SAFETY: this only writes the size.
        let buffer = session.buffer(|bytes| unsafe {
            sys::cusparseXcoosort_bufferSizeExt(handle, rows, cols, nnz, in_row, in_col, bytes)
        })?;
        let (gpu, identity) = (gpu.clone(), Entries::of(gpu, x, &x.indices)?.order);
        let call = move || {
            let (mut sorted, mut order) = (gpu.allocate::<I>(2 * x.nnz)?, gpu.allocate(x.nnz)?);
            gpu.copy(&x.indices, &mut sorted)?;
            gpu.copy(&identity, &mut order)?;
            let (indices, permutation) = (gpu.write(&mut sorted)?, gpu.write(&mut order)?);
            let [in_row, in_col] = halves(&indices);
            // SAFETY: each array has `nnz` elements, and the indices are within the shape.
            check(unsafe {
                sys::cusparseXcoosortByRow(
                    handle,
                    rows,
                    cols,
                    nnz,
                    in_row,
                    in_col,
                    pointer(&permutation),
                    buffer,
                )
            })?;
            drop((indices, permutation));
            merge(&gpu, x, &Entries { keys: Entries::of(&gpu, x, &sorted)?.keys, order })
        };
        Ok(Self { session, call: Box::new(call) })
    }
}
