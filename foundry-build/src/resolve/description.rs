//! Turns a doc comment into a description: what rustdoc shows of it, up to its first heading.

/// Markdown takes a line that is indented this much for code.
const CODE_INDENT: usize = 4;

/// An open code fence.
struct Fence<'a> {
    /// Its run of backticks or tildes.
    mark: &'a str,
    /// Only in Rust code does a `#` hide a line.
    is_rust: bool,
}

impl<'a> Fence<'a> {
    fn opened_by(line: &'a str) -> Option<Self> {
        let character = line.chars().next().filter(|c| matches!(c, '`' | '~'))?;
        let info = line.trim_start_matches(character);
        let mark = &line[..line.len() - info.len()];
        let mut tags = info.split([',', ' ']).filter(|tag| !tag.is_empty());
        let is_rust = tags.next().is_none_or(|tag| {
            [
                "rust",
                "ignore",
                "no_run",
                "should_panic",
                "compile_fail",
                "edition",
            ]
            .iter()
            .any(|known| tag.starts_with(known))
        });
        (mark.len() >= 3 && !info.contains('`')).then_some(Self { mark, is_rust })
    }

    fn is_closed_by(&self, line: &str) -> bool {
        line.starts_with(self.mark) && line.trim_start_matches(&self.mark[..1]).is_empty()
    }
}

fn is_hidden(line: &str) -> bool {
    line == "#" || line.starts_with("# ")
}

fn is_heading(line: &str) -> bool {
    line.starts_with('#') && line.trim_start_matches('#').starts_with(' ')
}

/// `docs` holds the text of each `#[doc]` attribute.
pub(super) fn of<'a>(docs: impl Iterator<Item = &'a str>) -> String {
    let lines = docs.flat_map(|doc| {
        let is_block = doc.contains('\n');
        doc.split('\n').map(move |line| {
            let after_star = line.trim_start().strip_prefix('*');
            after_star.filter(|_| is_block).unwrap_or(line)
        })
    });
    let (mut text, mut fence, mut margin) = (String::new(), None::<Fence<'_>>, None);
    // Indented code starts after a blank line.
    let mut may_be_code = false;
    for written in lines {
        let line = written.trim();
        let indent = written.len() - written.trim_start().len();
        may_be_code =
            line.is_empty() || indent >= *margin.get_or_insert(indent) + CODE_INDENT && may_be_code;
        match &fence {
            Some(open) if open.is_closed_by(line) => fence = None,
            Some(open) if open.is_rust && is_hidden(line) => continue,
            Some(_) => {}
            None if may_be_code && is_hidden(line) => continue,
            None if is_heading(line) => break,
            None => fence = Fence::opened_by(line),
        }
        text.push_str(line);
        text.push('\n');
    }
    text.trim().to_owned()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_heading_ends_a_description() {
        for (comment, description) in [
            (" A.\n # Errors\n B.", "A."),
            (
                " A.\n ```\n # use x;\n #\n f();\n ```\n B.\n # Errors",
                "A.\n```\nf();\n```\nB.",
            ),
            (
                " ~~~no_run\n # use x;\n #[a] f();\n ~~~\n ## Panics",
                "~~~no_run\n#[a] f();\n~~~",
            ),
            (
                " ```sh\n # a comment\n ```\n B.",
                "```sh\n# a comment\n```\nB.",
            ),
            (
                " ````text\n ```\n # kept\n ````\n # Errors",
                "````text\n```\n# kept\n````",
            ),
            (" A.\n\n     # use x;\n     f();\n\n B.", "A.\n\nf();\n\nB."),
            (" ```a``` is code.\n # Errors", "```a``` is code."),
            (" #1 of them.", "#1 of them."),
        ] {
            assert_eq!(super::of(comment.lines()), description);
            let block = format!("\n *{}\n ", comment.replace('\n', "\n *"));
            assert_eq!(super::of([&*block].into_iter()), description);
        }
    }
}
