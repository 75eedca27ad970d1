//! Handing a peer the draws of a feed.

use std::collections::HashSet;
use std::path::Path;

use super::builder::ArgumentBuilder;
use super::folder::write_draw;
use crate::base::Result;
use crate::plan::{Draw, Feed};
use crate::protocol::PeerFeed;

/// Each draw is a file. A peer's call costs so much that more of them would show nothing more.
const MOST_FRESH_SETS: usize = 512;
/// The time that a peer gets for its sets, as multiples of `--max-time`. Its set-up may compile code.
const TRIAL_PATIENCE: f64 = 0.5;
const PATIENCE: f64 = 15.0;

/// Writes the files, and describes the feed. `None` if the loaded case is all that it needs.
pub(super) fn write_feed(
    id: String,
    number: usize,
    feed: &Feed,
    builder: &ArgumentBuilder,
    folder: &Path,
    wants_blocks: bool,
) -> Result<Option<PeerFeed>> {
    let feed = Feed { rotate: feed.rotate.or(Some(builder.rotate)), ..feed.clone() };
    if feed.cycle() == 1 && feed.model.is_none() {
        return Ok(None);
    }
    let count = feed.cycle().min(MOST_FRESH_SETS.next_multiple_of(feed.layers()));
    let (mut sets, mut written) = (Vec::new(), HashSet::new());
    for call in 0..count {
        let draws = builder.inputs().map(|arg| (arg, arg.draw(&feed, call)));
        let draws = Vec::from_iter(draws.filter(|(_, draw)| *draw != Draw::default()));
        for &(arg, Draw { values, .. }) in &draws {
            if values > 0 && written.insert((arg.name, values)) {
                write_draw(folder, builder, arg, values, wants_blocks)?;
            }
        }
        sets.push(draws.into_iter().map(|(arg, draw)| (arg.name.to_owned(), draw)).collect());
    }
    let patience = if feed.trial.is_some() { TRIAL_PATIENCE } else { PATIENCE };
    Ok(Some(PeerFeed {
        id,
        feed: number,
        folder: folder.into(),
        sets,
        weights: feed.model.iter().flat_map(|it| it.weights.keys().cloned()).collect(),
        layers: feed.layers(),
        traffic: feed.model.as_ref().map(|it| it.traffic),
        patience_ns: patience * builder.options.budget().ns,
    }))
}
