//! One case for each rule of Semantic Kernel's template documentation, and for each mistake.

use foundry_kernel::{ErrorKind, Syntax};
use serde_json::json;

use crate::support::render;

async fn assert_renders(cases: &[(&str, &str)]) {
    let arguments = json!({ "name": "Ada", "input": "in", "n": 3, "list": [1, "a"], "none": null });
    for (template, expected) in cases {
        assert_eq!(
            render(template, &arguments).await.unwrap(),
            *expected,
            "{template}"
        );
    }
}

#[tokio::test]
async fn variables() {
    assert_renders(&[
        ("Hi {{$name}}!", "Hi Ada!"),
        ("{{ $name }}{{\n\t$NAME\n}}", "AdaAda"),
        ("{{$n}} {{$list}} [{{$none}}]", r#"3 [1,"a"] []"#),
    ])
    .await;
}

#[tokio::test]
async fn calls() {
    assert_renders(&[
        ("{{t.echo}}", "<in|>"),
        ("{{t.echo $name}}", "<Ada|>"),
        (r#"{{ T.Echo "a b" }}"#, "<a b|>"),
        ("{{echo 'a'}}", "<a|>"),
        ("{{t.echo 'a' other=$name}}", "<a|Ada>"),
        (r#"{{t.echo OTHER = "x=y }}" text=$n}}"#, "<3|x=y }}>"),
        (
            "{{t.repeat 'ab' times='2'}}{{t.repeat '.' times=$n}}",
            "abab...",
        ),
    ])
    .await;
}

#[tokio::test]
async fn quotes_and_escapes() {
    assert_renders(&[
        (r#"{{ "{{" }}x{{ "}}" }}"#, "{{x}}"),
        (r#"{{ "it's" }} {{ 'a "b"' }}"#, r#"it's a "b""#),
        (r#"{{ "\"a\" \'b\'" }}{{ '\"\'' }}"#, r#""a" 'b'"'"#),
        (r"{{ 'a\\\'b' }}", r"a\'b"),
        (r"{{ 'd:\\x\\' }} {{ 'd:\x' }}", r"d:\x\ d:\x"),
        (r#"{{ "\n\t\0" }}"#, r"\n\t\0"),
        (r#"outside: \" \\ ' $name"#, r#"outside: \" \\ ' $name"#),
        ("{{''}}", ""),
    ])
    .await;
}

#[tokio::test]
async fn braces_that_are_not_blocks_stay() {
    assert_renders(&[
        ("", ""),
        ("{{}} {{  }}", "{{}} {{  }}"),
        (r#"{"a":{"b":1}}"#, r#"{"a":{"b":1}}"#),
        ("{{{$name}}}", "{Ada}"),
        ("{{ {{$name}} }}", "{{ Ada }}"),
        ("ends in {{", "ends in {{"),
        ("{{ … and on", "{{ … and on"),
    ])
    .await;
}

#[tokio::test]
async fn how_the_file_was_saved_changes_nothing() {
    assert_renders(&[("\u{feff}天気\r\n{{$name}}\r\n", "天気\nAda\n")]).await;
    let error = render("\u{feff}a\r\n天気 {{$x}}", ()).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "line 2, column 6: the variable `$x` has no value"
    );
}

#[tokio::test]
async fn what_is_inserted_is_never_expanded() {
    let text = "{{t.broken}} {{$x}}\r\n";
    let rendered = render("{{$x}}|{{t.echo $x}}", json!({ "x": text })).await;
    assert_eq!(rendered.unwrap(), format!("{text}|<{text}|>"));
}

#[tokio::test]
async fn mistakes_have_their_cause_and_column() {
    for (template, syntax, column) in [
        ("Hi {{$name", Syntax::UnclosedBlock, 4),
        ("Hi {{$a} and {{$b}}", Syntax::UnclosedBlock, 4),
        ("{{t.echo 'a' ", Syntax::UnclosedBlock, 1),
        ("{{t.echo 'a}}", Syntax::UnclosedQuote, 10),
        (r"{{'a\'}}", Syntax::UnclosedQuote, 3),
        ("{{$}}", Syntax::ExpectedName, 4),
        ("{{t.}}", Syntax::ExpectedName, 5),
        ("{{#if x}}", Syntax::ExpectedName, 3),
        ("{{a.b.c}}", Syntax::ExpectedSpace, 6),
        ("{{t.echo'a'}}", Syntax::ExpectedSpace, 9),
        ("{{$é}}", Syntax::ExpectedName, 4),
        ("{{$a $b}}", Syntax::ExpectedEnd, 6),
        ("{{t.echo Oslo}}", Syntax::ExpectedValue, 10),
        ("{{t.echo text=3}}", Syntax::ExpectedValue, 15),
        ("{{t.echo 'a' 'b'}}", Syntax::LatePositional, 14),
        ("{{t.echo other='a' $b}}", Syntax::LatePositional, 20),
    ] {
        let error = render(template, ()).await.unwrap_err();
        assert!(
            matches!(error.kind(), ErrorKind::Syntax(found) if *found == syntax),
            "{template}: {error}"
        );
        assert_eq!(error.position().unwrap().column, column, "{template}");
    }
    assert_eq!(
        render("{{$a", ()).await.unwrap_err().to_string(),
        r#"line 1, column 1: this `{{` is never closed; for the braces themselves write `{{ "{{" }}`"#
    );
}

#[tokio::test]
async fn size_is_limited_before_and_after_rendering() {
    let half = "x".repeat(9 << 20);
    for (template, arguments) in [
        (&*half.repeat(2), json!({})),
        ("{{$x}}{{$x}}", json!({ "x": half })),
    ] {
        let error = render(template, arguments).await.unwrap_err();
        assert!(
            matches!(error.kind(), ErrorKind::TooLarge { .. }),
            "{error}"
        );
    }
}
