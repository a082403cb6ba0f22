LIVE += test-live-mermaid

.PHONY: bench-generator bless test-live-mermaid

MERMAID_VERSION := 13.0.0
MERMAID := $(TOOLS)/mermaid-$(MERMAID_VERSION)
GRAPH_PAGES := $(CURDIR)/target/graph-pages
GENERATOR_TESTS = $(CARGO_TEST) --test generator --

bench-generator:
	python3 benches/generator/run.py

# Rewrites fixtures/golden and docs/diagnostics.md.
bless:
	FOUNDRY_BLESS=1 $(GENERATOR_TESTS) golden:: manual::

$(MERMAID)/node_modules/.package-lock.json:
	npm install --no-audit --no-fund --prefix $(MERMAID) mermaid@$(MERMAID_VERSION) jsdom@26.1.0

test-live-mermaid: $(MERMAID)/node_modules/.package-lock.json
	rm -rf $(GRAPH_PAGES)
	FOUNDRY_DIAGNOSTICS_DIR=$(GRAPH_PAGES) $(GENERATOR_TESTS) --ignored write_every_graph_page
	node fixtures/diagrams/parse.mjs $(MERMAID) $(GRAPH_PAGES)
