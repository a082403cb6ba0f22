//! From the names that MCP allows to those that providers accept: 1 to 64 of `A-Z a-z 0-9 _ -`.

use std::collections::{HashMap, HashSet};

use crate::Error;

const MAX_LENGTH: usize = 64;

/// One name for each of `names`, which are distinct. The order of the list changes none of them,
/// because a stored session refers to its tools by name.
pub(super) fn acceptable(names: &[String]) -> Result<Vec<String>, Error> {
    let plain: Vec<_> = names.iter().map(|name| replace_refused(name)).collect();
    let mut uses = HashMap::<&str, usize>::new();
    for name in &plain {
        *uses.entry(name).or_default() += 1;
    }
    let mut taken = HashSet::new();
    let choose = |(name, plain): (&String, &String)| {
        let fits = (1..=MAX_LENGTH).contains(&plain.len());
        let chosen = if fits && (name == plain || uses[plain.as_str()] == 1) {
            plain.clone()
        } else {
            let suffix = format!("_{:08x}", fnv1a(name));
            let kept = plain.len().min(MAX_LENGTH - suffix.len());
            format!("{}{suffix}", &plain[..kept])
        };
        if taken.insert(chosen.clone()) {
            Ok(chosen)
        } else {
            Err(Error::DuplicateTool(chosen))
        }
    };
    names.iter().zip(&plain).map(choose).collect()
}

fn replace_refused(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

/// The standard library's hash may change with the compiler.
fn fnv1a(text: &str) -> u32 {
    text.bytes().fold(0x811c_9dc5, |hash, byte| {
        (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193)
    })
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use super::*;

    #[test]
    fn names_are_accepted_distinct_and_independent_of_order() {
        let pieces = [
            "a",
            "B",
            "_",
            "-",
            ".",
            "/",
            " ",
            "é",
            "天",
            &"x".repeat(31),
        ];
        let is_accepted = |name: &str| {
            (1..=64).contains(&name.len())
                && (name.bytes()).all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b))
        };
        let mapping = |names: &[String]| -> BTreeMap<String, String> {
            let accepted = acceptable(names).unwrap();
            names.iter().cloned().zip(accepted).collect()
        };
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let name = |_| -> String {
                let length = random.usize(0..5);
                (0..length).filter_map(|_| random.choice(pieces)).collect()
            };
            let mut names = Vec::from_iter((0..30).map(name).collect::<BTreeSet<_>>());
            let first = mapping(&names);
            assert_eq!(BTreeSet::from_iter(first.values()).len(), names.len());
            for (name, accepted) in &first {
                assert!(is_accepted(accepted), "{accepted}");
                assert!(!is_accepted(name) || name == accepted, "{name} changed");
            }
            random.shuffle(&mut names);
            assert_eq!(mapping(&names), first);
        }
    }
}
