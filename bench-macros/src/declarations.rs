//! The form that `configs!` and `fuzzed_params!` share: a series of named constants.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::{format_ident, quote};
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Ident, Result, Token, Visibility};

use crate::error::bail;
use crate::names::private_module;

/// Parses what follows a name, into the constant's value.
type Body = fn(ParseStream<'_>) -> Result<TokenStream>;

pub(crate) fn expand(input: TokenStream, type_name: &str, body: Body) -> TokenStream {
    let private = private_module();
    let type_name = format_ident!("{type_name}");
    let mut output = TokenStream::new();
    let declarations = |input: ParseStream<'_>| {
        while !input.is_empty() {
            let attributes = input.call(Attribute::parse_outer)?;
            let (visibility, name) = (input.parse::<Visibility>()?, input.parse::<Ident>()?);
            output.extend(match body.parse2(body_tokens(input)?) {
                Ok(value) => quote! {
                    #(#attributes)*
                    #[allow(unused_imports, unused_braces, clippy::needless_borrow, clippy::redundant_closure)]
                    #visibility const #name: #private::#type_name = {
                        use #private as __opbench;
                        #value
                    };
                },
                // An empty join counts as having every parameter, so the functions that use it add no errors.
                Err(error) => {
                    let error = error.to_compile_error();
                    quote! {
                        #error
                        #[allow(dead_code)]
                        #visibility const #name: #private::Configs = #private::Configs::join(&[]);
                    }
                }
            });
        }
        Ok(())
    };
    let outcome = declarations.parse2(input);
    output.extend(outcome.err().map(|error| error.to_compile_error()));
    output
}

/// The braces of `NAME { ... }`, or what stands between `=` and `;`.
fn body_tokens(input: ParseStream<'_>) -> Result<TokenStream> {
    let mut tokens = TokenStream::new();
    if input.parse::<Option<Token![=]>>()?.is_some() {
        while !input.is_empty() && !input.peek(Token![;]) {
            tokens.extend([input.parse::<TokenTree>()?]);
        }
    } else {
        match input.parse()? {
            TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => {
                tokens.extend([TokenTree::Group(group)]);
            }
            other => bail!(other, "expected `{{ ... }}` or `= ...;` after the name"),
        }
    }
    input.parse::<Option<Token![;]>>()?;
    input.parse::<Option<Token![,]>>()?;
    Ok(tokens)
}
