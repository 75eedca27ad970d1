//! Swapping this program's pointers to `malloc` and its kin for ones that count.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;
use std::sync::atomic::{AtomicI64, AtomicU64, AtomicUsize, Ordering::Relaxed};

use rustix::mm::{MprotectFlags, mprotect};

static COUNT: AtomicU64 = AtomicU64::new(0);
static BYTES: AtomicU64 = AtomicU64::new(0);
static LIVE_BYTES: AtomicI64 = AtomicI64::new(0);

type Block = *mut c_void;

/// Defines a hook for each function. In its body, the function's name stands for the real one.
macro_rules! hooks {
    ($($name:ident($($arg:ident: $type:ty),+) -> $result:ty $body:block)+) => {
        /// The address of each real function, and of its hook.
        fn pairs() -> Vec<(usize, usize)> {
            vec![$({
                static REAL: AtomicUsize = AtomicUsize::new(0);
                extern "C" fn hook($($arg: $type),+) -> $result {
                    type Real = extern "C" fn($($type),+) -> $result;
                    // SAFETY: `REAL` is set before the hook is installed, to a function of this type.
                    let $name: Real = unsafe { std::mem::transmute(REAL.load(Relaxed)) };
                    $body
                }
                let name = CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes());
                // SAFETY: the name ends in a nul.
                let real = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.expect("it has one nul").as_ptr()) };
                REAL.store(real.expose_provenance(), Relaxed);
                (real.addr(), (hook as *const ()).addr())
            }),+]
        }
    };
}

hooks! {
    malloc(size: usize) -> Block { counted(malloc(size), size) }
    calloc(count: usize, size: usize) -> Block { counted(calloc(count, size), count.saturating_mul(size)) }
    aligned_alloc(alignment: usize, size: usize) -> Block { counted(aligned_alloc(alignment, size), size) }
    realloc(block: Block, size: usize) -> Block {
        LIVE_BYTES.fetch_sub(size_of_block(block), Relaxed);
        counted(realloc(block, size), size)
    }
    posix_memalign(place: *mut Block, alignment: usize, size: usize) -> c_int {
        let error = posix_memalign(place, alignment, size);
        // SAFETY: on success, the real function has written a block's address there.
        (error == 0).then(|| counted(unsafe { *place }, size));
        error
    }
    free(block: Block) -> () {
        LIVE_BYTES.fetch_sub(size_of_block(block), Relaxed);
        free(block);
    }
}

fn size_of_block(block: Block) -> i64 {
    // SAFETY: the hooks pass only null, or a block that is allocated.
    unsafe { libc::malloc_usable_size(block) as i64 }
}

fn counted(block: Block, size: usize) -> Block {
    COUNT.fetch_add(1, Relaxed);
    BYTES.fetch_add(size as u64, Relaxed);
    LIVE_BYTES.fetch_add(size_of_block(block), Relaxed);
    block
}

/// Swaps the real functions back in when it is dropped.
pub(super) struct Hooks(Vec<(usize, usize)>);

pub(super) fn install() -> Option<Hooks> {
    let pairs = pairs();
    // In a program that is linked statically, no function is found.
    pairs.iter().all(|&(real, _)| real != 0).then(|| swap(&pairs))??;
    Some(Hooks(pairs.into_iter().map(|(real, hook)| (hook, real)).collect()))
}

impl Drop for Hooks {
    fn drop(&mut self) {
        swap(&self.0);
    }
}

/// Replaces the first address of each pair by the second, among the pointers that the loader filled in.
fn swap(pairs: &[(usize, usize)]) -> Option<()> {
    let table = loader_table()?;
    let page = rustix::param::page_size();
    let [start, end] = [table.start, table.end].map(|address| address / page * page);
    // SAFETY: these are the pages that the loader has made read-only. They stay readable.
    let protect =
        |flags| unsafe { mprotect(with_exposed_provenance_mut(start), end - start, flags).ok() };
    protect(MprotectFlags::READ | MprotectFlags::WRITE)?;
    for address in (table.start.next_multiple_of(8)..table.end / 8 * 8).step_by(8) {
        // SAFETY: the word is aligned and writable. Other threads only read it, and either value serves them.
        let word = unsafe { AtomicUsize::from_ptr(with_exposed_provenance_mut(address)) };
        if let Some(&(_, new)) = pairs.iter().find(|(old, _)| *old == word.load(Relaxed)) {
            word.store(new, Relaxed);
        }
    }
    protect(MprotectFlags::READ)
}

/// The part of this program that is read-only once the loader has written its pointers.
fn loader_table() -> Option<Range<usize>> {
    // SAFETY: the kernel passes the address and the number of the program's headers, which stay mapped.
    let headers: &[libc::Elf64_Phdr] = unsafe {
        let [start, count] = [libc::AT_PHDR, libc::AT_PHNUM].map(|it| libc::getauxval(it) as usize);
        std::slice::from_raw_parts(with_exposed_provenance_mut(start), count)
    };
    let of_kind = |kind| headers.iter().find(|header| header.p_type == kind);
    let base = headers.as_ptr().addr() - of_kind(libc::PT_PHDR)?.p_vaddr as usize;
    let table = of_kind(libc::PT_GNU_RELRO)?;
    let start = base + table.p_vaddr as usize;
    Some(start..start + table.p_memsz as usize)
}

/// The number of allocations, their bytes, and the bytes that have not been freed.
pub(super) fn totals() -> (u64, u64, i64) {
    (COUNT.load(Relaxed), BYTES.load(Relaxed), LIVE_BYTES.load(Relaxed))
}
