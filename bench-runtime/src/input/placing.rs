//! Putting an argument's buffers where a probe wants them, between margins that show a stray write.

use std::rc::Rc;

use opbench_kernels::cuda::CudaSlice;
use opbench_kernels::{Buffer, DType, Element};

use super::description::Description;
use super::span::{Margins, PackedSpan, Span};
use super::variation::{Placement, Reversal};
use super::window;
use crate::base::{Result, Seed, gpu};
use crate::tensor::{Array, Dense, Part};

const CACHE_LINE: usize = 64;
/// An allocation on a GPU starts at a multiple of this, at most.
const DEVICE_ALIGNMENT: usize = 512;
/// In the margins of a mutable argument. No kernel is likely to write it.
const CANARY: u8 = 0xa5;
/// NaN in every float type, so that a stray read shows in the answer even with no fence.
const POISON: u8 = 0xff;

/// What decides where one tensor is put, and gathers its spans.
pub(super) struct Placer<'a> {
    pub(super) placement: Placement,
    /// Among the function's tensors.
    pub(super) position: usize,
    pub(super) is_mutable: bool,
    pub(super) may_be_window: bool,
    pub(super) description: &'a Description,
    pub(super) spans: &'a mut Vec<Span>,
}

impl Placement {
    /// By how many elements the tensor at this position is moved.
    pub(super) fn shift(self, position: usize) -> usize {
        if self == Self::Shifted { 1 + 2 * position } else { 0 }
    }

    /// The recipe of a view at this position, with this placement's strides.
    pub(super) fn restrided(self, mut recipe: Dense, position: usize, seed: Seed) -> Dense {
        let rank = recipe.shape.len();
        let mut order = recipe.order.clone().unwrap_or_else(|| (0..rank).collect());
        let mut steps = recipe.steps.clone().unwrap_or_else(|| vec![1; rank]);
        let stepped = match self {
            Self::Transposed if position.is_multiple_of(2) => {
                order.reverse();
                None
            }
            Self::Stepped => order.last(),
            Self::Padded if rank > 1 => order.first(),
            Self::Reversed(which) => {
                let dims = match which {
                    Reversal::Even if position.is_multiple_of(2) => 0..rank,
                    Reversal::Odd if !position.is_multiple_of(2) => rank.saturating_sub(1)..rank,
                    Reversal::Outermost => 0..rank.min(1),
                    _ => return recipe,
                };
                return Dense { reversed: dims.collect(), ..recipe };
            }
            Self::Drawn(layouts) => return layouts.apply(recipe, position, seed),
            _ => return recipe,
        };
        steps
            .iter_mut()
            .enumerate()
            .for_each(|(dim, step)| *step += usize::from(Some(&dim) == stepped));
        (recipe.order, recipe.steps) = (Some(order), Some(steps));
        recipe
    }

    /// What the margins of a shared input hold. On the timed data it is zero, as fresh memory often is.
    pub(crate) fn input_fill(self) -> u8 {
        if self.has_fences() { POISON } else { 0 }
    }
}

