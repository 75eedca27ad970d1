use opbench_kernels::{Buffer, DType, Element, Scalar, Tensor};

use super::pattern::distinct;
use super::values::{Flavor, Values, poisoned};
use crate::base::{Result, Seed, ensure, invalid};
use crate::tensor::array::Array;

/// A recipe for a dense tensor: what `#[dense(...)]` describes.
#[derive(Debug, Clone, Default, PartialEq)]
#[must_use]
pub struct Dense {
    pub(crate) shape: Vec<usize>,
    pub(crate) values: Values,
    pub(crate) steps: Option<Vec<usize>>,
    /// The dimensions whose steps are negative. Only a view can have such.
    pub(crate) reversed: Vec<usize>,
    pub(crate) order: Option<Vec<usize>>,
    pub(crate) broadcast: Option<Vec<usize>>,
    pub(crate) offset: usize,
    pub(crate) nonzeros: Option<usize>,
}

/// Where the elements of a tensor lie in its storage.
pub(crate) struct Arrangement {
    /// For the drawn shape.
    strides: Vec<usize>,
    pub(crate) storage_len: usize,
}

impl Dense {
    /// A row-major tensor of this shape, with the default values.
    pub fn new(shape: &[usize]) -> Self {
        Self { shape: shape.to_vec(), ..Self::default() }
    }

    /// Draws the values from this distribution.
    pub fn values(self, values: impl Into<Values>) -> Self {
        Self { values: values.into(), ..self }
    }

    /// Views every `steps[d]`-th element of a larger tensor along each dimension `d`. The gaps hold poison.
    pub fn steps(self, steps: &[usize]) -> Self {
        Self { steps: Some(steps.to_vec()), ..self }
    }

    /// Lays the dimensions out in this order, outermost first: `[1, 0]` is column-major.
    pub fn order(self, order: &[usize]) -> Self {
        Self { order: Some(order.to_vec()), ..self }
    }

    /// Stretches the tensor to `shape` with strides of 0, by NumPy's rules.
    pub fn broadcast(self, shape: &[usize]) -> Self {
        Self { broadcast: Some(shape.to_vec()), ..self }
    }

    /// Starts the storage this many elements past a 64-byte boundary.
    pub fn offset(self, offset: usize) -> Self {
        Self { offset, ..self }
    }

    /// Makes exactly this many elements, at random positions, other than zero.
    pub fn nonzeros(self, nonzeros: usize) -> Self {
        Self { nonzeros: Some(nonzeros), ..self }
    }

    /// Generates the tensor. Its elements depend on the seed, and not on how they are laid out.
    pub fn generate<T: Element>(&self, seed: u64) -> Result<Tensor<T>> {
        self.tensor(self.laid_out(self.array(Flavor::Plain, T::DTYPE, Seed(seed))?)?)
    }

    /// The shape that the function sees.
    pub(crate) fn full_shape(&self) -> &[usize] {
        self.broadcast.as_ref().unwrap_or(&self.shape)
    }

    /// The drawn elements, in row-major order.
    pub(crate) fn array(&self, flavor: Flavor, dtype: DType, seed: Seed) -> Result<Array> {
        let Some(count) = self.nonzeros else {
            return self.values.array(flavor, dtype, &self.shape, seed);
        };
        let mut array = Array::zeros(dtype, &self.shape)?;
        let random = &mut seed.with_text("positions").random();
        let cells = distinct(count, array.len() as u128, random)?;
        let flavor = if matches!(flavor, Flavor::Stressed(_)) { Flavor::Plain } else { flavor };
        let values = self.values.array(flavor, dtype, &[count], seed)?;
        for (at, cell) in cells.into_iter().enumerate() {
            let is_zero = values.get(at).to_complex() == 0.0.into();
            array.set(cell as usize, if is_zero { Scalar::Int(1) } else { values.get(at) });
        }
        Ok(array)
    }

    pub(crate) fn arrangement(&self) -> Result<Arrangement> {
        let rank = self.shape.len();
        let order = self.order.clone().unwrap_or_else(|| (0..rank).collect());
        let steps = self.steps.clone().unwrap_or_else(|| vec![1; rank]);
        let is_permutation = order.len() == rank && (0..rank).all(|dim| order.contains(&dim));
        ensure!(is_permutation, "order {order:?} is not a permutation of {rank} dimensions");
        let are_valid = steps.len() == rank && !steps.contains(&0);
        ensure!(are_valid, "steps {steps:?} must be {rank} numbers above 0");
        let (mut strides, mut storage_len) = (vec![0; rank], 1_usize);
        let overflow = || invalid!("the size of shape {:?} overflows", self.shape);
        for &dim in order.iter().rev() {
            strides[dim] = storage_len.checked_mul(steps[dim]).ok_or_else(overflow)?;
            storage_len = strides[dim].checked_mul(self.shape[dim]).ok_or_else(overflow)?;
        }
        Ok(Arrangement { strides, storage_len })
    }

