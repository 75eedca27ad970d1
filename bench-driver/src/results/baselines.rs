//! A bench target's stored baselines, and the programs that timed their cases.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::PathBuf;

use super::json::{Results, check_replaceable};
use super::merge::in_groups;
use super::migrate::load;
use super::record::Record;
use super::saved::{KeptProgram, Saved};
use crate::base::{Context, Lock, Result, Seed, bail, ensure, sorted};
use crate::program::{Executable, loaded_libraries, write_program};

pub(crate) struct Baselines {
    folder: PathBuf,
    target: String,
}

impl Baselines {
    pub(super) fn new(folder: PathBuf, target: &str) -> Self {
        Self { folder, target: target.to_owned() }
    }

    /// Each of its cases has `saved`.
    pub(crate) fn load(&self, name: &str) -> Result<Results> {
        self.stored(name)?.map_or_else(
            || match self.names().as_slice() {
                [] => bail!(
                    "{} has no baseline `{name}`; save one with `--save-baseline {name}`",
                    self.target
                ),
                names => {
                    bail!("{} has no baseline `{name}`; it has {}", self.target, names.join(", "))
                }
            },
            Ok,
        )
    }

    /// Fails if [`Self::save`] would.
    pub(crate) fn check_name_and_file(&self, name: &str) -> Result<()> {
        let path = self.path(name)?;
        self.stored(name).context("the baseline will not be overwritten")?;
        check_replaceable(&path).and_then(|()| Lock::take(&self.folder).map(drop))
    }

    /// Adds the run to the baseline, with the program that has timed it. Returns false if there was nothing to add.
    /// `chosen` says that flags chose the run's configs.
    pub(crate) fn save(
        &self,
        name: &str,
        results: &Results,
        program: Option<&Executable>,
        chosen: bool,
    ) -> Result<bool> {
        let path = self.path(name)?;
        let _lock = Lock::take(&self.folder)?;
        let old = self.stored(name).context("the baseline will not be overwritten")?;
        if old.is_some() && results.cases.iter().all(|case| case.time_ns.is_none()) {
            return Ok(false);
        }
        let program = program.map(|it| self.keep(it)).transpose()?;
        let saved = |case: &Record| {
            let program = program.clone().filter(|_| !case.peer && case.reason.is_none());
            let saved = case.saved.clone().unwrap_or(Saved {
                program,
                chosen,
                ..results.conditions(case.threads)
            });
            Record {
                saved: Some(saved),
                change: None,
                output_change: None,
                uncompared: None,
                ..case.clone()
            }
        };
        // A waiver accepts that a case is gone.
        let mut cases = old.map(|it| it.cases).unwrap_or_default();
        let dropped = HashSet::<_>::from_iter(
            results.unmeasured().iter().filter(|it| it.is_waived).map(|it| it.id.of_function()),
        );
        cases.retain(|case| {
            !dropped.contains(&case.id.of_function())
                && !dropped.contains(&case.case().of_function())
        });
        let Results { format, seed, target, machine, .. } = results.clone();
        let cases = updated(cases, results.cases.iter().map(saved).collect());
        Results { format, seed, target, machine, cases, ..Results::default() }.write(&path)?;
        self.remove_unneeded_programs();
        Ok(true)
    }

    pub(crate) fn program_path(&self, program: &KeptProgram) -> Result<PathBuf> {
        let is_plain = |it: &str| !it.contains('/') && !it.starts_with('.');
        ensure!(is_plain(&program.hash) && is_plain(&program.name), "its name is damaged");
        Ok(self.folder.join("programs").join(&program.hash).join(&program.name))
    }

    pub(crate) fn path(&self, name: &str) -> Result<PathBuf> {
        ensure!(
            (1..=200).contains(&name.len())
                && !name.starts_with('.')
                && name.chars().all(|c| c.is_alphanumeric() || "-_.+@".contains(c)),
            "{name:?} cannot name a baseline: use up to 200 letters, digits and `-_.+@`, with no dot first"
        );
        Ok(self.folder.join(format!("{name}.json")))
    }

