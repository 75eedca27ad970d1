//! Carrying out a feed's change to one argument.

use opbench_kernels::Buffer;

use super::builder::DescribedArgument;
use super::cache::BuiltArgument;
use crate::base::{Result, skip};
use crate::input::{Alteration, Placement, Rewrite, Span, Variation};
use crate::measure::flush;
use crate::plan::{Feed, Tweak, TweakKind};

fn kind_for(feed: &Feed, arg: &DescribedArgument) -> Option<TweakKind> {
    feed.tweak.as_ref().filter(|it| it.argument == arg.name && !it.is_control).map(|it| it.kind)
}

/// The variation in which the argument is built.
pub(super) fn tweaked<'a>(
    usual: Variation<'a>,
    feed: &Feed,
    arg: &DescribedArgument,
) -> Variation<'a> {
    match kind_for(feed, arg) {
        Some(TweakKind::Misaligned) => Variation { placement: Placement::Shifted, ..usual },
        Some(TweakKind::Subnormal) => {
            Variation { rewrite: Some(Rewrite::Alter(Alteration::Subnormal)), ..usual }
        }
        Some(TweakKind::Cold) | None => usual,
    }
}

/// Skips a change that has had no effect, so that nobody takes the argument for one that does not matter.
pub(super) fn check_tweak(
    feed: &Feed,
    arg: &DescribedArgument,
    built: &BuiltArgument,
) -> Result<()> {
    let is_off = |it: &Span| !it.addresses().start.is_multiple_of(16.max(2 * it.dtype.size()));
    let is_made = match kind_for(feed, arg) {
        None => true,
        Some(TweakKind::Cold) => built.spans.iter().any(Span::is_on_host),
        Some(TweakKind::Misaligned) => built.spans.iter().any(is_off),
        Some(TweakKind::Subnormal) => {
            let applies = |it| Alteration::Subnormal.applies_to(&arg.description, it);
            arg.form.packing.is_none() && arg.form.dtype.is_some_and(applies)
        }
    };
    if is_made { Ok(()) } else { Err(skip("its type or its values do not allow that")) }
}

/// Drives the argument out of the caches. That takes long enough for a pool's threads to fall asleep, so a control
/// does as much to spare memory.
pub(super) fn chill(tweak: &Tweak, built: &BuiltArgument) {
    thread_local! {
        static SPARE: Buffer<u8> = Buffer::filled(1 << 20, 1);
    }
    for span in built.spans.iter() {
        if !tweak.is_control {
            span.flush();
            continue;
        }
        let bytes = span.addresses().len();
        SPARE.with(|spare| {
            let start = spare.as_ptr().addr();
            for done in (0..bytes).step_by(spare.len()) {
                // SAFETY: the range lies in the buffer.
                unsafe { flush(start..start + spare.len().min(bytes - done)) };
            }
        });
    }
}
