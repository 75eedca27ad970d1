//! The most that this machine moves and computes in a second. Each roof is measured when it is first needed.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use opbench_kernels::{Caches, DType};

use super::machine::{elapsed_ns, written};
use super::peaks::{STREAMS, multiply_and_add};

/// One try moves at least this much on each thread.
const LEAST_BYTES: usize = 8 << 20;
const ARITHMETIC_ROUNDS: u64 = 50_000;
/// How often a roof may be measured. Noise only lowers it, so the highest reading counts.
const MOST_READINGS: usize = 3;

/// Where data lies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Level {
    L1,
    L2,
    L3,
    Memory,
}

impl Level {
    const CACHES: [Self; 3] = [Self::L1, Self::L2, Self::L3];

    /// The nearest level that holds this many bytes, when that many threads share them.
    pub fn holding(bytes: u64, threads: usize) -> Self {
        let holds = |level: &Self| bytes <= level.capacity(threads) as u64;
        Self::CACHES.into_iter().find(holds).unwrap_or(Self::Memory)
    }

    pub fn name(self) -> &'static str {
        ["L1", "L2", "L3", "memory"][self as usize]
    }

    fn capacity(self, threads: usize) -> usize {
        let &Caches { first, second, last, .. } = Caches::detected();
        [first * threads, second * threads, last.max(second * threads), usize::MAX][self as usize]
    }

    /// How much each thread goes over: well within this level, and well beyond the one before.
    fn bytes_to_measure(self, threads: usize) -> usize {
        let &Caches { first, second, last, .. } = Caches::detected();
        match self {
            Self::L1 => first / 2,
            Self::L2 => second / 2,
            Self::L3 => (last / 2 / threads).clamp(2 * second, 4 * second),
            Self::Memory => (4 * last).clamp(128 << 20, 1 << 30) / threads,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Resource {
    Bandwidth(Level),
    Arithmetic(DType),
}

#[derive(Default)]
struct Reading {
    /// Bytes or operations in a nanosecond.
    rate: f64,
    count: usize,
}

#[derive(Default)]
pub struct Roofs {
    known: HashMap<(Resource, usize), Reading>,
    is_in_doubt: bool,
}

impl Roofs {
    /// Runs `work`, and measures again each roof that it asks for.
    pub fn in_doubt<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        self.is_in_doubt = true;
        let result = work(self);
        self.is_in_doubt = false;
        result
    }

    pub fn level_gbps(&mut self, level: Level, threads: usize) -> f64 {
        self.rate(Resource::Bandwidth(level), threads)
    }

    /// For calls that cycle through this many bytes. At best, each nearer cache keeps as much as it can hold.
    pub fn gbps(&mut self, bytes: u64, threads: usize) -> f64 {
        let bytes = bytes.max(1) as usize;
        let (mut served, mut ns) = (0, 0.0);
        for level in Level::CACHES.into_iter().chain([Level::Memory]) {
            let part = level.capacity(threads).min(bytes) - served;
            if part > 0 {
                ns += part as f64 / self.level_gbps(level, threads);
            }
            served += part;
        }
        bytes as f64 / ns
    }

    /// A narrow type can always be widened, so its peak is at least that of `f32`.
    pub fn gflops(&mut self, dtype: DType, threads: usize) -> f64 {
        let own = self.rate(Resource::Arithmetic(dtype), threads);
        if dtype.size() < 4 { own.max(self.gflops(DType::F32, threads)) } else { own }
    }

    fn rate(&mut self, resource: Resource, threads: usize) -> f64 {
        let reading = self.known.entry((resource, threads)).or_default();
        if reading.count == 0 || (self.is_in_doubt && reading.count < MOST_READINGS) {
            reading.rate = reading.rate.max(measure(resource, threads));
            reading.count += 1;
        }
        reading.rate
    }
}

fn measure(resource: Resource, threads: usize) -> f64 {
    match resource {
        Resource::Arithmetic(dtype) => {
            best_rate(threads, 0, 12, &|_, _| multiply_and_add(dtype, ARITHMETIC_ROUNDS) as usize)
        }
        Resource::Bandwidth(level) => {
            let bytes = level.bytes_to_measure(threads);
            let passes = if level == Level::Memory { 1 } else { 4 };
            best_rate(threads, bytes, passes * STREAMS.len(), &|buffer, attempt| {
                let stream = STREAMS[attempt % STREAMS.len()];
                (0..LEAST_BYTES.div_ceil(bytes)).map(|_| stream(buffer)).sum()
            })
        }
    }
}

/// Work on a thread's buffer, given the number of the attempt. It returns the amount that it has done.
type Work<'a> = &'a (dyn Fn(&mut [u8], usize) -> usize + Sync);

/// The best of some attempts, in each of which all threads start together.
fn best_rate(threads: usize, bytes: usize, attempts: usize, work: Work<'_>) -> f64 {
    let arrivals = AtomicUsize::new(0);
    let on_one_thread = || {
        let mut buffer = written(bytes);
        let rate = |attempt: usize| {
            arrivals.fetch_add(1, Ordering::Relaxed);
            // Threads that slept here could be woken on one core, and would then take turns.
            while arrivals.load(Ordering::Relaxed) < (attempt + 1) * threads {
                std::hint::spin_loop();
            }
            let mut amount = 0;
            let ns = elapsed_ns(|| amount = work(&mut buffer, attempt));
            amount as f64 / ns
        };
        Vec::from_iter((0..attempts).map(rate))
    };
    let rates = thread::scope(|scope| {
        let handles = Vec::from_iter((0..threads).map(|_| scope.spawn(on_one_thread)));
        Vec::from_iter(handles.into_iter().map(|it| it.join().expect("the loops do not panic")))
    });
    (0..attempts).map(|attempt| rates.iter().map(|it| it[attempt]).sum()).fold(0.0, f64::max)
}
