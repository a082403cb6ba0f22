//! `docs/diagnostics.md` is made from the rules and their fixtures.

use crate::cases::Case;
use crate::package::assert_committed;
use foundry_build::Rule;

const INTRODUCTION: &str = "\
# Diagnostics

<!-- Generated from foundry-build/src/rules.rs and fixtures/diagnostics by `make bless`. -->

One build reports every finding once, in source order, and leaves out those that only follow from
another.

| Level | Shown | Can be changed |
|---|---|---|
| error | by rustc, on the token that causes it | no: the declaration could not take effect |
| warning | by Cargo | yes |
| note | only in `diagnostics.json` and on the graph page | yes |

`#[foundry_allow(CODE)]` silences a warning or a note on one declaration. On a struct it also covers
the struct's functions. In `build.rs`, `Config::allow`, `warn` and `deny` set a level for the whole
package; `#[foundry_allow]` wins over them. See [declarations](declarations.md#configuration).

After the errors, rustc prints one more, `no registry was generated`, which repeats them. The
examples below assume `use foundry_runtime::prelude::*;`.
";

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
    let output = fails.diagnostics().into_iter().map(|found| {
        format!(
            "```text\n{}:{}:{}: {}\nhelp: {}\n```\n\n",
            found.file, found.line, found.column, found.message, found.help
        )
    });
    format!(
        "\n## {}\n\n**{}** ({}). {}\n\n```rust\n{}```\n\n{}Fixed:\n\n```rust\n{}```\n",
        rule.code,
        rule.summary,
        rule.severity,
        rule.explanation,
        fails.source,
        output.collect::<String>(),
        fixed.source,
    )
}

#[test]
fn every_rule_is_documented_with_a_failing_and_a_fixed_example() {
    let mut page = format!("{INTRODUCTION}\n| Code | Level | Finding |\n|---|---|---|\n");
    for Rule {
        code,
        severity,
        summary,
        ..
    } in Rule::all()
    {
        page += &format!(
            "| [{code}](#{}) | {severity} | {summary} |\n",
            code.to_lowercase()
        );
    }
    for (code, what) in Rule::retired() {
        page += &format!("| {code} | retired | {what} |\n");
    }
    page.extend(Rule::all().iter().map(section));
    assert_eq!(Rule::all().len(), 29 + 18);
    assert_committed("docs/diagnostics.md", &page);
}
