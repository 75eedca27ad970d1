//! Describing a case's arguments, and building them in any variation.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use opbench_kernels::DType;

use super::cache::{ArgumentCache, BuiltArgument, CacheKey};
use super::custody::Suspect;
use crate::base::{Attempt, Cause, Context, Result, Seed, ensure, readable_size, sort_by_key};
use crate::input::{
    BuildLog, Conversion, Description, Form, Packing, Passing, Placement, Sharing, Source, Span,
    Variation, Writable, checked_rotation,
};
use crate::measure::{Cores, wall_clock};
use crate::params::{Config, Expr, KnownInput, Scope};
use crate::plan::{Case, CaseInfo, Draw, Feed, Options};
use crate::protocol::{Note, Observation};
use crate::registry::Role;
use crate::tensor::{Part, TensorInfo};

pub(crate) struct ArgumentBuilder {
    pub(crate) case: Case,
    /// The config with the values of any tuned axes, for a type of the user's to read.
    params: Config,
    config_hash: u64,
    pub(crate) args: Vec<DescribedArgument>,
    /// The positions of the arguments, in the order in which the op describes them.
    order: Vec<usize>,
    /// How many sets of inputs the calls cycle through.
    pub(crate) rotate: usize,
    /// Each argument's properties, which are known once it has been built.
    pub(super) infos: OnceCell<Vec<Option<TensorInfo>>>,
    /// Known after the first call.
    pub(super) returned_bytes: OnceCell<u64>,
    /// The element type of each tensor of the answer. Known after the first call.
    pub(crate) answer_types: OnceCell<Vec<DType>>,
    /// The argument that each leading tensor of the answer is. Known after the first call.
    pub(crate) answer_names: OnceCell<Vec<&'static str>>,
    pub(crate) memory: Cell<MemoryUse>,
    /// What one more set of arguments costs beyond building them, as for its set-up.
    pub(crate) set_ns: Cell<f64>,
    /// Those that its calls use, once that has been needed.
    pub(super) cores: OnceCell<Cores>,
    /// With the declared `flops` and `bytes`.
    pub(crate) declared: CaseInfo,
    /// On the files that it reads.
    notes: Vec<Note>,
    pub(crate) suspect: Rc<Suspect>,
    pub(super) options: Options,
    /// Shared with its rivals.
    pub(super) cache: Rc<ArgumentCache>,
}

/// What has been seen of the memory of a function's arguments.
#[derive(Clone, Copy, Default)]
pub(crate) struct MemoryUse {
    pub(crate) is_watched_on_host: bool,
    pub(crate) is_watched_on_gpu: bool,
    /// The highest rank of an argument that can have strides.
    pub(crate) view_rank: usize,
    /// Whether a call has put another buffer into a mutable argument.
    pub(crate) replaces_buffers: bool,
}

pub(crate) struct DescribedArgument {
    /// Among the function's tensors. A parameter has none.
    position: Option<usize>,
    pub(crate) name: &'static str,
    pub(crate) role: &'static Role,
    pub(crate) form: &'static Form,
    pub(crate) description: Description,
    /// Through how many draws its attribute has the calls cycle.
    pub(crate) draws: Option<usize>,
    /// How long its quickest build has taken.
    pub(crate) build_ns: Cell<f64>,
    /// Whether it has turned out to have strides.
    pub(crate) has_strides: Cell<bool>,
}

impl DescribedArgument {
    /// What it is in the call with this number. A file has no other values, but each layer gets a copy.
    pub(super) fn draw(&self, feed: &Feed, call: usize) -> Draw {
        let draw = feed.draw(self.name, call);
        match self.description {
            Description::File(_) if feed.is_weight(self.name) => {
                Draw { values: 0, copy: draw.values }
            }
            Description::File(_) => Draw::default(),
            _ => draw,
        }
    }

    /// How it is read, if it is a part of the answer.
    pub(crate) fn as_answer(&self) -> Option<Writable> {
        self.form.writable.filter(|_| !self.role.is_scratch())
    }

    pub(crate) fn is_in_place(&self) -> bool {
        self.role.is_input() && self.form.writable.is_some()
    }
}

