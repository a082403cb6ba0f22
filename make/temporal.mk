.PHONY: test-temporal bench-temporal

TEMPORAL_TESTS := cargo test $(TEMPORAL_CRATES)
TEMPORAL_SERVERS := scripts/with-postgres scripts/with-temporal

# A history may hold 400 events in place of 51,200, so that a short test passes the limit.
test-temporal:
	$(TEMPORAL_TESTS) --no-run
	TEMPORAL_SETTINGS='limit.historyCount.suggestContinueAsNew=150 limit.historyCount.error=400' \
	  $(TEMPORAL_SERVERS) $(TEMPORAL_TESTS) -- --test-threads 4

bench-temporal:
	$(TEMPORAL_TESTS) --release --test temporal --no-run
	$(TEMPORAL_SERVERS) $(TEMPORAL_TESTS) --release --test temporal -- --ignored --nocapture --test-threads 1 cost::