    /// The strides of the full shape, unless it is row-major.
    pub(crate) fn strides(&self) -> Result<Option<Vec<usize>>> {
        let (full, placed) = (self.full_shape(), self.arrangement()?.strides);
        let mismatch = || invalid!("shape {:?} does not broadcast to {full:?}", self.shape);
        let mut strides = vec![0; full.len().checked_sub(self.shape.len()).ok_or_else(mismatch)?];
        for ((&size, stride), &full) in self.shape.iter().zip(placed).zip(&full[strides.len()..]) {
            strides.push(match size {
                _ if size == full => stride,
                1 => 0,
                _ => return Err(mismatch()),
            });
        }
        let is_strided = Self::new(full).arrangement().is_ok_and(|plain| plain.strides != strides);
        Ok((is_strided && !full.contains(&0)).then_some(strides))
    }

    /// The storage for the drawn elements, with the recipe's strides and offset.
    pub(crate) fn laid_out(&self, array: Array) -> Result<Array> {
        Ok(self.shifted(if self.strides()?.is_some() { self.scatter(&array)? } else { array }))
    }

    /// The reversed dimensions among those of the full shape.
    pub(crate) fn reversed_in_full(&self) -> Vec<usize> {
        let added = self.full_shape().len().saturating_sub(self.shape.len());
        self.reversed.iter().map(|dim| dim + added).collect()
    }

    /// The drawn elements in the order of their memory. A view that reverses it again shows them as drawn.
    pub(crate) fn flipped(&self, mut array: Array) -> Array {
        for &dim in self.reversed.iter().filter(|_| !self.shape.contains(&0)) {
            let inner = array.dtype.size() * self.shape[dim + 1..].iter().product::<usize>();
            for outer in array.bytes.chunks_mut(inner * self.shape[dim]) {
                outer.reverse();
                outer.chunks_mut(inner).for_each(<[u8]>::reverse);
            }
        }
        array
    }

    /// The first position between the elements of a storage that no longer holds poison.
    pub(crate) fn first_written_gap(&self, mut storage: Array) -> Result<Option<usize>> {
        let clean = poisoned(storage.dtype, 0, &[storage.len()])?;
        let strides = self.arrangement()?.strides;
        for at in offsets(&self.shape, &strides).take(self.shape.iter().product()) {
            storage.copy_block(at, &clean, at, 1);
        }
        Ok(storage.first_difference(&clean))
    }

    pub(crate) fn tensor<T: Element>(&self, storage: Array) -> Result<Tensor<T>> {
        let storage = storage.into_buffer();
        match self.strides()? {
            Some(strides) => Tensor::strided(self.full_shape(), &strides, storage),
            None if self.full_shape().contains(&0) => Tensor::zeros(self.full_shape()),
            None => Tensor::new(self.full_shape(), storage),
        }
    }

    /// The elements of the full shape in row-major order, for arguments that know no strides.
    pub(crate) fn flat(&self, array: Array) -> Result<Array> {
        if self.full_shape() == self.shape {
            return Ok(self.shifted(array));
        }
        let unstrided = Self { steps: None, order: None, ..self.clone() };
        let Some(strides) = unstrided.strides()? else {
            let mut same = self.shifted(array);
            same.bytes.truncate(Array::size_of(same.dtype, self.full_shape())?);
            return Ok(Array { shape: self.full_shape().to_vec(), ..same });
        };
        let mut full = Array::zeros(array.dtype, self.full_shape())?;
        for (to, from) in (0..full.len()).zip(offsets(self.full_shape(), &strides)) {
            full.copy_block(to, &array, from, 1);
        }
        Ok(self.shifted(full))
    }

    fn scatter(&self, array: &Array) -> Result<Array> {
        let Arrangement { strides, storage_len } = self.arrangement()?;
        let mut storage = poisoned(array.dtype, 0, &[storage_len])?;
        for (from, to) in (0..array.len()).zip(offsets(&self.shape, &strides)) {
            storage.copy_block(to, array, from, 1);
        }
        Ok(storage)
    }

    fn shifted(&self, array: Array) -> Array {
        if self.offset == 0 {
            return array;
        }
        let mut bytes = Buffer::zeros_at(self.offset % 64 * array.dtype.size(), array.bytes.len());
        bytes.copy_from_slice(&array.bytes);
        Array { bytes, ..array }
    }
}

/// The storage offset of each element in row-major order, without end.
fn offsets(shape: &[usize], strides: &[usize]) -> impl Iterator<Item = usize> {
    let (mut position, mut next) = (vec![0; shape.len()], 0);
    std::iter::repeat_with(move || {
        let current = next;
        for dim in (0..shape.len()).rev() {
            (position[dim], next) = (position[dim] + 1, next + strides[dim]);
            if position[dim] < shape[dim] {
                break;
            }
            (position[dim], next) = (0, next - shape[dim] * strides[dim]);
        }
        current
    })
}
