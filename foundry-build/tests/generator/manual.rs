//! `docs/diagnostics.md` is made from the rules and their fixtures.

use crate::cases::Case;
use crate::package::assert_committed;
use foundry_build::Rule;

const INTRODUCTION: &str = "\
# Diagnostics

<!-- Generated from foundry-build/src/rules.rs and fixtures/diagnostics by `make bless`. -->

A build reports each finding once, with its fix. rustc shows an **error** on its token, Cargo prints a
**warning**, and a **note** is only in `diagnostics.json` and on the graph page. `#![deny(warnings)]`
affects none of them.

`#[foundry_allow(CODE)]` silences a warning or a note on a declaration and its functions. It wins over
the levels that [`Config`](declarations.md#configuration) sets for the package.

Each example gives the finding, and its diff is the fix. They assume `use foundry_runtime::prelude::*;`.
";

const AT_RUN_TIME: &str = "
## At run time

What the build cannot see is checked as an agent or a workflow is made, under FDRYMAF022, FDRYRS019,
FDRYRS021, FDRYRS023 and FDRYRS025. The last also covers a provided instance that nothing takes, and a
setting of another topology, such as `max_iterations` outside a group chat.

A process reports each `Warning` once: through `tracing`, or on standard error if no subscriber takes
warnings. `warnings()` lists them on a `Foundry`, `Workflow`, `Agent` or `Toolbox`.
";

/// Each line of both sources, after `-`, `+` or a space, keeping as many in common as can be.
fn diff<'a>(old: &[&'a str], new: &[&'a str]) -> Vec<(char, &'a str)> {
    let mut common = vec![vec![0; new.len() + 1]; old.len() + 1];
    for i in (0..old.len()).rev() {
        for j in (0..new.len()).rev() {
            let kept = usize::from(old[i] == new[j]) + common[i + 1][j + 1];
            common[i][j] = kept.max(common[i + 1][j]).max(common[i][j + 1]);
        }
    }
    let (mut i, mut j, mut lines) = (0, 0, Vec::new());
    while i < old.len() || j < new.len() {
        let (sign, line) = match (old.get(i), new.get(j)) {
            (Some(a), Some(b)) if a == b => (' ', a),
            (Some(a), b) if b.is_none() || common[i + 1][j] >= common[i][j + 1] => ('-', a),
            _ => ('+', &new[j]),
        };
        lines.push((sign, *line));
        i += usize::from(sign != '+');
        j += usize::from(sign != '-');
    }
    lines
}

fn example(fails: &Case, fixed: &Case) -> String {
    let [old, new] = [fails, fixed].map(|case| case.source.lines().collect::<Vec<_>>());
    let lines = diff(&old, &new).into_iter();
    lines
        .map(|(sign, line)| format!("{sign}{line}").trim_end().to_owned() + "\n")
        .collect()
}

fn section(rule: &'static Rule) -> String {
    let cases = Case::of(rule);
    let [fails, fixed, ..] = &cases[..] else {
        panic!("{} needs two examples", rule.code)
    };
    assert_eq!(
        (&*fails.title, &*fixed.title),
        ("fails", "fixed"),
        "{}",
        rule.code
    );
    assert!(
        matches!(&fails.expected[..], [only] if only.code == rule.code),
        "{}",
        rule.code
    );
    assert!(
        fixed.expected.is_empty() && !rule.explanation.is_empty(),
        "{}",
        rule.code
    );
    let Rule {
        code,
        severity,
        summary,
        explanation,
        ..
    } = rule;
    let example = example(fails, fixed);
    format!("\n## {code}\n\n**{summary}** ({severity}). {explanation}\n\n```diff\n{example}```\n")
}

#[test]
fn every_rule_is_documented_with_a_failing_and_a_fixed_example() {
    let mut page = INTRODUCTION.to_owned();
    page.extend(Rule::all().iter().map(section));
    page += AT_RUN_TIME;
    page += "\n## Retired\n\n";
    for (code, what) in Rule::retired() {
        page += &format!("- {code}: {what}\n");
    }
    assert_eq!(Rule::all().len(), 29 + 25);
    assert_committed("docs/diagnostics.md", &page);
}
