//! Eight decoding steps of SmolLM2-135M's linear layers, each on weights of its own. Prints their median time.

mod kernels;

use std::hint::black_box;
use std::time::Instant;

use kernels::Quantized;

/// The inputs and the outputs of each product.
const LAYER: [(usize, usize); 7] =
    [(576, 576), (576, 192), (576, 192), (576, 576), (576, 1536), (576, 1536), (1536, 576)];
const HEAD: (usize, usize) = (576, 49152);
const LAYERS: usize = 30;
const STEPS: usize = 8;
const REPEATS: usize = 11;

fn main() {
    // As in opbench, the calling thread is one of the pool's.
    rayon::ThreadPoolBuilder::new()
        .use_current_thread()
        .build_global()
        .expect("there is no pool yet");
    let shapes = [&LAYER.repeat(LAYERS)[..], &[HEAD]].concat();
    let weights =
        |&(k, n): &(usize, usize)| Vec::from_iter((0..k * n).map(|at| (at % 251) as f32 / 251.0));
    let floats = Vec::from_iter(shapes.iter().map(weights));
    let bytes = Vec::from_iter(floats.iter().map(|w| Quantized::new(w)));
    println!("floats {}", median_ns(&shapes, |at, x, y| kernels::floats(x, &floats[at], y)));
    println!("bytes {}", median_ns(&shapes, |at, x, y| bytes[at].times(x, y)));
}

/// `product` takes the position of its weights, its input and its output.
fn median_ns(shapes: &[(usize, usize)], product: impl Fn(usize, &[f32], &mut [f32])) -> u128 {
    let (x, mut y) = (vec![0.5; 1536], vec![0.0; HEAD.1]);
    let mut times = [(); REPEATS].map(|()| {
        let start = Instant::now();
        for (at, &(k, n)) in (0..STEPS).flat_map(|_| shapes.iter().enumerate()) {
            product(at, &x[..k], black_box(&mut y[..n]));
        }
        start.elapsed().as_nanos()
    });
    times.sort_unstable();
    times[REPEATS / 2]
}
