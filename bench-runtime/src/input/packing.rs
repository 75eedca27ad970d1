//! A tensor as blocks of a user's type, of which opbench knows only two functions and the size.

#![expect(missing_docs, reason = "only generated code names these")]

use std::any::{TypeId, type_name};
use std::hint::black_box;
use std::marker::PhantomData;

use opbench_kernels::{Buffer, DType, Element};

use super::packers::Packers;
use crate::base::{Context, Result, Seed, ensure, guarded};
use crate::tensor::{Array, BlockType, Flavor, StoredBlocks, Values};

/// So many blocks tell whether a type is one of GGUF's.
const COMPARED_BLOCKS: usize = 256;

/// The two functions of one `#[packed]` or `#[quantized]`.
pub struct Functions<B, Shapes, F> {
    functions: F,
    /// The text of each that is a closure, since every closure has a type of its own.
    closures: [Option<&'static str>; 2],
    /// How many values a block holds, if that is given.
    block: Option<usize>,
    _types: PhantomData<fn(B, Shapes)>,
}

/// Whether any bytes are a valid `B`. If some were not, the compiler would use them for `None`.
const fn takes_any_bytes<B>() -> bool {
    size_of::<Option<B>>() > size_of::<B>()
}

impl<B, Shapes, F> Functions<B, Shapes, F> {
    pub const fn new(
        functions: F,
        closures: [Option<&'static str>; 2],
        block: Option<usize>,
    ) -> Self {
        Self { functions, closures, block, _types: PhantomData }
    }

    /// Only this has the bounds, so that wrong functions give one error.
    pub const fn packing(&'static self) -> Packing
    where
        B: 'static,
        Shapes: 'static,
        F: Packers<B, Shapes>,
    {
        assert!(
            size_of::<B>() > 0 && align_of::<B>() <= 64,
            "a block needs a size, and an alignment of at most 64"
        );
        assert!(
            !F::PACK_FILLS || matches!(self.block, Some(1..)),
            "this function fills its blocks, so say how many values one holds, as in `block = 32`"
        );
        assert!(
            !F::PACK_FILLS || takes_any_bytes::<B>(),
            "these blocks cannot start as zeros; pack with a function that returns them"
        );
        Packing {
            functions: self,
            dtype: F::Value::DTYPE,
            block_bytes: size_of::<B>(),
            takes_any_bytes: takes_any_bytes::<B>(),
        }
    }
}

trait Untyped: Sync {
    fn identity(&self) -> Identity;
    fn block_name(&self) -> &'static str;
    fn pack(&self, values: Array) -> Result<Buffer<u8>>;
    fn unpack(&self, blocks: &Blocks) -> Result<Array>;
}

impl<B: 'static, Shapes, F: Packers<B, Shapes>> Untyped for Functions<B, Shapes, F> {
    fn identity(&self) -> Identity {
        let [pack, unpack] = [0, 1].map(|at| self.closures[at].unwrap_or(F::names()[at]));
        Identity { block: TypeId::of::<B>(), pack, unpack }
    }

    fn block_name(&self) -> &'static str {
        type_name::<B>()
    }

    fn pack(&self, values: Array) -> Result<Buffer<u8>> {
        let (cols, count) =
            (row_length(&values.shape), values.len().div_ceil(self.block.unwrap_or(1)));
        // SAFETY: only a function that fills its blocks calls this, and `packing` has then seen that zeros are valid.
        let room = || (0..count).map(|_| unsafe { std::mem::zeroed() }).collect();
        let blocks = self.functions.pack(&values.into_buffer(), cols, &room)?;
        let mut bytes = Buffer::filled(size_of_val(&blocks[..]), 0);
        // SAFETY: both have this many bytes. The compiler cannot see where the copy comes from, so it cannot take
        // a block's padding for uninitialised.
        unsafe {
            bytes
                .as_mut_ptr()
                .copy_from_nonoverlapping(black_box(blocks.as_ptr().cast()), bytes.len())
        };
        Ok(bytes)
    }

    fn unpack(&self, blocks: &Blocks) -> Result<Array> {
        let (cols, len) = (row_length(&blocks.shape), blocks.shape.iter().product());
        let values = self.functions.unpack(blocks.as_slice()?, cols, len)?;
        let count = values.len();
        // A last block may be padded.
        ensure!(
            count >= len,
            "it gives {count} of the {len} values; the sizes must suit the blocks"
        );
        Ok(Array::new(&blocks.shape, &values[..len]))
    }
}

fn row_length(shape: &[usize]) -> usize {
    shape.last().copied().unwrap_or(1)
}

/// Equal for packings that are sure to give the same blocks.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Identity {
    block: TypeId,
    pack: &'static str,
    unpack: &'static str,
}

#[derive(Clone, Copy)]
pub struct Packing {
    functions: &'static dyn Untyped,
    /// Of the values.
    pub(crate) dtype: DType,
    pub(crate) block_bytes: usize,
    takes_any_bytes: bool,
}

impl Packing {
    pub(crate) fn identity(&self) -> Identity {
        self.functions.identity()
    }

