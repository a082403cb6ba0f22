//! What the page says to a candidate.

use foundry_serve::Page;

use crate::documents::NO_CONVERTER;
use crate::records::REPORT_PATH;

const GREETING: &str = "Practise a job interview. Say which role you are going for, and add your \
    CV and the job description if you have them.";

const DELETE_NOTICE: &str = "Its interview record, with your answers, remains under Record. The \
    files that you attached remain too.";

const LABELS: [(&str, &str); 13] = [
    ("coach", "Coach"),
    ("triage", "Coordinator"),
    ("receptionist", "Receptionist"),
    ("behavioural_interviewer", "Behavioural interviewer"),
    ("technical_interviewer", "Technical interviewer"),
    ("summariser", "Summariser"),
    ("add_interview", "Start your record"),
    ("list_interviews", "List your interviews"),
    ("get_interview", "Read your record"),
    ("update_interview", "Save to your record"),
    ("complete_interview", "Complete your record"),
    ("list_documents", "List your files"),
    ("read_document", "Read your file"),
];

pub(crate) fn page(has_converter: bool) -> Page {
    let greeting = match has_converter {
        true => GREETING.to_owned(),
        false => format!("{GREETING} {NO_CONVERTER}"),
    };
    let page = Page::new()
        .title("Interview coach")
        .greeting(greeting)
        .panel("Record", REPORT_PATH)
        .delete_notice(DELETE_NOTICE);
    (LABELS.iter()).fold(page, |page, &(name, text)| page.label(name, text))
}
