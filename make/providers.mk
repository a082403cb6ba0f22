LIVE += test-live-providers test-wire-corpus
BENCH_RUNTIME += bench-runtime-core

.PHONY: test-live-providers test-wire-corpus bench-runtime-core

PROVIDER_TESTS := cargo test --locked -p foundry-runtime --all-features

test-live-providers:
	$(PROVIDER_TESTS) --test providers --no-run
	scripts/with-model $(PROVIDER_TESTS) --test providers -- --ignored --test-threads 1 live::

test-wire-corpus:
ifdef FOUNDRY_WIRE_CORPUS
	$(PROVIDER_TESTS) --lib --test providers -- --ignored corpus
else
	@echo "Skipped: set FOUNDRY_WIRE_CORPUS to a folder of recorded exchanges to replay them."
endif

# PARTS picks some of: overhead nodes memory build.
bench-runtime-core:
	python3 benches/runtime/run.py $(PARTS)
