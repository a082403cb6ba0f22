//! Regular expressions that llama.cpp can turn into a grammar. Any other fails the whole request,
//! or silently leaves the model without a grammar.

/// llama.cpp makes no grammar that repeats something this often.
pub(super) const MAX_REPEATS: u64 = 2000;

pub(super) fn is_plain(pattern: &str) -> bool {
    plain(pattern).is_some_and(|plain| plain == pattern)
}

/// `pattern` in the plain syntax that every server takes, if it can be said so.
pub(super) fn plain(pattern: &str) -> Option<String> {
    let body = pattern.strip_prefix('^')?.strip_suffix('$')?;
    let mut plain = String::from("^");
    let (mut in_class, mut depth) = (false, 0_usize);
    let mut rest = body.chars();
    while let Some(character) = rest.next() {
        match (character, in_class) {
            ('\\', _) => {
                plain.push_str(&escape(rest.next()?, in_class)?);
                continue;
            }
            ('[', false) => in_class = true,
            (']', true) => in_class = false,
            (_, true) => {}
            ('(', _) if rest.as_str().starts_with('?') && !rest.as_str().starts_with("?:") => {
                return None;
            }
            ('(', _) => depth += 1,
            (')', _) => depth = depth.checked_sub(1)?,
            // Each alternative would have only one of the anchors.
            ('|', _) if depth == 0 => return None,
            ('^' | '$', _) => return None,
            ('{', _) => {
                let mut counts = rest.as_str().split_once('}')?.0.split_terminator(',');
                let is_small = |count: &str| count.parse().is_ok_and(|n: u64| n < MAX_REPEATS);
                counts.all(is_small).then_some(())?;
            }
            _ => {}
        }
        plain.push(character);
    }
    (!in_class && depth == 0).then(|| plain + "$")
}

fn escape(escaped: char, in_class: bool) -> Option<String> {
    let set = match escaped {
        'd' => "0-9",
        'w' => "0-9A-Za-z_",
        '[' | ']' => return Some(format!("\\{escaped}")),
        '.' | '(' | ')' | '|' | '{' | '}' | '*' | '+' | '?' | '$' if in_class => {
            return Some(escaped.into());
        }
        '.' | '(' | ')' | '|' | '{' | '}' | '*' | '+' | '?' | '$' | '^' if !in_class => {
            return Some(format!("\\{escaped}"));
        }
        '-' if in_class => return Some("\\x2d".into()),
        'x' if in_class => return Some("\\x".into()),
        '/' | '-' => return Some(escaped.into()),
        _ => return None,
    };
    Some(match in_class {
        true => set.to_owned(),
        false => format!("[{set}]"),
    })
}
