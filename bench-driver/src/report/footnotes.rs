//! The notes beneath a table. Those that differ only in their figures are one, with the figures' ranges.

use indexmap::IndexMap;

use crate::base::join;
use crate::results::Record;

/// For the words of a note without its figures, each wording of it.
pub(super) struct Footnotes(IndexMap<String, Vec<String>>);

impl Footnotes {
    pub(super) fn of(records: &[&Record]) -> Self {
        let mut notes = IndexMap::<_, Vec<_>>::new();
        for text in records.iter().flat_map(|record| &record.notes).map(ToString::to_string) {
            notes.entry(without_figures(&text)).or_default().push(text);
        }
        Self(notes)
    }

    /// Such as `[1][3]`.
    pub(super) fn marks(&self, record: &Record) -> String {
        let own = Vec::from_iter(record.notes.iter().map(|it| without_figures(&it.to_string())));
        let numbers = self.0.keys().zip(1..).filter(|(note, _)| own.contains(note));
        numbers.map(|(_, number)| format!("[{number}]")).collect()
    }

    pub(super) fn lines(&self) -> impl Iterator<Item = String> {
        self.0.values().zip(1..).map(|(texts, number)| format!("[{number}] {}", merged(texts)))
    }
}

fn figure(word: &str) -> Option<f64> {
    word.trim_end_matches('%').parse().ok().filter(|it: &f64| it.is_finite())
}

fn without_figures(text: &str) -> String {
    join(text.split(' ').map(|word| if figure(word).is_some() { "\0" } else { word }), " ")
}

fn merged(texts: &[String]) -> String {
    let range = |(at, first): (usize, &str)| {
        let words = || texts.iter().filter_map(|text| text.split(' ').nth(at));
        let figures = || words().filter_map(|word| Some((figure(word)?, word)));
        let least = figures().min_by(|a, b| a.0.total_cmp(&b.0));
        match least.zip(figures().max_by(|a, b| a.0.total_cmp(&b.0))) {
            Some((least, most)) if least.0 < most.0 => format!("{} to {}", least.1, most.1),
            _ => first.to_owned(),
        }
    };
    join(texts[0].split(' ').enumerate().map(range), " ")
}

#[cfg(test)]
#[test]
fn notes_that_differ_only_in_figures_are_said_once() {
    use opbench_runtime::protocol::Note;

    let noted = |text: &str| Record { notes: vec![Note::Stored(text.into())], ..Record::default() };
    let texts = [
        "a takes 2.5 times in 9% of 4",
        "b1.mtx is odd",
        "a takes 1.3 times in 12% of 4",
        "b2.mtx is odd",
    ];
    let records = texts.map(noted);
    let notes = Footnotes::of(&records.each_ref());
    assert_eq!(
        Vec::from_iter(notes.lines()),
        [
            "[1] a takes 1.3 to 2.5 times in 9% to 12% of 4",
            "[2] b1.mtx is odd",
            "[3] b2.mtx is odd"
        ]
    );
    assert_eq!(records.each_ref().map(|it| notes.marks(it)), ["[1]", "[2]", "[1]", "[3]"]);
}
