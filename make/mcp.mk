LIVE += test-live-mcp test-live-coach

.PHONY: mcp-peers test-live-mcp test-live-coach

mcp-peers:
	extensions/mcp/tests/live/install

# Only with no target named does Cargo build the example that the Python client talks to.
test-live-mcp: mcp-peers
	$(CARGO_TEST) --no-run
	$(CARGO_TEST) --test mcp -- --ignored live::

test-live-coach: mcp-peers serve-tools
	$(CARGO_TEST) --test coach --no-run
	NODE_PATH="$(SERVE_NODE)/node_modules" scripts/with-model $(CARGO_TEST) --test coach -- --ignored --test-threads 1 live::