impl ArgumentBuilder {
    /// Builds nothing but the inputs from files, whose shapes later arguments may need.
    pub(crate) fn new(case: &Case, options: &Options, cache: Rc<ArgumentCache>) -> Attempt<Self> {
        let function = case.function;
        let rotate = function.rotate.map_or(Ok(1), |expr| Scope::of(&case.config).get(&expr));
        let rotate = checked_rotation(rotate.context("`rotate`")?)?;
        let mut builder = Self {
            case: case.clone(),
            params: case.params(),
            config_hash: Seed(0).with_text(&case.config.key(&[])).0,
            args: Vec::new(),
            order: Vec::new(),
            rotate,
            infos: OnceCell::new(),
            returned_bytes: OnceCell::new(),
            answer_types: OnceCell::new(),
            answer_names: OnceCell::new(),
            memory: Cell::default(),
            set_ns: Cell::default(),
            cores: OnceCell::new(),
            declared: CaseInfo { cache: options.cache, ..case.info() },
            notes: Vec::new(),
            suspect: Suspect::new(case.contender),
            options: options.clone(),
            cache,
        };
        let mut known = Vec::new();
        let mut described = Vec::new();
        for (arg, at) in function.in_described_order() {
            let description = case.describe(arg, &known);
            known.extend(description.as_ref().ok().and_then(|it| it.known_as(arg.name)));
            let Some(at) = at else { continue };
            let tensors = function.args[..at].iter().filter(|arg| arg.role.is_tensor()).count();
            let arg = DescribedArgument {
                position: arg.role.is_tensor().then_some(tensors),
                name: arg.name,
                role: &arg.role,
                form: &case.variant.forms[at],
                description: description?,
                draws: arg.declared_draws(&Scope { config: &case.config, inputs: &known })?,
                build_ns: Cell::new(f64::INFINITY),
                has_strides: Cell::default(),
            };
            if let Description::File(_) = arg.description {
                let built = builder.argument(&arg, Draw::default(), false, Variation::TIMED)?;
                builder.notes.extend(built.notes.into_iter().map(Note::File));
                let info = built.info.unwrap_or_default();
                let nnz = info.sparse.map(|sparse| sparse.nnz);
                known.push(KnownInput { name: arg.name, shape: info.shape.into(), nnz });
            }
            described.push((at, arg));
        }
        builder.order = described.iter().map(|(at, _)| *at).collect();
        sort_by_key(&mut described, |(at, _)| *at);
        builder.args = described.into_iter().map(|(_, arg)| arg).collect();
        let scope = Scope { config: &case.config, inputs: &known };
        let amount = |expr: Option<Expr>| expr.map(|expr| scope.get::<f64>(&expr)).transpose();
        builder.declared.flops = amount(function.flops).context("`flops`")?;
        builder.declared.bytes = amount(function.bytes).context("`bytes`")?.map(|it| it as u64);
        builder.check_memory()?;
        Ok(builder)
    }

    fn check_memory(&self) -> Attempt<()> {
        let mut sizes = Vec::new();
        for DescribedArgument { name, form, description, draws, .. } in &self.args {
            let bytes = description.bytes(form.dtype).context(format_args!("`{name}`"))?;
            sizes.push((bytes.saturating_mul(draws.unwrap_or(self.rotate) as u128), name));
        }
        let total = sizes.iter().fold(0_u128, |total, (bytes, _)| total.saturating_add(*bytes));
        let (limit, checking) = (self.options.max_memory.into(), self.bytes_for_checking()?);
        let is_over = total.saturating_add(checking) > limit;
        let Some((largest, name)) = sizes.into_iter().max().filter(|_| is_over) else {
            return Ok(());
        };
        let [total, largest, checking, limit] =
            [total, largest, checking, limit].map(readable_size);
        Err(Cause::TooLarge.with(format!(
            "the arguments need {total} (`{name}` takes {largest}) and checking {checking} more, and the memory limit is {limit}; see --max-memory"
        )))
    }

    /// A copy of each argument, and a reference's inputs and result in `f64`.
    fn bytes_for_checking(&self) -> Result<u128> {
        let has_reference = !self.case.function.references.is_empty();
        self.args.iter().try_fold(
            0_u128,
            |sum, DescribedArgument { form, description, role, .. }| {
                let wide = if has_reference && !role.is_scratch() {
                    description.bytes(Some(DType::F64))?
                } else {
                    0
                };
                Ok(sum.saturating_add(description.bytes(form.dtype)?).saturating_add(wide))
            },
        )
    }

