//! Evaluating `#[dense]`, `#[sparse]`, `#[file]`, `#[out]`, `#[scratch]` and `#[input]` at a config.

#![expect(missing_docs, reason = "only generated code names these")]

use opbench_kernels::sparse::Layout;
use opbench_kernels::{DType, Scalar};
use rand::RngExt;
use rand::seq::SliceRandom;

use super::description::Description;
use crate::base::{Context, Result, Seed, bail, ensure, invalid, spelled_enum};
use crate::check::Tolerance;
use crate::params::{Expr, FromValue, Scope, Value};
use crate::tensor::{Dense, Pattern, Sparse, Values};

#[derive(Clone, Copy)]
pub struct Attribute {
    pub kind: AttributeKind,
    pub positional: &'static [Expr],
    pub options: &'static [(Key, Expr)],
    pub values: Option<ValuesExpr>,
    pub pattern: Option<PatternExpr>,
    /// Of this output alone.
    pub tolerance: Tolerance,
}

#[derive(Clone, Copy, PartialEq)]
pub enum AttributeKind {
    Dense,
    Sparse,
    File,
    Custom,
}

spelled_enum! {
    Key {
        Rank "rank", Count "count", Steps "steps", Order "order", Permute "permute", Offset "offset",
        Broadcast "broadcast", Nonzeros "nonzeros", Density "density", Nnz "nnz", Nse "nse", Raw "raw",
        SparseDim "sparse_dim", Layout "layout", NBatch "n_batch", NDense "n_dense", Coalesced "coalesced",
        MinElements "min_elements", MaxElements "max_elements", MaxBytes "max_bytes",
        Rotate "rotate", Repeats "repeats",
    }
}

