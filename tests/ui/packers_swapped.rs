use opbench::prelude::*;

#[derive(Clone, Copy)]
struct Block(f32);

fn pack(values: &[f32]) -> Vec<Block> {
    values.iter().copied().map(Block).collect()
}

fn unpack(blocks: &[Block]) -> Vec<f32> {
    blocks.iter().map(|it| it.0).collect()
}

#[op_bench]
fn first(#[dense(32)] #[packed(unpack, pack)] w: &[Block]) -> f32 {
    w[0].0
}

opbench::main!();
