//! cuSPARSE as a rival of the sparse kernels.

mod merging;
mod session;

use std::ffi::c_void;

use cudarc::cusparse::sys;
use cudarc::cusparse::sys::cusparseOperation_t::CUSPARSE_OPERATION_NON_TRANSPOSE as AS_IS;
use cudarc::cusparse::sys::cusparseOrder_t::{
    CUSPARSE_ORDER_COL as COLUMN_MAJOR, CUSPARSE_ORDER_ROW as ROW_MAJOR,
};

use self::session::{Session, check, refused};
use super::builtin::{SparseKernel, source, threads};
use super::libraries::cusparse_function;
use super::{CudaCoo, CudaCsr, CudaSlice, CudaTensor, Gpu};
use crate::ops::dot_general::Dims;
use crate::sparse::{Index, SparseTensor};
use crate::tensor::check_dense_len;
use crate::{Element, Result, ops};

static SCALE: SparseKernel = SparseKernel::new("scale_f32", "scale_f64", source!("scale.cu"));

/// `cusparseSpMV_preprocess` came with CUDA 12.4, so cudarc lacks it if it is built for an earlier one.
type Preprocess = unsafe extern "C" fn(
    sys::cusparseHandle_t,
    sys::cusparseOperation_t,
    *const c_void,
    sys::cusparseSpMatDescr_t,
    sys::cusparseDnVecDescr_t,
    *const c_void,
    sys::cusparseDnVecDescr_t,
    sys::cudaDataType,
    sys::cusparseSpMVAlg_t,
    *mut c_void,
) -> sys::cusparseStatus_t;

/// One cuSPARSE operation on fixed arguments, with its descriptors, buffer and preprocessing done.
///
/// Each constructor takes the arguments of the op of its name. It returns
/// [`Unsupported`](crate::Error::Unsupported) if the library is absent, or a matrix is empty or not
/// coalesced where it must be.
pub struct Plan<'a, R = ()> {
    session: Session,
    call: Box<dyn FnMut() -> Result<R> + 'a>,
}

impl<R> Plan<'_, R> {
    /// Queues the operation.
    pub fn run(&mut self) -> Result<R> {
        self.session.run(&mut self.call)
    }
}

impl<'a> Plan<'a> {
    /// Plans [`ops::spmv::cuda::spmv`].
    pub fn spmv<T: Element, I: Index>(
        gpu: &Gpu,
        a: &'a CudaCsr<T, I>,
        x: &'a CudaSlice<T>,
        y: &'a mut CudaSlice<T>,
    ) -> Result<Self> {
        ops::spmv::cuda::check(a, x, y)?;
        let mut session = Session::new::<T, I>(gpu)?;
        let (values, x, y) = (session.read(a.values())?, session.read(x)?, session.write(y)?);
        let (x, y) = (session.vector(x, a.cols())?, session.vector(y, a.rows())?);
        let a = session.csr(a, values)?;
        let Session { handle, data_type, one_and_zero: [one, zero], .. } = session;
        let algorithm = sys::cusparseSpMVAlg_t::CUSPARSE_SPMV_ALG_DEFAULT;
        macro_rules! call {
            ($function:path, $last:expr) => {
                // SAFETY: the plan owns the descriptors, and borrows their slices of checked lengths.
                unsafe { $function(handle, AS_IS, one, a, x, zero, y, data_type, algorithm, $last) }
            };
        }
        let buffer = session.buffer(|bytes| call!(sys::cusparseSpMV_bufferSize, bytes))?;
        // SAFETY: the type is that of cusparse.h.
        let preprocess = unsafe { cusparse_function::<Preprocess>("cusparseSpMV_preprocess") };
        if let Some(preprocess) = preprocess {
            check(call!(preprocess, buffer))?;
        }
        Ok(Self { session, call: Box::new(move || check(call!(sys::cusparseSpMV, buffer))) })
    }

    /// Plans [`ops::spmm::cuda::spmm`].
    pub fn spmm<T: Element, I: Index>(
        gpu: &Gpu,
        a: &'a CudaCsr<T, I>,
        b: &'a CudaSlice<T>,
        n: usize,
        c: &'a mut CudaSlice<T>,
    ) -> Result<Self> {
        Self::product(gpu, a, b, n, c)
    }

    /// Plans [`ops::dot_general::cuda::dot_general`] as a product with one block-diagonal matrix. That is made
    /// here, from `a` on the host. The dimensions of `b` must be in the order batch, contracting, free.
    pub fn dot_general<T: Element>(
        gpu: &Gpu,
        a: &impl SparseTensor<T>,
        b: &'a CudaTensor<T>,
        dims: &Dims,
        out: &'a mut CudaTensor<T>,
    ) -> Result<Self> {
        let (matrix, n) = ops::dot_general::cuda::as_matrix_product(a, b, dims, out)?;
        let matrix = CudaCsr::upload(gpu, &matrix)?;
        let Self { session, mut call } = Self::product(gpu, &matrix, b.data(), n, out.data_mut())?;
        let call = move || {
            let _kept_alive = &matrix;
            call()
        };
        Ok(Self { session, call: Box::new(call) })
    }

