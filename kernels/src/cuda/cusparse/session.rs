//! A cuSPARSE handle that owns the descriptors and the buffer of one operation.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Arc;

use cudarc::cusparse::sys::{self, cudaDataType, cusparseOrder_t, cusparseStatus_t as Status};
use cudarc::driver::CudaStream;

use crate::cuda::builtin::{narrow, unsupported_types};
use crate::cuda::libraries::cusparse_function;
use crate::cuda::loan::Loan;
use crate::cuda::{CudaCoo, CudaCsr, CudaSlice, Gpu};
use crate::sparse::Index;
use crate::{DType, Element, Error, Result};

const INDEX: sys::cusparseIndexType_t = sys::cusparseIndexType_t::CUSPARSE_INDEX_32I;
pub(super) const BASE: sys::cusparseIndexBase_t =
    sys::cusparseIndexBase_t::CUSPARSE_INDEX_BASE_ZERO;

pub(super) fn check(status: Status) -> Result<()> {
    match status {
        Status::CUSPARSE_STATUS_SUCCESS => Ok(()),
        Status::CUSPARSE_STATUS_NOT_SUPPORTED => Err(refused("these arguments")),
        _ => Err(Error::Cuda(format!("cuSPARSE failed ({status:?})"))),
    }
}

pub(super) fn refused(what: &str) -> Error {
    Error::Unsupported(format!("cuSPARSE does not take {what}"))
}

pub(super) fn pointer<T>(loan: &Loan<'_>) -> *mut T {
    loan.address as *mut T
}

pub(super) struct Session {
    pub(super) gpu: Gpu,
    pub(super) handle: sys::cusparseHandle_t,
    pub(super) data_type: cudaDataType,
    /// The scalars 1 and 0 of that type.
    pub(super) one_and_zero: [*const c_void; 2],
    sparse: Vec<sys::cusparseSpMatDescr_t>,
    vectors: Vec<sys::cusparseDnVecDescr_t>,
    matrices: Vec<sys::cusparseDnMatDescr_t>,
    general: Vec<sys::cusparseMatDescr_t>,
    buffers: Vec<CudaSlice<u8>>,
    /// The streams that the operation's slices belong to.
    streams: Vec<Arc<CudaStream>>,
}

impl Session {
    pub(super) fn new<T: Element, I: Index>(gpu: &Gpu) -> Result<Self> {
        fn pointers<T>(scalars: &'static [T; 2]) -> [*const c_void; 2] {
            scalars.each_ref().map(|scalar| std::ptr::from_ref(scalar).cast())
        }
        let (data_type, one_and_zero) = match (T::DTYPE, I::DTYPE) {
            (DType::F32, DType::U32) => (cudaDataType::CUDA_R_32F, pointers(&[1_f32, 0.0])),
            (DType::F64, DType::U32) => (cudaDataType::CUDA_R_64F, pointers(&[1_f64, 0.0])),
            (values, indices) => return Err(unsupported_types(values, indices)),
        };
        // SAFETY: the function is not called. It came with CUDA 12.
        let is_present =
            unsafe { cusparse_function::<*const ()>("cusparseCreateConstCsr") }.is_some();
        if !is_present {
            return Err(Error::Unsupported(
                "no cuSPARSE 12 (libcusparse): install the CUDA toolkit or `pip install nvidia-cusparse`"
                    .into(),
            ));
        }
        let (stream, mut handle) = (gpu.bind()?, null_mut());
        // SAFETY: the library is present, and the device is current.
        check(unsafe { sys::cusparseCreate(&mut handle) })?;
        let (sparse, vectors, matrices, general, buffers, streams) = Default::default();
        let gpu = gpu.clone();
        let session = Self {
            gpu,
            handle,
            data_type,
            one_and_zero,
            sparse,
            vectors,
            matrices,
            general,
            buffers,
            streams,
        };
        // SAFETY: the handle is live, and the runtime's stream type is the driver's.
        check(unsafe { sys::cusparseSetStream(handle, stream.cast()) })?;
        Ok(session)
    }

    /// Where a slice starts that the plan borrows. Its stream is joined to ours for each [`run`](Self::run).
    pub(super) fn read<T>(&mut self, slice: &CudaSlice<T>) -> Result<*mut c_void> {
        self.streams.push(slice.stream().clone());
        self.gpu.read(slice).map(|loan| pointer(&loan))
    }

    /// As [`read`](Self::read), for an output.
    pub(super) fn write<T>(&mut self, slice: &mut CudaSlice<T>) -> Result<*mut c_void> {
        self.streams.push(slice.stream().clone());
        self.gpu.write(slice).map(|loan| pointer(&loan))
    }

    /// Queues work on the borrowed slices.
    pub(super) fn run<R>(&self, work: impl FnOnce() -> Result<R>) -> Result<R> {
        let detours = self.streams.iter().map(|stream| self.gpu.detour(stream));
        let _detours = detours.collect::<Result<Vec<_>>>()?;
        self.gpu.bind()?;
        work()
    }

