//! Fuzzed spaces: `{ strict n in { pow2(1..=64) => 0.2, m => 0.8 }, where n * m < 1000 }`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{Expr, Ident, LitInt, Result, Token, braced, bracketed, token};

use crate::configs::{Example, add_example, column, declare};
use crate::error::bail;
use crate::expr::{Names, Use};
use crate::kind;
use crate::syntax::{as_call, as_number, peeled};

syn::custom_keyword!(strict);

const LARGEST_FAMILY: usize = 64;

enum Line {
    Param(Declared),
    Constraint(Expr),
}

struct Declared {
    is_strict: bool,
    name: Ident,
    /// The size of the family, if this is one.
    members: Option<usize>,
    distribution: Distribution,
}

enum Distribution {
    Plain(Expr),
    Choice(Vec<(Distribution, f64)>),
}

/// A parameter, or one member of a family.
struct Param {
    name: String,
    family: Option<String>,
    tokens: TokenStream,
    uses: Vec<Use>,
}

pub(crate) fn declaration(input: ParseStream<'_>) -> Result<TokenStream> {
    let inner;
    let braces = braced!(inner in input);
    let (mut declared, mut constraints, mut names) = (Vec::new(), Vec::new(), Names::default());
    for line in inner.parse_terminated(Line::parse, Token![,])? {
        match line {
            Line::Param(param) => declared.push(param),
            Line::Constraint(expr) => {
                let holds = names.lower_as(&expr, kind::BOOL, "a constraint")?;
                constraints.push(quote!(__opbench::Constraint { text: ::core::stringify!(#expr), holds: #holds }));
            }
        }
    }
    if declared.is_empty() {
        return Err(syn::Error::new(braces.span.join(), "this space has no parameters"));
    }
    let params = members_of(&declared)?;
    for used in &names.uses {
        positions(&params, used)?;
    }
    let mut order = Vec::new();
    (0..params.len()).try_for_each(|at| visit(&params, &mut vec![at], &mut order))?;
    let params = params.iter().map(|param| &param.tokens);
    Ok(quote!(__opbench::Fuzzer::new(&[#(#params),*], &[#(#order),*], &[#(#constraints),*])))
}

fn members_of(declared: &[Declared]) -> Result<Vec<Param>> {
    let (mut params, mut taken) = (Vec::new(), Vec::new());
    for Declared { is_strict, name, members, distribution } in declared {
        declare(name, &mut taken)?;
        let family = members.map(|_| name.unraw().to_string());
        for at in 0..members.unwrap_or(1) {
            let (mut names, mut name) = (Names::default(), name.clone());
            if members.is_some() {
                name = format_ident!("{name}{at}", span = name.span());
                declare(&name, &mut taken)?;
                let families = declared.iter().filter(|other| other.members == *members);
                names.members.extend(families.map(|other| {
                    (other.name.unraw().to_string(), format!("{}{at}", other.name.unraw()))
                }));
            }
            let (name, mut examples) = (name.unraw().to_string(), Vec::new());
            let distribution = distribution.lower(&mut names, &name, &mut examples)?;
            let column = column(
                &name,
                examples.iter().fold(kind::UNKNOWN, |kinds, example| kinds | example.kinds),
            );
            let tokens = quote!(__opbench::FuzzedParam { column: #column, strict: #is_strict, distribution: #distribution });
            params.push(Param { name, family: family.clone(), tokens, uses: names.uses });
        }
    }
    Ok(params)
}

/// The parameter with this name, or the members of this family.
fn positions(params: &[Param], used: &Use) -> Result<Vec<usize>> {
    let is_meant = |&at: &usize| {
        params[at].name == used.name || params[at].family.as_ref() == Some(&used.name)
    };
    let found = Vec::from_iter((0..params.len()).filter(is_meant));
    if found.is_empty() {
        return Err(syn::Error::new(
            used.span,
            format!("this space has no parameter `{}`", used.name),
        ));
    }
    Ok(found)
}

/// Adds the last parameter of `path` to `order`, after all that it depends on.
fn visit(params: &[Param], path: &mut Vec<usize>, order: &mut Vec<usize>) -> Result<()> {
    let at = path[path.len() - 1];
    if order.contains(&at) {
        return Ok(());
    }
    for used in &params[at].uses {
        for next in positions(params, used)? {
            let start = path.iter().position(|&earlier| earlier == next);
            path.push(next);
            if let Some(start) = start {
                let cycle = Vec::from_iter(path[start..].iter().map(|&at| &params[at].name[..]))
                    .join(" -> ");
                return Err(syn::Error::new(
                    used.span,
                    format!("these parameters depend on each other: {cycle}"),
                ));
            }
            visit(params, path, order)?;
            path.pop();
        }
    }
    order.push(at);
    Ok(())
}

impl Distribution {
    fn lower(
        &self,
        names: &mut Names,
        name: &str,
        examples: &mut Vec<Example>,
    ) -> Result<TokenStream> {
        let expr = match self {
            Self::Plain(expr) => expr,
            Self::Choice(branches) => {
                let mut lowered = Vec::new();
                for (branch, weight) in branches {
                    let branch = branch.lower(names, name, examples)?;
                    lowered.push(quote!((#branch, #weight)));
                }
                return Ok(quote!(__opbench::Distribution::Choice(&[#(#lowered),*])));
            }
        };
        let call = as_call(expr);
        let (variant, range) = match call.as_ref().map(|(name, args)| (&name[..], &args[..])) {
            Some(("uniform", [range])) => (quote!(Uniform), Some(*range)),
            Some(("loguniform", [range])) => (quote!(LogUniform), Some(*range)),
            Some(("pow2", [range])) => (quote!(Pow2), Some(*range)),
            Some(("smooth", [range])) => (quote!(Smooth), Some(*range)),
            Some((known @ ("uniform" | "loguniform" | "pow2" | "smooth"), _)) => {
                bail!(expr, "`{known}` takes one range, as in `{known}(1..=64)`")
            }
            _ if matches!(peeled(expr), Expr::Range(_)) => (quote!(Uniform), Some(expr)),
            _ => (quote!(Fixed), None),
        };
        let operands = match range {
            Some(range) => names.inclusive_ends(range)?.to_vec(),
            None => vec![names.lower(expr)?],
        };
        for operand in &operands {
            add_example(
                examples,
                Example { name: name.to_owned(), kinds: operand.kinds, span: expr.span() },
            )?;
        }
        Ok(quote!(__opbench::Distribution::#variant(#(#operands),*)))
    }
}

impl Parse for Line {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        if input.parse::<Option<Token![where]>>()?.is_some() {
            return input.parse().map(Self::Constraint);
        }
        let is_strict = input.peek2(Ident) && input.parse::<Option<strict>>()?.is_some();
        let (name, mut members) = (input.parse()?, None);
        if input.peek(token::Bracket) {
            let inner;
            bracketed!(inner in input);
            let size: LitInt = inner.parse()?;
            members = Some(size.base10_parse()?).filter(|size| (1..=LARGEST_FAMILY).contains(size));
            if members.is_none() {
                bail!(size, "a family has from 1 to {LARGEST_FAMILY} members");
            }
        }
        input.parse::<Token![in]>()?;
        Ok(Self::Param(Declared { is_strict, name, members, distribution: input.parse()? }))
    }
}

impl Parse for Distribution {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        let inner;
        let (span, branches) = if input.peek(token::Bracket) {
            let span = bracketed!(inner in input).span.join();
            let values = inner.parse_terminated(Self::parse, Token![,])?;
            let weight = 1.0 / values.len() as f64;
            (span, Vec::from_iter(values.into_iter().map(|value| (value, weight))))
        } else if input.peek(token::Brace) {
            (
                braced!(inner in input).span.join(),
                Vec::from_iter(inner.parse_terminated(weighted, Token![,])?),
            )
        } else {
            return input.parse().map(Self::Plain);
        };
        let total: f64 = branches.iter().map(|(_, weight)| weight).sum();
        if branches.is_empty() {
            return Err(syn::Error::new(span, "this choice has no values"));
        } else if (total - 1.0).abs() > 1e-6 {
            return Err(syn::Error::new(
                span,
                format!("the weights sum to {}, not to 1", total as f32),
            ));
        }
        Ok(Self::Choice(branches))
    }
}

fn weighted(input: ParseStream<'_>) -> Result<(Distribution, f64)> {
    let (branch, _, weight) =
        (input.parse()?, input.parse::<Token![=>]>()?, input.parse::<Expr>()?);
    match as_number(&weight).filter(|weight| (0.0..=1.0).contains(weight)) {
        Some(weight) => Ok((branch, weight)),
        None => bail!(
            weight.to_token_stream(),
            "a weight is a number from 0 to 1, such as `0.25` or `1.0 / 3.0`"
        ),
    }
}
