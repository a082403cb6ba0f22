LIVE += test-live-eval
BENCH_RUNTIME += bench-eval

.PHONY: test-live-eval test-live-eval-reports test-live-eval-model bench-eval

test-live-eval: test-live-eval-reports test-live-eval-model

# With SCREENSHOTS set to a folder, it also saves what Chromium shows.
test-live-eval-reports: serve-tools
	$(MAKE) $(MERMAID)/node_modules/.package-lock.json
	NODE_PATH="$(SERVE_NODE)/node_modules" MERMAID="$(MERMAID)" $(CARGO_TEST) --test eval -- --ignored live_the_reports

INBOX_TESTS = FROM_THE_MODEL="$(CURDIR)/target/inbox-from-the-model" $(CARGO_TEST) --bin support-inbox

# The server stops when the command that it is given ends.
test-live-eval-model:
	$(INBOX_TESTS) --no-run
	scripts/with-model env $(INBOX_TESTS) -- --ignored --nocapture is_recorded_from_a_real_model
	$(INBOX_TESTS) -- --ignored --nocapture is_replayed_with_the_server_stopped

bench-eval:
	cargo bench --locked -p foundry-eval --bench cases
	cargo bench --locked -p foundry-eval --bench replay
