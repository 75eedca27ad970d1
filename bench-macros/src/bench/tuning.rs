//! `tune = { ... }`: the axes that one function has to itself.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::{BinOp, Expr, Ident, Path, Result, Token, braced, parenthesized, token};

use super::argument::Role;
use super::constants::{Row, rows_of};
use super::signature::Signature;
use crate::configs::{Axis, List};
use crate::error::bail;
use crate::expr::{Names, Use};
use crate::kind;
use crate::syntax::{has_name, peeled};

/// Each is a copy of the function in the program, so more are surely a mistake.
const MOST_COMPILED: usize = 4096;
/// A constant cannot call these, so a `where` that does is left to run time.
const RUN_TIME_METHODS: [&str; 6] = ["min", "max", "sqrt", "log2", "ceil", "floor"];

#[derive(Default)]
pub(super) struct Tuning {
    /// The products that it joins. There are none if the function is not tuned.
    pub(super) terms: Vec<Term>,
    /// The lists that it names, and examples of its values.
    pub(super) list: List,
    /// The parameters that its constraints mention.
    pub(super) uses: Vec<Use>,
}

/// One product of axes.
#[derive(Clone)]
pub(super) struct Term {
    /// Expressions of type `Configs`.
    factors: Vec<TokenStream>,
    /// Expressions of type `Constraint`.
    constraints: Vec<TokenStream>,
    /// The axes that are written out.
    pub(super) names: Vec<Ident>,
    /// The values of the const parameters, in each combination.
    pub(super) rows: Vec<Row>,
    /// The constraints on const parameters alone. A combination that breaks one is not compiled.
    pub(super) compiled_if: Vec<Expr>,
}

enum Line {
    Axis(Axis),
    Constraint(Expr),
}

impl Parse for Line {
    fn parse(input: ParseStream<'_>) -> Result<Self> {
        match input.parse::<Option<Token![where]>>()? {
            Some(_) => input.parse().map(Self::Constraint),
            None => input.parse().map(Self::Axis),
        }
    }
}

impl Tuning {
    pub(super) fn parse(input: ParseStream<'_>, signature: &Signature) -> Result<Self> {
        let mut tuning = Self::default();
        tuning.terms = tuning.join(input, signature)?;
        Ok(tuning)
    }

    /// Fails unless every variant has a value for every const parameter.
    pub(super) fn check_complete(&self, signature: &Signature) -> Result<()> {
        for name in signature.constants.iter().map(|constant| &constant.ident) {
            if self.terms.is_empty() || self.terms.iter().any(|term| !term.names.contains(name)) {
                bail!(name, "say what `{name}` can be, as in `tune = {{ {name} in [4, 8] }}`");
            }
        }
        Ok(())
    }

