# Each target does all its own set-up. See docs/development.md.
.PHONY: help release bench up down demo chaos upgrade-test handover-test simulate test test-long lint generate verify venv
.NOTPARALLEL:

help: ## List the targets
	@awk -F ':.*## ' '/^[-a-z]+:.*## / { printf "make %-13s %s\n", $$1, $$2 }' Makefile

demo: up ## Run a job on a real cluster, break it, and receive the alert; or ARGS=--dashboard
	@hack/demo $(ARGS)

chaos: up ## Inject over 200 faults into running jobs, and judge what they record
	@hack/chaos/run $(ARGS)

upgrade-test: venv ## Upgrade the previous release to this checkout while jobs run, and roll it back
	@hack/cluster up >/dev/null
	@hack/upgrade/run $(ARGS)

handover-test: venv ## Hand running jobs over between two new clusters, and take them over
	@hack/handover-test $(ARGS)

simulate: venv ## Run the protocol through a million simulated slots, with faults
	@.venv/bin/python -m tests.simulation

# The CronJobs that it compares with must not cost the controller anything.
bench: export WATCH_CRONJOBS = false
bench: up ## Fail if lag, cost or scale has become worse; takes under 20 minutes, alone
	@hack/bench/run $(ARGS)

release: venv ## Build and push the image and the chart: make release REGISTRY=host/path VERSION=1.2.3
	@hack/release "$(REGISTRY)" "$(VERSION)"

test: venv ## Run the unit, API and node tests
	@hack/test

test-long: venv ## Run the tests marked "long", which make test leaves out
	@hack/test --long

up: ## Start the test cluster and install this checkout on it
	@hack/cluster up >/dev/null
	@hack/venv
	@hack/deploy
	@echo 'To use the cluster from this shell: eval "$$(hack/env)"'

down: ## Remove the test cluster
	@hack/cluster down

lint: venv ## Check style, types and the layering of imports
	@hack/lint

generate: ## Write the CRDs, the field reference, the chart's roles and manifests/
	@hack/generate

verify: ## Fail if a generated file or a lock file is out of date, or the wheel does not work
	@hack/generate --check
	@hack/check-package

venv: ## Install the command and the development tools into .venv
	@hack/venv
