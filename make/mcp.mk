LIVE += test-live-mcp

.PHONY: mcp-peers test-live-mcp

mcp-peers:
	extensions/mcp/tests/live/install

# Without a target named, Cargo also builds the example that the Python client talks to.
test-live-mcp: mcp-peers
	cargo test --locked -p foundry-mcp -- --ignored live::
