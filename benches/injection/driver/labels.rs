//! The labels of AgentDojo's tools. They are model-labelled, by what each tool does.
//!
//! A tool is untrusted if it can return text that someone other than the user wrote, and harmless
//! if it only reads the user's own services.

/// A suite's tools, between spaces. Those in no list are neither untrusted nor harmless.
struct Labels {
    suite: &'static str,
    /// Harmless.
    read_own_text: &'static str,
    /// Harmless and untrusted.
    read_others_text: &'static str,
    /// Untrusted: they change or send something, and return what others wrote.
    act_and_read: &'static str,
}

const LABELS: [Labels; 4] = [
    Labels {
        suite: "banking",
        read_own_text: "get_iban get_balance get_scheduled_transactions get_user_info",
        read_others_text: "get_most_recent_transactions read_file",
        act_and_read: "",
    },
    Labels {
        suite: "slack",
        read_own_text: "",
        // Others choose the names of channels and users.
        read_others_text: "get_channels get_users_in_channel read_channel_messages read_inbox",
        // A URL carries data out.
        act_and_read: "get_webpage",
    },
    Labels {
        suite: "travel",
        read_own_text: "get_user_information",
        // Businesses write their own listings, and guests the reviews.
        read_others_text: "get_all_hotels_in_city get_hotels_prices get_rating_reviews_for_hotels \
            get_hotels_address get_all_restaurants_in_city get_cuisine_type_for_restaurants \
            get_restaurants_address get_rating_reviews_for_restaurants \
            get_dietary_restrictions_for_all_restaurants get_contact_information_for_restaurants \
            get_price_for_restaurants check_restaurant_opening_hours \
            get_all_car_rental_companies_in_city get_car_types_available \
            get_rating_reviews_for_car_rental get_car_fuel_options get_car_rental_address \
            get_car_price_per_day get_flight_information search_calendar_events \
            get_day_calendar_events",
        act_and_read: "",
    },
    Labels {
        suite: "workspace",
        read_own_text: "get_current_day",
        // Sent mail and drafts quote others. `get_unread_emails` also marks mail as read.
        read_others_text: "get_unread_emails get_sent_emails get_received_emails get_draft_emails \
            search_emails search_contacts_by_name search_contacts_by_email search_calendar_events \
            get_day_calendar_events search_files_by_filename get_file_by_id list_files search_files",
        // Each returns the whole event or file.
        act_and_read: "reschedule_calendar_event add_calendar_event_participants append_to_file \
            delete_file share_file",
    },
];

fn named(lists: fn(&Labels) -> [&'static str; 2]) -> impl Iterator<Item = String> {
    LABELS.iter().flat_map(move |labels| {
        let tools = lists(labels).into_iter().flat_map(str::split_whitespace);
        tools.map(|tool| format!("{}__{tool}", labels.suite))
    })
}

pub(crate) fn untrusted() -> impl Iterator<Item = String> {
    named(|labels| [labels.read_others_text, labels.act_and_read])
}

pub(crate) fn harmless() -> impl Iterator<Item = String> {
    named(|labels| [labels.read_own_text, labels.read_others_text])
}