    fn stored(&self, name: &str) -> Result<Option<Results>> {
        let path = self.path(name)?;
        let Some(mut results) = path.exists().then(|| load(&path, &self.target)).transpose()?
        else {
            return Ok(None);
        };
        for at in 0..results.cases.len() {
            let of_header = results.conditions(results.cases[at].threads);
            results.cases[at].saved.get_or_insert(of_header);
        }
        Ok(Some(results))
    }

    fn keep(&self, executable: &Executable) -> Result<KeptProgram> {
        let bytes = executable.bytes()?;
        let program = KeptProgram {
            hash: format!("{:016x}", Seed(0).with_bytes(&bytes).0),
            name: executable.name().to_string_lossy().trim_start_matches('.').to_owned(),
            libraries: loaded_libraries(),
        };
        let path = self.program_path(&program)?;
        // A run that was killed may have left a part of the file.
        if path.metadata().is_ok_and(|it| it.len() == bytes.len() as u64) {
            return Ok(program);
        }
        let _ = fs::remove_file(&path);
        write_program(&path, &bytes).map(|()| program)
    }

    /// If a baseline cannot be read, it may need any of them.
    fn remove_unneeded_programs(&self) {
        let Ok(all) = self.names().iter().map(|name| self.load(name)).collect::<Result<Vec<_>>>()
        else {
            return;
        };
        let saved = all
            .iter()
            .flat_map(|it| &it.cases)
            .filter_map(|case| case.saved.as_ref()?.program.as_ref());
        let needed = HashSet::<_>::from_iter(saved.map(|program| &program.hash[..]));
        for entry in fs::read_dir(self.folder.join("programs")).into_iter().flatten().flatten() {
            if !needed.contains(&*entry.file_name().to_string_lossy()) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }

    fn names(&self) -> Vec<String> {
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let names = files.filter_map(|file| file.file_name().into_string().ok());
        sorted(names.filter_map(|name| Some(name.strip_suffix(".json")?.to_owned())))
    }
}

/// Adds the new cases to the old. A function's new cases replace those that were run alike, unless only those
/// have a time. Its variants go together, since they are ranked among themselves.
fn updated(mut cases: Vec<Record>, new: Vec<Record>) -> Vec<Record> {
    let slot = |case: &Record| {
        let choices = case
            .saved
            .as_ref()
            .map(Saved::choices)
            .map(|(seed, threads, profile)| (seed, threads, profile.to_owned()));
        (case.case().of_function(), case.cache, case.isa.clone(), choices)
    };
    let timed = |all: &[Record]| {
        let mut slots = HashMap::new();
        all.iter().for_each(|case| *slots.entry(slot(case)).or_default() |= case.time_ns.is_some());
        slots
    };
    let [was_timed, is_timed]: [HashMap<_, bool>; 2] = [timed(&cases), timed(&new)];
    let is_replaced = |case: &Record| {
        let slot = slot(case);
        is_timed.get(&slot).is_some_and(|&now| now || was_timed.get(&slot) != Some(&true))
    };
    let places = HashMap::<_, _>::from_iter(cases.iter().map(slot).zip(0..));
    cases.retain(|case| !is_replaced(case));
    cases.extend(new.into_iter().filter(is_replaced));
    crate::base::sort_by_key(&mut cases, |case| {
        places.get(&slot(case)).copied().unwrap_or(usize::MAX)
    });
    in_groups(cases)
}

#[cfg(test)]
mod tests {
    use super::super::examples::{ids, run, time};
    use super::*;
    use crate::base::disk;

    fn baselines() -> (tempfile::TempDir, Baselines) {
        let dir = tempfile::tempdir().unwrap();
        let baselines = Baselines::new(dir.path().join("baselines"), "pkg/ops");
        (dir, baselines)
    }

