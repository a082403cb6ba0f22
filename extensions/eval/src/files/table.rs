//! Cases in a table, as a spreadsheet saves it: a row for each turn, and a column for each key.

use serde_json::Value;

use super::fields::{self, Fields, Holds};
use super::{Fault, Placed, yaml};

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];

/// The header may stand under a title, within this many rows that are not blank lines.
const ROWS_TO_HEADER: usize = 20;

/// What a spreadsheet saves in place of a cell that it took for a formula.
const FORMULA_ERRORS: [&str; 6] = ["#NAME?", "#VALUE!", "#REF!", "#N/A", "#DIV/0!", "#ERROR!"];

/// Numbers the rows of a case with several turns.
const TURN: &str = "turn";

/// Starts the heading of a column that is the user's own.
const IGNORED: &str = "#";

/// A column's key, or `None` if it has no heading.
type Column = Option<(&'static str, Holds)>;

pub(super) fn cases(text: &str) -> Result<Placed, Fault> {
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    // A `sep=;` line is passed over like a title: the header shows the delimiter as well.
    let headers = DELIMITERS.into_iter().filter_map(|delimiter| {
        let mut top = rows(text, delimiter).take(ROWS_TO_HEADER).enumerate();
        let (index, _) = top.find(|(_, row)| row.as_ref().is_ok_and(Row::is_header))?;
        Some((index, delimiter))
    });
    let (index, delimiter) = headers
        .min()
        .ok_or("row 1: no column has the heading `input`")?;
    let mut rows = rows(text, delimiter).skip(index);
    let header = rows.next().ok_or("it has no header")??;
    let columns = columns(&header).map_err(|cause| format!("row {}: {cause}", header.number))?;
    let mut cases = Placed::new();
    for row in rows {
        let row = row?;
        if row.cells.iter().any(|cell| !cell.trim().is_empty()) && row.cells != header.cells {
            let added = row
                .check_quotes(delimiter)
                .and_then(|()| add(&row, &columns, &mut cases));
            added.map_err(|cause| format!("row {}: {cause}", row.number))?;
        }
    }
    Ok(cases)
}

struct Row<'a> {
    /// As a spreadsheet counts: a blank line is a row, and a line break within a cell starts none.
    number: usize,
    cells: Vec<String>,
    written: &'a str,
}

fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = Result<Row<'_>, Fault>> {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter);
    let (mut reader, mut record) = (
        builder.from_reader(text.as_bytes()),
        csv::StringRecord::new(),
    );
    let (mut number, mut start) = (0, 0);
    std::iter::from_fn(move || match reader.read_record(&mut record) {
        Ok(false) => None,
        Err(error) => Some(Err(format!("row {}: {error}", number + 1))),
        Ok(true) => {
            let end = reader.position().byte() as usize;
            let written = text
                .get(std::mem::replace(&mut start, end)..end)
                .unwrap_or_default();
            number += 1 + written.bytes().take_while(|&byte| byte == b'\n').count();
            let cells = record.iter().map(str::to_owned).collect();
            Some(Ok(Row {
                number,
                cells,
                written,
            }))
        }
    })
}

impl Row<'_> {
    fn is_header(&self) -> bool {
        self.cells
            .iter()
            .any(|cell| fields::normal(cell) == "input")
    }

    /// The reader forgives a stray quote, and would take the rows after it for part of one cell.
    fn check_quotes(&self, delimiter: u8) -> Result<(), Fault> {
        let mut rest = self.written.trim_start_matches('\n');
        for (index, cell) in self.cells.iter().enumerate() {
            let quoted = format!("\"{}\"", cell.replace('"', "\"\""));
            let after = match rest.trim_start_matches(' ').starts_with('"') {
                true => rest.strip_prefix(&quoted),
                false => rest.strip_prefix(cell),
            };
            let after = after.ok_or_else(|| {
                format!(
                    "the quotes in column {} do not enclose the whole cell; put one right after \
                     the delimiter and one at the end, and write any between them twice",
                    index + 1
                )
            })?;
            rest = after.strip_prefix(char::from(delimiter)).unwrap_or(after);
        }
        Ok(())
    }
}

