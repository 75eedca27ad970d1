//! A profile, with the files that its addresses lie in. Addresses are those of the process.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::path::PathBuf;
use std::rc::Rc;

use indexmap::IndexMap;
use opbench_runtime::measure::{Launches, Mapping, Profile, Trace};

use super::image::{Image, Slot};
use crate::base::sort_by;
use crate::program::{Flow, Operation};

/// Where a thread with no work spends its time. A pool's other functions may have the user's code inlined.
const WAITING: [&str; 12] = [
    "crossbeam_deque::",
    "crossbeam_epoch::",
    "rayon_core::sleep::",
    "rayon_core::registry::WorkerThread::wait_until",
    "rayon_core::registry::WorkerThread::find_work",
    "rayon_core::registry::WorkerThread::steal",
    "rayon_core::registry::WorkerThread::take_local_job",
    "std::sys::sync::",
    "std::thread::yield_now",
    "std::thread::functions::yield_now",
    "sched_yield",
    "syscall",
];
const TIMED_LOOP: &str = "the benchmark's function";
/// A thread takes part in the work if it has this share of the busiest one's.
const BUSY_SHARE: f64 = 0.25;

#[derive(Default)]
pub(crate) struct Sampled {
    /// The program is the first.
    modules: Vec<(Mapping, Rc<Image>)>,
    timed_loop: u64,
    pub(super) traces: Vec<Trace>,
    /// A case on a GPU has these, and no samples.
    pub(crate) launches: Option<Vec<Launches>>,
    /// Each address's share of the CPU time that was spent on work.
    pub(super) shares: BTreeMap<u64, f64>,
    /// Of all CPU time.
    pub(super) waiting_share: f64,
    pub(super) count: usize,
    pub(super) threads: usize,
    functions: RefCell<HashMap<u64, Rc<Function>>>,
    imports: OnceCell<HashMap<(PathBuf, u64), String>>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Function {
    pub(super) name: String,
    pub(super) has_name: bool,
    /// Empty if it is not known.
    pub(super) addresses: Range<u64>,
}

impl Sampled {
    pub(crate) fn new(profile: Profile, open: &mut dyn FnMut(&str) -> Rc<Image>) -> Self {
        let Profile { modules, timed_loop, samples, traces, launches } = profile;
        let traced = traces.iter().flatten().map(|(address, _)| *address);
        let addresses = Vec::from_iter(samples.iter().map(|it| it.address).chain(traced));
        let is_used = |(at, it): &(usize, Mapping)| {
            *at == 0 || addresses.iter().any(|address| (it.bias..it.end).contains(address))
        };
        let used = modules.into_iter().enumerate().filter(is_used);
        let modules = used.map(|(_, it)| (it.clone(), open(&it.path))).collect();
        let mut sampled = Self { modules, timed_loop, traces, launches, ..Self::default() };
        let (mut threads, mut waiting) = (HashMap::<_, f64>::new(), 0.0);
        for hit in samples {
            if sampled.function_at(hit.address).is_waiting() {
                waiting += f64::from(hit.ns);
            } else {
                *sampled.shares.entry(hit.address).or_default() += f64::from(hit.ns);
                *threads.entry(hit.thread).or_default() += f64::from(hit.ns);
                sampled.count += 1;
            }
        }
        let (total, most) =
            (threads.values().sum::<f64>(), threads.values().fold(0.0, |a, &b| b.max(a)));
        sampled.shares.values_mut().for_each(|it| *it /= total);
        sampled.waiting_share = waiting / (waiting + total).max(1.0);
        sampled.threads = threads.values().filter(|&&it| it >= BUSY_SHARE * most).count();
        sampled
    }

    /// The file, and the address in it.
    pub(super) fn locate(&self, address: u64) -> Option<(&Image, u64)> {
        let holders = self.modules.iter().filter(|(it, _)| (it.bias..it.end).contains(&address));
        holders.max_by_key(|(it, _)| it.bias).map(|(it, image)| (&**image, address - it.bias))
    }

    pub(super) fn program(&self) -> Option<&Image> {
        self.modules.first().map(|(_, image)| &**image)
    }

    pub(super) fn operation_at(&self, address: u64) -> Option<Operation> {
        let (image, address) = self.locate(address).filter(|_| cfg!(target_arch = "x86_64"))?;
        Operation::decode(image.code_at(address))
    }

    pub(super) fn line_at(&self, address: u64) -> Option<String> {
        self.locate(address).and_then(|(image, address)| image.line_at(address))
    }

