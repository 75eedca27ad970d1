//! The last builds of a bench target that timed something, and which of them is the quickest at each case.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;

use indexmap::IndexMap;
use opbench_runtime::plan::CaseKey;
use serde::{Deserialize, Serialize};

use super::record::Record;
use crate::base::{Lock, Result, disk, ensure};
use crate::program::{Executable, are_unchanged, loaded_libraries, write_program};

/// The two newest programs are always kept. The others go when they exceed either of these.
const MOST_PROGRAMS: usize = 8;
const MOST_BYTES: u64 = 1 << 30;

pub(crate) struct History {
    folder: PathBuf,
}

#[derive(Default, Serialize, Deserialize)]
struct Ledger {
    /// The newest comes last.
    builds: Vec<Build>,
    /// By the key of a function: the best build's number, and its contender.
    best: IndexMap<CaseKey, (u64, String)>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Build {
    /// Names its folder.
    number: u64,
    /// How many builds had run when it last did.
    turn: u64,
    /// The size and the time of the file that it was copied from.
    version: (u64, i64, i64),
    /// The user's shared libraries, and their versions.
    libraries: IndexMap<String, String>,
}

/// What this build can be compared with.
pub(crate) struct Earlier {
    /// By how many builds ago they ran. The last is among them, and this one is not.
    pub(crate) programs: HashMap<u64, Executable>,
    /// By the key of a function: how many builds ago its best ran, and its contender there.
    pub(crate) best: HashMap<CaseKey, (u64, String)>,
}

impl History {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// `None` if no other build has run.
    pub(crate) fn before(&self, ours: &Executable) -> Result<Option<Earlier>> {
        let _lock = Lock::take(&self.folder)?;
        let mut ledger = self.read();
        self.advance(&mut ledger, ours);
        let [others @ .., last, this] = &ledger.builds[..] else { return Ok(None) };
        let has_its_libraries = |build: &&Build| are_unchanged(&build.libraries);
        ensure!(
            has_its_libraries(&last),
            "a shared library of the last build has changed since, so it cannot run as it did"
        );
        let age =
            |build: &Build| if build.number == last.number { 1 } else { this.turn - build.turn };
        let is_best =
            |build: &&Build| ledger.best.values().any(|(number, _)| *number == build.number);
        let open =
            |build: &Build| Executable::open(&self.path_of(build)).map(|it| (age(build), it));
        let programs = others
            .iter()
            .filter(is_best)
            .filter(has_its_libraries)
            .flat_map(open)
            .chain([open(last)?])
            .collect();
        let best = ledger.best.iter().filter_map(|(key, (number, contender))| {
            let build = ledger.builds.iter().find(|it| it.number == *number)?;
            Some((key.clone(), (age(build), contender.clone())))
        });
        Ok(Some(Earlier { programs, best: best.collect() }))
    }

    /// Adds a build that has timed these cases.
    pub(crate) fn add(&self, ours: &Executable, cases: &[Record]) -> Result<()> {
        let _lock = Lock::take(&self.folder)?;
        let mut ledger = self.read();
        let this = self.advance(&mut ledger, ours);
        if !self.is_whole(&this) {
            let _ = fs::remove_file(self.path_of(&this));
            write_program(&self.path_of(&this), &ours.bytes()?)?;
        }
        for case in cases
            .iter()
            .filter(|it| it.sound_time().is_some() && it.stands_for_its_function() && !it.peer)
        {
            let key = case.id.of_function();
            let Some(best) = &case.best_so_far else {
                ledger.best.entry(key).or_insert((this.number, case.contender.clone()));
                continue;
            };
            let build = match best.builds_ago {
                ago @ 0..=1 => ledger.builds.iter().nth_back(ago as usize),
                ago => ledger.builds.iter().find(|it| it.turn + ago == this.turn),
            };
            ledger.best.extend(build.map(|it| (key, (it.number, best.contender.clone()))));
        }
        self.trim(&mut ledger);
        disk::write_atomic(
            &self.folder.join("builds.json"),
            serde_json::to_vec(&ledger).expect("it is plain data"),
        )
    }

    /// A ledger that is missing or damaged starts anew, since it holds nothing that a user has asked to keep.
    fn read(&self) -> Ledger {
        let text = fs::read(self.folder.join("builds.json")).unwrap_or_default();
        let mut ledger: Ledger = serde_json::from_slice(&text).unwrap_or_default();
        ledger.builds.retain(|it| self.is_whole(it));
        let Ledger { builds, best } = &mut ledger;
        best.retain(|_, (number, _)| builds.iter().any(|it| it.number == *number));
        ledger
    }

