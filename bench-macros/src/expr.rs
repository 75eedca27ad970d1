//! From Rust expressions to the runtime's constant `Expr` trees.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{BinOp, Expr, ExprCall, Ident, Lit, RangeLimits, Result, Stmt, UnOp};

use crate::error::bail;
use crate::kind::{self, Kinds};
use crate::names::variant_for;
use crate::syntax::{as_ident, as_number, peeled};

const BINARY_METHODS: &[&str] =
    &["min", "max", "pow", "div_ceil", "next_multiple_of", "take", "skip"];
const UNARY_METHODS: &[&str] = &[
    "product",
    "sum",
    "len",
    "abs",
    "ilog2",
    "is_power_of_two",
    "next_power_of_two",
    "sqrt",
    "log2",
    "ceil",
    "floor",
];

#[derive(Clone)]
pub(crate) struct Lowered {
    tokens: TokenStream,
    pub(crate) kinds: Kinds,
}

impl ToTokens for Lowered {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        self.tokens.to_tokens(tokens);
    }
}

/// A mention of a parameter, with the kinds of value that would suit there.
#[derive(Clone)]
pub(crate) struct Use {
    pub(crate) name: String,
    pub(crate) span: Span,
    pub(crate) accepts: Kinds,
}

/// What the lower-case names in an expression stand for.
#[derive(Default)]
pub(crate) struct Names {
    /// Earlier tensor arguments. Every other name is a parameter.
    pub(crate) inputs: Vec<String>,
    /// Families of parameters, each with the member that its bare name means here.
    pub(crate) members: Vec<(String, String)>,
    /// Const parameters, whose names are not in lower case.
    constants: Vec<String>,
    pub(crate) uses: Vec<Use>,
    mentions: usize,
    /// Of the first Rust expression. A type that cannot be a value is reported there, and so only once.
    first_value: Option<Span>,
}

