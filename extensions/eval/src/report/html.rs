//! The report as one page, without scripts. All text from outside goes through `Markup`.

use std::fmt;

use super::{Report, brief};
use crate::attempt::{Attempt, CaseResult, Outcome};
use crate::coverage::{Coverage, Drawing};
use crate::text::{Markup, counted, percent};
use crate::transcript::{Line, LineKind};

const HEAD: &str = r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
"#;

const STYLE: &str = include_str!("page.css");

impl Report {
    /// The report as one page, with each transcript and the coverage diagrams. It has no script and
    /// fetches nothing.
    pub fn to_html(&self) -> String {
        fmt::from_fn(|f| self.write_page(f)).to_string()
    }

    fn write_page(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (runner, coverage) = (Markup(&self.0.runner), self.coverage());
        writeln!(
            f,
            "{HEAD}<title>Evaluation of {runner}</title>\n<style>\n{STYLE}</style>\n</head>"
        )?;
        writeln!(f, "<body><main>\n<h1>Evaluation of {runner}</h1>")?;
        for warning in self.incomplete().iter().chain(&self.0.warnings) {
            writeln!(f, r#"<p class="warning">{}</p>"#, Markup(warning))?;
        }
        self.write_figures(f, &coverage)?;
        f.write_str("<div class=\"columns\"><div>\n")?;
        self.write_comparison(f)?;
        f.write_str("<section id=\"cases\"><header><h2>Cases</h2>")?;
        f.write_str("<label><input type=\"checkbox\" id=\"hide\"> Hide those that passed</label></header>\n")?;
        self.cases()
            .iter()
            .try_for_each(|case| self.write_case(f, case))?;
        f.write_str("</section></div>\n")?;
        write_coverage(f, &coverage)?;
        f.write_str("</div></main></body>\n</html>\n")
    }

    fn write_figures(&self, f: &mut fmt::Formatter<'_>, coverage: &Coverage) -> fmt::Result {
        let (rate, cost) = (self.pass_rate(), self.cost());
        let interval = format!(
            "95% interval {} to {}",
            percent(rate.low),
            percent(rate.high)
        );
        let unpriced: Vec<_> = cost.unpriced().collect();
        let spending = match unpriced.is_empty() {
            true => self.spending(),
            false => format!("no price for {}; {}", unpriced.join(", "), self.spending()),
        };
        let cases = match self.repeats() {
            1 => self.cases().len().to_string(),
            repeats => format!("{} × {repeats}", self.cases().len()),
        };
        f.write_str("<dl class=\"figures\">\n")?;
        for (name, figure, detail) in [
            ("Pass rate", percent(rate.rate), interval),
            ("Cases", cases, self.tally()),
            ("Cost", brief(&cost), spending),
            ("Coverage", percent(coverage.share()), coverage.to_string()),
        ] {
            writeln!(
                f,
                "<div><dt>{name}</dt><dd><b>{}</b>{}</dd></div>",
                Markup(&figure),
                Markup(&detail)
            )?;
        }
        f.write_str("</dl>\n")
    }

    fn write_comparison(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(comparison) = self.comparison() else {
            return Ok(());
        };
        write!(f, "<section id=\"baseline\"><h2>Against the baseline</h2>")?;
        writeln!(
            f,
            "<p class=\"sentence\">{}.</p><ul>",
            Markup(&comparison.to_string())
        )?;
        for (heading, names) in comparison.lists() {
            for name in names {
                writeln!(
                    f,
                    r#"<li><span class="tag {heading}">{heading}</span><span>{}</span></li>"#,
                    Markup(&name)
                )?;
            }
        }
        f.write_str("</ul></section>\n")
    }

    fn write_case(&self, f: &mut fmt::Formatter<'_>, case: &CaseResult) -> fmt::Result {
        let (class, verdict) = (class(self.verdict(case)), self.verdict_in_words(case));
        write!(
            f,
            r#"<details class="case {class}"><summary><span class="tag {class}">{verdict}</span>"#
        )?;
        write!(
            f,
            r#"<span class="name">{}</span><span class="quiet">"#,
            Markup(&case.name)
        )?;
        if self.repeats() > 1 {
            write!(f, "{}/{} · ", case.passed(), self.repeats())?;
        }
        let tokens = counted(case.tokens() as usize, "token");
        let cost = match case.cost() {
            cost if cost.dollars().is_some() => cost.to_string(),
            _ => "cost unknown".to_owned(),
        };
        write!(
            f,
            "{tokens} · {} · {:.2} s</span>",
            Markup(&cost),
            case.seconds()
        )?;
        if let Some(cause) = case.worst().and_then(|attempt| attempt.cause.as_ref()) {
            write!(f, r#"<span class="cause">{}</span>"#, Markup(cause))?;
        }
        f.write_str("</summary>\n")?;
        if let Some(note) = &case.note {
            writeln!(f, r#"<p class="quiet">{}</p>"#, Markup(note))?;
        }
        for attempt in &case.attempts {
            if self.repeats() > 1 {
                writeln!(f, "<h3>Repeat {}: {}</h3>", attempt.repeat, attempt.outcome)?;
            }
            write_attempt(f, attempt)?;
        }
        f.write_str("</details>\n")
    }
}

fn class(outcome: Option<Outcome>) -> &'static str {
    match outcome {
        Some(Outcome::Passed) => "passed",
        Some(Outcome::Failed) => "failed",
        _ => "error",
    }
}

fn write_attempt(f: &mut fmt::Formatter<'_>, attempt: &Attempt) -> fmt::Result {
    let mut item = |outcome: Outcome, text: &str| {
        let class = class(Some(outcome));
        writeln!(
            f,
            r#"<p class="check"><span class="tag {class}">{outcome}</span><code>{}</code></p>"#,
            Markup(text)
        )
    };
    let checks: Vec<_> = attempt
        .checks
        .iter()
        .map(|check| (check.outcome, check.to_string()))
        .collect();
    if let Some(cause) = attempt
        .cause
        .as_ref()
        .filter(|cause| checks.iter().all(|(_, text)| text != *cause))
    {
        item(attempt.outcome, cause)?;
    }
    checks
        .iter()
        .try_for_each(|(outcome, text)| item(*outcome, text))?;
    f.write_str("<ol class=\"transcript\">\n")?;
    attempt
        .transcript
        .iter()
        .try_for_each(|line| write_line(f, line))?;
    f.write_str("</ol>\n")
}

fn write_line(f: &mut fmt::Formatter<'_>, line: &Line) -> fmt::Result {
    let class = match line.kind {
        LineKind::User => "user",
        LineKind::Reply => "reply",
        LineKind::Action => "action",
        LineKind::Failure => "failure",
        LineKind::Answer => "answer",
    };
    let (who, does, depth) = (Markup(&line.who), Markup(&line.does), line.depth.min(3));
    write!(
        f,
        r#"<li class="{class} depth-{depth}"><span class="quiet"><b>{who}</b> {does}</span>"#
    )?;
    if !line.text.is_empty() {
        write!(f, r#"<p dir="auto">{}</p>"#, Markup(&line.text))?;
    }
    f.write_str("</li>\n")
}

fn write_coverage(f: &mut fmt::Formatter<'_>, coverage: &Coverage) -> fmt::Result {
    f.write_str("<section id=\"coverage\"><h2>Coverage</h2>\n")?;
    match coverage.unreached().next() {
        None => f.write_str("<p>The cases reached every part.</p>\n")?,
        Some(_) => {
            f.write_str("<p>No case reached these, drawn in red:</p><ul>\n")?;
            coverage
                .unreached()
                .try_for_each(|part| writeln!(f, "<li>{}</li>", Markup(&part.to_string())))?;
            f.write_str("</ul>\n")?;
        }
    }
    for diagram in &coverage.diagrams {
        let drawing = Drawing { coverage, diagram };
        writeln!(
            f,
            "<figure><figcaption>{}</figcaption>{drawing}</figure>",
            Markup(&diagram.title())
        )?;
    }
    let mermaid = coverage.to_mermaid();
    writeln!(
        f,
        "<details><summary>As Mermaid</summary><pre>{}</pre></details></section>",
        Markup(&mermaid)
    )
}
