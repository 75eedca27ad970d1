//! What an `ndarray` view argument borrows. Unlike a [`Tensor`], it can have negative strides.

use opbench_kernels::ndarray::{ArrayView, ArrayViewMut, Axis, Dimension};
use opbench_kernels::{DType, Element, Tensor};

use super::host::{strided, wrong_rank};
use super::source::{Input, Origin, Source, Strides};
use crate::base::Result;
use crate::tensor::{Data, Output};

pub struct Viewed<T> {
    tensor: Tensor<T>,
    /// The dimensions that the view walks backwards.
    reversed: Vec<usize>,
}

impl<T: Element> Viewed<T> {
    pub(super) fn view<D: Dimension>(&self) -> Result<ArrayView<'_, T, D>> {
        let view = self.tensor.view().into_dimensionality();
        let mut view = view.map_err(|_| wrong_rank::<D>(self.tensor.shape()))?;
        self.reversed.iter().for_each(|&dim| view.invert_axis(Axis(dim)));
        Ok(view)
    }

    pub(super) fn view_mut<D: Dimension>(&mut self) -> Result<ArrayViewMut<'_, T, D>> {
        self.view::<D>()?;
        let mut view = self.tensor.view_mut().into_dimensionality().expect("the rank was checked");
        self.reversed.iter().for_each(|&dim| view.invert_axis(Axis(dim)));
        Ok(view)
    }
}

impl<T: Element> Input for Viewed<T> {
    const DTYPE: Option<DType> = Some(T::DTYPE);
    const ORIGIN: Origin<Self> = Origin::BUILT_IN;

    fn build(source: &Source<'_>) -> Result<Self> {
        let (storage, recipe) = strided(source, T::DTYPE, Strides::Any)?;
        Ok(Self { tensor: recipe.tensor(storage)?, reversed: recipe.reversed_in_full() })
    }

    fn restore(&mut self, original: &Self) -> Result<()> {
        self.tensor.restore(&original.tensor)
    }

    fn buffer(&self) -> Option<(usize, usize)> {
        self.tensor.buffer()
    }
}

impl<T: Element> Output for Viewed<T> {
    fn to_data(&self) -> Result<Data> {
        self.view::<opbench_kernels::ndarray::IxDyn>()?.to_data()
    }
}
