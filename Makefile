# Needs Go and make. `make help` lists the targets.

TOOLS := $(CURDIR)/build/tools
VERSION ?= $(shell test -e .git && git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS = -X github.com/dsfarm/dsfarm/internal/cli.version=$(VERSION)

PREFIX ?= /usr/local
DIST ?= build/dist
ARCHES ?= amd64 arm64

# RACE=-race tests with the race detector. That takes three times as long, and needs a C compiler.
RACE ?=

GET_CONSUL = go run ./internal/localconsul/getconsul -dir "$(TOOLS)" -releases-url "$$DSFARM_CONSUL_MIRROR"

# -count=1: Go's test cache cannot see changes to the binary or to Consul.
# -parallel 8: the integration tests mostly wait.
GO_TEST = DSFARM_BINARY="$(CURDIR)/build/test$(RACE)/dsfarm" go test $(RACE) -count=1 -parallel 8 -timeout 30m $(TESTFLAGS)

SEED ?= 1
FAULTS ?= 500
DURATION ?= 20m
CHAOS = go test -tags chaos -count=1 -timeout 0 -v ./integration/chaos

.PHONY: build install dist bench bench-peers test-dashboard test-release test-vm demo test test-alertmanager test-recipes test-vault test-gpg test-containers test-archivers simulate simulate-mutants chaos chaos-short chaos-mutants failover soak fuzz test-setup lint clean help

build: ## Build build/dsfarm
	go build -buildvcs=false -ldflags "$(LDFLAGS)" -o build/dsfarm ./bin/dsfarm

install: build ## Install the program, systemd units, rules and schema under PREFIX, within DESTDIR
	install -d "$(DESTDIR)$(PREFIX)/bin" "$(DESTDIR)$(PREFIX)/lib/systemd/system" "$(DESTDIR)$(PREFIX)/share/dsfarm"
	install -m 755 build/dsfarm "$(DESTDIR)$(PREFIX)/bin/"
	install -m 644 deploy/spec.schema.json deploy/prometheus/rules.yml "$(DESTDIR)$(PREFIX)/share/dsfarm/"
	set -e; for unit in deploy/systemd/*.service; do \
		sed 's|/usr/local/bin/|$(PREFIX)/bin/|' "$$unit" > "build/$${unit##*/}"; \
		install -m 644 "build/$${unit##*/}" "$(DESTDIR)$(PREFIX)/lib/systemd/system/"; \
	done

dist: ## Build static Linux archives and SHA256SUMS in build/dist, and check that macOS compiles
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -trimpath -buildvcs=false -o /dev/null ./bin/dsfarm
	set -e; for arch in $(ARCHES); do \
		name="dsfarm_$(VERSION)_linux_$$arch"; stage="$(DIST)/$$name"; \
		rm -rf "$$stage"; mkdir -p "$$stage"; \
		CGO_ENABLED=0 GOOS=linux GOARCH=$$arch go build -trimpath -buildvcs=false -ldflags "-s -w $(LDFLAGS)" -o "$$stage/dsfarm" ./bin/dsfarm; \
		cp -R LICENSE README.md docs examples deploy "$$stage/"; \
		chmod -R u=rwX,go=rX "$$stage"; \
		tar -C "$(DIST)" --owner=0 --group=0 --numeric-owner -czf "$$stage.tar.gz" "$$name"; \
		rm -rf "$$stage"; \
	done
	cd "$(DIST)" && $$(command -v sha256sum || echo shasum -a 256) $(ARCHES:%=dsfarm_$(VERSION)_linux_%.tar.gz) > SHA256SUMS

# exec: on Ctrl-C, make then waits for dsfarm itself to finish cleaning up.
demo: build ## Run Consul, a farm and an example fleet on loopback, until Ctrl-C
	@consul="$$($(GET_CONSUL))" && exec build/dsfarm dev --consul-binary "$$consul" $(DEMOFLAGS)

test: test-setup ## Run the unit and integration tests on a real Consul; RACE=-race adds the race detector
	$(GO_TEST) ./...

test-alertmanager: test-setup ## Test delivery to a real Alertmanager, which must be on PATH
	$(GO_TEST) -tags alertmanager -run Alertmanager ./integration/

test-recipes: test-setup ## Run the examples on Debian's haproxy, redis and node exporter, and a Prometheus with Consul discovery, all on PATH (Linux)
	PATH="$(TOOLS)/bin:$$PATH" $(GO_TEST) -tags recipes -run TestRecipe ./integration/

test-vault: test-setup ## Test secrets on a real Vault, which must be on PATH
	PATH="$(TOOLS)/bin:$$PATH" $(GO_TEST) -tags vault -run Vault ./internal/agent/secrets/ ./integration/

test-containers: ## Pull and run containers, as root; needs runc, umoci, skopeo, docker-registry, a static busybox and the node exporter on PATH (Linux)
	@$(GET_CONSUL) >/dev/null
	go build -buildvcs=false -o build/test/dsfarm ./bin/dsfarm
	PATH="$(TOOLS)/bin:$(TOOLS)/sbin:$$PATH:/usr/sbin" DSFARM_BINARY="$(CURDIR)/build/test/dsfarm" \
		go test -count=1 -parallel 8 $(TESTFLAGS) -tags containers -run Container ./internal/agent/... ./integration/

test-gpg: test-setup ## Test --keyring with manifests that the real gpg signs, which must be on PATH
	$(GO_TEST) -tags gpg -run GPG ./integration/

test-archivers: ## Install what GNU tar, bsdtar and Info-ZIP write; needs those, bzip2, xz and zstd
	go test -count=1 $(TESTFLAGS) -tags archivers -run TestArchivers ./internal/agent/artifact

test-dashboard: test-setup ## Test the dashboard in headless Chromium, which must be on PATH
	$(GO_TEST) -tags dashboard -run Browser ./integration/

test-release: ## Test the archives, make install and a fresh clone; needs git, promtool and systemd-analyze
	@$(GET_CONSUL) >/dev/null
	PATH="$(TOOLS)/bin:$$PATH" go test -count=1 -timeout 30m $(TESTFLAGS) -tags release -run TestRelease ./integration/

SUITE ?= trixie
VM_IMAGE = build/vm/$(SUITE)

$(VM_IMAGE)/disk.img: integration/vm/build-image.sh
	$< $(SUITE) $(VM_IMAGE)

test-vm: $(VM_IMAGE)/disk.img ## Test the systemd units and pods' limits in qemu, on Debian's SUITE
	@$(GET_CONSUL) >/dev/null
	PATH="$(TOOLS)/bin:$$PATH:/usr/sbin:/sbin" go test -count=1 -timeout 30m -v $(TESTFLAGS) -tags vm ./integration/vm -image "$(CURDIR)/$(VM_IMAGE)"

HISTORIES ?= 5000

simulate: ## Drive the planner through HISTORIES random histories
	go test -count=1 -timeout 0 -run TestRandom ./internal/plan -histories $(HISTORIES)

simulate-mutants: ## Show that the simulation catches planners with a rule taken out
	go test -count=1 -timeout 0 -tags mutants -v -run TestTheOracleCatches ./internal/plan

# exec: as for demo. `make bench BENCHFLAGS=-h` lists the flags.
RUN_BENCH = go build -buildvcs=false -o build/dsfarm-bench ./integration/bench && consul="$$($(GET_CONSUL))" && \
	exec build/dsfarm-bench -consul "$$consul" -tools "$(TOOLS)"

bench: build ## Measure a farm on a real Consul at up to 100,000 nodes (Linux)
	@$(RUN_BENCH) $(BENCHFLAGS)

bench-peers: build ## The same, beside Kubernetes' DaemonSet controller and Nomad
	@$(RUN_BENCH) -peers $(BENCHFLAGS)

FUZZTIME ?= 20s

# Go fuzzes one target at a time, and by default spends a minute shrinking each new input.
fuzz: ## Run every fuzz target, for FUZZTIME each
	@set -e; for dir in $$(go list -f '{{.Dir}}' ./...); do \
		for target in $$(sed -n 's/^func \(Fuzz[A-Za-z0-9_]*\)(.*/\1/p' "$$dir"/*.go); do \
			echo "$${dir#"$(CURDIR)"/}: $$target"; \
			go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 1s $(TESTFLAGS) "$$dir"; \
		done; \
	done

chaos: ## Inject FAULTS faults, chosen by SEED, into a whole fleet, and check every promise
	$(CHAOS) -run '^TestChaos$$' -seed $(SEED) -faults $(FAULTS)

chaos-short: ## The same for about two minutes
	$(MAKE) chaos FAULTS=30

chaos-mutants: ## Show that the checker catches a farm with no fencing, and one with no guard
	$(CHAOS) -run '^TestMutants$$' -seed $(SEED)

failover: ## Measure how soon another farm takes over after SIGTERM and SIGKILL
	$(CHAOS) -run '^TestFailover$$'

soak: ## Churn a fleet for DURATION, and fail if memory, goroutines, files or keys grow
	$(CHAOS) -run '^TestSoak$$' -duration $(DURATION)

test-setup:
	@$(GET_CONSUL) >/dev/null
	go build $(RACE) -buildvcs=false -o build/test$(RACE)/dsfarm ./bin/dsfarm

# A cache that checkouts share reports findings at another's paths, where no nolint can be read.
lint: ## Run golangci-lint and go vet
	@export PATH="$(TOOLS)/bin:$$PATH" GOLANGCI_LINT_CACHE="$(CURDIR)/build/lint-cache"; \
	command -v golangci-lint >/dev/null || { echo "golangci-lint 2.12 or later is needed: see docs/development.md" >&2; exit 1; }; \
	golangci-lint run --allow-parallel-runners ./...
	go vet -tags chaos,alertmanager,containers,dashboard,gpg,mutants,recipes,release,vault,vm ./...

clean: ## Remove build/, with the tools fetched into it
	rm -rf build

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-18s %s\n", $$1, $$2 }' Makefile