    fn path_of(&self, build: &Build) -> PathBuf {
        self.folder.join(build.number.to_string()).join("program")
    }

    fn is_whole(&self, build: &Build) -> bool {
        self.path_of(build).metadata().is_ok_and(|it| it.len() == build.version.0)
    }

    /// Makes our build the newest, and returns it. One that has run before keeps its number.
    fn advance(&self, ledger: &mut Ledger, ours: &Executable) -> Build {
        let libraries = loaded_libraries();
        let version = ours.version();
        let has_our_bytes = |it: &Build| {
            fs::read(self.path_of(it)).is_ok_and(|theirs| ours.bytes().is_ok_and(|it| it == theirs))
        };
        let is_ours = |it: &Build| {
            it.libraries == libraries
                && it.version.0 == version.0
                && (it.version == version || has_our_bytes(it))
        };
        let latest_turn = ledger.builds.last().map_or(0, |it| it.turn);
        let known = ledger.builds.iter().rposition(is_ours).map(|at| ledger.builds.remove(at));
        let turn = latest_turn + u64::from(known.as_ref().is_none_or(|it| it.turn != latest_turn));
        let this = Build { number: known.map_or(turn, |it| it.number), turn, version, libraries };
        ledger.builds.push(this.clone());
        this
    }

    fn trim(&self, Ledger { builds, best }: &mut Ledger) {
        let mut kept: Vec<Build> = Vec::new();
        for build in builds.drain(..).rev() {
            let bytes = kept.iter().chain([&build]).map(|it| it.version.0).sum::<u64>();
            let is_best = best.values().any(|(number, _)| *number == build.number);
            if kept.len() < 2 || (is_best && kept.len() < MOST_PROGRAMS && bytes <= MOST_BYTES) {
                kept.push(build);
            }
        }
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let number = entry.file_name().to_string_lossy().parse::<u64>();
            if number.is_ok_and(|number| kept.iter().all(|it| it.number != number)) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
        builds.extend(kept.into_iter().rev());
    }
}

#[cfg(test)]
mod tests {
    use super::super::examples::case;
    use super::super::record::Best;
    use super::*;
    use crate::base::sorted;

    struct Workbench(tempfile::TempDir, History);

    impl Workbench {
        fn new() -> Self {
            let dir = tempfile::tempdir().unwrap();
            let history = History::new(dir.path().join("builds"));
            Self(dir, history)
        }

        /// The programs that it could be compared with, each as its age and its code.
        fn run(&self, code: &str, cases: &[Record]) -> Vec<String> {
            let path = self.0.path().join(code);
            fs::write(&path, code).unwrap();
            let ours = Executable::open(&path).unwrap();
            let programs = self.1.before(&ours).unwrap().into_iter().flat_map(|it| it.programs);
            let found = sorted(
                programs.map(|(age, it)| format!("{age} {}", fs::read_to_string(it.path).unwrap())),
            );
            self.1.add(&ours, cases).unwrap();
            found
        }
    }

    #[test]
    fn the_last_build_is_the_last_that_differs() {
        let target = Workbench::new();
        assert!(target.run("a", &[]).is_empty() && target.run("a", &[]).is_empty());
        assert_eq!([target.run("bb", &[]), target.run("bb", &[])], [["1 a"]; 2]);
        assert_eq!([target.run("a", &[]), target.run("ccc", &[])], [["1 bb"], ["1 a"]]);
    }

    #[test]
    fn a_build_stays_while_it_is_the_best_at_some_case() {
        let (target, timed) = (Workbench::new(), [case("op/f/n=1", 9.0)]);
        for code in ["a", "bb", "ccc"] {
            target.run(code, &timed);
        }
        let best = Best { builds_ago: 0, contender: "f".into(), ratio: None };
        assert_eq!(
            target.run("dddd", &[Record { best_so_far: Some(best), ..timed[0].clone() }]),
            ["1 ccc", "3 a"]
        );
        assert_eq!(target.run("eeeee", &timed), ["1 dddd"]);
    }

    #[test]
    fn no_more_than_the_stated_number_is_kept() {
        let target = Workbench::new();
        for n in 1..20 {
            target.run(&"x".repeat(n), &[case(&format!("op/f/n={n}"), 9.0)]);
        }
        let entries = fs::read_dir(&target.1.folder).unwrap().flatten();
        let programs = entries.filter(|it| it.path().is_dir() && it.file_name() != ".claims");
        assert_eq!(programs.count(), MOST_PROGRAMS);
    }
}
