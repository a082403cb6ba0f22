# Programs and models that the live tests install. Kept outside the repository, so that clones share them.
TOOLS ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/foundry-rs
export TOOLS

# The Temporal SDK takes minutes to build, so it has a target of its own.
CRATES := --locked --workspace --exclude 'foundry-temporal*' --all-features
TEMPORAL_CRATES := --locked -p foundry-temporal -p foundry-temporal-app
# Every suite selects the same crates, so that they all share one build.
CARGO_TEST := cargo test $(CRATES)

# Each file in make/ adds its own suites to these lists.
LIVE :=
BENCH_RUNTIME :=

.DEFAULT_GOAL := test
include $(wildcard make/*.mk)

.PHONY: test test-live tools bench-runtime

test:
	$(CARGO_TEST) --no-fail-fast

test-live: $(LIVE)

# Each live suite installs what it needs. This does it all beforehand.
tools: mcp-peers serve-tools $(MERMAID)/node_modules/.package-lock.json
	scripts/local-model/install
	scripts/with-postgres scripts/with-temporal true

bench-runtime: $(BENCH_RUNTIME)