#[derive(Clone, Copy)]
pub enum ValuesExpr {
    Constant(Expr),
    Range(Expr, Expr),
    RangeInclusive(Expr, Expr),
    Normal(Expr, Expr),
    Zipf(Expr, Expr),
    /// The user's own code.
    Rust(fn(&Scope<'_>) -> Result<Values>),
}

#[derive(Clone, Copy)]
pub enum PatternExpr {
    Spelled(Expr),
    Banded(Expr),
    Block(Expr),
    PowerLaw(Expr),
}

const LIMITS: [Key; 3] = [Key::MinElements, Key::MaxElements, Key::MaxBytes];
const LONGEST_LIST: usize = 10_000_000;

pub(crate) fn checked_rotation(count: usize) -> Result<usize> {
    ensure!((1..=1 << 20).contains(&count), "`rotate` must be 1 to 2^20, not {count}");
    Ok(count)
}

impl Attribute {
    fn option<T: FromValue>(&self, scope: &Scope<'_>, key: Key) -> Result<Option<T>> {
        let Some((_, expr)) = self.options.iter().find(|(other, _)| *other == key) else {
            return Ok(None);
        };
        scope.get(expr).map(Some).context(format_args!("`{key}`"))
    }

    pub(crate) fn describe(&self, scope: &Scope<'_>, name: &str) -> Result<Description> {
        if self.kind == AttributeKind::File {
            return scope.get(&self.positional[0]).map(Description::File);
        }
        // What is drawn here depends on the config alone, so that an id always means the same work.
        let seed = Seed(0).with_text(&scope.config.key(&["device", "dtype"]));
        let given: Vec<Value> =
            self.positional.iter().map(|expr| scope.eval(expr)).collect::<Result<_>>()?;
        let one =
            |at: usize, sizes: &[Value]| self.tensor(scope, sizes, seed.with(at as u64), name);
        let tensors = match (&given[..], self.option::<usize>(scope, Key::Count)?) {
            ([Value::List(shapes)], count) if matches!(shapes.first(), Some(Value::List(_))) => {
                if let Some(count) = count.filter(|&count| count != shapes.len()) {
                    bail!("`count` is {count}, but {} shapes are listed", shapes.len());
                }
                Vec::from_iter(shapes.chunks(1))
            }
            (_, Some(count @ ..=LONGEST_LIST)) => vec![&given[..]; count],
            (_, Some(count)) => bail!("a list holds at most {LONGEST_LIST} tensors, not {count}"),
            _ => return one(0, &given),
        };
        let tensors = tensors.into_iter().enumerate().map(|(at, sizes)| one(at, sizes));
        tensors.collect::<Result<_>>().map(Description::List)
    }

    fn tensor(&self, scope: &Scope, sizes: &[Value], seed: Seed, arg: &str) -> Result<Description> {
        let sizes = sizes.iter().flat_map(|size| match size {
            Value::List(sizes) => sizes,
            _ => std::slice::from_ref(size),
        });
        let mut random = seed.random();
        let size = |size: &Value| match *size {
            Value::Drawn(low, high) if low <= high => Ok(random.random_range(low..=high)),
            _ => usize::from_value(size).map_err(|_| invalid!("{size} is not a size")),
        };
        let mut shape: Vec<usize> = sizes.map(size).collect::<Result<_>>()?;
        if let Some(rank) = self.option(scope, Key::Rank)? {
            let given = shape.len();
            ensure!(rank <= given, "rank {rank} is more than the {given} sizes given");
            shape.truncate(rank);
        }
        Ok(match self.kind {
            AttributeKind::Dense => {
                Description::Dense(self.dense(scope, &shape, seed.with_text(arg))?)
            }
            AttributeKind::Sparse => Description::Sparse(self.sparse(scope, &shape)?),
            _ => Description::Custom(shape),
        })
    }

    fn dense(&self, scope: &Scope<'_>, shape: &[usize], seed: Seed) -> Result<Dense> {
        let mut dense = Dense::new(shape).values(self.values(scope)?);
        let steps: Option<Vec<isize>> = match self.option(scope, Key::Steps)? {
            Some(list @ Value::List(_)) => {
                Some(Vec::from_value(&list)?.into_iter().take(shape.len()).collect())
            }
            Some(step) => Some(vec![isize::from_value(&step)?; shape.len()]),
            None => None,
        };
        let signed = steps.iter().flatten().enumerate();
        dense.reversed = signed.filter_map(|(dim, &step)| (step < 0).then_some(dim)).collect();
        dense.steps = steps.map(|steps| steps.into_iter().map(isize::unsigned_abs).collect());
        dense.order = self.option(scope, Key::Order)?;
        let chance = match self.option(scope, Key::Permute)? {
            Some(Value::Bool(always)) => f64::from(u8::from(always)),
            other => other.map_or(Ok(0.0), |chance| f64::from_value(&chance))?,
        };
        ensure!((0.0..=1.0).contains(&chance), "`permute` is a probability, not {chance}");
        if seed.fraction() < chance {
            let order = dense.order.get_or_insert_with(|| (0..shape.len()).collect());
            order.shuffle(&mut seed.random());
        }
        dense.broadcast = self.option(scope, Key::Broadcast)?;
        dense.offset = self.option(scope, Key::Offset)?.unwrap_or(0);
        dense.nonzeros = self.option(scope, Key::Nonzeros)?;
        Ok(dense)
    }

    fn sparse(&self, scope: &Scope<'_>, shape: &[usize]) -> Result<Sparse> {
        let values = self.values(scope)?;
        let mut sparse = Sparse::new(shape).values(values).pattern(self.pattern(scope)?);
        macro_rules! apply {
            ($($key:ident => $method:ident),+) => {$(
                if let Some(value) = self.option(scope, Key::$key)? {
                    sparse = sparse.$method(value);
                }
            )+};
        }
        apply!(Density => density, Nnz => nnz, Nse => nse, SparseDim => sparse_dim);
        apply!(Layout => layout, Coalesced => coalesced);
        let ends = [self.option(scope, Key::NBatch)?, self.option(scope, Key::NDense)?];
        if ends != [None; 2] {
            let [n_batch, n_dense]: [usize; 2] = ends.map(Option::unwrap_or_default);
            let n_sparse = shape.len().saturating_sub(n_batch.saturating_add(n_dense));
            sparse = sparse.layout(Layout::new(n_batch, n_sparse, n_dense));
        }
        Ok(if self.option(scope, Key::Raw)? == Some(true) { sparse.raw() } else { sparse })
    }

    fn pattern(&self, scope: &Scope<'_>) -> Result<Pattern> {
        match &self.pattern {
            None => Ok(Pattern::Uniform),
            Some(PatternExpr::Spelled(text)) => scope.get(text),
            Some(PatternExpr::Banded(width)) => scope.get(width).map(Pattern::Banded),
            Some(PatternExpr::Block(size)) => scope.get(size).map(Pattern::Block),
            Some(PatternExpr::PowerLaw(exponent)) => scope.get(exponent).map(Pattern::PowerLaw),
        }
    }

    fn values(&self, scope: &Scope<'_>) -> Result<Values> {
        let scalar = |expr| match scope.eval(expr)? {
            Value::Int(value) => Ok(Scalar::Int(value)),
            Value::Bool(value) => Ok(Scalar::Int(value.into())),
            other => f64::from_value(&other).map(Scalar::Real).context("`values`"),
        };
        use ValuesExpr::{Constant, Normal, Range, RangeInclusive, Rust, Zipf};
        Ok(match &self.values {
            None => Values::default(),
            Some(Constant(value)) => Values::constant_scalar(scalar(value)?),
            Some(Range(low, high)) => Values::uniform(scalar(low)?, scalar(high)?, false),
            Some(RangeInclusive(low, high)) => Values::uniform(scalar(low)?, scalar(high)?, true),
            Some(Normal(mean, std)) => Values::normal(scope.get(mean)?, scope.get(std)?),
            Some(Zipf(count, exponent)) => Values::zipf(scope.get(count)?, scope.get(exponent)?),
            Some(Rust(make)) => make(scope)?,
        })
    }

    /// How many draws the input says that the calls cycle through. One that repeats has 1.
    pub(crate) fn draws(&self, scope: &Scope<'_>) -> Result<Option<usize>> {
        let repeats = self.option(scope, Key::Repeats)? == Some(true);
        self.option(scope, Key::Rotate)?.or(repeats.then_some(1)).map(checked_rotation).transpose()
    }

    pub(crate) fn has_limits(&self) -> bool {
        self.options.iter().any(|(key, _)| LIMITS.contains(key))
    }

    /// Fails if the description breaks one of the [`LIMITS`].
    pub(crate) fn check_limits(
        &self,
        scope: &Scope<'_>,
        description: &Description,
        dtype: Option<DType>,
    ) -> Result<()> {
        let bytes = description.bytes(dtype)?;
        for key in LIMITS {
            let Some(limit) = self.option::<u64>(scope, key)?.map(u128::from) else { continue };
            let is_kept = match key {
                Key::MinElements => description.elements() >= limit,
                Key::MaxElements => description.elements() <= limit,
                _ => bytes <= limit,
            };
            ensure!(is_kept, "{key} = {limit}");
        }
        Ok(())
    }
}