    pub(super) fn function_at(&self, address: u64) -> Rc<Function> {
        let find = || {
            let Some((image, in_file)) = self.locate(address) else {
                return Function {
                    name: "code in no file".into(),
                    has_name: false,
                    addresses: 0..0,
                };
            };
            let (extent, name) = image.function_at(in_file).unwrap_or_default();
            let imports = || {
                self.imports.get_or_init(|| self.program().map(Image::imports).unwrap_or_default())
            };
            let name = name.or_else(|| imports().get(&(image.path.clone(), extent.start)).cloned());
            let is_timed_loop =
                !extent.is_empty() && extent.start + (address - in_file) == self.timed_loop;
            let name = is_timed_loop.then(|| TIMED_LOOP.to_owned()).or(name);
            let bias = if extent.is_empty() { 0 } else { address - in_file };
            Function {
                has_name: name.is_some(),
                name: name.unwrap_or_else(|| format!("code in {}", image.name())),
                addresses: extent.start + bias..extent.end + bias,
            }
        };
        self.functions.borrow_mut().entry(address).or_insert_with(|| Rc::new(find())).clone()
    }

    /// The name of what the call at this address leads to, if its operand tells.
    pub(super) fn callee_of(&self, address: u64, call: Operation) -> Option<String> {
        let next = address + call.len;
        let target = match (call.flow, call.memory.filter(|it| it.is_relative)) {
            (Flow::Call(Some(distance)), _) => next.wrapping_add_signed(distance),
            (Flow::Call(None), Some(memory)) => {
                let (image, in_file) = self.locate(next)?;
                match image.slots().get(&in_file.wrapping_add_signed(memory.displacement))? {
                    Slot::Own(target) => target + (next - in_file),
                    Slot::Imported(name) => return Some(name.clone()),
                }
            }
            _ => return None,
        };
        Some(self.function_at(target)).filter(|it| it.has_name).map(|it| it.name.clone())
    }

    /// The shares that have one key, added up. The largest comes first.
    pub(super) fn shares_by<K: Hash + Eq>(&self, key: impl Fn(u64) -> Option<K>) -> Vec<(K, f64)> {
        let mut all = IndexMap::<K, f64>::new();
        for (&address, share) in &self.shares {
            key(address).into_iter().for_each(|key| *all.entry(key).or_default() += share);
        }
        let mut all = Vec::from_iter(all);
        sort_by(&mut all, |a, b| b.1.total_cmp(&a.1));
        all
    }

    /// The shared library that has the most time, and its share.
    pub(crate) fn busiest_library(&self) -> Option<(String, f64)> {
        let is_library =
            |it: &&Image| self.program().is_some_and(|program| !std::ptr::eq(*it, program));
        self.shares_by(|it| self.locate(it).map(|it| it.0).filter(is_library).map(Image::name))
            .into_iter()
            .next()
    }

    /// Whether two profiles of one build show the same functions at work. They may lie in two of its copies.
    pub(crate) fn runs_the_code_of(&self, other: &Self) -> bool {
        const FEWEST_SAMPLES: usize = 150;
        const NOTABLE_SHARE: f64 = 0.04;
        let [ours, theirs] = [self, other].map(|sampled| {
            sampled.shares_by(|address| {
                let function = sampled.function_at(address);
                Some((
                    function.name.clone(),
                    sampled.locate(function.addresses.start).map(|it| it.1),
                ))
            })
        });
        let is_within = |some: &[(_, f64)], all: &[(_, f64)]| {
            some.iter()
                .all(|(key, share)| *share < NOTABLE_SHARE || all.iter().any(|(it, _)| it == key))
        };
        self.count.min(other.count) >= FEWEST_SAMPLES
            && is_within(&ours, &theirs)
            && is_within(&theirs, &ours)
    }

    /// A hash of a function's instructions, without the addresses in them.
    pub(super) fn code_hash(&self, function: &Function) -> Option<u64> {
        let (mut address, mut hasher) = (function.addresses.start, DefaultHasher::new());
        while address < function.addresses.end {
            let (operation, (image, in_file)) =
                self.operation_at(address).zip(self.locate(address))?;
            let is_far = operation.len > 4 && operation.flow != Flow::Next;
            match is_far
                || operation.memory.is_some_and(|it| it.is_relative)
                || operation.code == (0, 0x8d)
            {
                true => operation.code.hash(&mut hasher),
                false => image.code_at(in_file)[..operation.len as usize].hash(&mut hasher),
            }
            address += operation.len;
        }
        (!function.addresses.is_empty()).then(|| hasher.finish())
    }
}

impl Function {
    fn is_waiting(&self) -> bool {
        let name = self.name.replace(['<', '>'], "");
        let name = name.trim_start_matches('_');
        WAITING.iter().any(|it| if it.contains("::") { name.starts_with(it) } else { name == *it })
    }

    /// For a sentence.
    pub(super) fn quoted(&self) -> String {
        if self.has_name && self.name != TIMED_LOOP {
            format!("`{}`", self.name)
        } else {
            self.name.clone()
        }
    }
}
