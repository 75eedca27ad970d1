//! The memory of a built argument, as the harness watches and changes it between calls.
//!
//! A span works through raw addresses, so two rules keep it sound. Its elements are touched only while a type
//! of opbench's own holds them. And while a closure from set-up borrows them, they are never written.

use std::borrow::Cow;
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;
use std::rc::Rc;
use std::sync::Arc;

use opbench_kernels::cuda::Gpu;
use opbench_kernels::{Buffer, DType};
use rustix::mm::{MprotectFlags, mprotect};

use crate::base::{Result, gpu};
use crate::measure::{Cores, flush, touch};
use crate::tensor::{Array, Dense, poisoned};

/// A copy of this much stays in the cache until it is summed.
const PEEKED_BYTES: usize = 256 << 10;

/// One buffer of an argument. It may be used only while no function runs. Its elements may be used only while
/// the argument's value still owns them, which `ArgumentSets` sees to.
pub(crate) struct Span {
    pub(super) address: usize,
    pub(super) bytes: usize,
    pub(crate) dtype: DType,
    pub(crate) on_gpu: bool,
    /// What a message calls the buffer, if its argument has several: `.indices`, or `[2]`.
    pub(crate) label: String,
    /// Whether an edit has the same effect on these elements as on the drawn ones.
    pub(crate) is_editable: bool,
    pub(super) margins: Margins,
    /// The recipe of an output that has gaps between its elements.
    pub(super) gaps: Option<Dense>,
    pub(super) packed: Option<PackedSpan>,
    /// Of the elements as they were built, if nobody may change them.
    pub(super) checksum: Option<u32>,
    /// With this, the margins last as long as the span does.
    pub(super) keepalive: Option<Arc<dyn Send + Sync>>,
    /// Each [`Loan`] holds a copy.
    pub(super) loans: Rc<()>,
}

/// A span of blocks has bytes for its elements, and only whole blocks may be written to it.
pub(super) struct PackedSpan {
    pub(super) block_bytes: usize,
    /// What an output starts as. No bytes of ours need be a valid block.
    pub(super) poison: Option<Buffer<u8>>,
}

