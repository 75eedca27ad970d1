//! The types that a benchmark's arguments can have, each as a view of some stored [`Input`].

#![expect(missing_docs, reason = "only generated code names these")]

use std::any::{Any, TypeId};
use std::path::{Path, PathBuf};

use opbench_kernels::ndarray::{ArrayView, ArrayViewMut, Dimension};
use opbench_kernels::sparse::Layout;
use opbench_kernels::{Buffer, DType, Element};

use super::description::Description;
use super::host::{List, Param};
use super::owned::Owned;
use super::packing::Packing;
use super::source::{Input, Origin, Source};
use super::variation::Variation;
use super::viewed::Viewed;
use crate::base::{Result, Seed};
use crate::params::{Config, Device, kind};
use crate::tensor::{Data, Output, Pattern, with_element_types};

/// How the harness builds and handles an argument whose type it does not know.
#[derive(Clone, Copy)]
pub struct Form {
    pub(crate) build: fn(&Source<'_>) -> Result<Box<dyn Any>>,
    pub(crate) storage: fn() -> TypeId,
    pub(crate) dtype: Option<DType>,
    pub(crate) on_gpu: bool,
    /// False for a type of the user's, which may change or free whatever it was built from.
    pub(crate) is_built_in: bool,
    pub(crate) writable: Option<Writable>,
    pub(crate) packing: Option<Packing>,
    /// With a packing and no blocks, the argument holds the values that the blocks would stand for.
    pub(crate) holds_blocks: bool,
    /// The kinds of parameter value that the type takes.
    pub kinds: u8,
}

#[derive(Clone, Copy)]
pub(crate) struct Writable {
    pub(crate) read: fn(&dyn Any) -> Result<Data>,
    pub(crate) restore: fn(&mut dyn Any, &dyn Any) -> Result<()>,
    pub(crate) buffer: fn(&dyn Any) -> Option<(usize, usize)>,
}

const MATCHED: &str = "an argument is stored as its form says";

impl Form {
    pub(super) const fn shared<I: Input>(kinds: u8) -> Self {
        Self {
            build: |source| Ok(Box::new(Owned::new(I::build(source)?))),
            storage: TypeId::of::<I>,
            dtype: I::DTYPE,
            on_gpu: I::ON_GPU,
            is_built_in: I::ORIGIN.is_built_in,
            writable: None,
            packing: None,
            holds_blocks: false,
            kinds,
        }
    }

    pub(super) const fn exclusive<I: Input + Output>() -> Self {
        let writable = Writable {
            read: |stored| Slot::Shared(stored).shared::<I>().to_data(),
            buffer: |stored| Slot::Shared(stored).shared::<I>().buffer(),
            restore: |stored, original| {
                Slot::Exclusive(stored).exclusive::<I>().restore(Slot::Shared(original).shared())
            },
        };
        Self { writable: Some(writable), ..Self::shared::<I>(0) }
    }

    /// Converts the value of the parameter `name` to this type.
    pub(crate) fn build_param(&self, name: &str, config: &Config) -> Result<Box<dyn Any>> {
        (self.build)(&Source {
            name,
            description: &Description::Param(config.get(name)?),
            config,
            seed: Seed(0),
            is_out: false,
            variation: Variation::TIMED,
            drawn_as: None,
            most_bytes: u128::MAX,
            log: &Default::default(),
            passing: None,
            position: None,
        })
    }

    /// Whether the type can only be a parameter, and never a tensor.
    pub(crate) fn is_param(&self) -> bool {
        self.kinds != 0 && self.dtype.is_none()
    }
}

/// A borrow of one stored argument.
pub enum Slot<'a> {
    Shared(&'a dyn Any),
    Exclusive(&'a mut dyn Any),
}

impl<'a> Slot<'a> {
    pub(super) fn shared<I: Input>(self) -> &'a I {
        let Self::Shared(stored) = self else { unreachable!("{MATCHED}") };
        stored.downcast_ref::<Owned<I>>().expect(MATCHED).get()
    }

    pub(super) fn exclusive<I: Input>(self) -> &'a mut I {
        let Self::Exclusive(stored) = self else { unreachable!("{MATCHED}") };
        stored.downcast_mut::<Owned<I>>().expect(MATCHED).get_mut()
    }
}

#[diagnostic::on_unimplemented(
    message = "opbench cannot pass an argument of type `{Self}`",
    note = "take a parameter as a number, `bool`, `&str`, `&[usize]` or `Layout`",
    note = "take a tensor as a slice, an `ndarray` view, or a reference to a type that implements `Input`",
    note = "take a slice of quantized blocks with `#[packed(pack, unpack)]`"
)]
pub trait Arg {
    const FORM: Form;
    /// The type itself, at any lifetime.
    type At<'a>;

