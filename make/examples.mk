LIVE += test-live-examples

.PHONY: demo test-live-examples

# Or: weather, support-desk, code-review, content-pipeline, weather-kernel.
EXAMPLE ?= research

demo:
	cargo run --locked -p $(EXAMPLE)

LIVE_EXAMPLES := weather support-desk code-review content-pipeline research weather-kernel support-inbox
EXAMPLE_TESTS := $(CARGO_TEST) $(addprefix --bin ,$(LIVE_EXAMPLES))

test-live-examples:
	$(EXAMPLE_TESTS) --no-run
	scripts/with-model $(EXAMPLE_TESTS) --no-fail-fast -- --ignored --nocapture live_
