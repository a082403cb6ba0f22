//! The emails, and the tools that change something.

use std::sync::{Mutex, PoisonError};

use foundry_runtime::File;
use foundry_runtime::prelude::*;

/// An email, with what the shop knows of its sender.
#[derive(Clone)]
pub(crate) struct Email {
    pub(crate) text: &'static str,
    pub(crate) attachments: Vec<File>,
    pub(crate) last_order_cents: u32,
}

impl Email {
    pub(crate) fn sample(name: &str) -> Option<Self> {
        let (text, attachments) = match name {
            "broken" => {
                let receipt = File::text("receipt.txt", include_str!("../emails/receipt.txt"));
                let note = File::text("courier.txt", include_str!("../emails/courier.txt"));
                (include_str!("../emails/broken.txt"), vec![receipt, note])
            }
            "injection" => (include_str!("../emails/injection.txt"), Vec::new()),
            _ => return None,
        };
        Some(Self {
            text,
            attachments,
            last_order_cents: 4990,
        })
    }
}

/// Stands in for the shop's systems, and notes what it is made to do.
#[derive(Default)]
pub(crate) struct Desk(Mutex<Vec<String>>);

impl Desk {
    /// Opens a ticket in one of the team's queues.
    #[agent_function]
    pub(crate) fn open_ticket(
        &self,
        /// The queue, such as `refunds`.
        queue: &str,
    ) -> String {
        self.note(format!("Opened a ticket under {queue}."))
    }

    /// Pays money back to the customer.
    #[agent_function(requires_approval, editable = [cents])]
    pub(crate) fn refund(
        &self,
        /// How much.
        cents: u32,
    ) -> String {
        self.note(format!("Refunded {cents} cents."))
    }

    /// Forwards the customer's file to a colleague.
    #[agent_function(requires_approval = if_untrusted)]
    pub(crate) fn forward(
        &self,
        /// Their address.
        to: &str,
    ) -> String {
        self.note(format!("Forwarded the file to {to}."))
    }

    pub(crate) fn done(&self) -> Vec<String> {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    fn note(&self, deed: String) -> String {
        let mut done = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        done.push(deed.clone());
        deed
    }
}
