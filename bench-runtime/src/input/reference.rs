//! Calling a reference, whose argument types only the compiler knows.

#![expect(missing_docs, reason = "only generated code names these")]

use std::marker::PhantomData;

use super::arg::{Arg, Form, Slot};
use crate::base::Result;
use crate::tensor::Output;

pub trait Reference {
    fn forms(&self) -> Vec<Form>;
    /// The result is not yet copied, so that the inputs can be freed first.
    fn call(&self, slots: Vec<Slot<'_>>) -> Result<Box<dyn Output>>;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a reference",
    note = "a reference takes the host forms of the inputs, and returns a type that implements `Output`"
)]
pub trait IntoReference<Signature> {
    fn into_reference(self) -> Box<dyn Reference>;
}

pub fn reference<Signature>(function: impl IntoReference<Signature>) -> Box<dyn Reference> {
    function.into_reference()
}

struct TypedReference<F, Signature>(F, PhantomData<Signature>);

macro_rules! arities {
    ($(($($arg:ident),*))+) => {$(
        // The first bound infers the argument types, and the second lets them have any lifetime.
        impl<F, R: Output + 'static, $($arg: Arg + 'static),*> IntoReference<fn($($arg),*) -> R> for F
        where
            F: Fn($($arg),*) -> R + for<'a> Fn($($arg::At<'a>),*) -> R + 'static,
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
arities!(()(A)(A, B)(A, B, C)(A, B, C, D)(A, B, C, D, E)(A, B, C, D, E, G)(A, B, C, D, E, G, H)(
    A, B, C, D, E, G, H, I
));