    /// In the op's order, which is that of a reference's arguments.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &DescribedArgument> {
        self.order.iter().map(|&at| &self.args[at]).filter(|arg| arg.role.is_input())
    }

    /// That of the tensor at this position of the answer. Known after the first call.
    pub(crate) fn packing_of_output(&self, index: usize) -> Option<Packing> {
        let name = self.answer_names.get()?.get(index)?;
        self.args.iter().find(|arg| arg.name == *name)?.form.packing
    }

    pub(crate) fn has_outs(&self) -> bool {
        self.args.iter().any(|arg| arg.role.is_out())
    }

    pub(crate) fn works_in_place(&self) -> bool {
        self.args.iter().any(DescribedArgument::is_in_place)
    }

    /// Whether one closure from its set-up serves for many calls.
    pub(super) fn keeps_closures(&self) -> bool {
        self.case.variant.sets_up() && !self.works_in_place()
    }

    /// Fails if the two take an input of one name, but would not get the same values for it.
    pub(crate) fn check_agrees_with(&self, other: &Self) -> Result<()> {
        let rival = other.case.contender;
        for DescribedArgument { name, form, description, draws, .. } in self.inputs() {
            let Some(theirs) = other.inputs().find(|arg| arg.name == *name) else { continue };
            ensure!(
                *description == theirs.description,
                "input `{name}` is described differently than in `{rival}`; rivals must get the same input, so give both the same attribute"
            );
            ensure!(
                draws.zip(theirs.draws).is_none_or(|(ours, theirs)| ours == theirs),
                "input `{name}` has another `rotate` or `repeats` than in `{rival}`"
            );
            if let Some((ours, theirs)) = form.dtype.zip(theirs.form.dtype) {
                ensure!(
                    ours == theirs || Conversion::is_possible(ours, theirs),
                    "input `{name}` is {ours} here and {theirs} in `{rival}`; rivals must get the same input, and only a float type can stand for another"
                );
            }
        }
        ensure!(self.rotate == other.rotate, "`rotate` must be the same as that of `{rival}`");
        Ok(())
    }

    /// Its inputs and outputs.
    pub(crate) fn tensors(&self) -> impl Iterator<Item = (&DescribedArgument, &TensorInfo)> {
        let infos = self.infos.get().map_or(&[][..], Vec::as_slice);
        let all = self.args.iter().zip(infos).filter(|(arg, _)| !arg.role.is_scratch());
        all.filter_map(|(arg, info)| Some((arg, info.as_ref()?)))
    }

    /// The type in which an input's values are drawn. For a type of the user's, only a build shows that.
    pub(crate) fn drawn_type(&self, name: &str) -> Option<DType> {
        let built = self.tensors().find(|(arg, _)| arg.name == name);
        let built =
            built.and_then(|(_, info)| DType::ALL.iter().find(|it| it.name() == info.dtype));
        built.copied().or_else(|| self.inputs().find(|arg| arg.name == name)?.form.dtype)
    }

    /// The size of the arguments and the result. An in-place input is read and written, so it counts twice.
    pub(crate) fn bytes(&self) -> u64 {
        let sizes = self.tensors().map(|(_, info)| info.bytes * if info.in_place { 2 } else { 1 });
        sizes.sum::<u64>() + self.returned_bytes.get().unwrap_or(&0)
    }

    /// With all that is known so far of its arguments.
    pub(crate) fn info(&self) -> CaseInfo {
        let mut case = self.declared.clone();
        for (arg, info) in self.tensors() {
            let list = if arg.role.is_out() { &mut case.outputs } else { &mut case.inputs };
            list.insert(arg.name.to_owned(), info.clone());
        }
        CaseInfo { bytes: case.bytes.or(Some(self.bytes())), ..case }
    }

    /// What has been seen of the case before its first call.
    pub(crate) fn first_observation(&self) -> Observation {
        Observation { notes: self.notes.clone(), ..Observation::of(self.declared.clone()) }
    }

    pub(super) fn source<'a>(
        &'a self,
        arg: &'a DescribedArgument,
        values: usize,
        variation: Variation<'a>,
        log: &'a RefCell<BuildLog>,
    ) -> Source<'a> {
        let Case { function, config, .. } = &self.case;
        let seed = Seed(self.options.seed).with_text(function.op);
        let asked = variation.conversions.filter(|all| all.iter().any(|it| it.input == arg.name));
        Source {
            name: arg.name,
            description: &arg.description,
            config: &self.params,
            seed: seed.with_text(&config.key(&["device"])).with_text(arg.name).with(values as u64),
            is_out: arg.role.is_poisoned(),
            variation: Variation {
                conversions: asked.or(Some(&self.case.conversions)),
                ..variation
            },
            drawn_as: None,
            most_bytes: self.options.max_memory.into(),
            log,
            position: arg.position,
            passing: arg.position.map(|position| Passing {
                position,
                is_mutable: arg.form.writable.is_some(),
                may_be_window: arg.form.is_built_in
                    && (arg.form.writable.is_none() || variation.has_mutable_windows),
            }),
        }
    }

    /// An argument from the cache, or a new one. If it `is_mutable`, calls may change it.
    pub(super) fn argument(
        &self,
        arg: &DescribedArgument,
        draw: Draw,
        is_mutable: bool,
        variation: Variation<'_>,
    ) -> Result<BuiltArgument> {
        let is_file = matches!(arg.description, Description::File(_));
        let build = || self.build(arg, draw.values, is_mutable, variation);
        // The cache keeps a file from one variation to the next, so it must hold the file as it is.
        let is_changed = variation.rewrite.is_some() || variation.placement != Placement::Plain;
        let name = self.case.contender;
        let owner = match variation.sharing {
            _ if is_file && is_changed => return build(),
            Sharing::Nobody => return build(),
            Sharing::Rivals if !arg.role.is_scratch() => None,
            Sharing::Itself | Sharing::Rivals => Some(name),
        };
        // In a replay, the configs of an op share a layer's weights. A type of the user's may depend on the config.
        let is_weight = arg.form.is_built_in && draw.values > 0 && !is_mutable;
        let config = (!is_weight).then_some(self.config_hash);
        let key = CacheKey {
            owner,
            config,
            name: arg.name,
            storage: (arg.form.storage)(),
            packing: arg.form.packing.map(|it| it.identity()),
            draw,
            is_mutable,
            is_changed,
        };
        self.cache.get(key, name, &arg.description, &build).inspect(|built| self.notice(arg, built))
    }

    fn build(
        &self,
        arg: &DescribedArgument,
        values: usize,
        is_mutable: bool,
        variation: Variation<'_>,
    ) -> Result<BuiltArgument> {
        let log = RefCell::default();
        let mut source = self.source(arg, values, variation, &log);
        source.passing.iter_mut().for_each(|passing| passing.is_mutable = is_mutable);
        let start = wall_clock();
        let value = (arg.form.build)(&source).context(format_args!("`{}`", arg.name))?;
        let build_ns = wall_clock() - start;
        let value: Rc<dyn Any> =
            if is_mutable { Rc::new(RefCell::new(value)) } else { Rc::from(value) };
        let BuildLog { infos, spans, view_rank, notes, .. } = log.into_inner();
        let watched =
            |span: Span| if arg.form.is_built_in { Some(span) } else { span.margins_only() };
        let built = BuiltArgument {
            value,
            info: summed_up(arg, &infos),
            spans: spans.into_iter().filter_map(watched).collect(),
            is_built_in: arg.form.is_built_in,
            custody: Rc::default(),
            changes: Rc::default(),
            build_ns,
            view_rank,
            notes,
        };
        self.notice(arg, &built);
        Ok(built)
    }

    /// Frees the arguments that a variant does not share, as hundreds of copies may not fit in memory.
    pub(crate) fn free_its_own(&self) {
        if self.case.is_tuned() {
            self.cache.free(self.case.contender);
        }
    }

    fn notice(&self, arg: &DescribedArgument, built: &BuiltArgument) {
        arg.build_ns.set(arg.build_ns.get().min(built.build_ns));
        arg.has_strides.set(built.view_rank > 0);
        let mut memory = self.memory.get();
        memory.is_watched_on_host |= built.spans.iter().any(|span| !span.on_gpu);
        memory.is_watched_on_gpu |= built.spans.iter().any(|span| span.on_gpu);
        memory.view_rank = memory.view_rank.max(built.view_rank);
        self.memory.set(memory);
    }

    /// How many of its arguments are tensors.
    pub(crate) fn tensor_count(&self) -> usize {
        self.args.iter().filter(|arg| arg.position.is_some()).count()
    }

    /// Names each argument whose layout this variation changes, with the keys that would declare it so.
    pub(crate) fn changed_layouts(&self, variation: Variation<'_>) -> Vec<(&'static str, String)> {
        let describe = |arg: &DescribedArgument| {
            let log = RefCell::<BuildLog>::default();
            (arg.form.build)(&self.source(arg, 0, variation, &log)).ok()?;
            let layouts = log.into_inner().layouts;
            (!layouts.is_empty()).then(|| (arg.name, layouts.join(" and at ")))
        };
        self.args.iter().filter(|arg| arg.position.is_some()).filter_map(describe).collect()
    }

    /// Copies of the tensors of one argument.
    pub(crate) fn parts(&self, arg: &DescribedArgument, variation: Variation) -> Result<Vec<Part>> {
        Ok(self.parts_and_info(arg, 0, variation, false)?.0)
    }

    pub(super) fn parts_and_info(
        &self,
        arg: &DescribedArgument,
        values: usize,
        variation: Variation<'_>,
        wants_blocks: bool,
    ) -> Result<(Vec<Part>, Option<TensorInfo>)> {
        let log =
            RefCell::new(BuildLog { parts: Some(Vec::new()), wants_blocks, ..BuildLog::default() });
        let source = self.source(arg, values, variation, &log);
        (arg.form.build)(&source).context(format_args!("`{}`", arg.name))?;
        let BuildLog { parts, infos, .. } = log.into_inner();
        Ok((parts.unwrap_or_default(), summed_up(arg, &infos)))
    }
}

/// An argument's properties, from those of its tensors.
fn summed_up(arg: &DescribedArgument, infos: &[TensorInfo]) -> Option<TensorInfo> {
    Some(TensorInfo {
        bytes: infos.iter().map(|info| info.bytes).sum(),
        count: matches!(arg.description, Description::List(_)).then_some(infos.len()),
        in_place: arg.is_in_place(),
        ..infos.first()?.clone()
    })
}
