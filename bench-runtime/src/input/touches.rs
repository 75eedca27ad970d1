//! Seeing which parts of its arguments a call touches, without changing them.
//!
//! The pages are protected. The first access to a part then faults, and a handler notes it and opens that part.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr::{null_mut, with_exposed_provenance_mut};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicPtr, AtomicU64};

use rustix::mm::{MprotectFlags, mprotect};

use super::span::Span;

/// Each buffer has at most this many parts, one for each bit of a word.
const PARTS: usize = 64;
const SIGNALS: [c_int; 2] = [libc::SIGSEGV, libc::SIGBUS];

static WATCH: AtomicPtr<Watch> = AtomicPtr::new(null_mut());

struct Watch {
    regions: Vec<Region>,
    earlier_handlers: [libc::sigaction; 2],
}

struct Region {
    pages: Range<usize>,
    part_bytes: usize,
    /// What stays allowed while a part is watched.
    allowed: MprotectFlags,
    touched: AtomicU64,
}

/// Watches some buffers on the host until it is dropped.
pub(crate) struct Touches(&'static Watch);

impl Touches {
    /// Each span comes with whether only writes to it count.
    pub(crate) fn watch<'a>(spans: impl Iterator<Item = (&'a Span, bool)>) -> Self {
        let region = |(span, only_writes): (&Span, bool)| Region {
            pages: span.pages(),
            part_bytes: span
                .pages()
                .len()
                .div_ceil(PARTS)
                .next_multiple_of(rustix::param::page_size()),
            allowed: if only_writes { MprotectFlags::READ } else { MprotectFlags::empty() },
            touched: AtomicU64::new(0),
        };
        // SAFETY: zeros are a valid `sigaction`, and the handler makes only calls that are safe in one.
        let earlier_handlers = SIGNALS.map(|signal| unsafe {
            let [mut ours, mut earlier]: [libc::sigaction; 2] = std::mem::zeroed();
            ours.sa_sigaction = (on_fault as *const ()).addr();
            ours.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
            libc::sigaction(signal, &ours, &mut earlier);
            earlier
        });
        // It is never freed, as another thread may still be in the handler when the watch ends.
        let watch =
            Box::leak(Box::new(Watch { regions: spans.map(region).collect(), earlier_handlers }));
        WATCH.store(watch, SeqCst);
        Self(watch)
    }

    /// For each span, how many of its parts `work` touches.
    pub(crate) fn during<T>(&self, work: impl FnOnce() -> T) -> (T, Vec<u32>) {
        self.0.regions.iter().for_each(|it| protect(it.pages.clone(), it.allowed));
        let result = work();
        self.open_all();
        (result, self.0.regions.iter().map(|it| it.touched.swap(0, SeqCst).count_ones()).collect())
    }

    fn open_all(&self) {
        self.0.regions.iter().for_each(|it| open(it.pages.clone()));
    }
}

impl Drop for Touches {
    fn drop(&mut self) {
        self.open_all();
        self.0.restore_handlers();
    }
}

impl Watch {
    fn restore_handlers(&self) {
        for (signal, earlier) in SIGNALS.into_iter().zip(&self.earlier_handlers) {
            // SAFETY: the system gave this action for this signal.
            unsafe { libc::sigaction(signal, earlier, null_mut()) };
        }
    }
}

extern "C" fn on_fault(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the system passes a valid `siginfo_t`, and a watch is never freed.
    let (address, watch) = unsafe { ((*info).si_addr().addr(), WATCH.load(SeqCst).as_ref()) };
    let Some(watch) = watch else { return };
    let Some(region) = watch.regions.iter().find(|it| it.pages.contains(&address)) else {
        // This is a real fault. It happens again, and then ends the process as usual.
        return watch.restore_handlers();
    };
    let part = (address - region.pages.start) / region.part_bytes;
    region.touched.fetch_or(1 << part, SeqCst);
    let start = region.pages.start + part * region.part_bytes;
    open(start..region.pages.end.min(start + region.part_bytes));
}

fn open(pages: Range<usize>) {
    protect(pages, MprotectFlags::READ | MprotectFlags::WRITE);
}

fn protect(pages: Range<usize>, flags: MprotectFlags) {
    // SAFETY: the pages belong to one argument, and an access to them goes on once the handler has opened
    // them. The call fails only if the process has too many mappings.
    let _ = unsafe { mprotect(with_exposed_provenance_mut(pages.start), pages.len(), flags) };
}
