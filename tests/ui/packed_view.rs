use opbench::prelude::*;

#[op_bench]
fn first(#[dense(32)] #[packed(pack, unpack)] w: ArrayView1<u8>) -> u8 {
    w[0]
}

opbench::main!();
