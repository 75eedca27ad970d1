use opbench::prelude::*;

#[op_bench]
fn first(#[out(32)] #[quantized(pack, unpack)] y: &mut [f32]) {
    y.fill(0.0);
}

opbench::main!();
