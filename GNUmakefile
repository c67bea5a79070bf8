# Terraform picks no pre-release without a constraint, so this is always a plain x.y.z.
VERSION ?= $(or $(patsubst v%,%,$(shell git describe --tags --abbrev=0 --match 'v[0-9]*' --exclude '*-*' 2>/dev/null)),0.1.0)

# The CLI that tests and the demo run: a path to terraform or tofu.
TERRAFORM ?=
# More flags for go test, such as TESTARGS='-run Guard -v'.
TESTARGS ?=

BINARY := bin/terraform-provider-sandbox
WITH_ENGINE = $(if $(TERRAFORM),TF_ACC_TERRAFORM_PATH='$(TERRAFORM)') SANDBOX_TEST_BINARY='$(CURDIR)/$(BINARY)' scripts/with-engine.sh
GO_TEST = go test -count=1 -timeout 20m -parallel 6

.DEFAULT_GOAL := build
.PHONY: supervisor build install test test-core test-podman demo lint docs docs-check bench soak

supervisor:
	for arch in amd64 arm64; do \
		CGO_ENABLED=0 GOOS=linux GOARCH=$$arch go build -trimpath -buildvcs=false -ldflags='-s -w' \
			-o internal/supervisor/payload/prebuilt/linux-$$arch ./internal/supervisor/cmd || exit; \
	done

build: supervisor
	CGO_ENABLED=0 go build -tags prebuilt -ldflags '-s -w -X main.version=$(VERSION)' -o $(BINARY) .

install: build
	$(BINARY) install

# Tests are compiled like the binary, so that the two share one build cache.
test test-core test-podman bench soak: export CGO_ENABLED ?= $(if $(findstring -race,$(TESTARGS)),1,0)
test test-core test-podman soak: export TF_ACC = 1

test: build
	$(WITH_ENGINE) $(GO_TEST) $(TESTARGS) ./...

test-core: build
	$(WITH_ENGINE) $(GO_TEST) -run '^TestCore' $(TESTARGS) ./internal/acceptance

# Podman's calls are slower, so the packages take turns.
test-podman: build
	$(WITH_ENGINE) --podman $(GO_TEST) -timeout 45m -p 1 $(TESTARGS) ./...

demo: build
	$(WITH_ENGINE) scripts/demo.sh

lint:
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	CGO_ENABLED=0 go vet ./...
	linter=$$(scripts/tools.sh golangci-lint) && CGO_ENABLED=0 "$$linter" run

docs: build
	scripts/docs.sh

docs-check: build
	scripts/docs.sh --check

bench: build
	peer=$$(scripts/tools.sh peer) && SANDBOX_BENCH_PEER=$$peer $(WITH_ENGINE) go run ./internal/bench

soak: build
	SANDBOX_SOAK=full $(WITH_ENGINE) go test -count=1 -timeout 3h $(TESTARGS) ./internal/soak