    /// The pattern of `a` with the given values.
    pub(super) fn csr<T: Element, I: Index>(
        &mut self,
        a: &CudaCsr<T, I>,
        values: *mut c_void,
    ) -> Result<sys::cusparseSpMatDescr_t> {
        let [rows, cols, nnz] = sparse_sizes(a.shape(), a.nnz(), a.is_coalesced())?;
        let (indptr, indices) = (self.read(a.indptr())?, self.read(a.indices())?);
        let (kind, mut made) = (self.data_type, null_mut());
        // SAFETY: this only records the pointers.
        check(unsafe {
            sys::cusparseCreateCsr(
                &mut made, rows, cols, nnz, indptr, indices, values, INDEX, INDEX, BASE, kind,
            )
        })?;
        self.sparse.push(made);
        Ok(made)
    }

    /// `x` is a matrix of two sparse dimensions.
    pub(super) fn coo<T: Element, I: Index>(
        &mut self,
        x: &CudaCoo<T, I>,
    ) -> Result<sys::cusparseSpMatDescr_t> {
        let [rows, cols, nnz] = sparse_sizes([x.shape[0], x.shape[1]], x.nnz, x.coalesced)?;
        let in_row = self.read(x.indices())?;
        let in_col = in_row.wrapping_byte_add(x.nnz * size_of::<I>());
        let (values, kind, mut made) = (self.read(x.values())?, self.data_type, null_mut());
        // SAFETY: this only records the pointers.
        check(unsafe {
            sys::cusparseCreateCoo(
                &mut made, rows, cols, nnz, in_row, in_col, values, INDEX, BASE, kind,
            )
        })?;
        self.sparse.push(made);
        Ok(made)
    }

    pub(super) fn vector(
        &mut self,
        values: *mut c_void,
        len: usize,
    ) -> Result<sys::cusparseDnVecDescr_t> {
        let (len, mut made) = (size(len)?, null_mut());
        // SAFETY: this only records the pointer.
        check(unsafe { sys::cusparseCreateDnVec(&mut made, len, values, self.data_type) })?;
        self.vectors.push(made);
        Ok(made)
    }

    /// A matrix with no gaps.
    pub(super) fn matrix(
        &mut self,
        values: *mut c_void,
        [rows, cols]: [usize; 2],
        order: cusparseOrder_t,
    ) -> Result<sys::cusparseDnMatDescr_t> {
        let (rows, cols) = (size(rows)?, size(cols)?);
        let pitch = if order == cusparseOrder_t::CUSPARSE_ORDER_ROW { cols } else { rows };
        let (kind, mut made) = (self.data_type, null_mut());
        // SAFETY: this only records the pointer.
        check(unsafe {
            sys::cusparseCreateDnMat(&mut made, rows, cols, pitch, values, kind, order)
        })?;
        self.matrices.push(made);
        Ok(made)
    }

    /// The descriptor that older functions take: a general matrix, with indices from 0.
    pub(super) fn general(&mut self) -> Result<sys::cusparseMatDescr_t> {
        let mut made = null_mut();
        // SAFETY: this only writes the descriptor.
        check(unsafe { sys::cusparseCreateMatDescr(&mut made) })?;
        self.general.push(made);
        Ok(made)
    }

    /// A work buffer of the size that `ask` writes.
    pub(super) fn buffer(&mut self, ask: impl FnOnce(&mut usize) -> Status) -> Result<*mut c_void> {
        let mut bytes = 0;
        check(ask(&mut bytes))?;
        self.zeros(bytes)
    }

    /// Memory that lasts as long as the session.
    pub(super) fn zeros(&mut self, bytes: usize) -> Result<*mut c_void> {
        let mut buffer = self.gpu.zeros(bytes)?;
        let pointer = self.write(&mut buffer);
        self.buffers.push(buffer);
        pointer
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let _ = self.gpu.synchronize();
        // SAFETY: each is live, no queued work uses it, and it is not used again.
        unsafe {
            self.sparse.iter().for_each(|&made| _ = sys::cusparseDestroySpMat(made));
            self.vectors.iter().for_each(|&made| _ = sys::cusparseDestroyDnVec(made));
            self.matrices.iter().for_each(|&made| _ = sys::cusparseDestroyDnMat(made));
            self.general.iter().for_each(|&made| _ = sys::cusparseDestroyMatDescr(made));
            sys::cusparseDestroy(self.handle);
        }
    }
}

pub(super) fn sparse_sizes(
    [rows, cols]: [usize; 2],
    nnz: usize,
    coalesced: bool,
) -> Result<[i64; 3]> {
    if !coalesced {
        return Err(refused("unsorted or duplicate entries"));
    }
    Ok([size(rows)?, size(cols)?, size(nnz)?])
}

/// cuSPARSE reads the indices as signed.
pub(super) fn size(size: usize) -> Result<i64> {
    if size == 0 { Err(refused("empty arrays")) } else { narrow("elements", size).map(i64::from) }
}
