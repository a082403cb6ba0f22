//! Cases from YAML, JSON Lines and CSV, however they were saved.

use foundry_eval::{Case, Check, EvalError, Evaluation, Order, Outcome};
use serde_json::json;

use crate::shop::{assert_says, clerk, evaluate};

const CSV: &str = include_str!("../cases/shop.csv");
const YAML: &str = include_str!("../cases/shop.yaml");
const JSON_LINES: &str = include_str!("../cases/shop.jsonl");

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Result<Vec<Case>, EvalError> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join(name), bytes).unwrap();
    Case::read(folder.path().join(name))
}

/// Everything about the cases but where they are from.
fn content(cases: &[Case]) -> String {
    let shown = format!("{cases:#?}");
    let origin = regex::Regex::new(r"(?s)origin: .*?fault:").unwrap();
    origin.replace_all(&shown, "").into_owned()
}

fn in_code() -> Vec<Case> {
    let limited = |case: Case| {
        case.check(Check::max_tokens(1500))
            .check(Check::max_cost(0.05))
    };
    let containing = |name: &str, input: &str, part: &str| {
        Case::new(name, input).check(Check::text_contains(part))
    };
    let find =
        Case::new("refund", "call find").check(Check::calls(Order::Exact, [("find", json!({}))]));
    let refund = limited(find)
        .say(r#"call refund {"cents": 5}"#)
        .approve("refund");
    let cases = [
        containing("price", "It costs 49.90, at the café", "49.90").note("Model-labelled"),
        containing("letter", "Dear shop,\nit is \"broken\"", "Dear shop")
            .check(Check::text_contains("broken")),
        containing("date", "2026-03-04 is TRUE", "2026-03-04"),
        refund.check(Check::calls(
            Order::Exact,
            [("refund", json!({ "cents": 5 }))],
        )),
        containing("paint", "call ask", "007")
            .answer_with("2")
            .answer_with("007"),
    ];
    cases.map(limited).into()
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(bytes)
        .collect()
}

/// The sample table, written again with another delimiter and a change to each cell.
fn resaved(delimiter: u8, change: impl Fn(usize, &str) -> String) -> String {
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(CSV.as_bytes());
    let mut writer = csv::WriterBuilder::new()
        .delimiter(delimiter)
        .from_writer(Vec::new());
    for (row, record) in reader.records().enumerate() {
        writer
            .write_record(record.unwrap().iter().map(|cell| change(row, cell)))
            .unwrap();
    }
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

#[tokio::test]
async fn every_format_gives_the_cases_that_code_does_however_it_is_saved() {
    let expected = content(&in_code());
    for (name, text) in [("a.csv", CSV), ("a.yaml", YAML), ("a.JSONL", JSON_LINES)] {
        for (how, bytes) in [
            ("clean", text.into()),
            ("BOM", format!("\u{feff}{text}").into_bytes()),
            ("CRLF", text.replace('\n', "\r\n").into_bytes()),
            ("CR", text.replace('\n', "\r").into_bytes()),
            ("blank lines", format!("\n{text}\n\n").into_bytes()),
            ("no last line end", text.trim_end().into()),
            ("UTF-16LE", utf16(text, u16::to_le_bytes)),
            ("UTF-16BE", utf16(text, u16::to_be_bytes)),
        ] {
            assert_eq!(
                content(&read(name, bytes).unwrap()),
                expected,
                "{name}, {how}"
            );
        }
    }
    let report = evaluate(read("a.csv", CSV).unwrap()).await;
    assert_eq!(report.count(Outcome::Passed), 5, "{report}");
}

#[test]
fn a_table_is_the_same_as_spreadsheets_save_it() {
    let same = |_, cell: &str| cell.to_owned();
    let german = |_, cell: &str| cell.replace("0.05", "0,05");
    let headings = |row, cell: &str| match row {
        0 => format!(" {} ", cell.replace('_', " ").to_uppercase()),
        _ => cell.to_owned(),
    };
    let formatted = |_, cell: &str| cell.replace("0.05", "$0.05").replace("1500", "1500.00");
    let header = CSV.lines().next().unwrap();
    for text in [
        resaved(b';', german),
        resaved(b'\t', same),
        format!("sep=;\n{}", resaved(b';', same)),
        format!("sep=,\n{CSV}"),
        format!("Our cases,,,\n,,,\n{CSV},,,,,,,,,\n,,,\n"),
        resaved(b',', headings),
        CSV.replace("note\n", "note,# Owner,#\n")
            .replace("0.05,\n", "0.05,,us,#N/A\n"),
        resaved(b',', formatted),
        resaved(b',', |_, cell| format!("\u{a0}{cell} ")),
        CSV.replace("note\n", "note,,\n")
            .replace("0.05,\n", "0.05,,,\n"),
        CSV.replace("0.05,\n", "0.05\n"),
        CSV.replace("refund,2", ",2").replace(",1,", ",,"),
        CSV.replace("paint,", &format!("{header}\npaint,")),
    ] {
        assert_eq!(
            content(&read("a.csv", &text).unwrap()),
            content(&in_code()),
            "{text}"
        );
    }
}

#[test]
fn what_is_not_understood_is_named_with_its_file_and_place() {
    let tables = [
        ("", "holds no cases"),
        ("input,text\n,\n", "holds no cases"),
        (
            "question,answer\na,b",
            "row 1: no column has the heading `input`",
        ),
        (
            "input,expected\na,b",
            "row 1: the column \"expected\" is none of name, input",
        ),
        (
            "input,text,Text\na,b,c",
            "row 1: there are two columns `text`",
        ),
        (
            "name,input\na,\"x\ny\"\n\na,z",
            "row 4: the name \"a\" is already that of the case in row 2",
        ),
        (
            "input,text\nHi, you,b",
            "row 2: column 3 has no heading, but holds \"b\"",
        ),
        ("input,text\na,b\n,c", "row 3: it has no `input`"),
        ("input,text\n\"a,b\nc,d", "row 2: the quotes in column 1"),
        (
            "input,text\n\"a,b\n\"c\",d",
            "row 2: the quotes in column 1",
        ),
        (
            "input,text,note\na, \"b, c\"",
            "row 2: the quotes in column 2",
        ),
        ("input,text\n#NAME?,b", "row 2: `input` holds #NAME?"),
        (
            "input;max_tokens\na;1.500",
            "row 2: `max_tokens` is 1.500, which can be read in two ways",
        ),
        (
            "input,max_cost\na,cheap",
            "row 2: `max_cost` must be a number",
        ),
        (
            "input,max_cost\na,-1",
            "row 2: `max_cost: -1.0` cannot be checked",
        ),
        (
            "input,max_tokens\na,1.5",
            "row 2: `max_tokens` must be a whole number",
        ),
        (
            "input,output\na,{b",
            "row 2: `output` is neither JSON nor YAML",
        ),
        (
            "input,text_matches\na,(",
            "row 2: `text_matches: \"(\"` cannot be checked",
        ),
        ("input,turn\na,1\nb,3", "row 3: turn 3 does not follow"),
        (
            "name,input,turn\na,a,1\nb,b,2",
            "row 3: its name is not that of the turn before",
        ),
        (
            "input,approve,deny\na,refund,refund",
            "row 2: a turn has two answers for `refund`",
        ),
    ];
    let yaml = [
        ("# nothing yet\n", "holds no cases"),
        ("input: a", "must be a list of cases"),
        (
            "- input: a\n  text_contains: #12",
            "line 1: `text_contains` has no value",
        ),
        (
            "- input: a\n- input: b\n  txet: c",
            "line 2: the key \"txet\" is none of",
        ),
        ("- input: a\n  text: b\n  text: c", "line 3"),
        ("- input: a\n  text: [b", "line 2"),
        (
            "- input: a\n- input: a",
            "line 2: the name \"a\" is already",
        ),
        ("- turns: [a, {text: b}]", "in turn 2, it has no `input`"),
        (
            "- turns: [a]\n  approve: refund",
            "`approve` belongs in one of the `turns`",
        ),
        (
            "- input: a\n  calls_any_order: []",
            "it is empty, so anything would pass",
        ),
        ("- input: a\n  text_contains: ''", "it is empty"),
    ];
    let json_lines = [
        ("\n", "holds no cases"),
        (
            "{\"input\": \"a\"}\n\n{\"input\": ",
            "line 3: EOF while parsing a value at column",
        ),
        (
            r#"{"input": "a", "text": "b", "text": "c"}"#,
            "line 1: `text` is there twice",
        ),
        (
            r#"{"input": "a", "text": 1.50}"#,
            "line 1: `text` must be text",
        ),
        (r#"[{"input": "a"}]"#, "line 1: invalid type: sequence"),
    ];
    let other = [("input", "ends in .yaml")];
    for (name, samples) in [
        ("a.csv", &tables[..]),
        ("a.yml", &yaml),
        ("a.jsonl", &json_lines),
        ("a.xlsx", &other),
    ] {
        for (text, cause) in samples {
            assert_says(read(name, text).unwrap_err(), &[name, cause]);
        }
    }
    let ansi = read("a.csv", b"input,text\na,b\ncaf\xe9,b");
    assert_says(
        ansi.unwrap_err(),
        &["a.csv: line 3: it is not UTF-8", "CSV UTF-8"],
    );
    assert_says(Case::read("missing.csv").unwrap_err(), &["missing.csv"]);
}

#[tokio::test]
async fn a_case_without_checks_is_refused_with_its_row() {
    let cases = read("a.csv", "name,input,text\na,b,b\nc,d,").unwrap();
    let refused = Evaluation::new(clerk(), cases.clone())
        .run()
        .await
        .unwrap_err();
    assert_says(refused, &["\"c\"", "a.csv, row 3", "no checks"]);
    let report = Evaluation::new(clerk(), cases)
        .check(Check::text_lacks("z"))
        .run()
        .await
        .unwrap();
    assert_eq!(report.count(Outcome::Passed), 2);
}

#[tokio::test]
async fn every_key_means_what_its_method_does() {
    let yaml = r#"
- input: "call refund; find"
  data: {tier: 1}
  approve_with: {refund: {cents: 1}}
  deny: {find: Not now.}
  text: no
  text_lacks: [1e3, True, +49]
  text_matches: ^a
  output: {a: [1, true]}
  output_of: {clerk: 007}
  path: clerk, other
  path_in_order: [clerk]
  path_any_order: clerk
  calls_in_order: find, refund
  calls_any_order: [find, refund: {cents: 1}]
  not_called: [crash]
  waits_for: refund
  asks: How, then?
  max_seconds: 2
  judge: Is polite.
- name: whole
  turns: [a, b]
  max_tokens: 9
"#;
    let checks = [
        Check::text("no"),
        Check::text_lacks("1e3"),
        Check::text_lacks("True"),
        Check::text_lacks("+49"),
        Check::text_matches("^a"),
        Check::output(json!({ "a": [1, true] })),
        Check::output_of("clerk", "007"),
        Check::path(Order::Exact, ["clerk", "other"]),
        Check::path(Order::InOrder, ["clerk"]),
        Check::path(Order::AnyOrder, ["clerk"]),
        Check::calls(Order::InOrder, [("find", json!({})), ("refund", json!({}))]),
        Check::calls(
            Order::AnyOrder,
            [("find", json!({})), ("refund", json!({ "cents": 1 }))],
        ),
        Check::not_called("crash"),
        Check::waits_for("refund"),
        Check::asks("How, then?"),
        Check::max_seconds(2.0),
        Check::judge("Is polite."),
    ];
    let first = Case::new("call refund; find", "call refund; find").with_data(json!({ "tier": 1 }));
    let first = first
        .approve_with("refund", json!({ "cents": 1 }))
        .deny("find", "Not now.");
    let whole = Case::new("whole", "a")
        .say("b")
        .check_overall(Check::max_tokens(9));
    let expected = [checks.into_iter().fold(first, Case::check), whole];
    assert_eq!(content(&read("a.yaml", yaml).unwrap()), content(&expected));
}

#[test]
fn the_case_in_the_manual_is_read() {
    let page = include_str!("../../../../docs/evaluation.md");
    let yaml = page
        .split("```")
        .find_map(|block| block.strip_prefix("yaml"));
    assert_eq!(
        read("a.yaml", yaml.unwrap()).unwrap()[0].name(),
        "late parcel"
    );
}
