# Needs Go and make. `make help` lists the targets.

TOOLS := $(CURDIR)/build/tools
VERSION ?= $(shell test -e .git && git describe --tags --always --dirty 2>/dev/null || echo dev)
LDFLAGS = -X github.com/dsfarm/dsfarm/internal/cli.version=$(VERSION)

# Except on macOS, the race detector needs cgo, and so a C compiler.
RACE ?= $(shell { test "$$(go env GOOS)" = darwin || { test "$$(go env CGO_ENABLED)" = 1 && command -v $$(go env CC); }; } >/dev/null && echo -race)

GET_CONSUL = go run ./internal/consulbin/getconsul -dir "$(TOOLS)" -releases-url "$$DSFARM_CONSUL_MIRROR"

# -count=1: Go's test cache cannot see changes to the binary or to Consul.
# -parallel 8: the integration tests mostly wait.
GO_TEST = DSFARM_BINARY="$(CURDIR)/build/test$(RACE)/dsfarm" go test $(RACE) -count=1 -parallel 8 $(TESTFLAGS)

.PHONY: build demo test test-alertmanager simulate test-setup lint clean help

build: ## Build build/dsfarm
	go build -buildvcs=false -ldflags "$(LDFLAGS)" -o build/dsfarm ./bin/dsfarm

# exec: on Ctrl-C, make then waits for dsfarm itself to finish cleaning up.
demo: build ## Run Consul, a farm and an example fleet on loopback, until Ctrl-C
	@consul="$$($(GET_CONSUL))" && exec build/dsfarm dev --consul-binary "$$consul" $(DEMOFLAGS)

test: test-setup ## Run the unit and integration tests on a real Consul, with the race detector
	$(GO_TEST) ./...

test-alertmanager: test-setup ## Test delivery to a real Alertmanager, which must be on PATH
	$(GO_TEST) -tags alertmanager -run Alertmanager ./integration/

simulate: ## Drive the planners through 5,000 random histories
	go test -count=1 -run TestRandomHistories ./internal/plan -histories 5000

test-setup:
	@test -n "$(RACE)" || echo "WARNING: testing WITHOUT the race detector. It needs a C compiler (gcc or clang) and CGO_ENABLED=1." >&2
	@$(GET_CONSUL) >/dev/null
	go build $(RACE) -buildvcs=false -o build/test$(RACE)/dsfarm ./bin/dsfarm

lint: ## Run golangci-lint and go vet
	@export PATH="$(TOOLS)/bin:$$PATH"; \
	command -v golangci-lint >/dev/null || { echo "golangci-lint 2.12 or later is needed: see docs/development.md" >&2; exit 1; }; \
	golangci-lint run --allow-parallel-runners ./...
	go vet -tags alertmanager ./...

clean: ## Remove build/, with the tools fetched into it
	rm -rf build

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "make %-18s %s\n", $$1, $$2 }' Makefile
