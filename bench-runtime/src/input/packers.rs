//! The forms that a library's functions for packing and unpacking may have. Only the compiler knows which.

use std::any::type_name;
use std::fmt::Display;

use opbench_kernels::Element;

use crate::base::{Result, invalid};

/// What such a function returns, with or without a `Result` around it.
pub trait Outcome<V> {
    fn into_result(self) -> Result<V>;
}

impl Outcome<()> for () {
    fn into_result(self) -> Result<()> {
        Ok(())
    }
}

impl<T> Outcome<Vec<T>> for Vec<T> {
    fn into_result(self) -> Result<Vec<T>> {
        Ok(self)
    }
}

impl<T> Outcome<Vec<T>> for Box<[T]> {
    fn into_result(self) -> Result<Vec<T>> {
        Ok(self.into())
    }
}

impl<V, O: Outcome<V>, E: Display> Outcome<V> for Result<O, E> {
    fn into_result(self) -> Result<V> {
        self.map_err(|error| invalid!("{error}"))?.into_result()
    }
}

/// A function from the items of a tensor to other items.
pub trait Recode<From, To, Shape> {
    /// Whether it needs to be given its output.
    const FILLS: bool = false;

    /// `cols` is the number of values in a row. `room` makes the output, for a function that fills it.
    fn recode(&self, from: &[From], cols: usize, room: &dyn Fn() -> Vec<To>) -> Result<Vec<To>>;
}

pub struct Returns;
pub struct ReturnsByRows;
pub struct Fills;

impl<From, To, O: Outcome<Vec<To>>, F: Fn(&[From]) -> O> Recode<From, To, Returns> for F {
    fn recode(&self, from: &[From], _: usize, _: &dyn Fn() -> Vec<To>) -> Result<Vec<To>> {
        self(from).into_result()
    }
}

impl<From, To, O: Outcome<Vec<To>>, F: Fn(&[From], usize) -> O> Recode<From, To, ReturnsByRows>
    for F
{
    fn recode(&self, from: &[From], cols: usize, _: &dyn Fn() -> Vec<To>) -> Result<Vec<To>> {
        self(from, cols).into_result()
    }
}

impl<From, To, O: Outcome<()>, F: Fn(&[From], &mut [To]) -> O> Recode<From, To, Fills> for F {
    const FILLS: bool = true;

    fn recode(&self, from: &[From], _: usize, room: &dyn Fn() -> Vec<To>) -> Result<Vec<To>> {
        let mut to = room();
        self(from, &mut to).into_result().map(|()| to)
    }
}

/// One trait for both functions, so that two that are swapped give one error.
#[diagnostic::on_unimplemented(
    message = "these functions do not pack values into `Copy` blocks of the argument's type, and unpack them",
    label = "the first must pack, and the second unpack",
    note = "they are `fn(&[f32]) -> Vec<Block>` and `fn(&[Block]) -> Vec<f32>`, with any element type, and perhaps a `Result`",
    note = "either may also take the length of a row, or fill a `&mut` slice in place of returning a `Vec`"
)]
pub trait Packers<Block, Shapes>: Copy + Sync + 'static {
    type Value: Element;
    const PACK_FILLS: bool;

    fn names() -> [&'static str; 2];
    fn pack(
        &self,
        values: &[Self::Value],
        cols: usize,
        room: &dyn Fn() -> Vec<Block>,
    ) -> Result<Vec<Block>>;
    fn unpack(&self, blocks: &[Block], cols: usize, len: usize) -> Result<Vec<Self::Value>>;
}

#[diagnostic::do_not_recommend]
impl<B: Copy, T: Element, P, U, PackShape, UnpackShape> Packers<B, (T, PackShape, UnpackShape)>
    for (P, U)
where
    P: Recode<T, B, PackShape> + Copy + Sync + 'static,
    U: Recode<B, T, UnpackShape> + Copy + Sync + 'static,
{
    type Value = T;
    const PACK_FILLS: bool = P::FILLS;

    fn names() -> [&'static str; 2] {
        [type_name::<P>(), type_name::<U>()]
    }

    fn pack(&self, values: &[T], cols: usize, room: &dyn Fn() -> Vec<B>) -> Result<Vec<B>> {
        self.0.recode(values, cols, room)
    }

    fn unpack(&self, blocks: &[B], cols: usize, len: usize) -> Result<Vec<T>> {
        self.1.recode(blocks, cols, &|| vec![T::ZERO; len])
    }
}
