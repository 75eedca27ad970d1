//! Recognising the forms of a Rust expression.

use proc_macro2::TokenTree;
use quote::ToTokens;
use syn::parse::{Parse, ParseStream};
use syn::{BinOp, Expr, Ident, Lit, Result, Token, Type, UnOp, bracketed, token};

/// Without parentheses, and the invisible groups of `macro_rules`.
pub(crate) fn peeled(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => peeled(&inner.expr),
        Expr::Group(inner) => peeled(&inner.expr),
        _ => expr,
    }
}

pub(crate) fn as_ident(expr: &Expr) -> Option<&Ident> {
    match peeled(expr) {
        Expr::Path(path) if path.qself.is_none() => path.path.get_ident(),
        _ => None,
    }
}

/// The name and arguments of a call such as `pow2(1..=8)`.
pub(crate) fn as_call(expr: &Expr) -> Option<(String, Vec<&Expr>)> {
    let Expr::Call(call) = peeled(expr) else { return None };
    Some((as_ident(&call.func)?.to_string(), call.args.iter().collect()))
}

/// The value of arithmetic on literals.
pub(crate) fn as_number(expr: &Expr) -> Option<f64> {
    match peeled(expr) {
        Expr::Lit(literal) => match &literal.lit {
            Lit::Int(int) => int.base10_parse().ok(),
            Lit::Float(float) => float.base10_parse().ok(),
            _ => None,
        },
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => Some(-as_number(&unary.expr)?),
        Expr::Binary(binary) => {
            let (left, right) = (as_number(&binary.left)?, as_number(&binary.right)?);
            match binary.op {
                BinOp::Mul(_) => Some(left * right),
                BinOp::Div(_) => Some(left / right),
                BinOp::Shl(_) => Some(left * right.exp2()),
                _ => None,
            }
        }
        _ => None,
    }
}

/// Whether any identifier among the tokens passes the test.
pub(crate) fn has_name(tokens: &dyn ToTokens, test: &dyn Fn(&Ident) -> bool) -> bool {
    tokens.to_token_stream().into_iter().any(|token| match token {
        TokenTree::Ident(ident) => test(&ident),
        TokenTree::Group(group) => has_name(&group.stream(), test),
        _ => false,
    })
}

/// Items in brackets.
pub(crate) fn list<T: Parse>(input: ParseStream<'_>, example: &str) -> Result<Vec<T>> {
    if !input.peek(token::Bracket) {
        return Err(input.error(format!("expected a list, such as `{example}`")));
    }
    let inner;
    bracketed!(inner in input);
    Ok(inner.parse_terminated(T::parse, Token![,])?.into_iter().collect())
}

/// Tells whether two pieces of code are written alike.
pub(crate) fn spelling(tokens: &dyn ToTokens) -> String {
    tokens.to_token_stream().to_string().replace(char::is_whitespace, "")
}

/// Without the invisible groups of `macro_rules`.
pub(crate) fn ungrouped(ty: &Type) -> &Type {
    if let Type::Group(group) = ty { ungrouped(&group.elem) } else { ty }
}

pub(crate) fn last_name(ty: &Type) -> Option<&Ident> {
    let Type::Path(path) = ungrouped(ty) else { return None };
    Some(&path.path.segments.last()?.ident)
}

pub(crate) fn mentions(tokens: &dyn ToTokens, word: &str) -> bool {
    has_name(tokens, &|name| name == word)
}
