//! Packed blocks, scratch memory, an enum and an output's own tolerance, in CUDA functions.

use opbench::Result;
use opbench::prelude::*;

use crate::support::blocks::{Nibbles, from_nibbles, to_nibbles};
use crate::support::{self, run};
use crate::{QUICK, a_card, assert_failed, assert_timed};

const SOURCE: &str = r#"
struct Block { unsigned short scale; unsigned char codes[16]; };

// Negates each value in a copy, which goes through `room`. Has one fault, or none.
extern "C" __global__ void negate(const Block* w, Block* y, unsigned short* room, unsigned n, unsigned fault) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n || (fault == 1 && i == n - 1)) return;
    room[fault == 2 && i == 0 ? n : i] = w[i].scale;
    y[i] = w[i];
    y[i].scale = (fault == 2 ? w[i].scale : room[i]) ^ 0x8000;
}
"#;

static NEGATE: CudaKernel = CudaKernel::new("negate", SOURCE);

#[derive(Debug, Clone, Copy)]
enum Fault {
    Absent,
    LastBlock,
    PastScratch,
}

#[op_bench(configs = { fault in [Fault::Absent, Fault::LastBlock, Fault::PastScratch] }, tags = ["arguments"])]
#[op_bench(check = |w: &[f64]| Vec::from_iter(w.iter().map(|it| -it)))]
fn on_blocks(
    gpu: &Gpu,
    fault: Fault,
    #[dense(640)]
    #[packed(to_nibbles, from_nibbles)]
    w: &CudaSlice<Nibbles>,
    #[scratch(20)] room: &mut CudaSlice<u16>,
    #[out(640, rtol = 1e-3)]
    #[packed(to_nibbles, from_nibbles)]
    y: &mut CudaSlice<Nibbles>,
) -> Result<()> {
    let count = w.len() as u32;
    // SAFETY: the arguments match the kernel's. Its one stray write lands in a margin.
    unsafe {
        gpu.launch(&NEGATE, LaunchConfig::for_num_elems(count), (w, y, room, count, fault as u32))
    }
}

fn blocks_and_scratch_memory_are_checked_and_guarded() {
    let run = run(&format!("--op on_blocks {QUICK}")).exits(1);
    assert_timed(run.case("Absent"));
    assert_eq!(run.case("Absent")["bytes"], 2 * 20 * 18);
    assert_failed(&run, "LastBlock", "32 of 640 elements");
    assert_failed(&run, "PastScratch", "past the end of `room`");
}

support::tests![needs a_card:
    blocks_and_scratch_memory_are_checked_and_guarded,
];
