use std::cell::RefCell;
use std::fmt::Display;
use std::marker::PhantomData;

use opbench_kernels::{DType, Scalar};
use serde_json::Number;

use super::description::Description;
use super::layout::keys_between;
use super::packing::{Blocks, Packing};
use super::placing::Placer;
use super::span::Span;
use super::variation::{Conversion, Placement, Rewrite, Variation};
use crate::base::{Result, Seed, bail, ensure, invalid, readable_size, skip};
use crate::check::{tilt, wide};
use crate::params::{Config, FromValue, Value};
use crate::tensor::{
    Amount, Array, Dense, EntryOrder, Flavor, Format, Part, Sparse, SparseArray, SparseInfo,
    SparseTensor, Storage, TensorInfo, Values, poisoned, product, read_with_notes, stored_blocks,
};

/// So many values share a scale, at least, in the usual quantized formats.
const LEAST_RUN: usize = 32;

/// A type that a benchmark can take by reference, built before timing starts.
///
/// Tensors, vectors, `ndarray` arrays and the sparse and CUDA types implement it. A type of your own
/// usually builds one of those from the source and converts it. It then gets the same values as its
/// rivals, and its properties, size and dumps come for free. To keep strides and an offset, build a
/// [`Strided`](crate::Strided).
pub trait Input: Sized + 'static {
    /// Whether the value lives on the GPU, which makes the case a CUDA case.
    const ON_GPU: bool = false;
    /// The element type, if known, so that an input too large for memory is refused before any is built.
    const DTYPE: Option<DType> = None;

    /// Whether the value holds on to the very buffers that were built for it.
    #[doc(hidden)]
    const ORIGIN: Origin<Self> = Origin::new(false);

    /// Builds the value that the argument's attribute describes.
    fn build(source: &Source<'_>) -> Result<Self>;

    /// Undoes a call's changes. Only a type that is taken as a mutable input needs this.
    fn restore(&mut self, original: &Self) -> Result<()> {
        let _ = original;
        let name = std::any::type_name::<Self>();
        bail!("{name} is taken as a mutable input, so it must implement Input::restore")
    }

    /// The address and the size in bytes of a dense tensor's buffer, which a call could replace.
    #[doc(hidden)]
    fn buffer(&self) -> Option<(usize, usize)> {
        None
    }
}

/// Says whether a type is one of opbench's own. Only this crate can make one, and the type parameter keeps a
/// user's type from borrowing another's. So unsafe code may rely on it.
pub struct Origin<I> {
    pub(super) is_built_in: bool,
    /// Takes the place of a drop.
    pub(super) dispose: fn(I),
    of: PhantomData<fn(I) -> I>,
}

impl<I> Origin<I> {
    pub(super) const BUILT_IN: Self = Self::new(true);

    pub(super) const fn new(is_built_in: bool) -> Self {
        Self { is_built_in, dispose: drop, of: PhantomData }
    }

    pub(super) const fn disposing(self, dispose: fn(I)) -> Self {
        Self { dispose, ..self }
    }
}

/// What was made while one argument was built.
#[derive(Default)]
pub(crate) struct BuildLog {
    pub(crate) spans: Vec<Span>,
    /// The highest rank of a tensor that can have strides.
    pub(crate) view_rank: usize,
    pub(crate) infos: Vec<TensorInfo>,
    /// For each tensor whose layout a probe has changed, the keys that would declare it so.
    pub(crate) layouts: Vec<String>,
    /// What the user should know of the files that were read.
    pub(crate) notes: Vec<String>,
    /// Copies of the tensors, if they were asked for.
    pub(crate) parts: Option<Vec<Part>>,
    /// Whether the copy of a packed tensor has its bytes, in place of its values.
    pub(crate) wants_blocks: bool,
}

/// All that decides an input's value: its attribute, the config and the seed.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub(crate) name: &'a str,
    pub(crate) description: &'a Description,
    pub(crate) config: &'a Config,
    pub(crate) seed: Seed,
    pub(crate) is_out: bool,
    pub(crate) variation: Variation<'a>,
    /// The type in which values are drawn, when a reference takes them in another.
    pub(crate) drawn_as: Option<DType>,
    pub(crate) most_bytes: u128,
    pub(crate) log: &'a RefCell<BuildLog>,
    /// `None` if the value is not passed to a function as it is built, so that its memory cannot be watched.
    pub(crate) passing: Option<Passing>,
    /// Among the function's tensors. This stays when one type is built from another.
    pub(crate) position: Option<usize>,
}

