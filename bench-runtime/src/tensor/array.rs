use opbench_kernels::{Buffer, DType, Element, Scalar, element_count};

use crate::base::{Result, invalid};

/// Evaluates `$body` with `$T` naming the element type of `$dtype`.
macro_rules! with_dtype {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::tensor::with_dtype!(@arms $dtype, $T, $body,
            Bool bool, U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16, I32 i32, I64 i64,
            F8E4M3 opbench_kernels::F8E4M3, F8E5M2 opbench_kernels::F8E5M2,
            F16 opbench_kernels::f16, Bf16 opbench_kernels::bf16, F32 f32, F64 f64,
            C64 opbench_kernels::Complex32, C128 opbench_kernels::Complex64)
    };
    (@arms $dtype:expr, $T:ident, $body:expr, $($variant:ident $type:ty),+) => {
        match $dtype {
            $(opbench_kernels::DType::$variant => {
                type $T = $type;
                $body
            })+
            other => unreachable!("{other} is missing from with_dtype!"),
        }
    };
}
pub(crate) use with_dtype;

/// Calls a macro with the list of all element types.
macro_rules! with_element_types {
    ($macro:ident) => {
        $macro!(bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize);
        $macro!(opbench_kernels::F8E4M3, opbench_kernels::F8E5M2);
        $macro!(opbench_kernels::f16, opbench_kernels::bf16, f32, f64);
        $macro!(opbench_kernels::Complex32, opbench_kernels::Complex64);
    };
}
pub(crate) use with_element_types;

/// The lowest and the highest finite value of a type.
pub(crate) fn ends_of(dtype: DType) -> [Scalar; 2] {
    let bits = 8 * dtype.size() as u32;
    let highest = match dtype {
        DType::Bool => return [0, 1].map(Scalar::Int),
        DType::F8E4M3 => 448.0,
        DType::F8E5M2 => 57344.0,
        DType::F16 => opbench_kernels::f16::MAX.to_f64(),
        DType::Bf16 => opbench_kernels::bf16::MAX.to_f64(),
        DType::F32 | DType::C64 => f32::MAX.into(),
        DType::F64 | DType::C128 => f64::MAX,
        _ if dtype.is_signed() => {
            return [-1 << (bits - 1), (1 << (bits - 1)) - 1].map(Scalar::Int);
        }
        _ => return [0, (1 << bits) - 1].map(Scalar::Int),
    };
    [-highest, highest].map(Scalar::Real)
}

/// Whether a finite value is too large for a float type. The 8-bit ones have no infinity to show it.
pub(crate) fn overflows(dtype: DType, value: Scalar) -> bool {
    let (asked, highest) = (value.to_complex(), ends_of(dtype)[1].to_complex().re);
    let held = with_dtype!(dtype, T => T::from_scalar(value).to_scalar()).to_complex();
    let is_saturated = dtype.size() == 1 && asked.re.abs() > highest * (1.0 + 1.0 / 28.0);
    (asked.is_finite() && !held.is_finite()) || is_saturated
}

/// Whether a float type ends below 2^16, where the others reach at least as far as `f32`.
pub(crate) fn has_short_range(dtype: DType) -> bool {
    matches!(dtype, DType::F16 | DType::F8E4M3 | DType::F8E5M2)
}

/// Whether it is a float type of fewer than 32 bits. Kernels on those compute in `f32`.
pub(crate) fn is_narrow(dtype: DType) -> bool {
    dtype.epsilon().is_some() && dtype.size() <= 2
}

/// The product of some sizes, which saturates.
pub(crate) fn product(sizes: &[usize]) -> u128 {
    sizes.iter().fold(1, |product, &size| product.saturating_mul(size as u128))
}

/// A row-major array. Equality is bitwise.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Array {
    pub(crate) dtype: DType,
    pub(crate) shape: Vec<usize>,
    pub(crate) bytes: Buffer<u8>,
}

impl Array {
    pub(crate) fn zeros(dtype: DType, shape: &[usize]) -> Result<Self> {
        let bytes = Buffer::filled(Self::size_of(dtype, shape)?, 0);
        Ok(Self { dtype, shape: shape.to_vec(), bytes })
    }

    /// The bytes that an array of this type and shape takes.
    pub(crate) fn size_of(dtype: DType, shape: &[usize]) -> Result<usize> {
        let bytes = element_count(shape)?.checked_mul(dtype.size());
        // No allocation may be larger, and alignment takes some more.
        let bytes = bytes.filter(|&bytes| bytes < isize::MAX as usize / 2);
        bytes.ok_or_else(|| invalid!("the size of {dtype} {shape:?} overflows"))
    }

