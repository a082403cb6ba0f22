LIVE += test-live-serve
BENCH_RUNTIME += bench-serve

.PHONY: test-live-serve serve-screenshots serve-tools bench-serve

SERVE_PACKAGES := @ag-ui/client@1.0.5 @ag-ui/core@1.0.5 axe-core@4.14.1 playwright-core@1.66.1
# Named for its content, so that a new pin gets a new folder.
SERVE_NODE := $(TOOLS)/serve-node-$(firstword $(shell echo $(SERVE_PACKAGES) | cksum))
SERVE_TESTS = NODE_PATH="$(SERVE_NODE)/node_modules" $(CARGO_TEST) --test serve --

# CHROMIUM names a browser that is not on the PATH.
serve-tools:
	@test -f "$(SERVE_NODE)/installed" || { mkdir -p "$(SERVE_NODE)" && \
		npm install --prefix "$(SERVE_NODE)" --save-exact --ignore-scripts --no-audit --no-fund $(SERVE_PACKAGES) && \
		touch "$(SERVE_NODE)/installed"; }
	@test -n "$(CHROMIUM)" || command -v chromium || command -v chromium-browser || command -v google-chrome || \
		{ test "$$(id -u)" = 0 && apt-get update -qq && apt-get install -y -qq --no-install-recommends chromium fonts-dejavu-core; } || \
		{ echo "Install Chromium, or set CHROMIUM to its path."; exit 1; }

test-live-serve: serve-tools
	$(SERVE_TESTS) --ignored --test-threads 1 live::

bench-serve:
	cargo bench --locked -p foundry-serve --bench turns

serve-screenshots: serve-tools
	SCREENSHOTS="$(CURDIR)/target/screenshots" $(SERVE_TESTS) --ignored live::the_page
	cp target/screenshots/page.png docs/images/page.png
