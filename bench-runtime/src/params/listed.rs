//! Parameters of the user's own types, such as an enum.
//!
//! In a config such a value is only its name, which is how `Debug` prints it. So it travels to a worker as any string
//! does. Evaluating a list keeps each value under its name, and an argument finds it there.

#![expect(missing_docs, reason = "only generated code names these")]

use std::any::{Any, TypeId, type_name};
use std::cell::RefCell;
use std::fmt::Debug;
use std::marker::PhantomData;
use std::rc::Rc;

use indexmap::IndexMap;

use super::convert::FromValue;
use super::value::Value;
use crate::base::{Result, bail, join};

struct Listed {
    value: Rc<dyn Any>,
    /// As the user's code has it.
    rust: Option<&'static str>,
}

thread_local! {
    /// By their name, and then by their type.
    static LISTED: RefCell<IndexMap<String, IndexMap<TypeId, Listed>>> = RefCell::default();
}

fn keep(name: String, value: Rc<dyn Any>, rust: Option<&'static str>) -> Value {
    LISTED.with_borrow_mut(|all| {
        all.entry(name.clone())
            .or_default()
            .entry((*value).type_id())
            .or_insert(Listed { value, rust });
    });
    name.into()
}

pub(crate) fn is_listed(value: &Value) -> bool {
    matches!(value, Value::Str(name) if LISTED.with_borrow(|all| all.contains_key(&**name)))
}

pub(super) fn rust_of_listed(name: &str) -> Option<&'static str> {
    LISTED.with_borrow(|all| all.get(name)?.values().find_map(|it| it.rust))
}

/// The value of this type that has this name.
pub(crate) fn listed<T: 'static>(name: &Value) -> Result<Rc<T>> {
    find(name, TypeId::of::<T>(), type_name::<T>())
        .map(|it| it.downcast().expect("it has this type"))
}

fn find(name: &Value, id: TypeId, type_name: &str) -> Result<Rc<dyn Any>> {
    LISTED.with_borrow(|all| {
        let of_name = if let Value::Str(name) = name { all.get(&**name) } else { None };
        if let Some(listed) = of_name.and_then(|it| it.get(&id)) {
            return Ok(listed.value.clone());
        }
        let names = all.iter().filter(|(_, it)| it.contains_key(&id)).map(|(name, _)| name);
        match join(names, "; ") {
            names if names.is_empty() => {
                bail!("{name} is no `{type_name}`, and the configs list none")
            }
            names => bail!("{name} is no listed `{type_name}`; those are: {names}"),
        }
    })
}

/// Stands for a type. Method lookup prefers an impl for fewer references to it, so generated code picks by type.
pub struct Of<T>(pub(crate) PhantomData<fn() -> T>);

impl<T> Of<T> {
    pub const UNKNOWN: Self = Self(PhantomData);

    pub fn value(_: &T) -> Self {
        Self::UNKNOWN
    }

    /// For code that never runs, from which the compiler infers the type.
    pub fn any(&self) -> T {
        unreachable!("it is only there for its type")
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a parameter's value",
    note = "a type of your own needs `#[derive(Debug, Clone)]`: `Debug` gives the name in an id"
)]
pub trait Nameable: Debug + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Debug + 'static> Nameable for T {}

pub trait PlainValue<T> {
    fn opbench_value(&self, value: T, rust: Option<&'static str>) -> Value;
}

pub trait BorrowedValue<T> {
    fn opbench_value(&self, value: &T, rust: Option<&'static str>) -> Value;
}

pub trait OwnValue<T> {
    fn opbench_value(&self, value: T, rust: Option<&'static str>) -> Value
    where
        T: Nameable,
    {
        keep(format!("{value:?}"), Rc::new(value), rust)
    }
}

impl<T: Into<Value>> PlainValue<T> for &&Of<T> {
    fn opbench_value(&self, value: T, _: Option<&'static str>) -> Value {
        value.into()
    }
}

impl<T: Nameable + Clone> BorrowedValue<T> for &Of<&T> {
    fn opbench_value(&self, value: &T, _: Option<&'static str>) -> Value {
        keep(format!("{value:?}"), Rc::new(value.clone()), None)
    }
}

impl<T> OwnValue<T> for Of<T> {}

/// For an argument of a function that an expression calls.
pub trait PlainOperand<T> {
    fn opbench_operand(&self, value: Value) -> Result<T>;
}

pub trait OwnOperand<T> {
    fn opbench_operand(&self, value: Value) -> Result<T>
    where
        T: Clone + 'static,
    {
        listed(&value).map(Rc::unwrap_or_clone)
    }
}

impl<T: FromValue> PlainOperand<T> for &Of<T> {
    fn opbench_operand(&self, value: Value) -> Result<T> {
        T::from_value(&value)
    }
}

impl<T> OwnOperand<T> for Of<T> {}