    fn take(slot: Slot<'_>) -> Result<Self::At<'_>>;
}

macro_rules! args {
    ($([$($generics:tt)*] $type:ty => $at:ty, $form:expr, |$slot:ident| $take:expr;)+) => {$(
        impl<$($generics)*> Arg for $type {
            const FORM: Form = $form;
            type At<'a> = $at;

            fn take($slot: Slot<'_>) -> Result<Self::At<'_>> {
                Ok($take)
            }
        }
    )+};
}

args! {
    [I: Input] &I => &'a I, Form::shared::<I>(0), |slot| slot.shared();
    [I: Input + Output] &mut I => &'a mut I, Form::exclusive::<I>(), |slot| slot.exclusive();
    [T: Item] &[T] => &'a [T::At<'a>], Form::shared::<T::Storage>(T::KINDS), |slot| T::slice(slot.shared());
    [T: Element] &mut [T] => &'a mut [T], Form::exclusive::<Buffer<T>>(), |slot| &mut slot.exclusive::<Buffer<T>>()[..];
    [] &str => &'a str, Form::shared::<Param<String>>(kind::STR), |slot| &slot.shared::<Param<String>>().0[..];
    [] &Path => &'a Path, Form::shared::<Param<PathBuf>>(kind::STR), |slot| slot.shared::<Param<PathBuf>>().0.as_path();
    [T: Element, D: Dimension + 'static] ArrayView<'_, T, D> => ArrayView<'a, T, D>, Form::shared::<Viewed<T>>(0), |slot| {
        slot.shared::<Viewed<T>>().view()?
    };
    [T: Element, D: Dimension + 'static] ArrayViewMut<'_, T, D> => ArrayViewMut<'a, T, D>, Form::exclusive::<Viewed<T>>(), |slot| {
        slot.exclusive::<Viewed<T>>().view_mut()?
    };
}

macro_rules! params {
    ($($($type:ty),+: $kinds:expr;)+) => {$($(
        args!([] $type => $type, Form::shared::<Param<$type>>($kinds), |slot| slot.shared::<Param<$type>>().0;);
    )+)+};
}

params! {
    u8, u16, u32, u64, usize: kind::NATURAL;
    i8, i16, i32, i64, isize: kind::INT;
    f32, f64: kind::NUMBER;
    bool: kind::BOOL;
    Device: kind::DEVICE;
    Layout: kind::LAYOUT;
    Pattern: kind::STR;
}
args!([const N: usize] [usize; N] => [usize; N], Form::shared::<Param<[usize; N]>>(kind::LIST), |slot| slot.shared::<Param<[usize; N]>>().0;);

/// What a slice argument can be a slice of: elements, or the tensors of a list.
pub trait Item {
    const KINDS: u8 = 0;
    type Storage: Input;
    type At<'a>: 'a;

    fn slice(storage: &Self::Storage) -> &[Self::At<'_>];
}

macro_rules! elements {
    ($($type:ty),+) => {$(
        impl Item for $type {
            const KINDS: u8 = kind::LIST;
            type Storage = Buffer<Self>;
            type At<'a> = Self;

            fn slice(storage: &Buffer<Self>) -> &[Self] {
                storage
            }
        }
    )+};
}
with_element_types!(elements);

impl<I: Input> Item for I {
    type Storage = List<I>;
    type At<'a> = I;

    fn slice(storage: &List<I>) -> &[I] {
        &storage.0
    }
}

/// A list of tensors together with a view of each, so that making the views is not timed.
pub struct Views<I, V> {
    // Declared first, so that the views are dropped before what they borrow.
    views: Vec<V>,
    _tensors: List<I>,
}

macro_rules! views {
    ($([$($generics:tt)*] $type:ty, $input:ty => $at:ty, $unbound:ty, $view:expr;)+) => {$(
        impl<T: Element, $($generics)*> Input for Views<$input, $unbound> {
            const DTYPE: Option<DType> = Some(T::DTYPE);
            const ORIGIN: Origin<Self> = Origin::BUILT_IN;

            fn build(source: &Source<'_>) -> Result<Self> {
                let tensors = List::<$input>::build(source)?;
                // SAFETY: the tensors stay at their place on the heap, unchanged, for as long as the
                // views exist, and `slice` lends the views for no longer than it borrows both.
                let unbound: &'static [$input] = unsafe { &*std::ptr::from_ref(&tensors.0[..]) };
                Ok(Self { views: unbound.iter().map($view).collect::<Result<_>>()?, _tensors: tensors })
            }
        }

        impl<T: Element, $($generics)*> Item for $type {
            type Storage = Views<$input, $unbound>;
            type At<'a> = $at;

            fn slice(storage: &Self::Storage) -> &[Self::At<'_>] {
                &storage.views
            }
        }
    )+};
}

views! {
    [D: Dimension + 'static] ArrayView<'_, T, D>, Viewed<T> => ArrayView<'a, T, D>, ArrayView<'static, T, D>, Viewed::view;
    [] &[T], Buffer<T> => &'a [T], &'static [T], |buffer| Ok(&buffer[..]);
}

/// A function's argument types, as nested pairs.
pub trait ArgList {
    type At<'a>;

    fn take<'a>(slots: &mut std::vec::IntoIter<Slot<'a>>) -> Result<Self::At<'a>>;
}

impl ArgList for () {
    type At<'a> = ();

    fn take(_: &mut std::vec::IntoIter<Slot<'_>>) -> Result<()> {
        Ok(())
    }
}

impl<First: Arg, Rest: ArgList> ArgList for (First, Rest) {
    type At<'a> = (First::At<'a>, Rest::At<'a>);

    fn take<'a>(slots: &mut std::vec::IntoIter<Slot<'a>>) -> Result<Self::At<'a>> {
        Ok((First::take(slots.next().expect("each argument has a slot"))?, Rest::take(slots)?))
    }
}
