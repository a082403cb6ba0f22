//! The scheme's notes and trip counts.

use foundry_runtime::prelude::*;
use serde::Serialize;

/// Searches the operators' notes, best match first.
#[agent_function]
pub(crate) fn search_notes(
    /// The words to look for.
    query: &str,
    /// The most notes to return.
    #[param(default = 2)]
    limit: usize,
) -> Vec<&'static str> {
    let query = query.to_lowercase();
    let words = query.split(|c: char| !c.is_alphanumeric());
    let words: Vec<_> = words.filter(|word| word.len() > 3).collect();
    let score = |note: &str| {
        let note = note.to_lowercase();
        words.iter().filter(|word| note.contains(**word)).count()
    };
    let notes = include_str!("../data/notes.txt").lines();
    let mut found: Vec<_> = notes.filter(|note| score(note) > 0).collect();
    found.sort_by_key(|note| std::cmp::Reverse(score(note)));
    found.truncate(limit);
    found
}

#[derive(Serialize)]
pub(crate) struct Trips {
    total: i64,
    change_percent: i64,
}

/// Counts a station's trips from March to June, and their change over that time.
#[agent_function]
pub(crate) fn count_trips(
    /// The station: harbour, market or university.
    station: &str,
) -> Result<Trips, ToolError> {
    let mut months = Vec::<i64>::new();
    for row in include_str!("../data/trips.csv").lines().skip(1) {
        if let [name, _month, trips] = row.split(',').collect::<Vec<_>>()[..]
            && name.eq_ignore_ascii_case(station)
        {
            months.push(trips.parse()?);
        }
    }
    let (Some(first), Some(last)) = (months.first(), months.last()) else {
        return Err(ToolError::new(format!("There is no station {station:?}."))
            .with_suggestion("Use harbour, market or university."));
    };
    Ok(Trips {
        total: months.iter().sum(),
        change_percent: (last - first) * 100 / first,
    })
}
