//! What model calls cost, in US dollars.

mod bundled;
mod price;
mod prices;
mod total;

pub use price::Price;
pub use prices::Prices;
pub use total::Cost;
