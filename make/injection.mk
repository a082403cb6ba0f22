LIVE += test-live-injection

.PHONY: agentdojo test-live-injection bench-injection

INJECTION := $(CARGO_TEST) --test injection -- --ignored --nocapture --exact

tools: agentdojo

agentdojo:
	benches/injection/install

test-live-injection: agentdojo
	$(INJECTION) a_sample_of_agentdojo

# It counts outcomes and times nothing, so it uses the tests' debug build.
bench-injection: agentdojo
	$(INJECTION) all_of_agentdojo
