//! The names of ops, contenders and tags.

use syn::parse::ParseStream;
use syn::{LitStr, Result};

use crate::error::bail;
use crate::syntax::list;

/// A name that survives in ids and in the lists of the command line.
pub(crate) fn label(text: &LitStr) -> Result<String> {
    let value = text.value();
    if value.is_empty()
        || value.contains(['/', ','])
        || value.contains(char::is_control)
        || value.trim() != value
    {
        bail!(text, "a name cannot be empty, hold `/` or `,`, or start or end with a space");
    }
    Ok(value)
}

/// What follows `tags =`.
pub(crate) fn tags(input: ParseStream<'_>) -> Result<Vec<String>> {
    let tag = |text: &LitStr| match text.value() == "all" {
        true => bail!(text, "`all` already means every tag"),
        false => label(text),
    };
    list(input, "[\"short\"]")?.iter().map(tag).collect()
}
