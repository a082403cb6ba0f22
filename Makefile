# Programs and models that the live tests install. Kept outside the repository, so that clones share them.
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/foundry-rs
export TOOLS

# Each file in make/ adds its own suites to these lists.
LIVE :=
BENCH_RUNTIME :=

.DEFAULT_GOAL := test
-include make/*.mk

.PHONY: test test-live bench-runtime

test:
	cargo test --locked --workspace --all-features

test-live: $(LIVE)

bench-runtime: $(BENCH_RUNTIME)
