//! Moving memory into the caches, and out of them, between calls.

use std::cell::RefCell;
use std::ops::Range;

use opbench_kernels::Buffer;

use super::machine::{read, written};

const LINE: usize = 64;

/// Whose caches are meant.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Cores {
    This,
    /// Each thread of the pool takes an equal share, as a parallel loop would.
    Pool,
}

impl Cores {
    /// Has `work` deal with every part of each range once.
    pub(crate) fn share(self, ranges: &[Range<usize>], work: &(dyn Fn(Range<usize>) + Sync)) {
        let one_share = |index: usize, count: usize| {
            for range in ranges {
                let size = range.len().div_ceil(count).next_multiple_of(LINE);
                let [start, end] =
                    [index, index + 1].map(|at| range.end.min(range.start + at * size));
                work(start..end);
            }
        };
        match self {
            Self::This => one_share(0, 1),
            Self::Pool => drop(rayon::broadcast(|it| one_share(it.index(), it.num_threads()))),
        }
    }
}

/// Loads a byte of each cache line. A prefetch would not do, as the call could start before its lines have come.
///
/// # Safety
/// The addresses must be those of memory that is allocated.
pub(crate) unsafe fn touch(addresses: Range<usize>) {
    for address in addresses.step_by(LINE) {
        // SAFETY: the caller vouches for the address. The byte is never used, so as far as the language goes this
        // reads nothing, and may be aimed at memory that a closure has borrowed.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("cmp byte ptr [{}], 0", in(reg) address, options(nostack, nomem));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("ldrb wzr, [{}]", in(reg) address, options(nostack, nomem, preserves_flags));
        }
    }
}

/// Drives these addresses out of every core's caches.
///
/// # Safety
/// The addresses must be those of memory that is allocated.
pub(crate) unsafe fn flush(addresses: Range<usize>) {
    let last = addresses.clone().next_back();
    for address in addresses.step_by(LINE).chain(last) {
        // SAFETY: the caller vouches for the address, and the memory keeps its contents. The prefix makes this the
        // quicker `clflushopt` where the processor has that.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!(".byte 0x66", "clflush [rax]", in("rax") address, options(nostack, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("dc civac, {}", in(reg) address, options(nostack, preserves_flags));
        }
    }
    // SAFETY: these only wait for the lines to leave.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("mfence", options(nostack, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("dsb sy", options(nostack, preserves_flags));
    }
}

/// Reads the next `bytes` of a circle of `pool` bytes.
pub(crate) fn stream(bytes: u64, pool: u64, cores: Cores) {
    thread_local! {
        static MEMORY: RefCell<(Buffer<u8>, usize)> = RefCell::new((written(0), 0));
    }
    let (mut left, pool) = (bytes.min(pool) as usize, pool as usize);
    MEMORY.with_borrow_mut(|(memory, position)| {
        if left > 0 && memory.len() < pool {
            *memory = written(pool);
        }
        let memory = &memory[..];
        while left > 0 {
            let start = *position % pool;
            *position = pool.min(start + left);
            cores.share(std::slice::from_ref(&(start..*position)), &|part| read(&memory[part]));
            left -= *position - start;
        }
    });
}
