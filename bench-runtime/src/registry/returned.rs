//! Telling kinds of return value apart. Method lookup prefers an impl for the value to one for a
//! reference to it, so generated code picks by type, whatever aliases the user wrote.

#![expect(missing_docs, reason = "only generated code names these")]

use std::fmt::Debug;
use std::marker::PhantomData;

use super::batch::Reader;
use crate::base::{Error, Result, invalid};
use crate::tensor::Output;

type AnyError = Box<dyn std::error::Error>;

/// Stands for a value's type, so that the references around it are not taken for part of that type.
pub struct TypeOf<V>(pub(super) PhantomData<V>);

#[inline(always)]
pub fn type_of<V>(_: &V) -> TypeOf<V> {
    TypeOf(PhantomData)
}

pub struct Fallible;
pub struct DebugOnly;
pub struct Plain;

/// A `Result` whose error is an error type or a message.
pub trait FallibleKind {
    #[inline(always)]
    fn opbench_kind(&self) -> Fallible {
        Fallible
    }
}

/// A `Result` with any other error.
pub trait OtherKind {
    #[inline(always)]
    fn opbench_kind(&self) -> DebugOnly {
        DebugOnly
    }
}

pub trait PlainKind {
    #[inline(always)]
    fn opbench_kind(&self) -> Plain {
        Plain
    }
}

impl<V, E: Into<AnyError>> FallibleKind for &&TypeOf<Result<V, E>> {}
impl<V, E: Debug> OtherKind for &TypeOf<Result<V, E>> {}
impl<V> PlainKind for TypeOf<V> {}

impl Fallible {
    #[inline(always)]
    pub fn value<V, E: Into<AnyError>>(self, result: Result<V, E>) -> Result<V> {
        result.map_err(|error| with_causes(error.into()))
    }
}

impl DebugOnly {
    #[inline(always)]
    pub fn value<V, E: Debug>(self, result: Result<V, E>) -> Result<V> {
        result.map_err(|error| invalid!("{error:?}"))
    }
}

impl Plain {
    #[inline(always)]
    pub fn value<V>(self, value: V) -> Result<V> {
        Ok(value)
    }
}

#[cold]
fn with_causes(error: AnyError) -> Error {
    error.downcast_ref().cloned().unwrap_or_else(|| {
        let causes = std::iter::successors(Some(&*error), |error| error.source());
        Error::Invalid(Vec::from_iter(causes.map(ToString::to_string)).join(": "))
    })
}

pub trait Readable<V> {
    fn opbench_reader(&self) -> Reader<V>;
}

pub trait Unreadable<V> {
    fn opbench_reader(&self) -> Reader<V>;
}

impl<V: Output> Readable<V> for &TypeOf<V> {
    #[inline(always)]
    fn opbench_reader(&self) -> Reader<V> {
        Some(V::to_data)
    }
}

impl<V> Unreadable<V> for TypeOf<V> {
    #[inline(always)]
    fn opbench_reader(&self) -> Reader<V> {
        None
    }
}