/// Marks a span as borrowed by a closure, until it is dropped.
pub(crate) struct Loan(#[expect(dead_code, reason = "only its count is read")] Rc<()>);

/// The bytes around a buffer that belong to the same allocation.
#[derive(Clone, Copy, Default)]
pub(super) struct Margins {
    pub(super) before: usize,
    pub(super) after: usize,
    /// What each of those before holds, and each of those after.
    pub(super) fills: [u8; 2],
    /// The address of a whole page among them, which is unreadable during a probe's call.
    pub(super) fence: Option<usize>,
}

impl Span {
    /// What can be watched of a buffer that a type of the user's has taken: at most its margins.
    pub(crate) fn margins_only(self) -> Option<Self> {
        self.outlives_its_buffer().then_some(Self {
            is_editable: false,
            gaps: None,
            checksum: None,
            ..self
        })
    }

    pub(crate) fn outlives_its_buffer(&self) -> bool {
        self.keepalive.is_some()
    }

    pub(crate) fn lend(&self) -> Loan {
        Loan(self.loans.clone())
    }

    /// Whether a reference to the elements is alive. What lies on a GPU is held only through a handle.
    pub(crate) fn is_lent(&self) -> bool {
        Rc::strong_count(&self.loans) > 1 && !self.on_gpu
    }

    /// The whole pages of the allocation that hold elements.
    pub(crate) fn pages(&self) -> Range<usize> {
        let page = rustix::param::page_size();
        let (start, end) = (self.address, self.address + self.bytes);
        let first = (start / page * page).max((start - self.margins.before).next_multiple_of(page));
        let last = end.next_multiple_of(page).min((end + self.margins.after) / page * page);
        first..if self.bytes == 0 { first } else { last.max(first) }
    }

    /// Adds the elements to a checksum as another process would see them. That disturbs no reference to them, not
    /// even an exclusive one. `None` if the system does not offer it.
    pub(crate) fn peek(&self, mut hasher: crc32fast::Hasher) -> Option<crc32fast::Hasher> {
        let mut chunk = vec![0_u8; self.bytes.min(PEEKED_BYTES)];
        for start in (0..self.bytes).step_by(PEEKED_BYTES) {
            let chunk = &mut chunk[..PEEKED_BYTES.min(self.bytes - start)];
            copy_through_the_system(self.address + start, chunk).then(|| hasher.update(chunk))?;
        }
        Some(hasher)
    }

    /// Whether this is the buffer at that address, with that many bytes.
    pub(crate) fn is_at(&self, place: (usize, usize)) -> bool {
        (self.address, self.bytes) == place
    }

    fn read_at(&self, address: usize, len: usize) -> Result<Cow<'_, [u8]>> {
        if !self.on_gpu {
            let start = with_exposed_provenance_mut(address);
            // SAFETY: the range lies in the allocation, whose bytes were all written when it was built.
            return Ok(Cow::Borrowed(unsafe { std::slice::from_raw_parts(start, len) }));
        }
        let gpu = idle_gpu()?;
        // SAFETY: the range lies in the allocation. The slice is leaked, so it frees nothing.
        let slice = unsafe { gpu.stream().upgrade_device_ptr::<u8>(address as u64, len) };
        let bytes = gpu.download(&slice);
        slice.leak();
        Ok(Cow::Owned(bytes?.to_vec()))
    }

    /// Overwrites the elements from number `first` on.
    pub(crate) fn write(&self, first: usize, values: &Array) -> Result<()> {
        let (offset, len) = (first * self.dtype.size(), values.bytes.len());
        assert!(
            values.dtype == self.dtype && offset + len <= self.bytes,
            "they must fit the buffer"
        );
        assert!(!self.is_lent(), "a closure borrows these elements");
        if !self.on_gpu {
            let start = with_exposed_provenance_mut::<u8>(self.address + offset);
            // SAFETY: the range lies in the buffer, and gets valid elements. Nothing borrows it.
            unsafe { start.copy_from(values.bytes.as_ptr(), len) };
            return Ok(());
        }
        let gpu = idle_gpu()?;
        // SAFETY: as in `read_at`.
        let mut slice =
            unsafe { gpu.stream().upgrade_device_ptr((self.address + offset) as u64, len) };
        let outcome = gpu.upload_into::<u8>(&values.bytes, &mut slice);
        slice.leak();
        outcome
    }

    pub(crate) fn len(&self) -> usize {
        self.bytes / self.dtype.size()
    }

    /// What a message counts in, and how many elements one of those is.
    pub(crate) fn unit(&self) -> (&'static str, usize) {
        self.packed.as_ref().map_or(("elements", 1), |it| ("blocks", it.block_bytes))
    }

    pub(crate) fn addresses(&self) -> Range<usize> {
        self.address..self.address + self.bytes
    }

    /// Brings the elements of some spans into the caches, unless they take more than `most_bytes`. Only those
    /// are touched that cannot have been freed.
    pub(crate) fn warm<'a>(spans: impl Iterator<Item = &'a Self>, most_bytes: usize, cores: Cores) {
        let ranges = Vec::from_iter(spans.filter(|it| it.is_on_host()).map(Self::addresses));
        if (1..=most_bytes).contains(&ranges.iter().map(Range::len).sum()) {
            // SAFETY: a span keeps its allocation alive, or else belongs to an argument that nobody may change.
            cores.share(&ranges, &|part| unsafe { touch(part) });
        }
    }

    /// Whether its elements lie on the host, and cannot have been freed.
    pub(crate) fn is_on_host(&self) -> bool {
        !self.on_gpu && (self.outlives_its_buffer() || self.checksum.is_some())
    }

    /// Drives its elements out of the caches.
    pub(crate) fn flush(&self) {
        if self.is_on_host() {
            // SAFETY: as in `warm`.
            unsafe { flush(self.addresses()) };
        }
    }

    /// Whether [`Self::differences`] and [`Self::copy_from`] take the two.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        !self.on_gpu
            && !other.on_gpu
            && self.dtype == other.dtype
            && self.bytes == other.bytes
            && self.address != other.address
    }

    /// The ranges of bytes in which the two differ, in whole cache lines.
    pub(crate) fn differences(&self, other: &Self) -> Result<Vec<Range<usize>>> {
        const LINE: usize = 64;
        let [ours, theirs] =
            [self.read_at(self.address, self.bytes)?, other.read_at(other.address, other.bytes)?];
        let mut ranges = Vec::<Range<usize>>::new();
        for (at, (ours, theirs)) in ours.chunks(LINE).zip(theirs.chunks(LINE)).enumerate() {
            let line = at * LINE..at * LINE + ours.len();
            match ranges.last_mut() {
                _ if ours == theirs => {}
                Some(last) if last.end == line.start => last.end = line.end,
                _ => ranges.push(line),
            }
        }
        Ok(ranges)
    }

    /// Overwrites some ranges of bytes, which hold whole elements.
    pub(crate) fn copy_from(&self, other: &Self, ranges: &[Range<usize>], cores: Cores) {
        assert!(
            self.is_like(other) && !self.is_lent() && ranges.iter().all(|it| it.end <= self.bytes)
        );
        let [to, from] = [self.address, other.address];
        cores.share(ranges, &|part| {
            let [to, from] =
                [to, from].map(|it| with_exposed_provenance_mut::<u8>(it + part.start));
            // SAFETY: the part lies in both buffers, and no other thread has it. Nothing borrows the one that is written.
            unsafe { to.copy_from_nonoverlapping(from, part.len()) };
        });
    }

    pub(crate) fn to_array(&self) -> Result<Array> {
        let bytes = self.read_at(self.address, self.bytes)?[..].into();
        Ok(Array { dtype: self.dtype, shape: vec![self.len()], bytes })
    }

    pub(crate) fn hash_into(&self, hasher: &mut crc32fast::Hasher) -> Result<()> {
        self.read_at(self.address, self.bytes).map(|bytes| hash_bytes(&bytes, hasher))
    }

    pub(crate) fn poison(&self, elements: Range<usize>) -> Result<()> {
        if let Some(PackedSpan { block_bytes, poison: Some(poison) }) = &self.packed {
            let start = elements.start / block_bytes * block_bytes;
            let bytes = &poison[start..elements.end.next_multiple_of(*block_bytes)];
            return self.write(start, &Array::new(&[bytes.len()], bytes));
        }
        let run = poisoned(self.dtype, 0, &[elements.len().min(1 << 16)])?;
        // The last run overlaps the one before it.
        let mut starts = elements.clone().step_by(run.len().max(1));
        starts.try_for_each(|start| self.write(start.min(elements.end - run.len()), &run))
    }

    /// How many bytes it takes to see that nothing has been written astray. A download is never quick.
    pub(crate) fn cost_of_a_look(&self) -> usize {
        let reads_elements = self.checksum.is_some() || self.gaps.is_some();
        let bytes =
            self.margins.before + self.margins.after + if reads_elements { self.bytes } else { 0 };
        if self.on_gpu { usize::MAX } else { bytes }
    }

    /// Whether the elements must not change, and have.
    pub(crate) fn has_changed(&self) -> Result<bool> {
        let Some(checksum) = self.checksum else { return Ok(false) };
        let mut hasher = crc32fast::Hasher::new();
        self.hash_into(&mut hasher)?;
        Ok(hasher.finalize() != checksum)
    }

    /// The offset in elements of a write outside the elements, and where that is.
    pub(crate) fn stray_write(&self) -> Result<Option<(isize, &'static str)>> {
        let Margins { before, after, fills, .. } = self.margins;
        let size = self.dtype.size();
        // Unlike a search, this is done in vectors.
        let is_any_written =
            |bytes: &[u8], fill: u8| bytes.iter().fold(0, |all, byte| all | (byte ^ fill)) != 0;
        let [after, before] = [
            self.read_at(self.address + self.bytes, after)?,
            self.read_at(self.address - before, before)?,
        ];
        if is_any_written(&after, fills[1]) {
            let at = after.iter().position(|&it| it != fills[1]).unwrap_or(0);
            return Ok(Some((((self.bytes + at) / size) as isize, "past the end")));
        } else if is_any_written(&before, fills[0]) {
            let at = before.iter().rev().position(|&it| it != fills[0]).unwrap_or(0);
            return Ok(Some((-1 - (at / size) as isize, "before the start")));
        }
        let Some(recipe) = self.gaps.as_ref().filter(|_| !self.is_lent()) else { return Ok(None) };
        Ok(recipe
            .first_written_gap(self.to_array()?)?
            .map(|at| (at as isize, "between the elements")))
    }

    /// Makes the page beside the buffer unreadable, if it has one, until the result is dropped.
    pub(crate) fn raise_fence(&self) -> Option<Fence> {
        let fence = Fence(self.margins.fence?);
        fence.protect(MprotectFlags::empty());
        Some(fence)
    }
}

