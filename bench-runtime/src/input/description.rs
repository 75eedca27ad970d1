use std::path::PathBuf;

use opbench_kernels::DType;

use crate::base::Result;
use crate::params::{KnownInput, Value};
use crate::tensor::{Dense, Freedom, Sparse, product};

/// What an argument holds, whatever its type. Rivals must agree on it.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Description {
    Context,
    Param(Value),
    Dense(Dense),
    Sparse(Sparse),
    File(PathBuf),
    /// A shape, for a type of the user's to do with as it likes.
    Custom(Vec<usize>),
    List(Vec<Description>),
}

/// Of a shape.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum End {
    First,
    Last,
}

impl Description {
    pub(crate) fn shape(&self) -> Option<&[usize]> {
        match self {
            Self::Dense(dense) => Some(dense.full_shape()),
            Self::Sparse(Sparse { shape, .. }) | Self::Custom(shape) => Some(shape),
            _ => None,
        }
    }

    pub(super) fn elements(&self) -> u128 {
        match self {
            Self::List(items) => items.iter().map(Self::elements).fold(0, u128::saturating_add),
            _ => product(self.shape().unwrap_or(&[0])),
        }
    }

    /// About how much memory the argument takes, as far as that is known before it is built.
    pub(crate) fn bytes(&self, dtype: Option<DType>) -> Result<u128> {
        let size = dtype.map_or(1, DType::size);
        Ok(match self {
            Self::Dense(Dense { shape, steps, .. }) => {
                product(&[shape, steps.as_deref().unwrap_or(&[]), &[size]].concat())
            }
            Self::Sparse(sparse) => {
                let [batch, indexed, dense] = sparse.layout.split(&sparse.shape)?;
                let block = product(&[dense, &[size]].concat());
                let entries = product(&[batch, &[sparse.counts()?.with_padding]].concat());
                entries.saturating_mul(block.saturating_add(4 * indexed.len() as u128))
            }
            Self::List(items) => items.iter().try_fold(0_u128, |sum, item| {
                item.bytes(dtype).map(|bytes| sum.saturating_add(bytes))
            })?,
            _ => 0,
        })
    }

    /// Whether opbench chooses the values, so that a check may choose others.
    pub(crate) fn has_default_values(&self) -> bool {
        match self {
            Self::Dense(dense) => !dense.values.is_declared(),
            Self::Sparse(sparse) => !sparse.values.is_declared(),
            Self::List(items) => items.iter().any(Self::has_default_values),
            _ => false,
        }
    }

    pub(crate) fn freedom(&self, dtype: DType) -> Freedom {
        match self {
            Self::Dense(Dense { values, nonzeros: None, .. }) => values.freedom(dtype),
            Self::Sparse(sparse) => sparse.values.freedom(dtype),
            Self::List(items) => items.first().map_or(Freedom::Fixed, |first| first.freedom(dtype)),
            _ => Freedom::Fixed,
        }
    }

    /// Whether its values are a function's. Only their order is known to matter.
    pub(super) fn is_from_fn(&self) -> bool {
        match self {
            Self::Dense(Dense { values, nonzeros: None, .. }) => values.is_from_fn(),
            Self::Sparse(sparse) => sparse.values.is_from_fn(),
            Self::List(items) => items.first().is_some_and(Self::is_from_fn),
            _ => false,
        }
    }

    /// The same tensor with one slice repeated along a dimension, if its values may be any.
    pub(crate) fn broadcast_along(&self, end: End, dtype: DType) -> Option<Self> {
        let Self::Dense(dense @ Dense { broadcast: None, .. }) = self else { return None };
        let dim = match end {
            End::First => 0,
            End::Last => dense.shape.len().checked_sub(1).filter(|&last| last > 0)?,
        };
        let mut shape = dense.shape.clone();
        let size = std::mem::replace(shape.get_mut(dim)?, 1);
        (size > 1 && self.freedom(dtype) != Freedom::Fixed)
            .then(|| Self::Dense(Dense { shape, ..dense.clone() }.broadcast(&dense.shape)))
    }

    /// What the attributes of later arguments can refer to. A file has to be read to know that.
    pub(crate) fn known_as(&self, name: &'static str) -> Option<KnownInput> {
        let (shape, nnz) = match self {
            Self::List(items) => {
                (items.iter().map(Self::shape).collect::<Option<Vec<_>>>()?.into(), None)
            }
            Self::Sparse(sparse) => (self.shape()?.into(), sparse.stored().ok()),
            _ => (self.shape()?.into(), None),
        };
        Some(KnownInput { name, shape, nnz })
    }
}
