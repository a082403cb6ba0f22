//! Cases from YAML, JSON Lines and CSV.

mod fields;
mod json_lines;
mod table;
mod yaml;

use std::collections::HashMap;
use std::fs::File;
use std::io::Read as _;
use std::path::Path;

use crate::case::Case;
use crate::error::EvalError;

const MAX_MEBIBYTES: u64 = 256;

/// Where in a file, and what is wrong there.
type Fault = String;

/// Each case with the row or line where it starts.
type Placed = Vec<(String, Case)>;

impl Case {
    /// The cases in a `.yaml`, `.jsonl`, `.csv` or `.tsv` file, of at most 256 MiB. It is UTF-8, or
    /// UTF-16 with a byte order mark.
    ///
    /// # Errors
    /// If the file holds no case, or anything that is not understood. The error names the row or line.
    pub fn read(path: impl AsRef<Path>) -> Result<Vec<Self>, EvalError> {
        let path = path.as_ref();
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        let parse = match extension.to_lowercase().as_str() {
            "yaml" | "yml" => yaml::cases,
            "jsonl" | "ndjson" => json_lines::cases,
            "csv" | "tsv" | "txt" => table::cases,
            _ => {
                return Err(EvalError::file(
                    path,
                    "a case file ends in .yaml, .jsonl, .csv or .tsv",
                ));
            }
        };
        let (mut bytes, limit) = (Vec::new(), MAX_MEBIBYTES << 20);
        let read = File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes));
        if read.map_err(EvalError::io(path))? as u64 > limit {
            return Err(EvalError::file(
                path,
                format!("it is over {MAX_MEBIBYTES} MiB"),
            ));
        }
        let cases = decode(&bytes)
            .and_then(|text| parse(&text))
            .and_then(distinct);
        let cases = cases.map_err(|fault| EvalError::file(path, fault))?;
        let with_origin = |(place, mut case): (String, Self)| {
            case.origin = Some(format!("{}, {place}", path.display()));
            case
        };
        Ok(cases.into_iter().map(with_origin).collect())
    }
}

/// Lines end in `\n` afterwards, also within a cell, so that a recording fits however it was saved.
fn decode(bytes: &[u8]) -> Result<String, Fault> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let unreadable = |character| character == '\0' || (is_malformed && character == '\u{fffd}');
    match text.lines().position(|line| line.contains(unreadable)) {
        Some(index) => Err(format!(
            "line {}: it is not UTF-8; save the file as UTF-8, which a spreadsheet calls \"CSV UTF-8\"",
            index + 1
        )),
        None => Ok(text),
    }
}

fn distinct(cases: Placed) -> Result<Placed, Fault> {
    let mut places = HashMap::new();
    for (place, case) in &cases {
        if let Some(first) = places.insert(case.name(), place) {
            let name = case.name();
            return Err(format!(
                "{place}: the name {name:?} is already that of the case in {first}"
            ));
        }
    }
    match cases.is_empty() {
        true => Err("it holds no cases".to_owned()),
        false => Ok(cases),
    }
}
