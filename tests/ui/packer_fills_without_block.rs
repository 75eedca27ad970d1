use opbench::prelude::*;

fn pack(_: &[f32], _: &mut [u8]) {}
fn unpack(_: &[u8], _: &mut [f32]) {}

#[op_bench]
fn first(#[dense(32)] #[packed(pack, unpack)] w: &[u8]) -> u8 {
    w[0]
}

opbench::main!();
