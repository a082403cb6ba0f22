.PHONY: lint lint-features lint-layers test-install

lint: lint-layers
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-features --all-targets -- -D warnings
	RUSTDOCFLAGS=-Dwarnings cargo doc --locked --workspace --all-features --no-deps --lib
	$(MAKE) lint-features

# `cargo check` of each published crate with no feature, and with each feature alone.
lint-features:
	scripts/check-features

lint-layers:
	scripts/check-layers

# Builds and tests an outside application from a git URL, and from the packaged crates.
test-install:
	scripts/check-install
