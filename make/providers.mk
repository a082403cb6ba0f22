LIVE += test-live-providers test-wire-corpus
BENCH_RUNTIME += bench-runtime-core

.PHONY: test-live-providers test-wire-corpus bench-runtime-core

test-live-providers:
	$(CARGO_TEST) --test providers --no-run
	scripts/with-model $(CARGO_TEST) --test providers -- --ignored --test-threads 1 live::

test-wire-corpus:
ifdef FOUNDRY_WIRE_CORPUS
	$(CARGO_TEST) --lib --test providers -- --ignored providers::transport::framing corpus::
else
	@echo "The wire corpus is skipped: set FOUNDRY_WIRE_CORPUS to a folder of recorded exchanges to replay them."
endif

# PARTS picks some of: overhead tokens nodes memory build.
bench-runtime-core:
	python3 benches/runtime/run.py $(PARTS)
