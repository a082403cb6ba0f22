//! Both orchestrations. They share their tools, and the instructions for each phase.

use foundry_runtime::prelude::*;

/// Joins files from `instructions/`, then any closing words.
macro_rules! instructions {
    ($($file:literal),+ $(; $closing:literal)?) => {
        concat!($(include_str!(concat!("../instructions/", $file, ".md")),)+ $($closing)?)
    };
}

/// Runs the whole interview alone.
#[foundry_agent(
    name = "coach",
    instructions = instructions!(
        "manner", "reception", "behavioural", "technical", "questions", "summary";
        "You do all of this yourself, in that order unless the candidate asks for another. Never \
         repeat a finished phase. If they want to stop, go to the summary."
    ),
    function_groups = ["documents"],
    external_tools = ["interview_data"]
)]
#[foundry_allow(FDRYMAF008)]
pub(crate) struct Coach;

/// The candidate asks for anything that is not your part, or wants to stop.
#[foundry_agent(name = "triage", instructions = instructions!("manner", "triage"), function_types = [])]
#[agent_handoffs_to(Receptionist)]
#[agent_handoffs_to(BehaviouralInterviewer)]
#[agent_handoffs_to(TechnicalInterviewer)]
#[agent_handoffs_to(Summariser)]
pub(crate) struct Triage;

/// Sets the interview up, and takes a CV or a job description.
#[foundry_agent(
    name = "receptionist",
    instructions = instructions!("manner", "reception"; "You do the reception only."),
    function_groups = ["documents"],
    external_tools = ["interview_data"]
)]
#[agent_handoffs_to(
    BehaviouralInterviewer,
    when = "The role is saved, and the documents are saved or declined."
)]
#[agent_handoffs_to(Triage)]
pub(crate) struct Receptionist;

/// Asks about teamwork, setbacks and decisions.
#[foundry_agent(
    name = "behavioural_interviewer",
    instructions = instructions!(
        "manner", "behavioural", "questions";
        "You do this phase only. Give your last feedback in the reply that hands off."
    ),
    external_tools = ["interview_data"]
)]
#[agent_handoffs_to(
    TechnicalInterviewer,
    when = "You have marked the behavioural phase finished."
)]
#[agent_handoffs_to(Triage)]
pub(crate) struct BehaviouralInterviewer;

/// Asks about the technical skills that the role needs.
#[foundry_agent(
    name = "technical_interviewer",
    instructions = instructions!(
        "manner", "technical", "questions";
        "You do this phase only. Give your last feedback in the reply that hands off."
    ),
    external_tools = ["interview_data"]
)]
#[agent_handoffs_to(
    Summariser,
    when = "You have marked the technical phase finished, and the behavioural one is finished too."
)]
#[agent_handoffs_to(
    Triage,
    when = "The behavioural phase is still to do after yours, or the candidate asks for anything that is not your part, or wants to stop."
)]
pub(crate) struct TechnicalInterviewer;

/// Ends the interview with a summary.
#[foundry_agent(
    name = "summariser",
    instructions = instructions!("manner", "summary"; "You do the summary only."),
    external_tools = ["interview_data"]
)]
#[agent_handoffs_to(Triage, when = "The candidate asks for anything but the summary.")]
pub(crate) struct Summariser;
