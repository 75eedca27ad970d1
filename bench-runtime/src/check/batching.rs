//! A batched op against the dense op on each member of the batch.

use opbench_kernels::{DType, Scalar};
use rand::seq::SliceRandom;

use super::align::widened;
use super::dense_function::DenseFunction;
use super::nudge::Nudge;
use crate::base::{Context, Result, Seed, ensure, invalid};
use crate::tensor::{Array, Data, Flavor, Part, SparseArray, Values, poison};

const MEMBERS: u64 = 3;
const MOST_ARRANGEMENTS: usize = 16;

/// Where each argument's new dimension is, if it has one.
type Dims = [Option<usize>];

pub(super) fn check(
    op: &DenseFunction<'_>,
    make_args: &mut dyn FnMut(u64) -> Result<Data>,
    batched: &mut dyn FnMut(Data, &Dims) -> Result<Data>,
) -> Result<()> {
    let members: Vec<Data> = (0..MEMBERS).map(make_args).collect::<Result<_>>()?;
    let differ = |pair: &[Data]| pair[0].0.len() == pair[1].0.len() && pair[0].0 != pair[1].0;
    let all_differ = members.windows(2).all(differ);
    ensure!(all_differ, "each seed must give as many arguments, with other values");
    for dims in arrangements(&members[0]) {
        let args_of = |member: &Data| {
            let source = |at: usize| if dims[at].is_some() { member } else { &members[0] };
            Data((0..dims.len()).map(|at| source(at).0[at].clone()).collect())
        };
        let expected = |nudge: Option<&Nudge>| {
            let results = members.iter().map(|member| op.call(args_of(member), nudge));
            let results: Vec<Data> = results.collect::<Result<_>>()?;
            stack_all(&results, &vec![Some(0); results[0].0.len()])
        };
        let args = stack_all(&members, &dims)?;
        batched(args.clone(), &dims)
            .and_then(|result| op.compare(&args, &result, &expected))
            .map_err(|error| invalid!("with the batch dimensions {dims:?}: {error}"))?;
    }
    Ok(())
}

/// Some of the ways to batch at least one argument.
fn arrangements(args: &Data) -> Vec<Vec<Option<usize>>> {
    let mut all = vec![Vec::new()];
    for part in &args.0 {
        let last = match part {
            Part::Dense(array) => array.shape.len(),
            Part::Sparse(sparse) => sparse.layout.n_batch,
        };
        let places = (0..=last).map(Some).chain([None]);
        let extended = |place| all.iter().map(move |dims| [&dims[..], &[place]].concat());
        all = places.flat_map(extended).collect();
    }
    all.retain(|dims| dims.iter().any(Option::is_some));
    all.shuffle(&mut Seed(0).with_text("batching").random());
    all.truncate(MOST_ARRANGEMENTS);
    all
}

fn stack_all(members: &[Data], dims: &Dims) -> Result<Data> {
    let stacked = dims.iter().enumerate().map(|(at, dim)| {
        let parts: Vec<_> = members.iter().filter_map(|member| member.0.get(at)).collect();
        dim.map_or_else(|| Ok(parts[0].clone()), |dim| stack(&parts, dim))
            .context(format_args!("tensor {at}"))
    });
    stacked.collect::<Result<_>>().map(Data)
}

fn stack(parts: &[&Part], dim: usize) -> Result<Part> {
    let (mut sparse, first) = (Vec::new(), parts[0]);
    for part in parts {
        let is_alike = part.shape() == first.shape() && part.dtype() == first.dtype();
        ensure!(is_alike, "the members of a batch differ in shape or type");
        if let Part::Sparse(part) = part {
            sparse.push(part);
        }
    }
    if sparse.len() < parts.len() {
        let dense = |part: &&Part| widened((*part).clone()).into_dense();
        let arrays: Vec<_> = parts.iter().map(dense).collect::<Result<_>>()?;
        return Ok(Part::Dense(stack_arrays(&arrays, dim)?).cast(first.dtype()));
    }
    let (mut shape, mut layout) = (sparse[0].shape.clone(), sparse[0].layout);
    ensure!(sparse.iter().all(|one| one.layout == layout), "the members differ in layout");
    let nse = sparse.iter().map(|one| one.nse()).max().unwrap_or(0);
    let (indices, values): (Vec<_>, Vec<_>) =
        sparse.iter().map(|one| padded_bcoo(one, nse)).collect::<Result<_>>()?;
    shape.insert(dim, parts.len());
    layout.n_batch += 1;
    let values = stack_arrays(&values, dim)?;
    Ok(Part::Sparse(SparseArray::bcoo(&shape, layout, stack_arrays(&indices, dim)?, values)))
}

fn stack_arrays(arrays: &[Array], dim: usize) -> Result<Array> {
    let (dtype, mut shape) = (arrays[0].dtype, arrays[0].shape.clone());
    let run = Array::size_of(dtype, &shape[dim..])?;
    shape.insert(dim, arrays.len());
    let mut stacked = Array::zeros(dtype, &shape)?;
    for (at, out) in stacked.bytes.chunks_exact_mut(run.max(1)).enumerate() {
        out.copy_from_slice(&arrays[at % arrays.len()].bytes[at / arrays.len() * run..][..run]);
    }
    Ok(stacked)
}

/// The indices and values of the tensor in BCOO format, with `nse` entries in each batch.
fn padded_bcoo(tensor: &SparseArray, nse: usize) -> Result<(Array, Array)> {
    let [batch, sparse, dense] = tensor.layout.split(&tensor.shape)?;
    let dtype = tensor.values.dtype;
    // Without a sparse dimension no index can mark padding, but zeros add nothing.
    let padding = if sparse.is_empty() { Values::constant(0) } else { poison(dtype, 0) };
    let shape = [batch, &[nse], dense].concat();
    let mut values = padding.array(Flavor::Plain, dtype, &shape, Seed(0))?;
    let mut indices = Array::zeros(DType::U64, &[batch, &[nse, sparse.len()]].concat())?;
    (0..indices.len()).for_each(|at| indices.set(at, Scalar::Int(sparse[at % sparse.len()] as _)));
    tensor.for_each_entry(|cell, entry| {
        let slot = entry / tensor.nse() * nse + entry % tensor.nse();
        values.copy_block(slot, &tensor.values, entry, tensor.block());
        indices.set_coordinates(slot, cell, sparse);
    })?;
    Ok((indices, values))
}
