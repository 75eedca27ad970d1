//! `cat` on a GPU, for every element type.

use cudarc::driver::result::memcpy_dtod_async;

use super::{check_output, wrap_dim};
use crate::cuda::builtin::{PACK_BYTES, blocks, narrow, source, threads};
use crate::cuda::loan::Loan;
use crate::cuda::{ByValue, CudaKernel, CudaTensor, Gpu, LaunchConfig};
use crate::{Element, Result};

// As in `cat.cu`.
const TILE_BYTES: u64 = 16384;
const ROWS_PER_THREAD: u64 = 8;

const SOURCE: &str = source!("cat.cu");
static SMALL: Kernels<32> = Kernels::new("cat_tiles_32", "cat_columns_32");
static MEDIUM: Kernels<240> = Kernels::new("cat_tiles_240", "cat_columns_240");
static LARGE: Kernels<2000> = Kernels::new("cat_tiles_2000", "cat_columns_2000");
static COPY_ROWS: CudaKernel = CudaKernel::new("copy_rows", SOURCE);

/// Queues joining `inputs` along `dim` into `out`, with one launch for every 1999 inputs.
///
/// # Errors
/// As [`cat`](super::cat) on the host.
pub fn cat<T: Element>(
    gpu: &Gpu,
    inputs: &[CudaTensor<T>],
    dim: isize,
    out: &mut CudaTensor<T>,
) -> Result<()> {
    let Layout { parts, mut target, _loans } = lay_out(gpu, inputs, dim, out)?;
    for parts in parts.chunks(LARGE.most_inputs()) {
        match parts.len() {
            count if count <= SMALL.most_inputs() => SMALL.launch(gpu, parts, target),
            count if count <= MEDIUM.most_inputs() => MEDIUM.launch(gpu, parts, target),
            _ => LARGE.launch(gpu, parts, target),
        }?;
        target.address += parts.iter().map(|part| part.width).sum::<u64>();
    }
    Ok(())
}

/// The rival of [`cat`]: one copy for each input, by the driver where the target is contiguous.
pub fn by_copies<T: Element>(
    gpu: &Gpu,
    inputs: &[CudaTensor<T>],
    dim: isize,
    out: &mut CudaTensor<T>,
) -> Result<()> {
    let Layout { parts, mut target, _loans } = lay_out(gpu, inputs, dim, out)?;
    let stream = gpu.bind()?;
    for part in parts {
        if target.rows == 1 {
            // SAFETY: the part is a whole input, and `lay_out` found room for it here.
            unsafe { memcpy_dtod_async(target.address, part.source, part.width as usize, stream) }?;
        } else {
            let unit = widest_unit(&[part], target);
            let (width, pitch) = (part.width / unit, target.pitch / unit);
            let total = width * target.rows;
            let args = (part.source, target.address, width, pitch, total, unit);
            // SAFETY: as above, and the arguments match.
            unsafe { gpu.launch(&COPY_ROWS, threads(total as usize)?, args) }?;
        }
        target.address += part.width;
    }
    Ok(())
}

/// An input that is not empty, as rows of `width` bytes.
#[derive(Clone, Copy)]
struct Part {
    source: u64,
    width: u64,
}

/// Where the next part goes: `rows` rows that lie `pitch` bytes apart.
#[derive(Clone, Copy, Default)]
struct Target {
    address: u64,
    pitch: u64,
    rows: u64,
}

/// The parts' widths add up to the target's pitch.
#[derive(Default)]
struct Layout<'a> {
    parts: Vec<Part>,
    target: Target,
    /// The addresses can be used while these live.
    _loans: Vec<Loan<'a>>,
}

/// Checks the shapes.
fn lay_out<'a, T: Element>(
    gpu: &'a Gpu,
    inputs: &'a [CudaTensor<T>],
    dim: isize,
    out: &'a mut CudaTensor<T>,
) -> Result<Layout<'a>> {
    check_output(&Vec::from_iter(inputs.iter().map(CudaTensor::shape)), dim, out.shape())?;
    inputs.iter().chain([&*out]).try_for_each(CudaTensor::check_len)?;
    if out.data().is_empty() {
        return Ok(Default::default());
    }
    let axis = wrap_dim(dim, out.shape().len()).expect("`check_output` checks `dim`");
    let rows = out.shape()[..axis].iter().product::<usize>() as u64;
    let width = |tensor: &CudaTensor<T>| tensor.data().num_bytes() as u64 / rows;
    let (mut parts, mut loans) = (Vec::new(), Vec::new());
    for input in inputs.iter().filter(|input| !input.data().is_empty()) {
        let loan = gpu.read(input.data())?;
        parts.push(Part { source: loan.address, width: width(input) });
        loans.push(loan);
    }
    let (pitch, out) = (width(out), gpu.write(out.data_mut())?);
    let target = Target { address: out.address, pitch, rows };
    loans.push(out);
    Ok(Layout { parts, target, _loans: loans })
}

/// The widest access, in bytes, to which every row of the parts and of the target is aligned.
fn widest_unit(parts: &[Part], target: Target) -> u64 {
    let bits = target.address | target.pitch | PACK_BYTES as u64;
    1 << parts.iter().fold(bits, |bits, part| bits | part.source | part.width).trailing_zeros()
}

/// The kernels for a table of `CAPACITY` entries.
struct Kernels<const CAPACITY: usize> {
    tiles: CudaKernel,
    columns: CudaKernel,
}

impl<const CAPACITY: usize> Kernels<CAPACITY> {
    const fn new(tiles: &'static str, columns: &'static str) -> Self {
        Self { tiles: CudaKernel::new(tiles, SOURCE), columns: CudaKernel::new(columns, SOURCE) }
    }

    /// The last entry marks the end.
    fn most_inputs(&self) -> usize {
        CAPACITY - 1
    }

    fn launch(&self, gpu: &Gpu, parts: &[Part], target: Target) -> Result<()> {
        let mut table = [[0_u64; 2]; CAPACITY];
        let mut width = 0;
        for (entry, part) in table.iter_mut().zip(parts) {
            *entry = [part.source, width];
            width += part.width;
        }
        table[parts.len()] = [0, width];
        let (table, count) = (ByValue(table.as_flattened()), parts.len() as u32);
        let Target { address, pitch, rows } = target;

        if rows >= ROWS_PER_THREAD {
            let unit = widest_unit(parts, target);
            let thread_count = rows.div_ceil(ROWS_PER_THREAD) * (width / unit);
            narrow("threads", thread_count as usize)?;
            let args = (table, count, address, pitch, rows, unit);
            // SAFETY: the arguments match, and `lay_out` found room for the parts in the target.
            unsafe { gpu.launch(&self.columns, threads(thread_count as usize)?, args) }
        } else {
            let config = blocks((width / TILE_BYTES) as usize + parts.len())?;
            let config = LaunchConfig { grid_dim: (config.grid_dim.0, rows as u32, 1), ..config };
            // SAFETY: as above.
            unsafe { gpu.launch(&self.tiles, config, (table, count, address, pitch)) }
        }
    }
}
