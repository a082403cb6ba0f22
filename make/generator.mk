LIVE += test-live-mermaid

.PHONY: bench-generator bless test-live-mermaid

# Two major versions, since hosts of Markdown lag behind and version 13 is a rewrite.
MERMAID_OLD := 11.6.0
MERMAID_NEW := 13.0.0
MERMAID := $(TOOLS)/mermaid-$(MERMAID_OLD)-$(MERMAID_NEW)
GRAPH_PAGES := $(CURDIR)/target/graph-pages
GENERATOR_TESTS = $(CARGO_TEST) --test generator --

bench-generator:
	python3 benches/generator/run.py

# Rewrites fixtures/golden and docs/diagnostics.md.
bless:
	FOUNDRY_BLESS=1 $(GENERATOR_TESTS) golden:: manual::

$(MERMAID)/node_modules/.package-lock.json:
	npm install --no-audit --no-fund --prefix $(MERMAID) jsdom@26.1.0 \
	  mermaid@$(MERMAID_NEW) mermaid-old@npm:mermaid@$(MERMAID_OLD)

test-live-mermaid: $(MERMAID)/node_modules/.package-lock.json
	rm -rf $(GRAPH_PAGES)
	FOUNDRY_DIAGNOSTICS_DIR=$(GRAPH_PAGES) $(GENERATOR_TESTS) --ignored write_every_graph_page
	node fixtures/diagrams/parse.mjs $(MERMAID) $(GRAPH_PAGES)
