//! Reads front matter that breaks the format's rules, one entry at a time.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::front_matter::FrontMatter;

/// The largest front matter that is read this way. It is bounded because each entry is parsed
/// several times.
const MAX_BYTES: usize = 64 << 10;

/// The front matter, if what it says of each field that matters is certain.
pub(super) fn read(yaml: &str) -> Option<FrontMatter> {
    if yaml.len() > MAX_BYTES {
        return None;
    }
    let mut fields = BTreeMap::new();
    for entry in entries(yaml) {
        let (key, written) = entry.split_once(':')?;
        if fields.insert(key.trim(), written).is_some() {
            return None;
        }
    }
    let optional = |key| text(fields.get(key)?);
    let mut front = FrontMatter::new(
        optional("name").unwrap_or_default(),
        optional("description")?,
    );
    (front.license, front.compatibility) = (optional("license"), optional("compatibility"));
    front.metadata = fields
        .get("metadata")
        .and_then(|it| metadata(it))
        .unwrap_or_default();
    if let Some(written) = fields.get("allowed-tools") {
        let alone = format!("description: x\nallowed-tools:{written}");
        let read = serde_saphyr::from_str::<FrontMatter>(&alone);
        front.allowed_tools = read.map(|it| it.allowed_tools).unwrap_or_default();
    }
    Some(front)
}

/// Each `key: value` at the least indentation, with the lines that belong to it.
fn entries(yaml: &str) -> Vec<&str> {
    let indentation = |line: &str| line.len() - line.trim_start().len();
    let (mut starts, mut at, mut least) = (Vec::new(), 0, None);
    for line in yaml.split_inclusive('\n') {
        let is_content = !line.trim().is_empty() && !line.trim_start().starts_with(['#', '-']);
        if is_content && indentation(line) <= *least.get_or_insert(indentation(line)) {
            starts.push(at);
        }
        at += line.len();
    }
    let ends = starts.iter().skip(1).copied().chain([yaml.len()]);
    let ranges = starts.iter().zip(ends);
    ranges.map(|(&start, end)| &yaml[start..end]).collect()
}

/// What stands after a key's colon, as YAML.
fn value<T: DeserializeOwned>(written: &str) -> Option<T> {
    let entry: BTreeMap<String, T> = serde_saphyr::from_str(&format!("key:{written}")).ok()?;
    entry.into_values().next()
}

/// A scalar as it was written, and a list or a map as its JSON.
fn text(written: &str) -> Option<String> {
    if let Some(scalar) = value::<Option<String>>(written) {
        return scalar;
    }
    if let Some(structured) = value::<Value>(written) {
        return Some(structured.to_string());
    }
    // As in `description: Use when: asked`, which other programs take as it is meant.
    let is_prose = !written
        .trim_start()
        .starts_with(['[', '{', '"', '\'', '|', '>']);
    is_prose.then(|| written.split_whitespace().collect::<Vec<_>>().join(" "))
}

fn metadata(written: &str) -> Option<BTreeMap<String, String>> {
    let (first, below) = written.split_once('\n')?;
    if first.trim().is_empty() && !below.trim_start().starts_with('{') {
        let pairs = entries(below)
            .into_iter()
            .filter_map(|entry| entry.split_once(':'));
        let name = |key: &str| key.trim().trim_matches(['"', '\'']).to_owned();
        return Some(
            pairs
                .filter_map(|(key, it)| Some((name(key), text(it)?)))
                .collect(),
        );
    }
    let pairs = value::<BTreeMap<String, Value>>(written)?.into_iter();
    let as_text = |value: Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    Some(pairs.map(|(key, value)| (key, as_text(value))).collect())
}
