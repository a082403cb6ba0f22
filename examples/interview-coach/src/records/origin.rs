//! Recognises an answer that is saved a second time.
//!
//! A turn can be cut off after it has saved an answer. The candidate then sends it again, and the
//! model saves it with a new call, often in other words. What both calls share is their place in
//! the conversation: no reply came between them.

use foundry_runtime::{Message, Role, ToolError};
use rusqlite::Transaction;
use serde::{Deserialize, Serialize};

use super::record::{Exchange, Record};

/// The place in the conversation of the message that a turn answers.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Origin {
    /// How many replies the coach had finished before it.
    replies: u32,
    /// Its number among the candidate's messages.
    message: u32,
    /// The number of the first message since the last reply that had the same words.
    first_sent: u32,
}

impl Origin {
    pub(super) fn of_latest(history: &[Message]) -> Self {
        let (mut origin, mut unanswered) = (Self::default(), Vec::new());
        for message in history {
            if message.role == Role::User {
                origin.message += 1;
                let said = words(&message.text());
                let earlier = unanswered.iter().find(|(other, _)| *other == said);
                origin.first_sent = earlier.map_or(origin.message, |(_, number)| *number);
                unanswered.push((said, origin.message));
            } else if message.role == Role::Assistant && message.tool_calls().next().is_none() {
                origin.replies += 1;
                unanswered.clear();
            }
        }
        origin
    }
}

/// How a second exchange stands to the one that it repeats.
enum Repeat {
    /// It is the same answer, of which the fuller telling is kept.
    Retold,
    /// It is another answer to the same question, and both are kept.
    AddedTo,
}

/// Adds `exchange` to the transcript, or puts it in the place of the one that it repeats.
pub(super) fn save_once(
    database: &Transaction<'_>,
    record: &mut Record,
    exchange: Exchange,
    origin: Origin,
) -> Result<(), ToolError> {
    let position = match repeated(database, record, &exchange, origin)? {
        Some((position, repeat)) => {
            let old = &mut record.transcript[position];
            // The candidate never saw the first feedback.
            old.feedback = exchange.feedback;
            match repeat {
                Repeat::Retold if exchange.answer.len() > old.answer.len() => {
                    old.answer = exchange.answer
                }
                Repeat::Retold => {}
                Repeat::AddedTo => old.answer += &format!("\n\n{}", exchange.answer),
            }
            position
        }
        None => record.append(exchange)?,
    };
    let Origin {
        replies,
        message,
        first_sent,
    } = origin;
    let row = (
        record.id,
        u32::try_from(position)?,
        replies,
        message,
        first_sent,
    );
    database.execute("REPLACE INTO answer_origins VALUES (?, ?, ?, ?, ?)", row)?;
    Ok(())
}

fn repeated(
    database: &Transaction<'_>,
    record: &Record,
    new: &Exchange,
    origin: Origin,
) -> Result<Option<(usize, Repeat)>, ToolError> {
    let (question, answer) = (words(&new.question), words(&new.answer));
    let is_the_same = |old: &Exchange| {
        old.phase == new.phase && words(&old.question) == question && words(&old.answer) == answer
    };
    if let Some(position) = record.transcript.iter().position(is_the_same) {
        return Ok(Some((position, Repeat::Retold)));
    }
    let query = "SELECT position, first_sent FROM answer_origins
        WHERE interview = ? AND replies = ? AND message < ? ORDER BY position";
    let mut query = database.prepare(query)?;
    let cut_off = query.query_map((record.id, origin.replies, origin.message), |row| {
        Ok((row.get::<_, u32>(0)? as usize, row.get::<_, u32>(1)?))
    })?;
    let (mut sent_again, mut asked_again) = (None, None);
    for row in cut_off {
        let (position, first_sent) = row?;
        let old = record.transcript.get(position);
        let Some(old) = old.filter(|old| old.phase == new.phase) else {
            continue;
        };
        let old_answer = words(&old.answer);
        if answer.contains(&old_answer) || old_answer.contains(&answer) {
            return Ok(Some((position, Repeat::Retold)));
        }
        if first_sent == origin.first_sent {
            sent_again = sent_again.or(Some((position, Repeat::Retold)));
        } else if words(&old.question) == question {
            asked_again = Some((position, Repeat::AddedTo));
        }
    }
    Ok(sent_again.or(asked_again))
}

/// A text without what varies when it is typed again: case, spacing and a sentence's punctuation.
/// Each word has a space on both sides, so that one text contains another only by whole words.
fn words(text: &str) -> String {
    let words = text.split_whitespace();
    let words = words.map(|word| {
        word.trim_end_matches(['.', ',', '!', '?', '。'])
            .to_lowercase()
    });
    words.fold(" ".to_owned(), |all, word| all + &word + " ")
}
