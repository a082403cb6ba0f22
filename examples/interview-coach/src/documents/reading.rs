//! A file's text, or why it cannot be had for certain.

use axum::http::StatusCode;

use super::NO_CONVERTER;
use super::markitdown::{Failure, MarkItDown};

const DOCX: &str = "application/vnd.openxmlformats-officedocument.wordprocessingml.document";
const RTF_START: &[u8] = b"{\\rtf";
const PDF_START: &[u8] = b"%PDF-";
/// Readers of PDF look this far for its first and last marks.
const PDF_MARGIN: usize = 1024;
/// Word's container for `.doc` files, and for any file with a password.
const COMPOUND_START: &[u8] = b"\xd0\xcf\x11\xe0";
/// How MarkItDown's answer starts when it could read a file only as raw text, or as an archive.
const GIVEN_UP: [&str; 2] = ["%PDF-", "Content from the zip file"];

/// Each completes a sentence that begins with the file's name.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unreadable {
    #[error("is not a .pdf, .docx, .html, .md or .txt file. Save it as one, or paste the text.")]
    Kind,
    #[error("is empty. Attach the file that has the text, or paste it.")]
    Empty,
    #[error(
        "is not UTF-8 text (see line {line}), so its letters cannot be read for certain. It may \
         be Windows ANSI. Save it with the encoding UTF-8, or paste the text."
    )]
    Encoding { line: usize },
    #[error(
        "is not plain text: it holds binary data or control codes (see line {line}). Save it as \
         plain text with the encoding UTF-8, or paste the text."
    )]
    Binary { line: usize },
    #[error(
        "is a Rich Text (RTF) file, despite its name. Save it as .docx or .pdf, or paste the text."
    )]
    Rtf,
    #[error("is a PDF, despite its name. Give it a name that ends in .pdf.")]
    MisnamedPdf,
    #[error(
        "is an old .doc file, or has a password. Save it as .docx without one, or paste the text."
    )]
    OldWord,
    #[error("is not a {0}, despite its name. Save it as one, or paste the text.")]
    NotA(&'static str),
    #[error(
        "is damaged or cut short, or has a password. Save it again without one, or paste the text."
    )]
    Damaged,
    #[error("holds no text. It may be a scan. Paste the text instead.")]
    NoText,
    #[error("cannot be read. {NO_CONVERTER}")]
    NoConverter,
    #[error(
        "was not read, because MarkItDown is busy or has stopped. Try again, or paste the text."
    )]
    Unavailable,
    #[error(
        "was not read, because MarkItDown did not answer within {0} s. Try again, or paste the text."
    )]
    TimedOut(u64),
}

impl Unreadable {
    pub(super) fn status(&self) -> StatusCode {
        match self {
            Self::Kind => StatusCode::UNSUPPORTED_MEDIA_TYPE,
            Self::NoConverter => StatusCode::NOT_IMPLEMENTED,
            Self::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Self::TimedOut(_) => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        }
    }
}

impl From<Failure> for Unreadable {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Unavailable => Self::Unavailable,
            Failure::TimedOut(limit) => Self::TimedOut(limit.as_secs()),
            Failure::Refused => Self::Damaged,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Html,
    Pdf,
    Word,
}

impl Kind {
    fn of(name: &str) -> Option<Self> {
        match name.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "txt" | "md" => Some(Self::Text),
            "html" => Some(Self::Html),
            "pdf" => Some(Self::Pdf),
            "docx" => Some(Self::Word),
            _ => None,
        }
    }

    /// MarkItDown would guess at a file that is not what its name says, and call that a success.
    fn check(self, bytes: &[u8]) -> Result<(), Unreadable> {
        let holds = |part: &[u8], mark: &[u8]| part.windows(mark.len()).any(|at| at == mark);
        let margin = bytes.len().min(PDF_MARGIN);
        let is_word = || bytes.starts_with(b"PK") && holds(bytes, b"word/document");
        Err(match self {
            _ if bytes.is_empty() => Unreadable::Empty,
            _ if bytes.starts_with(RTF_START) => Unreadable::Rtf,
            _ if bytes.starts_with(COMPOUND_START) => Unreadable::OldWord,
            _ if bytes.starts_with(PDF_START) && self != Self::Pdf => Unreadable::MisnamedPdf,
            Self::Pdf if !holds(&bytes[..margin], PDF_START) => Unreadable::NotA("PDF"),
            Self::Pdf if !holds(bytes, b"%%EOF") => Unreadable::Damaged,
            Self::Word if !is_word() => Unreadable::NotA("Word document"),
            _ => return Ok(()),
        })
    }
}

pub(super) async fn read(
    name: &str,
    bytes: &[u8],
    converter: Option<&MarkItDown>,
) -> Result<String, Unreadable> {
    let kind = Kind::of(name).ok_or(Unreadable::Kind)?;
    let converter = match (kind, converter) {
        (Kind::Text, _) => None,
        (_, converter) => Some(converter.ok_or(Unreadable::NoConverter)?),
    };
    kind.check(bytes)?;
    let text = match (kind, converter) {
        (Kind::Pdf, Some(converter)) => converter.convert("application/pdf", bytes).await?,
        (Kind::Word, Some(converter)) => converter.convert(DOCX, bytes).await?,
        // MarkItDown is told the encoding, which it would otherwise guess.
        (Kind::Html, Some(converter)) => {
            let (media_type, html) = ("text/html;charset=utf-8", decode(bytes)?);
            converter.convert(media_type, html.as_bytes()).await?
        }
        _ => return decode(bytes),
    };
    match text.trim() {
        "" => Err(Unreadable::NoText),
        text if GIVEN_UP.iter().any(|start| text.starts_with(start)) => Err(Unreadable::Damaged),
        text => Ok(text.to_owned()),
    }
}

/// UTF-8, or the UTF-16 that a byte order mark names.
fn decode(bytes: &[u8]) -> Result<String, Unreadable> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let line_at = |offset: usize| text[..offset].matches('\n').count() + 1;
    if let Some(offset) = text.find(|letter: char| letter.is_control() && !letter.is_whitespace()) {
        let line = line_at(offset);
        return Err(Unreadable::Binary { line });
    }
    if is_malformed {
        let line = text.find(char::REPLACEMENT_CHARACTER).map_or(1, line_at);
        return Err(Unreadable::Encoding { line });
    }
    match text.trim() {
        "" => Err(Unreadable::Empty),
        text => Ok(text.to_owned()),
    }
}