    /// An expression of type `Configs`, which has every axis.
    pub(super) fn axes(&self) -> TokenStream {
        let terms = self.terms.iter().map(Term::axes);
        quote!(__opbench::Configs::join(&[#(#terms),*]))
    }

    /// Its terms, each times one more list.
    pub(super) fn crossed_with(&self, list: TokenStream) -> Vec<Term> {
        let mut terms = self.terms.clone();
        terms.extend(self.terms.is_empty().then(Term::unit));
        terms.iter_mut().for_each(|term| term.factors.insert(0, list.clone()));
        terms
    }

    fn join(&mut self, input: ParseStream<'_>, signature: &Signature) -> Result<Vec<Term>> {
        let mut terms = self.product(input, signature)?;
        while input.parse::<Option<Token![+]>>()?.is_some() {
            terms.extend(self.product(input, signature)?);
        }
        Ok(terms)
    }

    fn product(&mut self, input: ParseStream<'_>, signature: &Signature) -> Result<Vec<Term>> {
        let mut terms = self.factor(input, signature)?;
        while input.parse::<Option<Token![*]>>()?.is_some() {
            let others = self.factor(input, signature)?;
            let pairs = terms.iter().flat_map(|term| others.iter().map(|it| term.times(it)));
            terms = pairs.collect::<Result<_>>()?;
        }
        Ok(terms)
    }

    fn factor(&mut self, input: ParseStream<'_>, signature: &Signature) -> Result<Vec<Term>> {
        let inner;
        if input.peek(token::Paren) {
            parenthesized!(inner in input);
            return self.join(&inner, signature);
        } else if !input.peek(token::Brace) {
            let path = input.call(Path::parse_mod_style).map_err(|error| {
                syn::Error::new(error.span(), "expected `{ name in [...] }`, or the name of a list")
            })?;
            return Ok(vec![Term { factors: vec![self.list.name(path)], ..Term::unit() }]);
        }
        let braces = braced!(inner in input);
        if inner.is_empty() {
            return Err(syn::Error::new(braces.span.join(), "there is no axis to tune"));
        }
        let mut term = Term::unit();
        for line in inner.parse_terminated(Line::parse, Token![,])? {
            term = term.times(&match line {
                Line::Axis(axis) => self.axis(&axis, signature)?,
                Line::Constraint(test) => self.constraint(&test, signature)?,
            })?;
        }
        Ok(vec![term])
    }

    fn axis(&mut self, axis: &Axis, signature: &Signature) -> Result<Term> {
        for name in axis.names.iter().filter(|name| !signature.is_constant(name)) {
            let argument = signature.args.iter().find(|arg| name.unraw() == arg.name);
            match argument.map(|arg| &arg.role) {
                Some(Role::Param) if name == "device" || name == "dtype" => {
                    bail!(name, "rivals share their `{name}`, so it cannot be tuned")
                }
                Some(Role::Param) => {}
                Some(_) => bail!(name, "`{name}` is no parameter, so it cannot be tuned"),
                None => {
                    bail!(name, "`{}` has no const parameter or argument `{name}`", signature.name)
                }
            }
        }
        let factors = vec![self.list.table(axis)?];
        let rows = rows_of(axis, &|name| signature.is_constant(name), MOST_COMPILED)?;
        Ok(Term { factors, names: axis.names.clone(), rows, ..Term::unit() })
    }

    fn constraint(&mut self, test: &Expr, signature: &Signature) -> Result<Term> {
        let constants = signature.constants.iter().map(|it| it.ident.unraw().to_string());
        let constants = Vec::from_iter(constants);
        let mut term = Term::unit();
        for part in conjuncts(test) {
            let mut names = Names::with_constants(constants.clone());
            let holds = names.lower_as(part, kind::BOOL, "a constraint")?;
            term.constraints.push(
                quote!(__opbench::Constraint { text: ::core::stringify!(#part), holds: #holds }),
            );
            names.uses.retain(|used| !constants.contains(&used.name));
            let is_late = has_name(part, &|name| RUN_TIME_METHODS.iter().any(|it| name == it));
            if names.uses.is_empty() && !constants.is_empty() && !is_late {
                term.compiled_if.push(part.clone());
            }
            self.uses.extend(names.uses);
        }
        Ok(term)
    }
}

/// The parts of `a && b && c`.
fn conjuncts(test: &Expr) -> Vec<&Expr> {
    match peeled(test) {
        Expr::Binary(both) if matches!(both.op, BinOp::And(_)) => {
            [conjuncts(&both.left), conjuncts(&both.right)].concat()
        }
        other => vec![other],
    }
}

impl Term {
    fn unit() -> Self {
        Self {
            factors: Vec::new(),
            constraints: Vec::new(),
            names: Vec::new(),
            rows: vec![Row::new()],
            compiled_if: Vec::new(),
        }
    }

    fn times(&self, other: &Self) -> Result<Self> {
        let names = [&self.names[..], &other.names].concat();
        if let Some(at) = (0..names.len()).find(|&at| names[..at].contains(&names[at])) {
            bail!(&names[at], "the axis `{}` is declared twice", names[at]);
        } else if self.rows.len() * other.rows.len() > MOST_COMPILED {
            let span = names.last().map_or_else(Span::call_site, Ident::span);
            let message = format!("over {MOST_COMPILED} copies of the function would be compiled");
            return Err(syn::Error::new(span, message));
        }
        let crossed =
            |row: &Row| Vec::from_iter(other.rows.iter().map(|it| [&row[..], it].concat()));
        Ok(Self {
            factors: [&self.factors[..], &other.factors].concat(),
            constraints: [&self.constraints[..], &other.constraints].concat(),
            names,
            rows: self.rows.iter().flat_map(crossed).collect(),
            compiled_if: [&self.compiled_if[..], &other.compiled_if].concat(),
        })
    }

    fn axes(&self) -> TokenStream {
        let factors = &self.factors;
        quote!(__opbench::Configs::product(&[#(#factors),*]))
    }
}

/// As an expression of the runtime's type `Tuning`.
impl ToTokens for Term {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let (axes, constraints) = (self.axes(), &self.constraints);
        tokens.extend(quote!(__opbench::Tuning { axes: #axes, constraints: &[#(#constraints),*] }));
    }
}