/// `operator` is a variant of the runtime's `Unary`.
fn unary(operator: impl ToTokens, operand: &Lowered, kinds: Kinds) -> Lowered {
    Lowered {
        tokens: quote!(__opbench::Expr::Unary(__opbench::Unary::#operator, &#operand)),
        kinds,
    }
}

/// `operator` is a variant of the runtime's `Binary`.
fn binary(operator: impl ToTokens, [left, right]: &[Lowered; 2], kinds: Kinds) -> Lowered {
    let tokens = quote!(__opbench::Expr::Binary(__opbench::Binary::#operator, &[#left, #right]));
    Lowered { tokens, kinds }
}

fn operation(operator: BinOp, operands: &[Lowered; 2]) -> Result<Lowered> {
    let arithmetic = match operands.each_ref().map(|operand| operand.kinds) {
        [kind::FLOAT, _] | [_, kind::FLOAT] => kind::FLOAT,
        [kind::NATURAL, kind::NATURAL] => kind::NATURAL,
        _ => kind::UNKNOWN,
    };
    // The runtime's operators have the names that syn gives them.
    macro_rules! by_name {
        ($($($name:ident)|+ => $kinds:expr,)+) => {
            match operator {
                $($(BinOp::$name(_) => Ok(binary(quote!($name), operands, $kinds)),)+)+
                _ => bail!(operator, "`{}` has no meaning here", operator.to_token_stream()),
            }
        };
    }
    by_name! {
        Add | Sub | Mul | Div | Rem | Shl | Shr | BitAnd | BitOr | BitXor => arithmetic,
        Eq | Ne | Lt | Le | Gt | Ge | And | Or => kind::BOOL,
    }
}

fn int(value: i128) -> Lowered {
    let kinds = if value < 0 { kind::NEGATIVE } else { kind::NATURAL };
    Lowered { tokens: quote!(__opbench::Expr::Int(#value)), kinds }
}

impl Names {
    pub(crate) fn with_constants(constants: Vec<String>) -> Self {
        Self { constants, ..Self::default() }
    }

    /// Lowers an expression that must be of one of these kinds, or a list of such.
    pub(crate) fn lower_as(&mut self, expr: &Expr, accepts: Kinds, what: &str) -> Result<Lowered> {
        let first_use = self.uses.len();
        let lowered = self.lower(expr)?;
        if !lowered.kinds.is_within(accepts) {
            bail!(expr, "{what} cannot be {}", lowered.kinds.describe());
        }
        if let Some(mention) = self.uses.get_mut(first_use).filter(|_| as_ident(expr).is_some()) {
            mention.accepts = accepts;
        }
        Ok(lowered)
    }

    pub(crate) fn lower(&mut self, expr: &Expr) -> Result<Lowered> {
        let expr = peeled(expr);
        match expr {
            Expr::Lit(literal) => lower_literal(&literal.lit),
            Expr::Path(_) => Ok(self.path(expr)),
            Expr::Array(array) => self.list(&array.elems),
            Expr::Tuple(tuple) => self.list(&tuple.elems),
            Expr::Repeat(repeat) => {
                Ok(binary(quote!(Repeat), &self.pair(&repeat.expr, &repeat.len)?, kind::LIST))
            }
            Expr::Range(_) => Ok(binary(quote!(Drawn), &self.inclusive_ends(expr)?, kind::LIST)),
            Expr::Index(at) => {
                Ok(binary(quote!(Index), &self.pair(&at.expr, &at.index)?, kind::UNKNOWN))
            }
            Expr::Unary(applied) => {
                let operand = self.lower(&applied.expr)?;
                Ok(match (applied.op, operand.kinds) {
                    (UnOp::Not(_), _) => unary(quote!(Not), &operand, kind::BOOL),
                    (UnOp::Neg(_), kind::NATURAL) => unary(quote!(Neg), &operand, kind::NEGATIVE),
                    (UnOp::Neg(_), kinds) => unary(quote!(Neg), &operand, kinds & kind::FLOAT),
                    _ => self.verbatim(expr),
                })
            }
            Expr::Binary(applied) => {
                operation(applied.op, &self.pair(&applied.left, &applied.right)?)
            }
            Expr::Cast(cast) => {
                let is_float = cast.ty.to_token_stream().to_string().starts_with('f');
                let operator = if is_float { quote!(AsFloat) } else { quote!(AsInt) };
                Ok(unary(operator, &self.lower(&cast.expr)?, kind::UNKNOWN))
            }
            Expr::If(branches) => {
                let Some((_, otherwise)) = &branches.else_branch else {
                    bail!(expr, "this `if` needs an `else`")
                };
                let test = self.lower(&branches.cond)?;
                let [then, otherwise] = self.pair(only_expr(&branches.then_branch)?, otherwise)?;
                let tokens = quote!(__opbench::Expr::If(&[#test, #then, #otherwise]));
                Ok(Lowered { tokens, kinds: kind::UNKNOWN })
            }
            Expr::Block(block) => self.lower(only_expr(&block.block)?),
            Expr::MethodCall(call) => self.method(call),
            Expr::Call(call) => {
                let mentions = self.mentions;
                let call = self.call(call)?;
                Ok(if self.mentions == mentions {
                    self.verbatim(expr)
                } else {
                    self.rust(call, expr, quote!(None))
                })
            }
            _ => Ok(self.verbatim(expr)),
        }
    }

    /// The ends of a range as they are written, and whether the upper one is in it.
    pub(crate) fn ends(&mut self, range: &Expr) -> Result<([Lowered; 2], bool)> {
        let Expr::Range(syn::ExprRange { start: Some(low), end: Some(high), limits, .. }) =
            peeled(range)
        else {
            bail!(range, "expected a range with both ends, such as `1..=64`")
        };
        let is_closed = matches!(limits, RangeLimits::Closed(_));
        if let Some((low, high)) = as_number(low).zip(as_number(high))
            && (low > high || (low == high && !is_closed))
        {
            bail!(range, "this range is empty");
        }
        let mut end = |end| self.lower_as(end, kind::NUMBER | kind::BOOL, "the end of a range");
        Ok(([end(low)?, end(high)?], is_closed))
    }

    pub(crate) fn inclusive_ends(&mut self, range: &Expr) -> Result<[Lowered; 2]> {
        let ([low, high], is_closed) = self.ends(range)?;
        Ok([low, if is_closed { high } else { unary(quote!(Below), &high, high.kinds) }])
    }

    pub(crate) fn pair(&mut self, first: &Expr, second: &Expr) -> Result<[Lowered; 2]> {
        Ok([self.lower(first)?, self.lower(second)?])
    }

    fn list<'e>(&mut self, items: impl IntoIterator<Item = &'e Expr>) -> Result<Lowered> {
        let items: Vec<_> =
            items.into_iter().map(|item| self.lower(item)).collect::<Result<_>>()?;
        Ok(Lowered { tokens: quote!(__opbench::Expr::List(&[#(#items),*])), kinds: kind::LIST })
    }

    fn input(&self, expr: &Expr) -> Option<String> {
        Some(as_ident(expr)?.unraw().to_string()).filter(|name| self.inputs.contains(name))
    }

    fn path(&mut self, path: &Expr) -> Lowered {
        let text = path.to_token_stream().to_string().replace(' ', "");
        if let device @ ("Cpu" | "Cuda") = text.strip_prefix("Device::").unwrap_or(&text) {
            let device = Ident::new(device, Span::call_site());
            return Lowered {
                tokens: quote!(__opbench::Expr::Device(__opbench::Device::#device)),
                kinds: kind::DEVICE,
            };
        }
        let name = as_ident(path).map(|ident| ident.unraw().to_string());
        let is_param =
            |it: &String| it.starts_with(char::is_lowercase) || self.constants.contains(it);
        let Some(name) = name.filter(is_param) else {
            return self.verbatim(path);
        };
        self.mentions += 1;
        if self.inputs.contains(&name) {
            return Lowered { tokens: quote!(__opbench::Expr::Input(#name)), kinds: kind::LIST };
        }
        let member = self.members.iter().find(|(family, _)| *family == name);
        let name = member.map_or(name, |(_, member)| member.clone());
        let tokens = quote!(__opbench::Expr::Param(#name));
        self.uses.push(Use { name, span: path.span(), accepts: kind::ANY });
        Lowered { tokens, kinds: kind::UNKNOWN }
    }

    fn method(&mut self, call: &syn::ExprMethodCall) -> Result<Lowered> {
        let (method, mentions) = (call.method.to_string(), self.mentions);
        let receiver = self.lower(&call.receiver)?;
        if let Some(input) = self.input(&call.receiver) {
            return Ok(match &method[..] {
                "shape" => receiver,
                "len" => unary(quote!(Product), &receiver, kind::NATURAL),
                "rows" => binary(quote!(Index), &[receiver, int(0)], kind::NATURAL),
                "cols" => binary(quote!(Index), &[receiver, int(1)], kind::NATURAL),
                "nnz" => {
                    Lowered { tokens: quote!(__opbench::Expr::Nnz(#input)), kinds: kind::NATURAL }
                }
                _ => bail!(
                    &call.method,
                    "an input has `shape()`, `len()`, `rows()`, `cols()` and `nnz()` here"
                ),
            });
        }
        // `len` of a Rust value, such as a constant string, is left to Rust.
        let is_native =
            method == "len" && self.mentions == mentions && receiver.kinds != kind::LIST;
        let is_unary = UNARY_METHODS.contains(&&method[..]) && !is_native;
        let is_binary = BINARY_METHODS.contains(&&method[..]);
        match Vec::from_iter(&call.args)[..] {
            [] if is_unary => Ok(unary(variant_for(&method), &receiver, kind::UNKNOWN)),
            [argument] if is_binary => {
                Ok(binary(variant_for(&method), &[receiver, self.lower(argument)?], kind::UNKNOWN))
            }
            _ if is_unary => bail!(&call.method, "`{method}` takes no argument"),
            _ if is_binary => bail!(&call.method, "`{method}` takes one argument"),
            _ if self.mentions == mentions => Ok(self.verbatim(&Expr::MethodCall(call.clone()))),
            _ => bail!(
                &call.method,
                "a parameter has no method `{method}`; use a function, or one of: {}",
                [BINARY_METHODS, UNARY_METHODS].concat().join(", ")
            ),
        }
    }

    /// A call of the user's, for a closure made by [`closure`]. Parameters convert to its argument types.
    pub(crate) fn call(&mut self, call: &ExprCall) -> Result<TokenStream> {
        let scope = Ident::new("scope", Span::mixed_site());
        let (mut types, mut models, mut args) = (Vec::new(), Vec::new(), Vec::new());
        for (at, arg) in call.args.iter().enumerate() {
            let mentions = self.mentions;
            let (value, is_borrowed) = match peeled(arg) {
                Expr::Reference(reference) => (self.lower(&reference.expr), true),
                other => (self.lower(other), false),
            };
            let ty = format_ident!("type{at}", span = Span::mixed_site());
            let (model, arg) = match value {
                _ if self.mentions == mentions => (None, arg.to_token_stream()),
                Ok(value) if is_borrowed => {
                    (None, quote!(&#scope.get::<::std::vec::Vec<_>>(&#value)?))
                }
                Ok(value) => {
                    types.push(ty.clone());
                    (
                        Some(quote!(#ty.any())),
                        quote_spanned!(arg.span()=> (&&#ty).opbench_operand(#scope.eval(&#value)?)?),
                    )
                }
                Err(error) => return Err(error),
            };
            models.push(model.unwrap_or_else(|| arg.clone()));
            args.push(arg);
        }
        let function = &call.func;
        // The first call tells the compiler the types, by which the second converts its arguments.
        Ok(quote!({
            use __opbench::{OwnOperand as _, PlainOperand as _};
            #(let #types = __opbench::Of::UNKNOWN;)*
            if false {
                let _ = #function(#(#models),*);
            }
            #function(#(#args),*)
        }))
    }

    fn verbatim(&mut self, expr: &Expr) -> Lowered {
        let text = expr.to_token_stream().to_string().replace(" :: ", "::");
        self.rust(expr.to_token_stream(), expr, quote!(Some(#text)))
    }

    fn rust(&mut self, value: TokenStream, source: &Expr, spelled: TokenStream) -> Lowered {
        let closure =
            closure(to_value(value, *self.first_value.get_or_insert(source.span()), spelled));
        Lowered { tokens: quote!(__opbench::Expr::Rust(#closure)), kinds: kind::UNKNOWN }
    }
}

/// An expression of type `Value`, for a value of any type. `spelled` is an `Option` of its text.
pub(crate) fn to_value(value: TokenStream, span: Span, spelled: TokenStream) -> TokenStream {
    let name = Ident::new("value", Span::mixed_site().located_at(span));
    let converted = quote_spanned!(span=> (&&&__opbench::Of::value(&#name)).opbench_value(#name, ::core::option::Option::#spelled));
    quote!({
        use __opbench::{BorrowedValue as _, OwnValue as _, PlainValue as _};
        let #name = #value;
        #converted
    })
}

/// A closure from the scope of parameters to a `Result` of this value.
pub(crate) fn closure(value: TokenStream) -> TokenStream {
    let scope = Ident::new("scope", Span::mixed_site());
    quote!(|#[allow(unused_variables)] #scope| ::core::result::Result::Ok(#value))
}

fn only_expr(block: &syn::Block) -> Result<&Expr> {
    match &block.stmts[..] {
        [Stmt::Expr(expr, None)] => Ok(expr),
        _ => bail!(block, "expected one expression; for more, call a function"),
    }
}

fn lower_literal(literal: &Lit) -> Result<Lowered> {
    let float = |value: f64| match value.is_finite() {
        true => Ok(Lowered { tokens: quote!(__opbench::Expr::Float(#value)), kinds: kind::FLOAT }),
        false => bail!(literal, "this number is too large"),
    };
    match literal {
        Lit::Int(value) if value.suffix().starts_with('f') => float(value.base10_parse()?),
        Lit::Int(value) => Ok(int(value.base10_parse()?)),
        Lit::Float(value) => float(value.base10_parse()?),
        Lit::Bool(value) => {
            Ok(Lowered { tokens: quote!(__opbench::Expr::Bool(#value)), kinds: kind::BOOL })
        }
        Lit::Str(value) => {
            Ok(Lowered { tokens: quote!(__opbench::Expr::Str(#value)), kinds: kind::STR })
        }
        _ => bail!(literal, "a value is a number, a boolean, a string, a device or a shape"),
    }
}