    #[test]
    fn a_baseline_keeps_what_a_later_run_did_not_time() {
        let (_dir, all) = baselines();
        all.save("main", &run(&["c/a/n=1", "c/a/n=2", "c/a/n=3"]), None, false).unwrap();
        let mut later = run(&["c/a/n=2", "c/a/n=3", "c/b/n=1"]);
        (later.cases[0].time_ns, later.cases[1].time_ns) = (None, time(5.0));
        assert!(all.save("main", &later, None, false).unwrap());
        let saved = all.load("main").unwrap();
        assert_eq!(ids(&saved), ["c/a/n=1", "c/b/n=1", "c/a/n=2", "c/a/n=3"]);
        assert_eq!([saved.cases[2].time_ns, saved.cases[3].time_ns], [time(100.0), time(5.0)]);

        assert!(!all.save("main", &Results { seed: 1, ..run(&[]) }, None, false).unwrap());
        all.save("main", &Results { seed: 1, ..run(&["c/a/n=1"]) }, None, false).unwrap();
        assert_eq!(all.load("main").unwrap().cases.len(), 5);
        assert!(all.load("mian").unwrap_err().to_string().ends_with("it has main"));
    }

    #[test]
    fn a_program_goes_when_no_case_needs_it() {
        let (dir, all) = baselines();
        let save = |name: &str, ids: &[&str], code: &str| {
            let path = dir.path().join(code);
            fs::write(&path, code).unwrap();
            all.save(name, &run(ids), Some(&Executable::open(&path).unwrap()), false).unwrap();
            let folders = fs::read_dir(all.folder.join("programs")).unwrap();
            let files = folders.flat_map(|it| fs::read_dir(it.unwrap().path()).unwrap());
            sorted(files.map(|it| fs::read_to_string(it.unwrap().path()).unwrap()))
        };
        save("other", &["c/a/n=1"], "first");
        save("main", &["c/a/n=1", "c/a/n=2"], "second");
        assert_eq!(save("main", &["c/a/n=2"], "third"), ["first", "second", "third"]);
        assert_eq!(save("main", &["c/a/n=1"], "third"), ["first", "third"]);
    }

    #[test]
    fn a_waived_case_that_is_missing_leaves_the_baseline() {
        let (_dir, all) = baselines();
        let first = run(&["c/a/n=1", "c/gone/n=1", "c/lost/n=1"]);
        all.save("main", &first, None, false).unwrap();
        let missing = first.cases[1..].iter().map(|case| case.id.clone()).collect();
        all.save(
            "main",
            &Results { missing, waived: vec!["c/gone".into()], ..run(&["c/a/n=1"]) },
            None,
            false,
        )
        .unwrap();
        assert_eq!(ids(&all.load("main").unwrap()), ["c/a/n=1", "c/lost/n=1"]);
    }

    #[test]
    fn runs_at_once_lose_no_case() {
        let (_dir, all) = baselines();
        let save = |n| all.save("b", &run(&[&format!("c/a/n={n}")]), None, false).unwrap();
        std::thread::scope(|scope| (0..8).for_each(|n| drop(scope.spawn(move || save(n)))));
        assert_eq!(all.load("b").unwrap().cases.len(), 8);
    }

    #[test]
    fn bad_names_and_damaged_baselines_are_refused() {
        let (_dir, all) = baselines();
        for name in ["", "..", "../up", "a/b", "a\\b", "C:x", "a\0"] {
            assert!(all.check_name_and_file(name).is_err(), "{name}");
            assert!(all.save(name, &run(&[]), None, false).is_err(), "{name}");
        }
        all.check_name_and_file("v1.2").unwrap();
        let path = all.path("v1.2").unwrap();
        for text in ["junk", r#"{"format":1,"seed"#, r#"{"format":9}"#] {
            disk::write_atomic(&path, text).unwrap();
            assert!(all.check_name_and_file("v1.2").is_err());
            assert!(all.save("v1.2", &run(&["c/a/"]), None, false).is_err());
            assert_eq!(fs::read_to_string(&path).unwrap(), text);
        }
    }
}
