use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;

use opbench_kernels::DType;
use opbench_kernels::cuda::Stopwatch;
use tempfile::TempDir;

use super::blame::Blame;
use super::builder::{ArgumentBuilder, DescribedArgument};
use super::folder::write_arguments;
use super::gpu_clock::gpu_notes;
use super::interface::{Answer, Contender, Loaded, Spoil};
use super::peer_feed::write_feed;
use super::peer_link::PeerLink;
use super::usage::{CoreMeter, Usage};
use crate::base::{Attempt, Context, Result, bail, gpu, invalid, skip};
use crate::input::{Edit, Placement, Rewrite, Sharing, Variation};
use crate::measure::Subject;
use crate::params::Device;
use crate::plan::{CaseInfo, Feed, Traffic};
use crate::protocol::{Cue, GpuReadings, Note, Offer, Reply, Request, SampleTime};
use crate::tensor::{Data, Part, is_narrow, read_tensor};

/// The file in a CUDA case's folder that has the kernels of our stopwatch.
const STOPWATCH_FILE: &str = "stopwatch.cubin";

/// One function of a peer, on the inputs of one of our cases.
pub(crate) struct PeerContender<'a> {
    link: &'a PeerLink,
    case: CaseInfo,
    builder: Rc<ArgumentBuilder>,
    blame: Blame,
    takes_blocks: bool,
    /// False once a check has had it load other data.
    holds_timed_data: Cell<bool>,
    /// How many feeds it has been sent, and how many of them it has lost by loading its case again.
    feeds: Cell<usize>,
    lost_feeds: Cell<usize>,
}

impl<'a> PeerContender<'a> {
    pub(crate) fn new(
        link: &'a PeerLink,
        offer: &Offer,
        builder: Rc<ArgumentBuilder>,
        blame: Blame,
    ) -> Self {
        let case = builder.declared.clone().of_peer(&offer.name);
        Self {
            link,
            case,
            builder,
            blame,
            takes_blocks: offer.packed,
            holds_timed_data: Cell::new(false),
            feeds: Cell::new(0),
            lost_feeds: Cell::new(0),
        }
    }

    fn id(&self) -> String {
        self.case.id.to_string()
    }

    fn is_on_gpu(&self) -> bool {
        self.builder.case.device == Device::Cuda
    }

    fn write(
        &self,
        folder: &Path,
        variation: Variation<'_>,
        is_wanted: &dyn Fn(&DescribedArgument) -> bool,
    ) -> Attempt<()> {
        let mut case = self.info().of_peer(&self.case.contender);
        // A peer opens the card itself.
        if self.is_on_gpu() && gpu::ordinal() > 0 {
            case.device = format!("cuda:{}", gpu::ordinal());
        }
        self.blame.step(|| {
            write_arguments(folder, &case, &self.builder, variation, self.takes_blocks, is_wanted)
        })
    }

    /// Hands the peer the inputs and the poisoned outputs.
    fn send(&self, variation: Variation<'_>) -> Attempt<TempDir> {
        let is_reversed = matches!(variation.placement, Placement::Reversed(_))
            || self.builder.tensors().any(|(_, info)| !info.reversed.is_empty());
        if is_reversed {
            return Err(skip("a peer takes no negative `steps`").into());
        }
        self.holds_timed_data.set(false);
        self.lost_feeds.set(self.feeds.get());
        let fill = variation.placement.input_fill();
        self.link.load(&self.id(), fill, &|folder| self.write_case(folder, variation))
    }

    fn write_case(&self, folder: &Path, variation: Variation<'_>) -> Attempt<()> {
        self.write(folder, variation, &|arg| arg.role.is_input() || arg.role.is_out())?;
        if self.is_on_gpu() {
            let kernels = Stopwatch::kernels(gpu::get()?)?;
            std::fs::write(folder.join(STOPWATCH_FILE), kernels).context(STOPWATCH_FILE)?;
            gpu::release_memory();
        }
        Ok(())
    }

    fn hold_timed_data(&self) -> Attempt<()> {
        self.blame.start_step();
        if !self.holds_timed_data.get() {
            self.send(Variation::TIMED)?;
            self.holds_timed_data.set(true);
        }
        Ok(())
    }

    /// Returns false if the peer refuses, as the protocol allows.
    fn try_to(&self, request: Request) -> Attempt<bool> {
        self.hold_timed_data()?;
        Ok(matches!(self.link.ask(request)?, Reply::Done {}))
    }

