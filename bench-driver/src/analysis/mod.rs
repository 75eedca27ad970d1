//! From a profile to what it shows: where the time goes, what the hot loops do, and how two of them differ.
//!
//! An `image` is one file's code and symbols, and `sampled` puts a profile's addresses in those. `loops` cuts its
//! traces into regions, each with its `facts` and `strides`. `contrast` finds the region that has gained time.
//! For a GPU, `launches` compares what the kernels take. Only `listing` needs another program.

mod contrast;
mod facts;
mod image;
mod launches;
mod listing;
mod loops;
mod overview;
mod sampled;
mod strides;
mod width;

pub(crate) use contrast::{Contrast, Wording};
pub(crate) use image::Images;
pub(crate) use launches::{harmful_changes, launch_differences};
pub(crate) use overview::overview;
pub(crate) use sampled::Sampled;
pub(crate) use width::hot_width;
