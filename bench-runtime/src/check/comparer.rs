//! An op's own comparison, `compare = f`, whose argument types only the compiler knows.

#![expect(missing_docs, reason = "only generated code names these")]

use std::fmt::Display;

use super::from_data::{FromData, typed};
use crate::base::{Context, Result};
use crate::tensor::Data;

/// Builds the case's inputs, if the comparison takes them.
type Inputs<'a> = &'a dyn Fn() -> Result<Data>;

/// Takes the answer, the expected one and the inputs. Returns what is wrong, if anything is.
pub type Comparer = Box<dyn Fn(Data, Data, Inputs<'_>) -> Result<Option<String>>>;

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a comparison",
    note = "it takes the answer, the expected one and optionally the inputs, each by value: a number, a `Vec`, an array, a tensor or a tuple of them",
    note = "it returns a `bool`, or a `Result<(), _>` whose error says what is wrong"
)]
pub trait IntoComparer<Signature> {
    fn into_comparer(self) -> Comparer;
}

pub fn comparer<Signature>(function: impl IntoComparer<Signature>) -> Comparer {
    function.into_comparer()
}

pub trait Agreement {
    fn objection(self) -> Option<String>;
}

impl Agreement for bool {
    fn objection(self) -> Option<String> {
        (!self).then(|| "`compare` returned false".to_owned())
    }
}

impl<E: Display> Agreement for Result<(), E> {
    fn objection(self) -> Option<String> {
        self.err().map(|error| format!("`compare` says: {error}"))
    }
}

impl<F, A: FromData, E: FromData, R: Agreement> IntoComparer<fn(A, E) -> R> for F
where
    F: Fn(A, E) -> R + 'static,
{
    fn into_comparer(self) -> Comparer {
        Box::new(move |answer, expected, _| Ok(self(taken(answer)?, taken(expected)?).objection()))
    }
}

impl<F, A: FromData, E: FromData, I: FromData, R: Agreement> IntoComparer<fn(A, E, I) -> R> for F
where
    F: Fn(A, E, I) -> R + 'static,
{
    fn into_comparer(self) -> Comparer {
        Box::new(move |answer, expected, inputs| {
            let inputs = typed(inputs()?).context("`compare` cannot take the inputs")?;
            Ok(self(taken(answer)?, taken(expected)?, inputs).objection())
        })
    }
}

fn taken<A: FromData>(answer: Data) -> Result<A> {
    typed(answer).context("`compare` cannot take the answer")
}
