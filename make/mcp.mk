LIVE += test-live-mcp test-live-coach

.PHONY: mcp-peers test-live-mcp test-live-coach

mcp-peers:
	extensions/mcp/tests/live/install

# Only with no target named does Cargo build the example that the Python client talks to.
test-live-mcp: mcp-peers
	$(CARGO_TEST) --no-run
	$(CARGO_TEST) --test mcp -- --ignored live::

test-live-coach: mcp-peers
	$(CARGO_TEST) --test coach --no-run
	scripts/with-model $(CARGO_TEST) --test coach -- --ignored live::