    /// The caller keeps `a` alive for as long as the plan.
    fn product<T: Element, I: Index>(
        gpu: &Gpu,
        a: &CudaCsr<T, I>,
        b: &'a CudaSlice<T>,
        n: usize,
        c: &'a mut CudaSlice<T>,
    ) -> Result<Self> {
        ops::spmm::cuda::check(a, b, n, c)?;
        let mut session = Session::new::<T, I>(gpu)?;
        let (values, b, c) = (session.read(a.values())?, session.read(b)?, session.write(c)?);
        let b = session.matrix(b, [a.cols(), n], ROW_MAJOR)?;
        let c = session.matrix(c, [a.rows(), n], ROW_MAJOR)?;
        let a = session.csr(a, values)?;
        let Session { handle, data_type, one_and_zero: [one, zero], .. } = session;
        // The one meant for row-major matrices.
        let algorithm = sys::cusparseSpMMAlg_t::CUSPARSE_SPMM_CSR_ALG2;
        macro_rules! call {
            ($function:ident, $last:expr) => {
                // SAFETY: the plan owns the descriptors, and borrows their slices of checked lengths.
                unsafe {
                    sys::$function(handle, AS_IS, AS_IS, one, a, b, zero, c, data_type, algorithm, $last)
                }
            };
        }
        let buffer = session.buffer(|bytes| call!(cusparseSpMM_bufferSize, bytes))?;
        check(call!(cusparseSpMM_preprocess, buffer))?;
        Ok(Self { session, call: Box::new(move || check(call!(cusparseSpMM, buffer))) })
    }

    /// Plans [`ops::sddmm::cuda::sddmm`]. A second launch multiplies by the values of `a`.
    pub fn sddmm<T: Element, I: Index>(
        gpu: &Gpu,
        a: &'a CudaCsr<T, I>,
        x: &'a CudaSlice<T>,
        y: &'a CudaSlice<T>,
        k: usize,
        out: &'a mut CudaSlice<T>,
    ) -> Result<Self> {
        let (_, nnz) = ops::sddmm::cuda::check(a, x, y, k, out)?;
        let mut session = Session::new::<T, I>(gpu)?;
        let (x, y) = (session.read(x)?, session.read(y)?);
        // cuSPARSE may multiply the old values by 0, so it does not get `out`, which may hold NaN.
        let products = session.zeros(out.num_bytes())?;
        let x = session.matrix(x, [a.rows(), k], ROW_MAJOR)?;
        let y = session.matrix(y, [k, a.cols()], COLUMN_MAJOR)?;
        let c = session.csr(a, products)?;
        let Session { handle, data_type, one_and_zero: [one, zero], .. } = session;
        let algorithm = sys::cusparseSDDMMAlg_t::CUSPARSE_SDDMM_ALG_DEFAULT;
        macro_rules! call {
            ($function:ident, $last:expr) => {
                // SAFETY: the plan owns the descriptors, and borrows their slices of checked lengths.
                unsafe {
                    sys::$function(handle, AS_IS, AS_IS, one, x, y, zero, c, data_type, algorithm, $last)
                }
            };
        }
        let buffer = session.buffer(|bytes| call!(cusparseSDDMM_bufferSize, bytes))?;
        check(call!(cusparseSDDMM_preprocess, buffer))?;
        let (gpu, scale, config) = (gpu.clone(), SCALE.of::<T, I>()?, threads(a.nnz())?);
        let call = move || {
            check(call!(cusparseSDDMM, buffer))?;
            // SAFETY: the arguments match, and all three arrays have `nnz` elements.
            unsafe { gpu.launch(scale, config, (a.values(), products as u64, &mut *out, nnz)) }
        };
        Ok(Self { session, call: Box::new(call) })
    }

    /// Plans [`ops::to_dense::cuda::to_dense`], for a matrix.
    pub fn to_dense<T: Element, I: Index>(
        gpu: &Gpu,
        x: &'a CudaCoo<T, I>,
        out: &'a mut CudaSlice<T>,
    ) -> Result<Self> {
        check_dense_len("out", out.len(), x.shape())?;
        x.checked_block()?;
        let (&[rows, cols], 2) = (x.shape(), x.sparse_dim()) else {
            return Err(refused("tensors other than matrices"));
        };
        let mut session = Session::new::<T, I>(gpu)?;
        let out = session.write(out)?;
        let (x, out) = (session.coo(x)?, session.matrix(out, [rows, cols], ROW_MAJOR)?);
        let handle = session.handle;
        let algorithm = sys::cusparseSparseToDenseAlg_t::CUSPARSE_SPARSETODENSE_ALG_DEFAULT;
        macro_rules! call {
            ($function:ident, $last:expr) => {
                // SAFETY: the plan owns the descriptors, and borrows their slices of checked lengths.
                unsafe { sys::$function(handle, x, out, algorithm, $last) }
            };
        }
        let buffer = session.buffer(|bytes| call!(cusparseSparseToDense_bufferSize, bytes))?;
        Ok(Self { session, call: Box::new(move || check(call!(cusparseSparseToDense, buffer))) })
    }
}
