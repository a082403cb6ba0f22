//! Runs Foundry agents and workflows.
