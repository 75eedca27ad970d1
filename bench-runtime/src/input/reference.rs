//! Calling a reference, whose argument types only the compiler knows.
//!
//! Generated code asks for the types of eight arguments, and then picks for each how it is passed.

#![expect(missing_docs, reason = "only generated code names these")]

use std::marker::PhantomData;

use super::arg::{Arg, Form, Slot};
use super::chosen::{Chosen, Cloned};
use crate::base::Result;
use crate::params::listed::Of;
use crate::tensor::Output;

pub trait Reference {
    fn forms(&self) -> Vec<Form>;
    /// The result is not yet copied, so that the inputs can be freed first.
    fn call(&self, slots: Vec<Slot<'_>>) -> Result<Box<dyn Output>>;
}

/// In place of an argument that a reference does not have.
pub struct Absent;

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a reference",
    note = "a reference is a function of up to eight arguments"
)]
pub trait Takes<Signature, Arguments> {
    const ARGUMENTS: Arguments;
}

pub fn arguments_of<Signature, Arguments, F: Takes<Signature, Arguments>>(_: &F) -> Arguments {
    F::ARGUMENTS
}

macro_rules! picks {
    ($($name:ident: [$($generics:tt)*] $type:ty => $picked:ty;)+) => {$(
        pub trait $name<Picked> {
            fn opbench_arg(&self) -> Of<Picked> {
                Of::UNKNOWN
            }
        }

        impl<$($generics)*> $name<$picked> for $type {}
    )+};
}

picks! {
    PlainArg: [T: Arg] &&&Of<T> => T;
    // A tensor by value is a mistake, which the compiler then reports.
    TensorArg: [T: Output] &&Of<T> => T;
    BorrowedArg: [T] &Of<&T> => Chosen<T>;
    OwnArg: [T] Of<T> => Cloned<T>;
}

impl PlainArg<Absent> for &&&Of<Absent> {}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a reference",
    note = "a reference takes the host forms of the inputs, and returns a type that implements `Output`"
)]
pub trait IntoReference<Signature, Arguments> {
    fn into_reference(self) -> Box<dyn Reference>;
}

pub fn reference<Signature, Arguments>(
    function: impl IntoReference<Signature, Arguments>,
    _: Arguments,
) -> Box<dyn Reference> {
    function.into_reference()
}

struct TypedReference<F, Signature>(F, PhantomData<Signature>);

macro_rules! arities {
    ($([$($arg:ident)*] [$($absent:ident)*])+) => {$(
        impl<F: Fn($($arg),*) -> R, R, $($arg),*> Takes<fn($($arg),*) -> R, ($(Of<$arg>,)* $(Of<$absent>,)*)> for F {
            const ARGUMENTS: ($(Of<$arg>,)* $(Of<$absent>,)*) = ($(Of::<$arg>::UNKNOWN,)* $(Of::<$absent>::UNKNOWN,)*);
        }

        impl<F, R: Output + 'static, $($arg: Arg + 'static),*> IntoReference<fn($($arg),*) -> R, ($(Of<$arg>,)* $(Of<$absent>,)*)> for F
        where
            F: for<'a> Fn($($arg::At<'a>),*) -> R + 'static,
        {
            fn into_reference(self) -> Box<dyn Reference> {
                Box::new(TypedReference::<F, fn($($arg),*) -> R>(self, PhantomData))
            }
        }

        impl<F, R: Output + 'static, $($arg: Arg),*> Reference for TypedReference<F, fn($($arg),*) -> R>
        where
            F: for<'a> Fn($($arg::At<'a>),*) -> R,
        {
            fn forms(&self) -> Vec<Form> {
                vec![$($arg::FORM),*]
            }

            #[allow(unused, reason = "a reference may have no arguments")]
            fn call(&self, slots: Vec<Slot<'_>>) -> Result<Box<dyn Output>> {
                let mut slots = slots.into_iter();
                Ok(Box::new(self.0($($arg::take(slots.next().expect("each argument has a slot"))?),*)))
            }
        }
    )+};
}

arities! {
    [] [Absent Absent Absent Absent Absent Absent Absent Absent]
    [A] [Absent Absent Absent Absent Absent Absent Absent]
    [A B] [Absent Absent Absent Absent Absent Absent]
    [A B C] [Absent Absent Absent Absent Absent]
    [A B C D] [Absent Absent Absent Absent]
    [A B C D E] [Absent Absent Absent]
    [A B C D E G] [Absent Absent]
    [A B C D E G H] [Absent]
    [A B C D E G H I] []
}
