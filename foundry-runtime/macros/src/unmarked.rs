//! Shows what `compile_error!` cannot: warnings, and errors on tokens that no marker is given, such
//! as the parameters of a step's `run`.
//!
//! These are written where rustc writes its own, in its JSON format, which Cargo and editors read.
//! The registry's closing error is what fails the build, and it repeats the errors for a reader that
//! takes no JSON.

use crate::scan::{Scan, has_argument, has_pair, is_compiler};
use std::fmt::Write as _;
use std::io::Write as _;
use std::path::Path;
use std::sync::Once;

pub(crate) fn show(scan: &Scan) {
    for (file, line, column, message) in scan.claim_unmarked() {
        write("error", &file, line, column, message);
    }
}

/// Speaks once for a crate. It is no error, since a crate that never includes the registry compiles.
pub(crate) fn warn_of_no_build_script(name: &proc_macro2::Ident) {
    static WARNED: Once = Once::new();
    // Cargo caps the lints of other people's packages.
    if !is_compiler() || has_pair("--cap-lints", "allow") {
        return;
    }
    WARNED.call_once(|| {
        let (cause, fix) = match std::env::var_os("OUT_DIR") {
            None => ("the package has no `build.rs`, which is also why `OUT_DIR` is not defined", "beside Cargo.toml, add a `build.rs` with `fn main() { foundry_build::generate(); }`"),
            Some(_) => ("the build script does not write `foundry.rs`", "call `foundry_build::generate()` in `build.rs`"),
        };
        let message = format!(
            "FDRYRS024: `{name}` is in no registry: {cause}\n\
             help: {fix}, and put `foundry-build` under `[build-dependencies]`"
        );
        let span = name.span().unwrap();
        if let Some(file) = span.local_file() {
            write("warning", &file, span.line(), span.column(), &message);
        }
    });
}

fn write(level: &str, file: &Path, line: usize, column: usize, message: &str) {
    let is_json = has_argument("--error-format=json") || has_pair("--error-format", "json");
    if is_json && let Some(json) = diagnostic(level, file, line, column, message) {
        // If this fails, so will rustc's own messages.
        let _ = std::io::stderr().write_all(json.as_bytes());
    }
}

fn diagnostic(
    level: &str,
    file: &Path,
    line: usize,
    column: usize,
    message: &str,
) -> Option<String> {
    let source = std::fs::read_to_string(file).ok()?;
    let mut lines = source.split_inclusive('\n');
    let line_start: usize = lines
        .by_ref()
        .take(line.checked_sub(1)?)
        .map(str::len)
        .sum();
    let text = lines.next()?.trim_end();
    let (before, rest) = text.split_at(text.char_indices().nth(column.checked_sub(1)?)?.0);
    let marked = leading_type(rest);
    let (byte_start, width) = (line_start + before.len(), marked.chars().count());
    let (byte_end, column_end) = (byte_start + marked.len(), column + width);

    let directory = std::env::current_dir().unwrap_or_default();
    let name = file
        .strip_prefix(directory)
        .unwrap_or(file)
        .to_string_lossy();
    let gutter = " ".repeat(line.to_string().len());
    let untabbed = |text: &str| text.replace('\t', "    ");
    let rendered = format!(
        "{level}: {}\n{gutter}--> {name}:{line}:{column}\n{gutter} |\n{line} | {}\n{gutter} | {}{}\n\n",
        message.replace('\n', &format!("\n{}", " ".repeat(level.len() + 2))),
        untabbed(text),
        " ".repeat(untabbed(before).chars().count()),
        "^".repeat(width),
    );
    let [message, name, text, rendered] = [message, &name, text, &rendered].map(quoted);
    let span = format!(
        "{{\"file_name\":{name},\"byte_start\":{byte_start},\"byte_end\":{byte_end},\
         \"line_start\":{line},\"line_end\":{line},\"column_start\":{column},\"column_end\":{column_end},\
         \"is_primary\":true,\"text\":[{{\"text\":{text},\"highlight_start\":{column},\"highlight_end\":{column_end}}}],\
         \"label\":null,\"suggested_replacement\":null,\"suggestion_applicability\":null,\"expansion\":null}}"
    );
    Some(format!(
        "{{\"$message_type\":\"diagnostic\",\"message\":{message},\"code\":null,\"level\":\"{level}\",\
         \"spans\":[{span}],\"children\":[],\"rendered\":{rendered}}}\n"
    ))
}

/// `text` up to the end of the parameter or the header that it starts in.
fn leading_type(text: &str) -> &str {
    let mut depth = 0_usize;
    let end = text.find(|character| {
        match character {
            ',' | ';' | '{' | ')' | '>' | ']' | '/' if depth == 0 => return true,
            '<' | '(' | '[' => depth += 1,
            '>' | ')' | ']' => depth -= 1,
            _ => {}
        }
        false
    });
    text[..end.unwrap_or(text.len())].trim_end()
}

/// `text` as a JSON string.
fn quoted(text: &str) -> String {
    let mut json = String::from('"');
    for character in text.chars() {
        if matches!(character, '"' | '\\' | '\0'..' ') {
            // Writing to a string cannot fail.
            let _ = write!(json, "\\u{:04x}", u32::from(character));
        } else {
            json.push(character);
        }
    }
    json + "\""
}
