LIVE += test-live-postgres test-live-full-disk
BENCH_RUNTIME += bench-store

.PHONY: test-live-postgres test-live-full-disk bench-store soak

test-live-postgres:
	$(CARGO_TEST) --test stores --no-run
	scripts/with-postgres $(CARGO_TEST) --test stores -- --ignored postgres

# The small file system is mounted in a namespace of its own, which needs no privilege and ends with the test.
test-live-full-disk:
	$(CARGO_TEST) --test stores --no-run
	export FOUNDRY_TEST_SMALL_DISK="$$(mktemp -d)"; trap 'rmdir "$$FOUNDRY_TEST_SMALL_DISK"' EXIT; \
	unshare --map-root-user --mount sh -c 'mount -t tmpfs -o size=8m tmpfs "$$FOUNDRY_TEST_SMALL_DISK" && exec "$$@"' - \
		$(CARGO_TEST) --test stores -- --ignored a_full_disk

bench-store:
	cargo bench --locked -p foundry-store --all-features --bench log --no-run
	scripts/with-postgres cargo bench --locked -p foundry-store --all-features --bench log

soak: KILLS ?= 10000
soak: SEED ?= 0
soak:
	KILLS=$(KILLS) SEED=$(SEED) $(CARGO_TEST) --test stores -- --ignored --nocapture soak::