/// Which strides a type can hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strides {
    None,
    NotNegative,
    Any,
}

#[derive(Clone, Copy)]
pub(crate) struct Passing {
    /// Among the function's tensors.
    pub(crate) position: usize,
    pub(crate) is_mutable: bool,
    /// Whether a buffer on the GPU may start inside its allocation, as the function is not expected to free it.
    pub(crate) may_be_window: bool,
}

impl<'a> Source<'a> {
    /// Builds another input type from this source.
    pub fn build<I: Input>(&self) -> Result<I> {
        I::build(&Source { passing: None, ..*self })
    }

    /// Builds another input type from this source, and converts it with code that has errors of its own.
    pub fn convert<I: Input, T, E: Display>(
        &self,
        convert: impl FnOnce(I) -> Result<T, E>,
    ) -> Result<T> {
        convert(self.build()?).map_err(|error| invalid!("{error}"))
    }

    /// The value of one of the config's parameters.
    pub fn param<T: FromValue>(&self, name: &str) -> Result<T> {
        self.config.get(name)
    }

    /// The sizes that the attribute gives. A file or a list has none.
    pub fn shape(&self) -> &'a [usize] {
        self.description.shape().unwrap_or_default()
    }

    /// A seed for this argument, the same for every rival.
    pub fn seed(&self) -> u64 {
        self.seed.0
    }

    pub(super) fn value(&self) -> Result<&'a Value> {
        let Description::Param(value) = self.description else {
            bail!("this type takes a parameter's value, so the argument cannot have an attribute")
        };
        Ok(value)
    }

    /// A source for each tensor of a list.
    pub(super) fn items(self) -> Result<impl Iterator<Item = Self>> {
        let Description::List(items) = self.description else {
            bail!("this type is a list, so its attribute needs a `count` or a list of shapes")
        };
        let item = move |(description, at)| Self { description, seed: self.seed.with(at), ..self };
        Ok(items.iter().zip(0..).map(item))
    }

    /// `None` if the value's memory is not watched.
    pub(super) fn place<T>(&self, work: impl FnOnce(&mut Placer<'_>) -> T) -> Option<T> {
        let Passing { position, is_mutable, may_be_window } = self.passing?;
        let (placement, description) = (self.variation.placement, self.description);
        let spans = &mut self.log.borrow_mut().spans;
        Some(work(&mut Placer {
            placement,
            position,
            is_mutable,
            may_be_window,
            description,
            spans,
        }))
    }

    /// Whether the function only reads the value, and its memory is watched.
    pub(super) fn is_shared(&self) -> bool {
        self.passing.is_some_and(|passing| !passing.is_mutable)
    }

    pub(super) fn reserve(&self, bytes: u128) -> Result<()> {
        let [size, limit] = [bytes, self.most_bytes].map(readable_size);
        ensure!(bytes <= self.most_bytes, "it needs {size}, and the limit is {limit}");
        Ok(())
    }

    /// Whether the variation's values are meant for this argument.
    fn is_varied(&self) -> bool {
        !self.is_out && self.variation.only.is_none_or(|name| name == self.name)
    }

    /// Draws or reads the tensor, in whichever format that comes.
    fn part(&self, dtype: DType, index: DType) -> Result<Part> {
        let part = match self.packing().filter(|_| !self.is_out) {
            Some(packing) => self.blocks(packing)?.unpacked()?.into(),
            None => self.values(dtype, index)?,
        };
        let mut part = part.cast(dtype);
        if let Some(adjust) = self.variation.adjust.filter(|_| !self.is_out) {
            adjust(self.name, part.values_mut(), self.seed);
        }
        Ok(part)
    }

    fn conversion(&self) -> Option<&Conversion> {
        self.variation.conversions?.iter().find(|it| it.input == self.name)
    }

    fn packing(&self) -> Option<Packing> {
        self.conversion()?.packing
    }

    /// The blocks of a packed argument, which are logged.
    pub(super) fn packed(&self) -> Result<Blocks> {
        let packing = self
            .packing()
            .ok_or_else(|| invalid!("it takes blocks, and cannot answer for other values"))?;
        let mut blocks = self.blocks(packing)?;
        let mut values = blocks.unpacked()?;
        if let Some(adjust) = self.variation.adjust.filter(|_| !self.is_out) {
            // A change to single values would flip their codes. So all that share a scale change alike.
            let run = (values.len() / blocks.count().max(1)).max(LEAST_RUN);
            let count = values.len().div_ceil(run);
            let mut factors = Array::new(&[count], vec![1.0_f64; count]);
            adjust(self.name, &mut factors, self.seed);
            for at in 0..values.len() {
                values.set(
                    at,
                    Scalar::Complex(
                        values.get(at).to_complex() * factors.get(at / run).to_complex(),
                    ),
                );
            }
            blocks = packing.pack(values.clone())?;
        }
        let packed = Some(blocks.format(&values).to_owned());
        let (values, wants_blocks) = (Part::Dense(values), self.log.borrow().wants_blocks);
        let info = TensorInfo { bytes: blocks.bytes.len() as u64, packed, ..self.info(&values) };
        self.log(info, &|| {
            Ok(vec![if wants_blocks { blocks.as_rows().into() } else { values.clone() }])
        })?;
        Ok(blocks)
    }

    fn blocks(&self, packing: Packing) -> Result<Blocks> {
        let is_edited =
            matches!(self.variation.rewrite, Some(Rewrite::Edit(edit)) if edit.input == self.name);
        match self.description {
            Description::Dense(Dense { broadcast: Some(_), .. }) => {
                bail!("a tensor with `broadcast` cannot be packed")
            }
            // Blocks may have no way to hold a NaN.
            Description::Dense(dense) if self.is_out && packing.dtype.epsilon().is_some() => {
                let values = Values::from(
                    [-400.0..-200.0, 200.0..400.0][self.variation.poison_round].clone(),
                );
                return packing.pack(values.array(
                    Flavor::Plain,
                    packing.dtype,
                    &dense.shape,
                    self.seed,
                )?);
            }
            Description::File(path) if !is_edited => {
                if let Some(stored) = stored_blocks(path)? {
                    if let Some(blocks) = packing.adopt_stored(&stored) {
                        return Ok(blocks);
                    }
                    let note = format!(
                        "{}: the argument's blocks are not {}, so the values are packed anew",
                        path.display(),
                        stored.kind.name
                    );
                    self.log.borrow_mut().notes.push(note);
                }
            }
            _ => {}
        }
        packing.pack(self.values(packing.dtype, DType::U64)?.into_dense()?)
    }

    /// Before any packing, and perhaps not yet in `dtype`.
    fn values(&self, dtype: DType, index: DType) -> Result<Part> {
        let Variation { flavor, poison_round, rewrite, .. } = self.variation;
        let Self { seed, description, .. } = *self;
        let flavor = if self.is_varied() { flavor } else { Flavor::Plain };
        let conversion = self.conversion();
        let drawn_as = conversion.map(|it| it.from).or(self.drawn_as).unwrap_or(dtype);
        self.reserve(description.bytes(Some(dtype))?)?;
        let mut part = match description {
            Description::Dense(dense) if self.is_out => {
                poisoned(dtype, poison_round, &dense.shape)?.into()
            }
            Description::Dense(dense) => dense.array(flavor, drawn_as, seed)?.into(),
            Description::Custom(shape) => {
                Dense::new(shape).array(Flavor::Plain, drawn_as, seed)?.into()
            }
            Description::Sparse(it) => Part::Sparse(it.array(flavor, drawn_as, index, seed)?),
            Description::File(path) => {
                let mut notes = Vec::new();
                let part = read_with_notes(path, Some(drawn_as), index, &mut notes)?;
                let named = notes.iter().map(|note| format!("{}: {note}", path.display()));
                self.log.borrow_mut().notes.extend(named);
                part
            }
            Description::List(_) => {
                bail!("the attribute describes a list, so the type must be a slice of tensors")
            }
            Description::Param(_) | Description::Context => {
                bail!("a tensor needs an attribute such as #[dense(n)] or #[out(n)]")
            }
        };
        // What an alteration does depends on the type, so it is made in the narrower one.
        if let Some(conversion) = conversion.filter(|it| it.rounds()) {
            part = part.cast(conversion.to);
        }
        if let Some(Rewrite::Alter(alteration)) = rewrite.filter(|_| self.is_varied()) {
            alteration.apply(part.values_mut(), description, seed);
        }
        if let Some(conversion) = conversion {
            part = part.cast(conversion.to);
        }
        match rewrite.filter(|_| self.is_varied()) {
            Some(Rewrite::Tilt) => tilt(part.values_mut()),
            Some(Rewrite::Edit(edit)) if edit.input == self.name => {
                edit.apply(part.values_mut(), description);
            }
            _ => {}
        }
        Ok(part)
    }

    /// The drawn elements, and the recipe that says how to lay them out.
    pub(super) fn dense(&self, dtype: DType, strides: Strides) -> Result<(Array, Dense)> {
        if let Some(Rewrite::Broadcast(end)) = self.variation.rewrite.filter(|_| self.is_varied())
            && let Some(description) = &self.description.broadcast_along(end, dtype)
        {
            let variation = Variation { rewrite: None, ..self.variation };
            return Source { description, variation, ..*self }.dense(dtype, strides);
        }
        let keeps_strides = strides != Strides::None;
        let part = self.part(dtype, DType::U64)?;
        let recipe = match self.description {
            Description::Dense(dense) => dense.clone(),
            _ => Dense::new(part.shape()),
        };
        let placement = self.passing.map_or(Placement::Plain, |_| self.variation.placement);
        let position = self.passing.map_or(0, |passing| passing.position);
        let changed =
            keeps_strides.then(|| placement.restrided(recipe.clone(), position, self.seed));
        self.log
            .borrow_mut()
            .layouts
            .extend(changed.as_ref().and_then(|it| keys_between(&recipe, it)));
        let mut recipe = changed.unwrap_or(recipe);
        if strides != Strides::Any {
            let is_declared =
                matches!(self.description, Description::Dense(it) if !it.reversed.is_empty());
            if is_declared && keeps_strides && self.passing.is_some() {
                return Err(skip("only an `ndarray` view can have negative `steps`"));
            }
            recipe.reversed.clear();
        }
        let stored = if keeps_strides { &recipe.shape } else { recipe.full_shape() };
        let bytes = product(stored).saturating_mul(dtype.size() as u128);
        self.reserve(bytes)?;
        let info = TensorInfo {
            shape: recipe.full_shape().to_vec(),
            bytes: bytes as u64,
            strides: recipe.strides()?.filter(|_| keeps_strides),
            reversed: recipe.reversed_in_full(),
            offset: Some(recipe.offset + placement.shift(position)).filter(|&offset| offset > 0),
            ..self.info(&part)
        };
        let array = self.densified(part)?;
        self.log(info, &|| Ok(vec![Part::Dense(recipe.flat(array.clone())?)]))?;
        Ok((array, recipe))
    }

    fn densified(&self, part: Part) -> Result<Array> {
        let dtype = part.dtype();
        let sums_in = match (&part, self.drawn_as) {
            (Part::Sparse(sparse), Some(drawn)) if !sparse.is_coalesced()? => {
                if self.variation.sums_as_drawn { drawn } else { wide(dtype) }
            }
            _ => dtype,
        };
        Part::from(part.cast(sums_in).into_dense()?).cast(dtype).into_dense()
    }

    /// Builds a sparse tensor with `convert`, which is also told whether the part is from a file.
    pub(super) fn sparse<S: SparseTensor>(
        &self,
        format: Format,
        convert: fn(Part, bool) -> Result<S>,
    ) -> Result<S> {
        let part = self.part(S::DTYPE, S::INDEX)?;
        let mut info = self.info(&part);
        let drawn = self.inspect_sparse(&part, format, S::INDEX)?;
        let mut tensor = convert(part, matches!(self.description, Description::File(_)))?;
        // A mutable sparse tensor gets new buffers each time that it is restored, so it cannot be watched.
        if self.is_shared() {
            let part = tensor.storage().into_part()?;
            drop(tensor);
            tensor = S::from_part(self.place(|placer| placer.sparse(part)).expect("it is shared"))?;
        }
        info.bytes = tensor.storage().bytes() as u64;
        info.sparse = Some(self.sparse_info(&tensor.storage(), drawn));
        self.log(info, &|| Ok(vec![tensor.storage().into_part()?]))?;
        Ok(tensor)
    }

    /// Fails if the row offsets would not fit in memory. Counts the entries, if they were drawn.
    fn inspect_sparse(&self, part: &Part, format: Format, index: DType) -> Result<Option<Drawn>> {
        let Part::Sparse(sparse) = part else { return Ok(None) };
        if format.is_compressed() {
            let rows = &sparse.shape[..sparse.shape.len().min(sparse.layout.n_batch + 1)];
            self.reserve(product(rows).saturating_mul(index.size() as u128))?;
        }
        let Description::Sparse(recipe) = self.description else { return Ok(None) };
        let distinct = distinct_entries(recipe, sparse)?;
        Ok(Some(Drawn { distinct, is_coalesced: sparse.is_coalesced()? }))
    }

    fn sparse_info(&self, storage: &Storage<'_>, drawn: Option<Drawn>) -> SparseInfo {
        let Storage { format, shape, layout, .. } = storage;
        let nnz = storage.nse * shape[..layout.n_batch].iter().product::<usize>();
        let cells = product(&shape[..shape.len() - layout.n_dense]);
        let density = drawn.map_or(nnz, |drawn| drawn.distinct) as f64 / cells.max(1) as f64;
        let numel = Number::from_u128(product(shape)).or(Number::from_f64(product(shape) as f64));
        SparseInfo {
            format: *format,
            numel: numel.expect("it is finite"),
            nnz,
            asked_density: match self.description {
                Description::Sparse(Sparse { amount: Some(Amount::Density(it)), .. }) => Some(*it),
                _ => None,
            },
            density,
            sparsity: 1.0 - density,
            batch_dim: layout.n_batch,
            sparse_dim: layout.n_sparse,
            dense_dim: layout.n_dense,
            is_hybrid: layout.n_dense > 0,
            is_coalesced: storage.coalesced.unwrap_or(drawn.is_some_and(|it| it.is_coalesced)),
        }
    }

    fn info(&self, part: &Part) -> TensorInfo {
        let source = match self.description {
            Description::Dense(dense) if dense.values.is_declared() => {
                Some(format!("{:?}", dense.values))
            }
            Description::Sparse(sparse) => {
                Some(format!("{:?}, {:?} values", sparse.pattern, sparse.values).to_lowercase())
            }
            Description::File(path) => {
                let indices = if let Part::Sparse(it) = part { &it.indices.bytes[..] } else { &[] };
                let hash = Seed(0).with_bytes(&part.values().bytes).with_bytes(indices);
                Some(format!("{} ({:016x})", path.display(), hash.0))
            }
            _ => None,
        };
        let dtype = part.dtype().to_string();
        TensorInfo { shape: part.shape().to_vec(), dtype, source, ..TensorInfo::default() }
    }

    fn log(&self, info: TensorInfo, copy: &dyn Fn() -> Result<Vec<Part>>) -> Result<()> {
        let mut log = self.log.borrow_mut();
        log.infos.push(info);
        if let Some(parts) = &mut log.parts {
            parts.extend(copy()?);
        }
        Ok(())
    }
}

/// The entries of a generated sparse tensor.
#[derive(Clone, Copy)]
struct Drawn {
    distinct: usize,
    is_coalesced: bool,
}

fn distinct_entries(recipe: &Sparse, sparse: &SparseArray) -> Result<usize> {
    if recipe.order != EntryOrder::Raw {
        return Ok(recipe.counts()?.drawn * sparse.batches());
    }
    let mut cells = Vec::new();
    sparse.for_each_entry(|cell, _| cells.push(cell))?;
    cells.sort_unstable();
    cells.dedup();
    Ok(cells.len())
}
