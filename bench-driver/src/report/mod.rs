//! From records to text and pages.

mod accuracy;
mod budget;
mod cells;
mod columns;
mod csv;
mod explanation;
mod findings;
mod footnotes;
mod grid;
mod html;
mod markdown;
mod metrics;
mod summary;
mod table;
mod text;
mod trackers;
mod troubles;
mod tuning;
mod uncompared;
mod verdicts;
mod winners;
mod workload;

pub(crate) use self::csv::csv;
pub(crate) use explanation::explanations;
pub(crate) use findings::{finding, finding_counts, findings_text};
pub(crate) use html::page::html;
pub(crate) use markdown::{GITHUB_COMMENT_LIMIT, markdown};
pub(crate) use summary::{heading, skips, summary};
pub(crate) use table::table;
pub(crate) use text::{Style, counted, printable};
pub(crate) use trackers::{bencher, bencher_v1, github_action};
pub(crate) use troubles::failures;
pub(crate) use tuning::dispatch_table;
pub(crate) use uncompared::uncompared;