impl Placer<'_> {
    fn margins(&self, bytes: usize) -> Margins {
        let size = bytes.next_multiple_of(CACHE_LINE).clamp(256, 4096);
        let fill = if self.is_mutable { CANARY } else { self.placement.input_fill() };
        Margins { before: size, after: size, fills: [fill; 2], fence: None }
    }

    fn add_span(
        &mut self,
        address: usize,
        bytes: &[u8],
        dtype: DType,
        margins: Margins,
    ) -> &mut Span {
        self.spans.push(Span {
            address,
            bytes: bytes.len(),
            dtype,
            on_gpu: false,
            label: String::new(),
            is_editable: !matches!(self.description, Description::Sparse(_)),
            margins,
            gaps: None,
            packed: None,
            checksum: (!self.is_mutable).then(|| crc32fast::hash(bytes)),
            keepalive: None,
            loans: Rc::default(),
        });
        self.spans.last_mut().expect("it was just added")
    }

    /// A copy between margins, at the same distance from a cache line unless the placement says otherwise.
    pub(super) fn array(&mut self, array: Array) -> Array {
        let shift = self.placement.shift(self.position) * array.dtype.size();
        self.shifted(array, shift)
    }

    /// As [`Self::array`], moved by so many bytes.
    pub(super) fn shifted(&mut self, array: Array, shift: usize) -> Array {
        let len = array.bytes.len();
        let Margins { before: size, fills, .. } = self.margins(len);
        let phase = (array.bytes.as_ptr().addr() + shift) % CACHE_LINE;
        let page = rustix::param::page_size();
        let room = if self.placement.has_fences() { 2 * page } else { size };
        let mut whole = Buffer::filled(room + CACHE_LINE + len + room, fills[0]);
        let base = whole.as_mut_ptr().expose_provenance();
        let page_after = (base + phase + len).next_multiple_of(page);
        let page_before = base.next_multiple_of(page);
        let (address, fence) = match self.placement {
            Placement::AtPageEnd => (page_after - len, Some(page_after)),
            Placement::NearPageEnd => {
                (page_after - (phase + len).next_multiple_of(CACHE_LINE) + phase, Some(page_after))
            }
            Placement::AtPageStart => (page_before + page + phase, Some(page_before)),
            _ => (base + room + phase, None),
        };
        let elements = address - base..address - base + len;
        whole[elements.clone()].copy_from_slice(&array.bytes);
        let margins =
            Margins { before: elements.start, after: whole.len() - elements.end, fills, fence };
        let (whole, keepalive) = whole.with_keepalive();
        self.add_span(address, &array.bytes, array.dtype, margins).keepalive = Some(keepalive);
        Array { bytes: whole.into_window(elements), ..array }
    }

    pub(super) fn strided(&mut self, storage: Array, recipe: &Dense) -> Array {
        let has_gaps = self.is_mutable && storage.len() > recipe.shape.iter().product();
        let storage = self.array(storage);
        self.spans.last_mut().expect("it was just added").gaps = has_gaps.then(|| recipe.clone());
        storage
    }

    pub(super) fn sparse(&mut self, part: Part) -> Part {
        let Part::Sparse(mut sparse) = part else { return part };
        let mut place = |array, label| {
            let array = self.array(array);
            self.label_last(label);
            array
        };
        sparse.indptr = sparse.indptr.map(|indptr| place(indptr, ".indptr"));
        sparse.indices = place(sparse.indices, ".indices");
        sparse.values = place(sparse.values, ".values");
        Part::Sparse(sparse)
    }

    /// Says so of the bytes that were placed last.
    pub(super) fn holds_blocks(&mut self, block_bytes: usize, poison: Option<Buffer<u8>>) {
        self.spans.last_mut().expect("it was just added").packed =
            Some(PackedSpan { block_bytes, poison });
    }

    pub(super) fn label_last(&mut self, label: &str) {
        let span = self.spans.last_mut().expect("it was just added");
        span.label = label.to_owned();
        span.is_editable = label == ".values" && !matches!(self.description, Description::Dense(_));
    }

    /// The margin is spare capacity. A function that takes a mutable vector may use that, so it gets none.
    pub(super) fn vec<T: Element>(&mut self, values: &[T]) -> Vec<T> {
        let margins = self.margins(size_of_val(values));
        let after = if self.is_mutable { 0 } else { margins.after };
        let mut vec = Vec::<T>::with_capacity(values.len() + after / size_of::<T>());
        vec.extend_from_slice(values);
        // SAFETY: the capacity has room for these bytes, and they are never read as elements.
        unsafe {
            vec.as_mut_ptr().add(values.len()).cast::<u8>().write_bytes(margins.fills[1], after)
        };
        let margins = Margins { before: 0, after, ..margins };
        self.add_span(
            vec.as_mut_ptr().expose_provenance(),
            bytemuck::cast_slice(values),
            T::DTYPE,
            margins,
        );
        vec
    }

    /// A copy on the GPU.
    pub(super) fn upload<T: Element>(&mut self, values: &[T]) -> Result<CudaSlice<T>> {
        // SAFETY: these are the bytes of whole elements.
        unsafe { self.upload_bytes(bytemuck::cast_slice(values), T::DTYPE) }
    }

    /// A copy on the GPU, between margins. The span's elements are of `dtype`.
    ///
    /// # Safety
    /// The bytes are those of some `T`.
    pub(super) unsafe fn upload_bytes<T>(
        &mut self,
        bytes: &[u8],
        dtype: DType,
    ) -> Result<CudaSlice<T>> {
        let mut margins = self.margins(bytes.len());
        let shift = self.placement.shift(self.position) * size_of::<T>();
        margins.before = match self.may_be_window {
            true => margins.before.next_multiple_of(DEVICE_ALIGNMENT) + shift,
            false => 0,
        };
        // There is no fence, so only poison on one side alone tells on which a stray read was.
        match self.placement {
            _ if self.is_mutable => {}
            Placement::AtPageStart => margins.fills[1] = 0,
            _ => margins.fills[0] = 0,
        }
        let [before, after] =
            [vec![margins.fills[0]; margins.before], vec![margins.fills[1]; margins.after]];
        let whole = gpu::get()?.upload(&[&before, bytes, &after].concat())?;
        self.add_span(window::address(&whole) + margins.before, bytes, dtype, margins).on_gpu =
            true;
        // SAFETY: the caller's promise. The offset keeps the alignment of `T`.
        Ok(unsafe { window::open(whole, margins.before, bytes.len() / size_of::<T>()) })
    }
}
