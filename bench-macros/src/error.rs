/// Returns an error that points at some tokens.
macro_rules! bail {
    ($tokens:expr, $($message:tt)+) => {
        return Err(syn::Error::new_spanned($tokens, format!($($message)+)))
    };
}
pub(crate) use bail;
