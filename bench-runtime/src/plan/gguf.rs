//! The matrix products of a Llama-style model, from the tensors of its GGUF file, as the rows of a recording.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::json;

use super::dtypes::has_parameter;
use super::selection::Selection;
use super::table::Cells;
use crate::base::{Context, Result, bail, ensure, invalid};
use crate::tensor::{Gguf, StoredTensor};

/// Those of one layer, in the order of their use. A layer has the first or the next three.
const PRODUCTS: [&str; 8] =
    ["attn_qkv", "attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"];
const PROMPT_TOKENS: usize = 128;

/// One pass over a prompt, and one step of decoding.
pub(super) fn read_model(
    path: &Path,
    selection: &Selection,
    take: &mut dyn FnMut(Cells) -> Result<()>,
) -> Result<()> {
    let tensors = Gguf::tensors_of_model(path)?;
    let names = weights_in_order(&tensors)?;
    let op = if let [only] = &selection.op[..] { only } else { "linear" };
    // An op that takes one token would be timed for that, and counted for a whole prompt.
    let prefill = (has_parameter(op, "tokens") != Some(false))
        .then_some(("prefill", prompt_tokens(&selection.set)?));
    for (pass, (phase, tokens)) in prefill.into_iter().chain([("decode", 1)]).enumerate() {
        for (at, name) in names.iter().enumerate() {
            let (id, _, tensor) = tensors.get_full(name).expect("it is a tensor's name");
            let [n, k] = tensor.shape[..] else { bail!("`{name}` is no matrix") };
            // Only the last token's logits are needed.
            let tokens = if at + 1 == names.len() { 1 } else { tokens };
            let row = json!({
                "op": op, "phase": phase, "tokens": tokens, "k": k, "n": n, "weight_layout": "nk",
                "format": tensor.type_name().context(name)?,
                "bias": tensors.contains_key(&name.replace(".weight", ".bias")),
                "_order": [pass * names.len() + at], "_shapes": [[tokens, k], [n, k]],
                "_tensors": [[null, id]], "_bytes": [0, tensor.bytes],
            });
            take(Cells::of_json(serde_json::from_value(row).expect("it is an object")))
                .context(name)?;
        }
    }
    Ok(())
}

fn prompt_tokens(set: &[String]) -> Result<usize> {
    let tokens = |flag: &String| {
        let count =
            flag.strip_prefix("tokens=").and_then(|it| it.parse().ok()).filter(|&it| it > 0);
        count.ok_or_else(|| invalid!("--set {flag}: a model takes only the length of its prompt, as in `--set tokens=512`"))
    };
    set.iter().try_fold(PROMPT_TOKENS, |_, flag| tokens(flag))
}

/// The layers' matrices, and last the one that gives the logits.
fn weights_in_order(tensors: &IndexMap<String, StoredTensor>) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for layer in
        (0..).take_while(|it| tensors.contains_key(&format!("blk.{it}.attn_output.weight")))
    {
        names.extend(PRODUCTS.map(|it| format!("blk.{layer}.{it}.weight")));
    }
    names.retain(|name| tensors.contains_key(name));
    ensure!(
        !names.is_empty(),
        "it is no Llama-style model: it has no tensor `blk.0.attn_output.weight`"
    );
    let is_left_out = |(name, it): &(&String, &StoredTensor)| {
        name.starts_with("blk.") && it.shape.len() > 1 && !names.contains(name)
    };
    if let Some((name, _)) = tensors.iter().find(is_left_out) {
        bail!(
            "it is no Llama-style model, so how `{name}` is used is not known; record the model, or list its calls in a table"
        );
    }
    // Without a head of its own, a model uses its embeddings.
    let head =
        ["output.weight", "token_embd.weight"].into_iter().find(|it| tensors.contains_key(*it));
    names.push(
        head.ok_or_else(|| invalid!("it has neither `output.weight` nor `token_embd.weight`"))?
            .to_owned(),
    );
    Ok(names)
}
