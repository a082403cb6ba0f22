.PHONY: lint lint-features lint-layers lint-release test-install

# Each selection is that of a test suite, and `--examples` gives rustdoc the same features, so all three share
# their dependencies.
define lint
	cargo clippy $1 --all-targets -- -D warnings
	RUSTDOCFLAGS=-Dwarnings cargo doc $1 --no-deps --lib --examples
endef

lint: lint-layers
	cargo fmt --all --check
	$(call lint,$(CRATES))
	$(call lint,$(TEMPORAL_CRATES))
	$(MAKE) lint-release lint-features

# `cargo check` of each published crate with no feature, and with each feature alone.
lint-features:
	scripts/check-features

# cargo-semver-checks against the release, and that the release's consumer is unedited.
lint-release:
	scripts/check-release

lint-layers:
	scripts/check-layers
	scripts/check-modules

# Builds and tests an outside application from a git URL, and from the packaged crates.
test-install:
	scripts/check-install
