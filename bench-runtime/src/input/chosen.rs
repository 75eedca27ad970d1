//! Arguments that take one of a parameter's listed values, which have a type of the user's.

#![expect(missing_docs, reason = "only generated code names these")]

use std::marker::PhantomData;
use std::rc::Rc;

use super::arg::{Arg, Form, Slot};
use super::host::Param;
use super::owned::Owned;
use super::source::{Input, Source};
use crate::base::{Result, invalid};
use crate::params::kind;
use crate::params::listed::listed;

/// Stands for `&T`. No trait can tell such a type from opbench's own, so the macro goes by its name.
pub struct Chosen<T>(PhantomData<T>);
/// Stands for `T`.
pub struct Cloned<T>(PhantomData<T>);

struct Stored<T>(Rc<T>);

impl<T: 'static> Input for Stored<T> {
    fn build(source: &Source<'_>) -> Result<Self> {
        listed(source.value()?).map(Self)
    }
}

impl<T: 'static> Arg for Chosen<T> {
    const FORM: Form = Form::shared::<Stored<T>>(kind::STR);
    type At<'a> = &'a T;

    fn take(slot: Slot<'_>) -> Result<&T> {
        let Slot::Shared(stored) = slot else { unreachable!("a parameter is not mutable") };
        let listed = stored.downcast_ref::<Owned<Stored<T>>>().map(|it| &*it.get().0);
        listed.or_else(|| Some(&stored.downcast_ref::<Owned<Param<T>>>()?.get().0)).ok_or_else(
            || invalid!("write the type `{}` without an alias", std::any::type_name::<T>()),
        )
    }
}

impl<T: Clone + 'static> Arg for Cloned<T> {
    const FORM: Form = Chosen::<T>::FORM;
    type At<'a> = T;

    fn take(slot: Slot<'_>) -> Result<T> {
        Chosen::take(slot).cloned()
    }
}

#[diagnostic::on_unimplemented(
    message = "each call gets a clone of `{Self}`, which is not `Clone`",
    note = "add `#[derive(Clone)]`, or take the parameter by reference"
)]
pub trait Passable: Clone {}

#[diagnostic::do_not_recommend]
impl<T: Clone> Passable for T {}

impl<T> Chosen<T> {
    #[inline(always)]
    pub fn cloned(value: &T) -> T
    where
        T: Passable,
    {
        value.clone()
    }
}

/// An unknown name may be an alias for a number. An inherent constant is then found before the trait's.
pub struct FormOf<T>(PhantomData<T>);

impl<T: Arg> FormOf<T> {
    pub const FORM: Form = T::FORM;
}

pub trait ChosenForm {
    const FORM: Form;
}

impl<T: 'static> ChosenForm for FormOf<T> {
    const FORM: Form = Chosen::<T>::FORM;
}
