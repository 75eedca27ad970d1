//! Lining up the elements of two tensors, whatever their formats.

use std::borrow::Cow;

use opbench_kernels::DType;

use crate::base::{Result, ensure};
use crate::tensor::{Array, Format, Part, SparseArray, product};

/// The positions at which two tensors are compared.
pub(crate) enum Positions<'a> {
    /// All of them.
    Dense(&'a [usize]),
    /// The stored values of a structure that has no duplicates and no padding.
    Stored(&'a SparseArray),
    /// What either of two sparse tensors stores: the row-major `starts`, in order, of runs of equal length.
    Union { shape: &'a [usize], run: usize, starts: Vec<u128> },
}

impl<'a> Positions<'a> {
    pub(crate) fn new(actual: &'a Part, expected: &'a Part) -> Result<Self> {
        let (got, wanted) = (actual.shape(), expected.shape());
        // A slice or a vector has no shape of its own.
        let is_flat = |part: &Part| matches!(part, Part::Dense(array) if array.shape.len() <= 1);
        let fits_flat = product(got) == product(wanted) && (is_flat(actual) || is_flat(expected));
        ensure!(got == wanted || fits_flat, "its shape is {got:?}, expected {wanted:?}");
        let (Part::Sparse(actual), Part::Sparse(expected)) = (actual, expected) else {
            return Ok(Self::Dense(if got.len() > wanted.len() { got } else { wanted }));
        };
        if matches!(expected.format, Format::Coo | Format::Csr)
            && actual.has_structure_of(expected)
            && expected.is_coalesced()?
        {
            return Ok(Self::Stored(expected));
        }
        let run = actual.block().min(expected.block()).max(1);
        let [mut starts, mut others] = [Vec::new(), Vec::new()];
        for_each_run(expected, run, &mut |start, _| starts.push(start))?;
        starts.sort_unstable();
        let mut next = 0;
        for_each_run(actual, run, &mut |start, _| {
            others.extend(find(&starts, start, &mut next).is_none().then_some(start));
        })?;
        starts.append(&mut others);
        starts.sort_unstable();
        starts.dedup();
        Ok(Self::Union { shape: wanted, run, starts })
    }

    /// The tensor's elements at these positions.
    pub(crate) fn project<'p>(&self, part: &'p Part) -> Result<Cow<'p, Array>> {
        Ok(match (self, part) {
            (_, Part::Dense(array)) => Cow::Borrowed(array),
            (Self::Stored(_), Part::Sparse(sparse)) => Cow::Borrowed(&sparse.values),
            (Self::Dense(_), Part::Sparse(sparse)) => {
                Cow::Owned(widened(part.clone()).into_dense()?.converted(sparse.values.dtype))
            }
            (&Self::Union { run, ref starts, .. }, Part::Sparse(sparse)) => {
                let mut sums = Array::zeros(wide(sparse.values.dtype), &[starts.len() * run])?;
                let mut next = 0;
                for_each_run(sparse, run, &mut |start, stored| {
                    let Some(found) = find(starts, start, &mut next) else { return };
                    (0..run)
                        .for_each(|at| sums.add(found * run + at, sparse.values.get(stored + at)));
                })?;
                Cow::Owned(sums.converted(sparse.values.dtype))
            }
        })
    }

    /// The coordinates of one of these positions.
    pub(super) fn locate(&self, at: usize) -> Result<Vec<usize>> {
        let (shape, mut position) = match self {
            Self::Dense(shape) => (*shape, at as u128),
            Self::Union { shape, run, starts } => (*shape, starts[at / run] + (at % run) as u128),
            Self::Stored(sparse) => {
                let mut found = 0;
                for_each_run(sparse, 1, &mut |it, stored| {
                    found = if stored == at { it } else { found }
                })?;
                (&sparse.shape[..], found)
            }
        };
        let mut coordinates = vec![0; shape.len()];
        for (coordinate, &size) in coordinates.iter_mut().zip(shape).rev() {
            (*coordinate, position) = ((position % size as u128) as usize, position / size as u128);
        }
        Ok(coordinates)
    }
}

/// Searches sorted `starts`. Most tensors store their entries in order, so the place `next` is tried first.
fn find(starts: &[u128], start: u128, next: &mut usize) -> Option<usize> {
    let is_next = starts.get(*next) == Some(&start);
    let found = if is_next { *next } else { starts.binary_search(&start).ok()? };
    *next = found + 1;
    Some(found)
}

type Visit<'a> = &'a mut dyn FnMut(u128, usize);

/// Cuts each entry's block into runs, and calls `visit(position, stored)` with the row-major position of each
/// run's first value and that value's place among the stored ones.
fn for_each_run(sparse: &SparseArray, run: usize, visit: Visit<'_>) -> Result<()> {
    let block = sparse.block();
    sparse.for_each_entry(|cell, entry| {
        for at in (0..block / run).map(|count| count * run) {
            visit(cell * block as u128 + at as u128, entry * block + at);
        }
    })
}

/// The type in which duplicates are summed without drift.
pub(crate) fn wide(dtype: DType) -> DType {
    match dtype.epsilon() {
        Some(_) if dtype.is_complex() => DType::C128,
        Some(_) => DType::F64,
        None => dtype,
    }
}

pub(super) fn widened(part: Part) -> Part {
    let dtype = wide(part.dtype());
    part.cast(dtype)
}