/// Work on any stream may still use a span. And after a fault, cudarc would panic when it makes a slice.
fn idle_gpu() -> Result<&'static Gpu> {
    let gpu = gpu::get()?;
    gpu.synchronize().map(|()| gpu)
}

/// An audit hashes the whole output after each call, so a large one is split among the threads.
fn hash_bytes(bytes: &[u8], hasher: &mut crc32fast::Hasher) {
    const PART: usize = 8 << 20;
    if bytes.len() <= PART {
        return hasher.update(bytes);
    }
    let mut parts = vec![crc32fast::Hasher::new(); bytes.len().div_ceil(PART)];
    rayon::in_place_scope(|scope| {
        for (part, bytes) in parts.iter_mut().zip(bytes.chunks(PART)) {
            scope.spawn(|_| part.update(bytes));
        }
    });
    parts.iter().for_each(|part| hasher.combine(part));
}

pub(crate) struct Fence(usize);

impl Fence {
    fn protect(&self, flags: MprotectFlags) {
        // SAFETY: the page lies in a buffer's margin, which only a stray access touches. The call fails only
        // if the process has too many mappings, and then a stray read of this one buffer goes unseen.
        let _ = unsafe {
            mprotect(with_exposed_provenance_mut(self.0), rustix::param::page_size(), flags)
        };
    }
}

impl Drop for Fence {
    fn drop(&mut self) {
        self.protect(MprotectFlags::READ | MprotectFlags::WRITE);
    }
}

#[cfg(target_os = "linux")]
fn copy_through_the_system(address: usize, to: &mut [u8]) -> bool {
    let [ours, theirs] = [to.as_mut_ptr(), with_exposed_provenance_mut(address)]
        .map(|start| libc::iovec { iov_base: start.cast(), iov_len: to.len() });
    // SAFETY: the call writes only to `to`, and checks the other range itself.
    unsafe { libc::process_vm_readv(libc::getpid(), &ours, 1, &theirs, 1, 0) == to.len() as isize }
}

#[cfg(not(target_os = "linux"))]
fn copy_through_the_system(_: usize, _: &mut [u8]) -> bool {
    false
}
