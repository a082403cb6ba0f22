//! Evaluation, record and replay, and prices for Foundry agents.
