//! Expressions over parameters. The macros emit them as constant trees, which costs no code
//! generation, and lets arithmetic report overflow.

use super::config::Config;
use super::convert::FromValue;
use super::operators::{Binary, Unary};
use super::value::{Device, Value};
use crate::base::{Result, invalid};

#[derive(Debug, Clone, Copy)]
#[expect(missing_docs, reason = "only generated code names these")]
pub enum Expr {
    Int(i128),
    Float(f64),
    Bool(bool),
    Str(&'static str),
    Device(Device),
    /// A parameter, or a family of them.
    Param(&'static str),
    /// The shape of an earlier argument.
    Input(&'static str),
    /// The stored entries of an earlier, sparse argument.
    Nnz(&'static str),
    List(&'static [Expr]),
    Unary(Unary, &'static Expr),
    Binary(Binary, &'static [Expr; 2]),
    /// The test, then the two branches.
    If(&'static [Expr; 3]),
    /// A constant or a call of the user's.
    Rust(fn(&Scope<'_>) -> Result<Value>),
}

/// What later attributes can know of an argument.
#[derive(Debug)]
pub(crate) struct KnownInput {
    pub(crate) name: &'static str,
    pub(crate) shape: Value,
    pub(crate) nnz: Option<usize>,
}

/// The names that an expression can use.
#[derive(Debug, Clone, Copy)]
pub struct Scope<'a> {
    pub(crate) config: &'a Config,
    pub(crate) inputs: &'a [KnownInput],
}

impl<'a> Scope<'a> {
    pub(crate) fn of(config: &'a Config) -> Self {
        Self { config, inputs: &[] }
    }

    /// Evaluates an expression as the type asked for.
    pub fn get<T: FromValue>(&self, expr: &Expr) -> Result<T> {
        match expr {
            Expr::Param(name) => self.config.get(name),
            _ => T::from_value(&self.eval(expr)?),
        }
    }

    /// Evaluates an expression.
    pub fn eval(&self, expr: &Expr) -> Result<Value> {
        let input = |name| {
            let known = self.inputs.iter().find(|input| input.name == name);
            known.ok_or_else(|| invalid!("the shape of `{name}` is not known here"))
        };
        Ok(match *expr {
            Expr::Int(value) => Value::Int(value),
            Expr::Float(value) => value.into(),
            Expr::Bool(value) => value.into(),
            Expr::Str(value) => value.into(),
            Expr::Device(value) => value.into(),
            Expr::Param(name) => self.config.get(name)?,
            Expr::Input(name) => input(name)?.shape.clone(),
            Expr::Nnz(name) => {
                input(name)?.nnz.ok_or_else(|| invalid!("`{name}` is not sparse"))?.into()
            }
            Expr::List(items) => {
                Value::List(items.iter().map(|item| self.eval(item)).collect::<Result<_>>()?)
            }
            Expr::Unary(operator, operand) => operator.apply(&self.eval(operand)?)?,
            Expr::Binary(Binary::And, [a, b]) => (self.get(a)? && self.get(b)?).into(),
            Expr::Binary(Binary::Or, [a, b]) => (self.get(a)? || self.get(b)?).into(),
            Expr::Binary(operator, [a, b]) => operator.apply(&self.eval(a)?, &self.eval(b)?)?,
            Expr::If([test, yes, no]) => self.eval(if self.get(test)? { yes } else { no })?,
            Expr::Rust(evaluate) => evaluate(self)?,
        })
    }
}
