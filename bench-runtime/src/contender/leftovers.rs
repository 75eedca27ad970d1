//! Noticing what a function leaves behind in its process, and undoing what can be undone.

use std::cell::Cell;
use std::sync::mpsc;
use std::time::Duration;

use crate::measure::process::{FloatMode, has_busy_thread, thread_mark, wait_for_idle_threads};
use crate::protocol::Leftover;

const POOL_PATIENCE: Duration = Duration::from_millis(200);

thread_local! {
    /// Once a thread is known to run on, it says nothing of later cases.
    static HAS_CULPRIT: Cell<bool> = const { Cell::new(false) };
}

/// Lets the threads that something else has set running come to rest. They must neither be put down to the next
/// function, nor slow it.
pub(crate) fn let_threads_rest() {
    if !HAS_CULPRIT.get() && !wait_for_idle_threads() {
        HAS_CULPRIT.set(true);
    }
}

#[derive(Default)]
pub(crate) struct Leftovers {
    float_mode: Cell<bool>,
    /// Whether it has changed the mode of the pool's threads.
    pool_float_mode: Cell<bool>,
    /// Whether it has started a thread that is still there, running or asleep.
    pub(super) new_thread: Cell<bool>,
    busy_thread: Cell<bool>,
    has_looked_closely: Cell<bool>,
}

impl Leftovers {
    /// Runs the user's code. This costs a few microseconds, unless that code leaves something.
    pub(super) fn watch<T>(&self, minds_threads: bool, work: impl FnOnce() -> T) -> T {
        let (mode, threads) = (FloatMode::current(), minds_threads.then(thread_mark));
        let result = work();
        self.float_mode.set(mode.restore() | self.float_mode.get());
        if let Some(before) = threads.filter(|&before| thread_mark() > before) {
            self.look_for_busy_thread();
            // A thread that was joined takes a moment to go.
            self.new_thread.set(self.new_thread.get() || thread_mark() > before);
        }
        if self.pool_float_mode.get() {
            self.restore_pool();
        }
        result
    }

    pub(super) fn before_a_call(&self) {
        if !self.has_looked_closely.get() {
            let_threads_rest();
        }
    }

    /// Looks at the threads that were there already. That wakes them, so it is done only after the first call.
    pub(super) fn look_closely(&self) {
        if !self.has_looked_closely.replace(true) {
            self.look_for_busy_thread();
            self.restore_pool();
        }
    }

    fn look_for_busy_thread(&self) {
        if !HAS_CULPRIT.get() && has_busy_thread() {
            HAS_CULPRIT.set(true);
            self.busy_thread.set(true);
        }
    }

    /// A thread of the pool may be blocked for good, so the wait for their answers has a limit.
    fn restore_pool(&self) {
        let (mode, (sender, answers)) = (FloatMode::current(), mpsc::channel());
        rayon::spawn_broadcast(move |_| sender.send(mode.restore()).unwrap_or_default());
        // This thread is one of the pool's.
        rayon::yield_local();
        while let Ok(has_changed) = answers.recv_timeout(POOL_PATIENCE) {
            self.pool_float_mode.set(self.pool_float_mode.get() || has_changed);
        }
    }

    pub(crate) fn found(&self) -> Vec<Leftover> {
        let float_mode = self.float_mode.get() || self.pool_float_mode.get();
        let all = [(float_mode, Leftover::FloatMode), (self.busy_thread.get(), Leftover::Thread)];
        all.into_iter().filter_map(|(is_found, leftover)| is_found.then_some(leftover)).collect()
    }
}
