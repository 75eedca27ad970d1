//! Keeping other runs out of a folder, also those on other hosts.
//!
//! `flock` is not enough: a cluster's file system may refuse it, or keep it to one host. So a run leaves a *claim*, a
//! file of its own, and has the folder if it then sees no other. A killed run's claim stays. It is known to be dead
//! by `flock` where that can tell, and otherwise because it has stopped changing. No two hosts' clocks are compared.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::{Duration, Instant};

use opbench_runtime::base::{Context, Result};
use tempfile::TempPath;

use super::print::tell;

const HEARTBEAT: Duration = Duration::from_secs(1);
const DEAD_AFTER: Duration = Duration::from_secs(20);
/// A shorter wait is not worth a line.
const NOTABLE_WAIT: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// The folder is ours until this is dropped.
pub(crate) struct Lock {
    claim: TempPath,
    /// Dropping this ends the heartbeat.
    _alive: Sender<()>,
}

/// The claims of one folder, as one run sees them.
struct Claims {
    folder: PathBuf,
    /// Starts the name of each claim from this host.
    host: String,
    /// The content of each claim, and since when it has had that.
    seen: HashMap<PathBuf, (Vec<u8>, Instant)>,
}

impl Lock {
    pub(crate) fn take(folder: &Path) -> Result<Self> {
        Self::wait_for(folder).context(format_args!("cannot lock {}", folder.display()))
    }

    fn wait_for(folder: &Path) -> io::Result<Self> {
        let mut claims = Claims::of(folder)?;
        let (start, mut has_told) = (Instant::now(), false);
        loop {
            if claims.live(None, Instant::now())?.is_none() {
                let lock = claims.add()?;
                if claims.live(Some(&lock.claim), Instant::now())?.is_none() {
                    return Ok(lock);
                }
            }
            if start.elapsed() > NOTABLE_WAIT && !std::mem::replace(&mut has_told, true) {
                tell(format_args!("Waiting for another run to finish with {}", folder.display()));
            }
            // Two runs that have claimed it at once must not do so again.
            let chance = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), 0);
            thread::sleep(LONGEST_PAUSE.mul_f64(chance as f64 / u64::MAX as f64));
        }
    }
}

impl Claims {
    fn of(folder: &Path) -> io::Result<Self> {
        let folder = folder.join(".claims");
        fs::create_dir_all(&folder)?;
        let mut name = [0_u8; 256];
        // SAFETY: the call writes at most this many bytes, so the last stays 0.
        unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len() - 1) };
        let name = std::ffi::CStr::from_bytes_until_nul(&name).unwrap_or_default();
        Ok(Self { folder, host: format!("{}@", name.to_string_lossy()), seen: HashMap::new() })
    }

    fn add(&self) -> io::Result<Lock> {
        // It gets its name once it is locked, or it could be taken for dead.
        let mut builder = tempfile::Builder::new();
        let draft =
            builder.prefix(".").rand_bytes(12).make_in(&self.folder, |it| File::create_new(it))?;
        let _ = draft.as_file().try_lock();
        let name = draft.path().file_name().unwrap_or_default().to_string_lossy();
        let path = std::path::absolute(self.folder.join(format!("{}{name}", self.host)))?;
        let mut file = draft.persist(&path)?;
        let (claim, (alive, ended)) = (TempPath::try_from_path(path)?, mpsc::channel());
        thread::Builder::new().spawn(move || {
            while ended.recv_timeout(HEARTBEAT) == Err(RecvTimeoutError::Timeout) {
                let _ = file.write_all(b".").and_then(|()| file.sync_data());
            }
        })?;
        Ok(Lock { claim, _alive: alive })
    }

    /// Another run's claim, if there is one. Dead ones are removed.
    fn live(&mut self, ours: Option<&Path>, now: Instant) -> io::Result<Option<PathBuf>> {
        let mut live = None;
        for entry in fs::read_dir(&self.folder)? {
            let entry = entry?;
            let (name, path) = (entry.file_name(), entry.path());
            if name.as_encoded_bytes().starts_with(b".")
                || ours.is_some_and(|it| it.ends_with(&name))
            {
                continue;
            }
            if self.is_dead(&path, name.to_string_lossy().starts_with(&self.host), now) {
                let _ = fs::remove_file(&path);
            } else {
                live = Some(path);
            }
        }
        Ok(live)
    }

    fn is_dead(&mut self, claim: &Path, is_local: bool, now: Instant) -> bool {
        match File::open(claim).map(|file| file.try_lock_shared()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return true,
            Ok(Err(TryLockError::WouldBlock)) => return false,
            Ok(Ok(())) if is_local => return true,
            _ => {}
        }
        // Opening it anew shows what another host has written.
        let beats = fs::read(claim).unwrap_or_default();
        let (known, since) = self.seen.entry(claim.to_owned()).or_insert((beats.clone(), now));
        if *known != beats {
            (*known, *since) = (beats, now);
        }
        now - *since > DEAD_AFTER
    }
}

#[cfg(test)]
#[test]
fn a_claim_is_dead_if_its_host_has_let_go_or_it_stops_changing() {
    let dir = tempfile::tempdir().unwrap();
    let (mut claims, start) = (Claims::of(dir.path()).unwrap(), Instant::now());
    let [local, remote] =
        [&claims.host[..], "elsewhere@"].map(|it| claims.folder.join(format!("{it}.1")));
    for claim in [&local, &remote] {
        fs::write(claim, "").unwrap();
    }
    let mut live_after = |seconds| claims.live(None, start + Duration::from_secs(seconds)).unwrap();
    assert!(live_after(0) == Some(remote.clone()) && !local.exists());
    fs::write(&remote, ".").unwrap();
    assert_eq!([live_after(30), live_after(49)], [Some(remote.clone()), Some(remote.clone())]);
    assert!(live_after(51).is_none() && !remote.exists());

    // A run that is suspended has no heartbeat, and keeps the folder.
    let held = Lock::take(dir.path()).unwrap();
    assert!(live_after(60).is_some() && live_after(999).is_some());
    drop(held);
    assert_eq!(live_after(999), None);
}