    fn send_feed(&self, feed: &Feed) -> Attempt<Feeding> {
        let (number, folder) = (self.feeds.replace(self.feeds.get() + 1), self.link.new_folder()?);
        let request = self.blame.step(|| {
            write_feed(self.id(), number, feed, &self.builder, folder.path(), self.takes_blocks)
        })?;
        let Some(request) = request else { return Ok(Feeding::Plain) };
        Ok(match self.link.ask(Request::Feed(request))? {
            Reply::Done {} => Feeding::Sent(number),
            refusal => Feeding::Refused(refusal.into_failure().reason),
        })
    }

    fn call(&self, folder: &TempDir) -> Attempt<Answer> {
        let request = Request::Answer { id: self.id(), folder: folder.path().into() };
        let files = match self.link.ask(request)? {
            Reply::Answer { files } => files,
            other => return Err(other.into_failure()),
        };
        let read = |(at, file)| {
            self.unpacked(
                at,
                self.narrowed(at, read_tensor(&folder.path().join(file), None, DType::U64)?),
            )
        };
        Ok(Data(files.iter().enumerate().map(read).collect::<Result<_>>()?).into())
    }

    /// The values of an output that our function packs. A peer that gives values has them rounded alike.
    fn unpacked(&self, index: usize, part: Part) -> Result<Part> {
        let Some(packing) = self.builder.packing_of_output(index) else { return Ok(part) };
        let array = part.into_dense()?;
        if !self.takes_blocks {
            return packing.round(array).map(Part::Dense);
        }
        let name = self.builder.answer_names.get().map(|names| names[index]);
        let shape =
            self.builder.tensors().find(|(arg, _)| Some(arg.name) == name).map(|(_, it)| &it.shape);
        let blocks = shape.and_then(|shape| packing.adopt(&array.bytes, shape));
        blocks
            .ok_or_else(|| invalid!("its output {index} cannot be read as blocks"))?
            .unpacked()
            .map(Part::Dense)
    }

    /// A peer's output, in the type of our function's if that is a narrower float. Files hold `bf16` as
    /// `f32`, and a peer may widen what it has computed. Neither makes it more precise.
    fn narrowed(&self, index: usize, part: Part) -> Part {
        let ours = self.builder.answer_types.get().and_then(|types| types.get(index).copied());
        // If our function has failed, its inputs' type is the best guess.
        let ours = ours.or_else(|| {
            self.builder.args.iter().filter_map(|arg| arg.form.dtype).find(|&it| is_narrow(it))
        });
        let is_narrower = |it: &DType| {
            it.epsilon().zip(part.dtype().epsilon()).is_some_and(|(ours, theirs)| ours > theirs)
        };
        let Some(narrow) =
            ours.filter(is_narrower).filter(|it| it.is_complex() == part.dtype().is_complex())
        else {
            return part;
        };
        // As a reference, a peer that really is more precise must stay so.
        let rounded = part.clone().cast(narrow);
        let is_reference = self.builder.options.reference.as_ref() == Some(&self.case.contender);
        if is_reference && rounded.clone().cast(part.dtype()) != part { part } else { rounded }
    }
}

impl Contender for PeerContender<'_> {
    fn arguments(&self) -> &ArgumentBuilder {
        &self.builder
    }

    fn info(&self) -> CaseInfo {
        let mut case = self.builder.info();
        let tensors = case.inputs.values_mut().chain(case.outputs.values_mut());
        for info in tensors.filter(|it| it.packed.is_some() && !self.takes_blocks) {
            let (packed, unpacked) = (info.bytes, info.clone().unpacked());
            case.bytes = case.bytes.map(|bytes| (bytes + unpacked.bytes).saturating_sub(packed));
            *info = unpacked;
        }
        case
    }

    fn answer(&self, variation: Variation<'_>) -> Attempt<Answer> {
        self.call(&self.send(variation)?)
    }

    fn load(&self, feed: &Feed, _: Sharing) -> Attempt<Box<dyn Loaded + '_>> {
        self.hold_timed_data()?;
        let folder = self.link.new_folder()?;
        let mut loaded = LoadedPeer {
            peer: self,
            feeding: self.send_feed(feed)?,
            feed: feed.clone(),
            folder,
            kept: None,
            edited: None,
            meter: CoreMeter::default(),
            readings: None,
            is_singly: false,
        };
        if self.is_on_gpu() && self.builder.options.times {
            // Its rivals must know how it can be timed before they are.
            loaded.sample(0, 1)?;
        }
        Ok(Box::new(loaded))
    }

    fn blame(&self) -> &Blame {
        &self.blame
    }
}

enum Feeding {
    /// The loaded case is all that it needs.
    Plain,
    /// Under this number.
    Sent(usize),
    Refused(String),
}

