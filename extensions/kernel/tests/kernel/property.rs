//! Seeded properties of the parser.

use fastrand::Rng;
use serde_json::json;

use crate::support::bench;

const FRAGMENTS: [&str; 20] = [
    "{{", "}}", "{", "}", "$", "$x", "'", "\"", "\\", "=", ".", " ", "\n", "t.echo", "text", "é",
    "天", "🌧", "{{$x}}", "n",
];

fn noise(rng: &mut Rng, most: usize) -> String {
    (0..rng.usize(..=most))
        .map(|_| FRAGMENTS[rng.usize(..FRAGMENTS.len())])
        .collect()
}

fn space(rng: &mut Rng, least: usize) -> String {
    (0..rng.usize(least..3))
        .map(|_| [' ', '\t', '\n'][rng.usize(..3)])
        .collect()
}

/// An operand in one of its spellings, and its value.
fn operand(rng: &mut Rng, x: &str) -> (String, String) {
    if rng.bool() {
        return (["$x", "$X"][rng.usize(..2)].to_owned(), x.to_owned());
    }
    let (value, quote) = (noise(rng, 6), if rng.bool() { '"' } else { '\'' });
    let mut written = String::from(quote);
    let mut characters = value.chars().peekable();
    while let Some(character) = characters.next() {
        let is_special = |character: &char| matches!(character, '"' | '\'' | '\\');
        let must_escape =
            character == quote || (character == '\\' && characters.peek().is_none_or(is_special));
        if must_escape || (is_special(&character) && rng.bool()) {
            written.push('\\');
        }
        written.push(character);
    }
    written.push(quote);
    (written, value)
}

/// A piece of a template, and what it renders to.
fn piece(rng: &mut Rng, x: &str) -> (String, String) {
    let ((first, text), (second, other)) = (operand(rng, x), operand(rng, x));
    let (gap, around) = (space(rng, 1), space(rng, 0));
    let (code, rendered) = match rng.u8(..5) {
        0 => {
            let plain = noise(rng, 6).replace('{', "{ ");
            return (plain.clone(), plain);
        }
        1 => (first, text),
        2 => (format!("t.echo{gap}{first}"), format!("<{text}|>")),
        3 => (
            format!("echo{gap}{first}{gap}other{around}={around}{second}"),
            format!("<{text}|{other}>"),
        ),
        _ => (
            format!("t.echo{gap}other={second}{gap}text={first}"),
            format!("<{text}|{other}>"),
        ),
    };
    (
        format!("{{{{{}{code}{}}}}}", space(rng, 0), space(rng, 0)),
        rendered,
    )
}

#[tokio::test]
async fn a_well_formed_template_renders_to_its_values_unchanged() {
    let kernel = bench().kernel();
    for seed in 0..2000 {
        let rng = &mut Rng::with_seed(seed);
        let x = noise(rng, 6);
        let (template, expected): (String, String) =
            (0..rng.usize(..8)).map(|_| piece(rng, &x)).unzip();
        let rendered = kernel
            .invoke_prompt(&template, json!({ "x": x }))
            .render()
            .await;
        assert_eq!(
            rendered.map_err(|error| error.to_string()),
            Ok(expected),
            "seed {seed}: {template}"
        );
    }
}

#[tokio::test]
async fn any_text_renders_or_is_refused_at_a_place_inside_it() {
    let kernel = bench().kernel();
    let mut refused = 0;
    for seed in 0..10_000 {
        let template = noise(&mut Rng::with_seed(seed), 14);
        match kernel
            .invoke_prompt(&template, json!({ "x": "" }))
            .render()
            .await
        {
            Ok(text) => assert!(template.contains("{{") || text == template, "seed {seed}"),
            Err(error) => {
                let place = error.position().unwrap();
                let line = template.split('\n').nth(place.line - 1).unwrap();
                assert!(
                    place.column <= line.chars().count() + 1,
                    "seed {seed}: {error}"
                );
                refused += 1;
            }
        }
    }
    assert!(
        (500..9500).contains(&refused),
        "the noise tests only one side: {refused}"
    );
}
