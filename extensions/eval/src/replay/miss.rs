//! Saying how a request differs from the nearest recorded one.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use serde_json::json;
use similar::{Algorithm, DiffTag};

use super::format::readable;
use super::seen::{Key, Seen};

/// Bounds the search, so that a miss costs the same however many requests are recorded.
const MAX_VOTES: usize = 256;
const FINALISTS: usize = 8;

const MAX_LINES: usize = 40;
const MAX_LINE_CHARS: usize = 160;
const CONTEXT_LINES: usize = 2;
/// After this the difference is still right, but may not be the shortest.
const DIFF_TIME: Duration = Duration::from_millis(200);

/// One client's recorded requests, by the words in them.
#[derive(Debug)]
pub(super) struct Index {
    keys: Vec<Key>,
    by_word: HashMap<String, Vec<usize>>,
}

fn words(key: &Key) -> HashSet<&str> {
    let halves = [&key.setup, &key.messages].into_iter();
    let words = halves.flat_map(|half| half.split(|c: char| !c.is_alphanumeric()));
    words.filter(|word| !word.is_empty()).collect()
}

fn size(key: &Key) -> usize {
    key.setup.len() + key.messages.len()
}

impl Index {
    pub(super) fn new<'a>(keys: impl Iterator<Item = &'a Key>) -> Self {
        let mut keys: Vec<_> = keys.cloned().collect();
        keys.sort();
        let mut by_word = HashMap::<_, Vec<_>>::new();
        for (number, key) in keys.iter().enumerate() {
            for word in words(key) {
                by_word.entry(word).or_default().push(number);
            }
        }
        let by_word = by_word
            .into_iter()
            .map(|(word, keys)| (word.to_owned(), keys))
            .collect();
        Self { keys, by_word }
    }

    /// Words vote for the requests that have them, a rare one with more weight, and the leaders
    /// are compared whole.
    pub(super) fn nearest(&self, key: &Key) -> Option<&Key> {
        let own = words(key);
        let mut voters: Vec<_> = own
            .iter()
            .filter_map(|&word| self.by_word.get_key_value(word))
            .collect();
        voters.sort_by_key(|(word, keys)| (keys.len(), *word));
        let mut votes = HashMap::from([(0, 0)]);
        let ballots = voters.iter().flat_map(|(_, holders)| {
            let weight = self.keys.len() / holders.len();
            holders.iter().map(move |&number| (number, weight))
        });
        for (number, weight) in ballots.take(MAX_VOTES) {
            *votes.entry(number).or_default() += weight;
        }
        let candidates = votes.into_iter().filter_map(|(number, votes)| {
            let candidate = self.keys.get(number)?;
            Some((Reverse(votes), size(candidate).abs_diff(size(key)), number))
        });
        let mut candidates: Vec<_> = candidates.collect();
        candidates.sort_unstable();
        let finalists = candidates
            .iter()
            .take(FINALISTS)
            .map(|&(.., number)| &self.keys[number]);
        finalists.min_by_key(|finalist| words(finalist).symmetric_difference(&own).count())
    }
}

/// The lines that differ, as the file would show them, with `-` before the recorded ones.
pub(super) fn difference(recorded: &Seen, asked: &Seen) -> String {
    let texts = [recorded, asked].map(|seen| readable(json!(seen)));
    let [old, new] = [&texts[0], &texts[1]].map(|text| {
        let lines = text
            .lines()
            .map(|line| line.trim_start().trim_end_matches(','));
        lines.collect::<Vec<_>>()
    });
    let deadline = Some(Instant::now() + DIFF_TIME);
    let changes = similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline);
    let mut shown = Vec::new();
    for group in similar::group_diff_ops(changes, CONTEXT_LINES) {
        shown.push("  …".to_owned());
        for change in group {
            let (tag, in_old, in_new) = change.as_tag_tuple();
            let (old, new) = (&old[in_old], &new[in_new]);
            if tag == DiffTag::Equal {
                shown.extend(old.iter().map(|line| format!("  {}", clipped(line, None))));
                continue;
            }
            for (sign, lines, others) in [('-', old, new), ('+', new, old)] {
                // Half the room each, so that a long removal does not hide what took its place.
                for (at, line) in lines.iter().enumerate().take(MAX_LINES / 2 - CONTEXT_LINES) {
                    shown.push(format!("{sign} {}", clipped(line, others.get(at).copied())));
                }
                if lines.len() > MAX_LINES / 2 - CONTEXT_LINES {
                    shown.push(format!("{sign} …"));
                }
            }
        }
    }
    if shown.len() > MAX_LINES {
        shown.truncate(MAX_LINES);
        shown.push("  … and more".to_owned());
    }
    shown.join("\n")
}

/// As much of `line` as fits, around where it first differs from `other`.
fn clipped(line: &str, other: Option<&str>) -> String {
    let length = line.chars().count();
    if length <= MAX_LINE_CHARS {
        return line.to_owned();
    }
    let pairs = line.chars().zip(other.unwrap_or_default().chars());
    let same = pairs.take_while(|(ours, theirs)| ours == theirs).count();
    let start = same.saturating_sub(MAX_LINE_CHARS / 4);
    let part: String = line.chars().skip(start).take(MAX_LINE_CHARS).collect();
    let mark = |is_cut| if is_cut { "…" } else { "" };
    format!(
        "{}{part}{}",
        mark(start > 0),
        mark(start + MAX_LINE_CHARS < length)
    )
}
