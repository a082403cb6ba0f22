//! Marker attributes for Foundry.
