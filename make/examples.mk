LIVE += test-live-examples

.PHONY: demo test-live-examples

# EXAMPLE picks another: support-desk, code-review, content-pipeline, weather or weather-kernel.
EXAMPLE ?= research

demo:
	cargo run --locked -p $(EXAMPLE)

LIVE_EXAMPLES := weather support-desk code-review content-pipeline research
EXAMPLE_TESTS := cargo test --locked $(addprefix -p ,$(LIVE_EXAMPLES)) --bins

test-live-examples:
	$(EXAMPLE_TESTS) --no-run
	scripts/with-model $(EXAMPLE_TESTS) --no-fail-fast -- --ignored --nocapture live_
