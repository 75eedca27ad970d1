//! `#[packed(pack, unpack)]` and `#[quantized(pack, unpack)]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Attribute, Expr, GenericArgument, Meta, PathArguments, Result, Token, Type};

use super::keys::Keys;
use crate::error::bail;
use crate::syntax::{as_ident, peeled, spelling, ungrouped};

pub(super) struct Packing {
    /// The type of the argument's blocks. `None` if it holds values.
    pub(super) block: Option<TokenStream>,
    functions: TokenStream,
    span: proc_macro2::Span,
}

pub(super) fn is_packing(attribute: &Attribute) -> bool {
    attribute.path().is_ident("packed") || attribute.path().is_ident("quantized")
}

impl Packing {
    pub(super) fn new(attribute: &Attribute, ty: &Type) -> Result<Self> {
        let name = spelling(attribute.path());
        let items = match attribute.meta {
            Meta::Path(_) => Punctuated::new(),
            _ => attribute.parse_args_with(Punctuated::<Expr, Token![,]>::parse_terminated)?,
        };
        let (mut keys, mut functions, mut block) =
            (Keys::new(&["block"]), Vec::new(), quote!(None));
        for item in &items {
            match item {
                Expr::Assign(it) if as_ident(&it.left).is_some() => {
                    keys.add(as_ident(&it.left).expect("it is a name"))?;
                    let values = &it.right;
                    block = quote!(Some(#values));
                }
                function => functions.push(function),
            }
        }
        let [pack, unpack] = functions[..] else {
            bail!(attribute, "#[{name}] takes two functions, as in #[{name}(quantize, dequantize)]")
        };
        let closures = [pack, unpack].map(|it| match peeled(it) {
            Expr::Path(_) => quote!(None),
            other => {
                let text = spelling(other);
                quote!(Some(#text))
            }
        });
        let span = pack.span();
        let functions = quote_spanned!(span=> (#pack, #unpack), [#(::core::option::Option::#closures),*], ::core::option::Option::#block);
        if name == "quantized" {
            return Ok(Self { block: None, functions, span });
        }
        let Some(block) = block_of(ty) else {
            bail!(
                ty,
                "a #[packed] argument is `&[Block]` or `&CudaSlice<Block>`, or `&mut` one of those"
            )
        };
        Ok(Self { block: Some(block.to_token_stream()), functions, span })
    }

    /// A constant expression of the runtime's type `Packing`. `outside` makes a type valid there.
    pub(super) fn lower(&self, outside: &dyn Fn(TokenStream) -> TokenStream) -> TokenStream {
        let (block, functions) = (self.block.clone().map_or(quote!(_), outside), &self.functions);
        quote_spanned!(self.span=> const { &__opbench::Functions::<#block, _, _>::new(#functions) }.packing())
    }
}

fn block_of(ty: &Type) -> Option<&Type> {
    let Type::Reference(reference) = ty else { return None };
    match ungrouped(&reference.elem) {
        Type::Slice(slice) => Some(&slice.elem),
        Type::Path(path) => {
            let last = path.path.segments.last().filter(|it| it.ident == "CudaSlice")?;
            let PathArguments::AngleBracketed(generics) = &last.arguments else { return None };
            let GenericArgument::Type(block) = generics.args.first()? else { return None };
            Some(block)
        }
        _ => None,
    }
}
