use opbench::prelude::*;

#[op_bench]
fn first(#[packed(pack, unpack)] w: &[u8]) -> u8 {
    w[0]
}

opbench::main!();
