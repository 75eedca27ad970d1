//! A workload from a GGUF file.

use opbench::prelude::*;
use serde_json::json;

use crate::support::blocks::{Nibbles, from_nibbles, product, to_nibbles};
use crate::support::{Sandbox, tests};

#[op_bench(op = "linear", configs = { tokens in [1, 2], (k, n) in [(32, 4), (64, 8)], format in ["q4_0"] })]
#[op_bench(tags = ["models"])]
fn in_model(
    k: usize,
    #[dense(tokens, k)] x: &[f32],
    #[dense(n, k)]
    #[packed(to_nibbles, from_nibbles)]
    w: &[Nibbles],
) -> Vec<f32> {
    x.chunks(k).flat_map(|x| product(w, x)).collect()
}

/// A file with these tensors, each with its shape and the number of its type. All start at the same zeros.
fn gguf(tensors: &[(String, Vec<u64>, u32)], parts: u16) -> Vec<u8> {
    let text = |text: &str| [&(text.len() as u64).to_le_bytes(), text.as_bytes()].concat();
    let mut file =
        [&b"GGUF\x03\0\0\0"[..], &(tensors.len() as u64).to_le_bytes(), &1_u64.to_le_bytes()]
            .concat();
    file.extend([&text("split.count")[..], &[2, 0, 0, 0], &parts.to_le_bytes()].concat());
    for (name, shape, kind) in tensors {
        file.extend(text(name).into_iter().chain((shape.len() as u32).to_le_bytes()));
        file.extend(shape.iter().rev().flat_map(|it| it.to_le_bytes()));
        file.extend(kind.to_le_bytes().into_iter().chain([0; 8]));
    }
    file.extend([0; 1 << 14]);
    file
}

/// Its embeddings are Q8_0, and its layers Q4_0.
fn llama() -> Vec<(String, Vec<u64>, u32)> {
    let mut tensors = vec![("token_embd.weight".to_owned(), vec![100, 64], 8)];
    for layer in 0..3 {
        for (name, shape) in [
            ("attn_norm", vec![64]),
            ("attn_q", vec![64, 64]),
            ("attn_k", vec![16, 64]),
            ("attn_v", vec![16, 64]),
            ("attn_output", vec![64, 64]),
            ("ffn_down", vec![64, 96]),
            ("ffn_gate", vec![96, 64]),
            ("ffn_up", vec![96, 64]),
        ] {
            tensors.push((format!("blk.{layer}.{name}.weight"), shape, 2));
        }
    }
    tensors
}

fn a_model_gives_its_products_with_their_types_counts_and_order() {
    let sandbox = Sandbox::new();
    sandbox.write("m.gguf", gguf(&llama(), 1));
    let run = sandbox.run("--workload m.gguf --set tokens=5 --max-time 0.01").exits(0);
    let rows = run.json["workload"]["rows"].as_array().unwrap();
    let brief =
        Vec::from_iter(rows.iter().map(|it| {
            json!([it["phase"], it["params"]["tokens"], it["params"]["n"], it["calls"]])
        }));
    let of_phase = |phase, tokens| {
        let layers = [(64, 6.0), (16, 6.0), (96, 6.0), (64, 3.0)]
            .map(|(n, calls)| json!([phase, tokens, n, calls]));
        layers.into_iter().chain([json!([phase, null, null, 1.0])])
    };
    assert_eq!(brief, Vec::from_iter(of_phase("prefill", 5).chain(of_phase("decode", 1))));
    assert!(run.json["totals"][0]["time_ns"].is_array(), "{run}");

    let tensors = llama();
    for (part, tensors) in tensors.chunks(13).enumerate() {
        sandbox.write(format!("m-0000{}-of-00002.gguf", part + 1), gguf(tensors, 2));
    }
    let split = sandbox.run("--workload m-00001-of-00002.gguf --set tokens=5 --check").exits(0);
    assert_eq!(split.json["workload"]["rows"], run.json["workload"]["rows"]);
}

fn a_file_that_is_not_understood_is_refused() {
    let sandbox = Sandbox::new();
    let experts =
        [llama(), vec![("blk.0.ffn_up_exps.weight".to_owned(), vec![2, 4, 64], 2)]].concat();
    for (file, why) in [
        (gguf(&experts, 1), "how `blk.0.ffn_up_exps.weight` is used is not known"),
        (gguf(&llama()[..2], 1), "no tensor `blk.0.attn_output.weight`"),
        (gguf(&llama(), 1)[..2000].to_vec(), "m.gguf: the file is truncated"),
    ] {
        sandbox.write("m.gguf", file);
        sandbox.run("--workload m.gguf").exits(2).says(why);
    }
    sandbox.write("m.gguf", gguf(&llama(), 1));
    sandbox.run("--workload m.gguf --set k=32").exits(2).says("only the length of its prompt");
}

tests![
    a_model_gives_its_products_with_their_types_counts_and_order,
    a_file_that_is_not_understood_is_refused
];
