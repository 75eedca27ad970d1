//! Telling whether a return value is a closure to time, whatever alias the user wrote. Method lookup
//! picks the kind, as in `returned.rs`.

#![expect(missing_docs, reason = "only generated code names these")]

use std::marker::PhantomData;

use super::returned::TypeOf;
use crate::base::{Result, invalid};

pub fn returned_by<A, S>(_: fn(A) -> Result<S>) -> TypeOf<S> {
    TypeOf(PhantomData)
}

pub struct Callable;
pub struct CallableOnce;
pub struct NotCallable;

pub trait CallableKind {
    #[inline(always)]
    fn opbench_callee(&self) -> Callable {
        Callable
    }
}

pub trait OnceKind {
    fn opbench_callee(&self) -> CallableOnce {
        CallableOnce
    }
}

pub trait ValueKind {
    #[inline(always)]
    fn opbench_callee(&self) -> NotCallable {
        NotCallable
    }
}

impl<R, F: FnMut() -> R> CallableKind for &&TypeOf<F> {}
impl<R, F: FnOnce() -> R> OnceKind for &TypeOf<F> {}
impl<V> ValueKind for TypeOf<V> {}

impl Callable {
    #[inline(always)]
    pub fn is_closure(&self) -> bool {
        true
    }

    #[inline(always)]
    pub fn call<R>(self, closure: &mut impl FnMut() -> R) -> Result<R> {
        Ok(closure())
    }
}

impl CallableOnce {
    pub fn is_closure(&self) -> bool {
        true
    }

    pub fn call<F>(self, _: &mut F) -> Result<()> {
        Err(invalid!(
            "the closure is called many times, so it must be `FnMut()`, and not `FnOnce()`"
        ))
    }
}

impl NotCallable {
    #[inline(always)]
    pub fn is_closure(&self) -> bool {
        false
    }

    /// Never reached. It is there so that the loop for closures compiles for any type.
    #[inline(always)]
    pub fn call<V>(self, _: &mut V) -> Result<()> {
        Ok(())
    }
}
