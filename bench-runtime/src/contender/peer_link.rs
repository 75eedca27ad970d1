//! A worker's way to one `--peer`, whose process belongs to the run.

use std::cell::Cell;
use std::fs;
use std::path::Path;

use tempfile::TempDir;

use crate::base::{Attempt, Cause, Context};
use crate::protocol::{Courier, Errand, Offer, PeerAddress, Reply, Request};

pub(crate) struct PeerLink {
    pub(crate) address: PeerAddress,
    courier: Courier,
    has_cases: Cell<bool>,
}

impl PeerLink {
    pub(crate) fn new(address: PeerAddress, courier: Courier) -> Self {
        Self { address, courier, has_cases: Cell::new(false) }
    }

    fn run(&self, errand: Errand) -> Attempt<Reply> {
        (self.courier)(self.address.clone(), errand)
    }

    /// Its functions for an op. If it has none or cannot be started, the failure is a skip.
    pub(crate) fn offers(&self, op: &str, device: &str) -> Attempt<Vec<Offer>> {
        let skipped =
            |why: String| Cause::Skip.with(format!("the peer `{}` {why}", self.address.command));
        let greeting = self
            .run(Errand::Offers)
            .map_err(|it| skipped(format!("did not start: {}", it.reason)))?;
        let Reply::Hello { contenders, .. } = greeting else { return Err(greeting.into_failure()) };
        let matching = contenders.into_iter().filter(|it| it.op == op && it.device == device);
        Some(Vec::from_iter(matching))
            .filter(|it| !it.is_empty())
            .ok_or_else(|| skipped(format!("has no `{op}` on {device}")))
    }

    /// A folder for one request's files, which lasts until it is dropped.
    pub(super) fn new_folder(&self) -> Attempt<TempDir> {
        let reply = self.run(Errand::Folder)?;
        let Reply::Folder { path } = reply else { return Err(reply.into_failure()) };
        let folder =
            fs::create_dir_all(&path).and_then(|()| TempDir::with_prefix_in("case-", &path));
        Ok(folder.context(format_args!("a folder for the peer's files in {}", path.display()))?)
    }

    /// Has the peer load the files that `write` makes. If it cannot see them, they are written elsewhere.
    pub(super) fn load(
        &self,
        id: &str,
        fill: u8,
        write: &dyn Fn(&Path) -> Attempt<()>,
    ) -> Attempt<TempDir> {
        self.has_cases.set(true);
        loop {
            let folder = self.new_folder()?;
            write(folder.path())?;
            match self.ask(Request::Load {
                id: id.to_owned(),
                folder: folder.path().into(),
                fill,
            })? {
                Reply::Folder { .. } => {}
                reply => return reply.into_done().map(|()| folder),
            }
        }
    }

    pub(crate) fn ask(&self, request: Request) -> Attempt<Reply> {
        self.run(Errand::Ask(request.into()))
    }

    /// Frees the group's inputs. If that fails, the peer is replaced when it is next needed.
    pub(crate) fn close(&self) {
        if self.has_cases.take() {
            let _ = self.ask(Request::Close {});
        }
    }
}