    /// Whether the blocks of one mean the same to the other, however they were chosen.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        Identity { pack: "", ..self.identity() } == Identity { pack: "", ..other.identity() }
    }

    pub(crate) fn pack(self, values: Array) -> Result<Blocks> {
        let shape = values.shape.clone();
        let bytes = self.functions.pack(values).context("packing")?;
        Ok(Blocks { packing: self, shape, bytes })
    }

    /// The blocks of some rows of random values, unless the user's function refuses those.
    pub(crate) fn sample(self, cols: usize) -> Option<Blocks> {
        // Some formats interleave several rows.
        let values = Values::default().array(Flavor::Signed, self.dtype, &[16, cols], Seed(0));
        guarded(|| self.pack(values?)).ok()
    }

    /// Which of GGUF's types its blocks are, if any.
    pub(crate) fn gguf_type(self) -> Option<&'static BlockType> {
        let blocks = self.sample(256)?;
        blocks.gguf_type(&guarded(|| blocks.unpacked()).ok()?)
    }

    /// What is left of the values after packing, in their own type.
    pub(crate) fn round(self, values: Array) -> Result<Array> {
        let dtype = values.dtype;
        let rounded = self.pack(values)?.unpacked()?;
        Ok(if rounded.dtype == dtype { rounded } else { rounded.converted(dtype) })
    }

    /// Takes bytes from elsewhere as blocks. `None` if they could be invalid.
    pub(crate) fn adopt(self, bytes: &[u8], shape: &[usize]) -> Option<Blocks> {
        let are_blocks = self.takes_any_bytes && bytes.len().is_multiple_of(self.block_bytes);
        are_blocks.then(|| Blocks { packing: self, shape: shape.to_vec(), bytes: bytes.into() })
    }

    /// A file's own blocks, if they mean the same to the user's function as they do in the file. A library may also
    /// hold them as plain bytes.
    pub(crate) fn adopt_stored(self, stored: &StoredBlocks) -> Option<Blocks> {
        let fits = self.block_bytes == stored.kind.bytes || self.block_bytes == 1;
        let blocks = self.adopt(&stored.bytes.bytes, &stored.shape).filter(|_| fits)?;
        blocks.is_of(stored.kind, &blocks.unpacked().ok()?).then_some(blocks)
    }
}

/// A packed tensor on the host.
pub(crate) struct Blocks {
    pub(super) packing: Packing,
    /// Of the values.
    pub(super) shape: Vec<usize>,
    /// Valid blocks, at an address that suits them.
    pub(super) bytes: Buffer<u8>,
}

impl Blocks {
    pub(crate) fn unpacked(&self) -> Result<Array> {
        self.packing.functions.unpack(self).context("unpacking")
    }

    pub(crate) fn bytes_for_a_value(&self) -> f64 {
        self.bytes.len() as f64 / self.shape.iter().product::<usize>() as f64
    }

    pub(super) fn count(&self) -> usize {
        self.bytes.len() / self.packing.block_bytes
    }

    pub(super) fn check_type<B: 'static>(&self) -> Result<()> {
        let [theirs, ours] = [self.packing.functions.block_name(), type_name::<B>()];
        ensure!(
            self.packing.identity().block == TypeId::of::<B>(),
            "it takes blocks of `{ours}`, and cannot answer for those of `{theirs}`"
        );
        Ok(())
    }

    pub(super) fn as_slice<B: 'static>(&self) -> Result<&[B]> {
        self.check_type::<B>()?;
        // SAFETY: the bytes are that many valid and aligned blocks of this type.
        Ok(unsafe { std::slice::from_raw_parts(self.bytes.as_ptr().cast(), self.count()) })
    }

    pub(super) fn as_mut_slice<B: 'static>(&mut self) -> Result<&mut [B]> {
        self.check_type::<B>()?;
        // SAFETY: as in `as_slice`, and the borrow is exclusive.
        Ok(unsafe { std::slice::from_raw_parts_mut(self.bytes.as_mut_ptr().cast(), self.count()) })
    }

    /// GGUF's name for blocks like these, or else that of their type. `values` are those that they unpack to.
    pub(super) fn format(&self, values: &Array) -> &'static str {
        let name = self.packing.functions.block_name();
        self.gguf_type(values).map_or_else(
            || name.split('<').next().and_then(|it| it.rsplit("::").next()).unwrap_or(name),
            |it| it.name,
        )
    }

    fn gguf_type(&self, values: &Array) -> Option<&'static BlockType> {
        BlockType::readable().find(|kind| self.is_of(kind, values))
    }

    fn is_of(&self, kind: &BlockType, values: &Array) -> bool {
        if values.len() * kind.bytes != self.bytes.len() * kind.values {
            return false;
        }
        // The user's function may multiply in another order, or give a narrower type.
        let tolerance = 1e-5 + values.dtype.epsilon().unwrap_or(0.0);
        let count = self.bytes.len() / kind.bytes;
        (0..count).step_by(count.div_ceil(COMPARED_BLOCKS).max(1)).all(|block| {
            let decoded = kind
                .decoded(&self.bytes[block * kind.bytes..][..kind.bytes])
                .expect("it is readable");
            let largest = decoded.iter().fold(0.0, |top, it| f64::from(it.abs()).max(top));
            decoded.iter().zip(block * kind.values..).all(|(&ours, at)| {
                (values.get(at).to_complex().re - f64::from(ours)).abs() <= tolerance * largest
            })
        })
    }

    /// The bytes, with a row for each row of values if they part so.
    pub(super) fn as_rows(&self) -> Array {
        let rows = &self.shape[..self.shape.len().saturating_sub(1)];
        let (count, len) = (rows.iter().product::<usize>(), self.bytes.len());
        let shape = if count > 0 && self.count().is_multiple_of(count) {
            [rows, &[len / count]].concat()
        } else {
            vec![len]
        };
        Array::new(&shape, self.bytes.clone())
    }
}
