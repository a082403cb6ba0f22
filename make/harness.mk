BENCH_RUNTIME += bench-harness

.PHONY: bench-harness

bench-harness:
	cargo bench --locked -p foundry-harness --bench turns