    pub(crate) fn new<T: Element>(shape: &[usize], values: impl Into<Buffer<T>>) -> Self {
        let bytes = values.into().reinterpret().expect("any element can be read as bytes");
        Self { dtype: T::DTYPE, shape: shape.to_vec(), bytes }
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    /// The elements, converted to `T` if they are of another type.
    pub(crate) fn into_buffer<T: Element>(self) -> Buffer<T> {
        let array = if self.dtype == T::DTYPE { self } else { self.converted(T::DTYPE) };
        array.bytes.reinterpret().expect("an array holds valid elements")
    }

    pub(crate) fn converted(&self, dtype: DType) -> Self {
        let mut converted = Self::zeros(dtype, &self.shape).expect("its size is far from overflow");
        (0..self.len()).for_each(|at| converted.set(at, self.get(at)));
        converted
    }

    pub(crate) fn get(&self, at: usize) -> Scalar {
        with_dtype!(self.dtype, T => read::<T>(&self.bytes, at).to_scalar())
    }

    /// Fills `out` with the real parts of the elements from `start` on. This is far quicker than `get`.
    pub(crate) fn read_reals(&self, start: usize, out: &mut [f64]) {
        with_dtype!(self.dtype, T => {
            let elements = self.bytes[start * size_of::<T>()..].chunks_exact(size_of::<T>());
            for (out, bytes) in out.iter_mut().zip(elements) {
                *out = read::<T>(bytes, 0).to_scalar().to_complex().re;
            }
        });
    }

    /// Whether all elements pass a test. Both parts of a complex one must.
    pub(crate) fn all(&self, test: impl Fn(f64) -> bool) -> bool {
        if self.dtype.is_complex() {
            let mut values = (0..self.len()).map(|at| self.get(at).to_complex());
            return values.all(|value| test(value.re) && test(value.im));
        }
        let mut chunk = [0.0; 512];
        (0..self.len()).step_by(chunk.len()).all(|start| {
            self.read_reals(start, &mut chunk);
            chunk.iter().take(self.len() - start).all(|&value| test(value))
        })
    }

    pub(crate) fn set(&mut self, at: usize, value: Scalar) {
        with_dtype!(self.dtype, T => write(&mut self.bytes, at, T::from_scalar(value)));
    }

    /// Adds to one element, in the array's own arithmetic.
    pub(crate) fn add(&mut self, at: usize, value: Scalar) {
        with_dtype!(self.dtype, T => {
            let sum = read::<T>(&self.bytes, at).plus(T::from_scalar(value));
            write(&mut self.bytes, at, sum);
        });
    }

    /// The first position at which the bytes of two arrays of one type differ.
    pub(crate) fn first_difference(&self, other: &Self) -> Option<usize> {
        let byte =
            self.bytes.iter().zip(&*other.bytes).position(|(ours, theirs)| ours != theirs)?;
        Some(byte / self.dtype.size())
    }

    /// Overwrites run number `to` of `len` elements with run number `from` of the other array.
    pub(crate) fn copy_block(&mut self, to: usize, other: &Self, from: usize, len: usize) {
        let size = len * self.dtype.size();
        self.bytes[to * size..][..size].copy_from_slice(&other.bytes[from * size..][..size]);
    }

    /// Sets one entry of BCOO indices, from its row-major position among these sizes.
    pub(crate) fn set_coordinates(&mut self, entry: usize, mut cell: u128, sizes: &[usize]) {
        for (dim, &size) in sizes.iter().enumerate().rev() {
            self.set(entry * sizes.len() + dim, Scalar::Int((cell % size as u128) as i128));
            cell /= size as u128;
        }
    }

    /// One element of an array of `u32` or `u64` indices.
    pub(crate) fn index(&self, at: usize) -> usize {
        match self.dtype {
            DType::U32 => read::<u32>(&self.bytes, at) as usize,
            _ => read::<u64>(&self.bytes, at) as usize,
        }
    }
}

fn read<T: Element>(bytes: &[u8], at: usize) -> T {
    bytemuck::checked::pod_read_unaligned(&bytes[at * size_of::<T>()..][..size_of::<T>()])
}

fn write<T: Element>(bytes: &mut [u8], at: usize, value: T) {
    bytes[at * size_of::<T>()..][..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
}
