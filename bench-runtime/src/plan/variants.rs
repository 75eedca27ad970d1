//! The variants of a tuned function: which there are at a config, and their names.

use super::choices::list_what_is_named;
use crate::base::{Result, Seed, bail, ensure, interned, unique};
use crate::params::{Config, Expansion, Override};
use crate::registry::Function;

/// How many variants are drawn from a fuzzed space of axes.
const SAMPLES: usize = 16;

/// The values of each legal variant at a config. A function that is not tuned has one, with no values.
pub(super) fn variants_at(
    function: &Function,
    config: &Config,
    overrides: &[Override],
) -> Result<Vec<Config>> {
    if function.tuning.is_empty() {
        return Ok(vec![Config::default()]);
    }
    let seed = Seed(0).with_text(function.name);
    let samples = function.samples.unwrap_or(SAMPLES);
    let expansion = Expansion { seed, samples, overrides, accept: &|_| None };
    let mut legal = Vec::new();
    for tuning in function.tuning {
        for tuned in tuning.combinations(&expansion)? {
            if tuning.broken(&tuned, config)?.is_none() && is_compiled(function, &tuned) {
                legal.push(tuned);
            }
        }
    }
    Ok(legal)
}

pub(super) fn is_compiled(function: &Function, tuned: &Config) -> bool {
    function.variants().any(|variant| variant.suits(tuned))
}

/// The function's name, and after it any values in brackets, as in `gemm[MR=4,NR=8]`.
pub(super) fn contender_name(function: &Function, tuned: &Config) -> &'static str {
    if function.tuning.is_empty() {
        return function.name;
    }
    interned(&format!("{}[{tuned}]", function.name))
}

/// What stands in the brackets, if this names a variant of the function.
pub(super) fn bracketed<'a>(function: &Function, contender: &'a str) -> Option<&'a str> {
    let values = contender.strip_prefix(function.name)?.strip_prefix('[')?.strip_suffix(']');
    values.filter(|_| !function.tuning.is_empty())
}

/// The values that `text` spells, whether or not the axes list them. They must be legal at the config.
pub(super) fn spelled(function: &Function, text: &str, config: &Config) -> Result<Config> {
    let (mut lists, mut broken) = (Vec::new(), None);
    for tuning in function.tuning {
        let names = Vec::from_iter(tuning.axes.terms().into_iter().map(|term| term.names));
        lists.extend(names.iter().map(|names| format!("({})", names.join(", "))));
        let Some(tuned) = Config::parse(text, names) else { continue };
        list_what_is_named(function.op, &tuned);
        broken = tuning.broken(&tuned, config)?;
        if broken.is_none() {
            ensure!(is_compiled(function, &tuned), "the function is not compiled for {tuned}");
            return Ok(tuned);
        }
    }
    match broken {
        Some(test) => bail!("the variant breaks `where {test}`"),
        None => bail!(
            "the axes of `{}` are {}",
            function.name,
            unique(lists.iter().map(|it| &it[..])).join(" or ")
        ),
    }
}
