//! `#[target_feature]` on a benchmark.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Attribute, LitStr, Result};

/// The features that the function's attributes enable.
pub(super) fn features(attributes: &[Attribute]) -> Result<Vec<LitStr>> {
    let mut features = Vec::new();
    for attribute in attributes.iter().filter(|it| it.path().is_ident("target_feature")) {
        attribute.parse_nested_meta(|enable| {
            let list: LitStr = enable.value()?.parse()?;
            features.extend(list.value().split(',').map(|name| LitStr::new(name, list.span())));
            Ok(())
        })?;
    }
    Ok(features)
}

/// Statements that skip the case unless the CPU has every feature. Only what follows them may call the function.
pub(super) fn guard(features: &[LitStr]) -> TokenStream {
    let test = |feature: &LitStr| {
        let reason = format!("this CPU lacks the feature `{}`", feature.value());
        let detected = quote_spanned! {feature.span()=>
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            () => ::std::arch::is_x86_feature_detected!(#feature),
            #[cfg(target_arch = "aarch64")]
            () => ::std::arch::is_aarch64_feature_detected!(#feature),
        };
        // Other architectures have no stable way to ask, so only what the whole build assumes is known.
        quote! {
            let is_there = match () {
                #detected
                #[allow(unreachable_patterns)]
                () => ::core::cfg!(target_feature = #feature),
            };
            if !is_there {
                return ::core::result::Result::Err(__opbench::skip(#reason));
            }
        }
    };
    features.iter().map(test).collect()
}