fn columns(header: &Row<'_>) -> Result<Vec<Column>, Fault> {
    let mut columns = Vec::new();
    for heading in &header.cells {
        let column = match fields::normal(heading).as_str() {
            "" => None,
            own if own.starts_with(IGNORED) => Some((IGNORED, Holds::Text)),
            TURN | "turns" => Some((TURN, Holds::Number)),
            _ => Some(fields::key(heading).ok_or_else(|| {
                format!(
                    "the column {}; to keep a column of your own, start its heading with {IGNORED}",
                    fields::unknown(heading)
                )
            })?),
        };
        if let Some((key, _)) =
            column.filter(|(key, _)| *key != IGNORED && columns.contains(&column))
        {
            return Err(format!(
                "there are two columns `{key}`; for several values, use a line each in one cell"
            ));
        }
        columns.push(column);
    }
    Ok(columns)
}

fn add(row: &Row<'_>, columns: &[Column], cases: &mut Placed) -> Result<(), Fault> {
    let (mut entries, mut turn) = (Vec::new(), 1.0);
    let cells = row.cells.iter().map(|cell| cell.trim()).enumerate();
    for (index, cell) in cells.filter(|(_, cell)| !cell.is_empty()) {
        let Some((key, holds)) = columns.get(index).copied().flatten() else {
            let column = index + 1;
            return Err(format!(
                "column {column} has no heading, but holds {cell:?}; a cell with the delimiter in it needs quotes"
            ));
        };
        if key == IGNORED {
            continue;
        }
        let value = value(key, holds, cell).map_err(|cause| format!("`{key}` {cause}"))?;
        match key {
            TURN => turn = value.as_f64().unwrap_or_default(),
            _ => entries.push((key.to_owned(), value)),
        }
    }
    let fields = Fields::new(entries)?;
    if turn == 1.0 {
        cases.push((format!("row {}", row.number), fields.into_case()?));
        return Ok(());
    }
    let earlier = cases
        .pop()
        .filter(|(_, case)| case.turns.len() as f64 + 1.0 == turn);
    let (place, case) =
        earlier.ok_or_else(|| format!("turn {turn} does not follow the turn before it"))?;
    cases.push((place, fields.into_next_turn(case)?));
    Ok(())
}

fn value(key: &str, holds: Holds, cell: &str) -> Result<Value, Fault> {
    if FORMULA_ERRORS.contains(&cell) {
        return Err(format!(
            "holds {cell}, so the spreadsheet took it for a formula; format the cell as text"
        ));
    }
    let is_names =
        key.starts_with("path") || ["approve", "deny", "not_called", "waits_for"].contains(&key);
    match holds {
        Holds::Number => number(cell).map(Value::from),
        Holds::Texts if !is_names => Ok(cell
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect()),
        Holds::Texts if !cell.starts_with(['[', '{']) => Ok(cell.into()),
        Holds::Text => Ok(cell.into()),
        _ => match yaml::parse(cell) {
            // YAML takes `#12` for a comment, which would drop the check.
            Ok(Value::Null) => Ok(cell.into()),
            Ok(value) => Ok(value),
            Err(cause) => Err(format!("is neither JSON nor YAML: {cause}")),
        },
    }
}

/// A number with a decimal point or a decimal comma, and perhaps a dollar sign.
fn number(cell: &str) -> Result<f64, Fault> {
    let digits = cell.trim_matches('$').trim();
    if let Some((whole, fraction)) = digits.split_once(['.', ','])
        && (1..=3).contains(&whole.len())
        && !whole.starts_with('0')
        && fraction.len() == 3
        && fraction.bytes().all(|byte| byte.is_ascii_digit())
    {
        return Err(format!(
            "is {cell}, which can be read in two ways; write {whole}{fraction} or {digits}0"
        ));
    }
    let number = digits
        .replace(',', ".")
        .parse()
        .ok()
        .filter(|number: &f64| number.is_finite());
    number.ok_or_else(|| format!("must be a number without thousands separators, not {cell:?}"))
}
