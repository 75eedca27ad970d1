use std::path::PathBuf;

use opbench_kernels::DType;

use crate::base::Result;
use crate::params::{KnownInput, Value};
use crate::tensor::{Dense, Sparse};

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
        let size = dtype.map_or(1, DType::size) as u128;
        Ok(match self {
            Self::Dense(dense) => product(&dense.shape)
                .saturating_mul(product(dense.steps.as_deref().unwrap_or(&[])))
                .saturating_mul(size),
            Self::Sparse(sparse) => {
                let [batch, indexed, dense] = sparse.layout.split(&sparse.shape)?;
                let entry =
                    product(dense).saturating_mul(size).saturating_add(4 * indexed.len() as u128);
                product(batch).saturating_mul(sparse.counts()?[2] as u128).saturating_mul(entry)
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
            Self::Dense(Dense { values, .. }) | Self::Sparse(Sparse { values, .. }) => {
                !values.is_declared()
            }
            Self::List(items) => items.iter().any(Self::has_default_values),
            _ => false,
        }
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

pub(super) fn product(sizes: &[usize]) -> u128 {
    sizes.iter().fold(1, |product, &size| product.saturating_mul(size as u128))
}
