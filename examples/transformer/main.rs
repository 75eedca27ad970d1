//! The ops of a transformer block, at the sizes of a model with 135 million weights. Each has a reference, a
//! plain version and a tuned one, and `peer.py` adds PyTorch's.
//!
//! ```sh
//! cargo run --release --example transformer -- --bench --peer 'python examples/transformer/peer.py'
//! ```

mod attention;
#[cfg(target_arch = "x86_64")]
mod avx2;
mod blocks;
mod linear;
mod prompt;
mod quantized;
mod rms_norm;
mod rope;
mod softmax;
mod vectors;

opbench::configs! {
    /// One new token, and a whole prompt.
    STEPS = { tokens in [1], tags = ["short", "decode"] } + { tokens in [128], tags = ["prefill"] };
    HEADS { heads in [9], dim in [64] }
}

opbench::main!();