struct LoadedPeer<'a> {
    feed: Feed,
    feeding: Feeding,
    peer: &'a PeerContender<'a>,
    folder: TempDir,
    kept: Option<Answer>,
    edited: Option<&'static str>,
    meter: CoreMeter,
    readings: Option<GpuReadings>,
    is_singly: bool,
}

impl LoadedPeer<'_> {
    fn feed_number(&self) -> Option<usize> {
        if let Feeding::Sent(number) = self.feeding { Some(number) } else { None }
    }

    fn refill(&self, input: &str, variation: Variation<'_>) -> Attempt<bool> {
        let files = self.peer.link.new_folder()?;
        self.peer.write(files.path(), variation, &|arg| arg.name == input)?;
        let folder = files.path().into();
        self.peer.try_to(Request::Refill { id: self.peer.id(), folder, input: input.to_owned() })
    }
}

impl Subject for LoadedPeer<'_> {
    fn sample(&mut self, lead_in: u64, calls: u64) -> Attempt<f64> {
        self.peer.hold_timed_data()?;
        if self.feed_number().is_some_and(|it| it < self.peer.lost_feeds.get()) {
            self.feeding = self.peer.send_feed(&self.feed)?;
        }
        let request = Request::Sample {
            id: self.peer.id(),
            lead_in,
            calls,
            core: None,
            singly: self.is_singly,
            feed: self.feed_number(),
        };
        let SampleTime { ns, cpu_ns, gpu, .. } = self.peer.link.ask(request)?.into_time()?;
        self.readings = gpu;
        cpu_ns.into_iter().for_each(|cpu_ns| self.meter.add(cpu_ns, ns));
        Ok(ns)
    }

    fn waits_for_device(&self) -> bool {
        self.readings.is_some_and(|it| it.waits)
    }

    fn time_calls_singly(&mut self) {
        self.is_singly = true;
    }
}

impl Loaded for LoadedPeer<'_> {
    fn notes(&self, median_ns: f64) -> Vec<Note> {
        let mut notes = match self.readings {
            Some(readings) => gpu_notes(readings, self.is_singly, median_ns),
            None => Vec::from_iter(self.peer.is_on_gpu().then_some(Note::PeerHasOwnClock)),
        };
        if let Feeding::Refused(why) = &self.feeding {
            notes.push(Note::PeerRepeats(why.clone()));
        }
        notes
    }

    fn call_in_layer(&mut self, _: usize, _: Traffic) -> Attempt<f64> {
        bail!("this peer cannot be timed in a model")
    }

    fn in_peer(&self) -> Option<(&PeerLink, Cue)> {
        Some((
            self.peer.link,
            Cue {
                id: self.peer.id(),
                feed: self.feed_number()?,
                layer: 0,
                traffic: Default::default(),
            },
        ))
    }

    fn is_fed(&self) -> bool {
        !matches!(self.feeding, Feeding::Refused(_))
    }

    fn gpu_readings(&self) -> Option<GpuReadings> {
        self.readings
    }

    fn call(&mut self) -> Attempt<()> {
        self.kept = None;
        self.peer.hold_timed_data()?;
        self.kept = Some(self.peer.call(&self.folder)?);
        Ok(())
    }

    fn fingerprint(&mut self) -> Attempt<Option<u32>> {
        Ok(self.kept.as_ref().map(Answer::fingerprint))
    }

    fn take_answer(&mut self) -> Attempt<Option<Answer>> {
        Ok(self.kept.take())
    }

    fn forget(&mut self) {
        self.kept = None;
    }

    fn spoil(&mut self, spoil: Spoil) -> Attempt<()> {
        let at = if let Spoil::One(share) = spoil { Some(share) } else { None };
        self.peer.try_to(Request::Spoil { id: self.peer.id(), at }).map(drop)
    }

    fn edit(&mut self, edit: Edit) -> Attempt<bool> {
        let variation = Variation { rewrite: Some(Rewrite::Edit(edit)), ..Variation::TIMED };
        self.edited = self.refill(edit.input, variation)?.then_some(edit.input);
        Ok(self.edited.is_some())
    }

    fn undo_edit(&mut self) -> Attempt<()> {
        if let Some(input) = self.edited.take() {
            self.peer.holds_timed_data.set(self.refill(input, Variation::TIMED)?);
        }
        Ok(())
    }

    fn usage(&mut self) -> Attempt<Usage> {
        Ok(Usage { cores: self.meter.cores(), ..Usage::default() })
    }

    fn set_up_again(&mut self) -> Attempt<bool> {
        self.peer.try_to(Request::SetUp { id: self.peer.id() })
    }
}
