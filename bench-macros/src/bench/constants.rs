//! The values of const parameters. The function is compiled for each, so the macro must list them itself.

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::{Expr, Ident, RangeLimits, Result};

use crate::configs::Axis;
use crate::error::bail;
use crate::syntax::{as_call, as_number, peeled};

/// One value for each of some const parameters.
pub(super) type Row = Vec<(Ident, TokenStream)>;

/// The rows of an axis, with only the columns that are const parameters.
pub(super) fn rows_of(
    axis: &Axis,
    is_constant: &dyn Fn(&Ident) -> bool,
    most: usize,
) -> Result<Vec<Row>> {
    if !axis.names.iter().any(is_constant) {
        return Ok(vec![Row::new()]);
    }
    let Expr::Array(rows) = peeled(&axis.values) else {
        let row = |value| {
            let mut literal = Literal::i64_unsuffixed(value);
            literal.set_span(axis.values.span());
            vec![(axis.names[0].clone(), quote!(#literal))]
        };
        // One more than the limit is enough for the caller to refuse them.
        return Ok(whole_numbers(&axis.values)?.take(most + 1).map(row).collect());
    };
    let row = |row| {
        let cells = axis.names.iter().zip(axis.cells(row)?).filter(|(name, _)| is_constant(name));
        Ok(cells.map(|(name, cell)| (name.clone(), cell.to_token_stream())).collect())
    };
    rows.elems.iter().map(row).collect()
}

fn whole_numbers(values: &Expr) -> Result<Box<dyn Iterator<Item = i64>>> {
    if let Some((name, args)) = as_call(values)
        && let ("pow2", [range]) = (&name[..], &args[..])
    {
        let range = literal_range(range)?;
        return Ok(Box::new((0..63).map(|bit| 1 << bit).filter(move |it| range.contains(it))));
    }
    Ok(match peeled(values) {
        Expr::MethodCall(call) if call.method == "step_by" && call.args.len() == 1 => {
            let step = literal(&call.args[0])?;
            if step < 1 {
                bail!(&call.args[0], "a step is at least 1");
            }
            Box::new(literal_range(&call.receiver)?.step_by(step as usize))
        }
        range => Box::new(literal_range(range)?),
    })
}

const NOT_LISTED: &str =
    "a const parameter is compiled in, so list its values, or give a range of literals";

fn literal_range(range: &Expr) -> Result<std::ops::RangeInclusive<i64>> {
    let Expr::Range(syn::ExprRange { start: Some(low), end: Some(high), limits, .. }) =
        peeled(range)
    else {
        bail!(range, "{NOT_LISTED}")
    };
    Ok(literal(low)?..=literal(high)? - i64::from(matches!(limits, RangeLimits::HalfOpen(_))))
}

fn literal(number: &Expr) -> Result<i64> {
    match as_number(number) {
        Some(value) if value.fract() == 0.0 => Ok(value as i64),
        _ => bail!(number, "{NOT_LISTED}"),
    }
}
