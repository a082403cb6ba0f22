//! Build-time discovery, validation and code generation for Foundry.
