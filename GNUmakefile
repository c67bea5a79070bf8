# Terraform picks no pre-release without a constraint, so this is always a plain x.y.z.
VERSION ?= $(or $(patsubst v%,%,$(shell git describe --tags --abbrev=0 --match 'v[0-9]*' --exclude '*-*' 2>/dev/null)),0.1.0)

# The CLI that tests and the demo run: a path to terraform or tofu, or pinned-terraform or pinned-tofu
# for the version that scripts/tools.sh installs.
TERRAFORM ?=
# More flags for go test, such as TESTARGS='-run Guard -v'.
TESTARGS ?=
# Flags for the benchmarks, such as BENCHARGS='-run debian'.
BENCHARGS ?=
# What `make cross` builds for, such as PLATFORMS='darwin/arm64'. The default is each release platform.
PLATFORMS ?=

BINARY := bin/terraform-provider-sandbox
RACE_BINARY := bin/race/terraform-provider-sandbox
TESTED = $(BINARY)
TEST_ENV = $(if $(TERRAFORM),TF_ACC_TERRAFORM_PATH='$(TERRAFORM)') SANDBOX_TEST_BINARY='$(CURDIR)/$(TESTED)'
WITH_ENGINE = $(TEST_ENV) scripts/with-engine.sh
# The tools come first, since nothing can be downloaded from a private engine's network.
WITH_TOOLS_AND_ENGINE = $(TEST_ENV) scripts/with-test-tools.sh scripts/with-engine.sh
BUILD_FLAGS = -tags prebuilt -ldflags '-s -w -X main.version=$(VERSION)'
GO_TEST = go test -count=1 -timeout 20m -parallel 6
packages_but = $$(go list ./... | grep -vE '/internal/($(1))$$')

.DEFAULT_GOAL := build
.PHONY: supervisor build cross install test test-kubernetes test-core test-core-kubernetes test-race test-podman demo lint docs docs-check bench bench-kubernetes soak soak-model soak-docker soak-kubernetes soak-race

PREBUILT := internal/supervisor/payload/prebuilt

supervisor:
	for arch in amd64 arm64; do for program in cmd gateway; do \
		binary=$(PREBUILT)/linux-$$arch-$$program; \
		CGO_ENABLED=0 GOOS=linux GOARCH=$$arch go build -trimpath -buildvcs=false -ldflags='-s -w' -o $$binary ./internal/supervisor/$$program && \
			{ gzip -dc $$binary.gz 2>/dev/null | cmp -s - $$binary || gzip -nc $$binary >$$binary.gz; } || exit; \
	done; done

build: supervisor
	CGO_ENABLED=0 go build $(BUILD_FLAGS) -o $(BINARY) .

cross: build
	scripts/cross.sh $(PLATFORMS)

install: build
	$(BINARY) install

# Tests are compiled like the binary, so that the two share one build cache.
test test-kubernetes test-core test-core-kubernetes test-podman bench bench-kubernetes soak-model soak-docker soak-kubernetes: export CGO_ENABLED ?= $(if $(findstring -race,$(TESTARGS)),1,0)
test test-kubernetes test-core test-core-kubernetes test-race test-podman soak-docker soak-kubernetes: export TF_ACC = 1

test: build
	$(WITH_TOOLS_AND_ENGINE) $(GO_TEST) $(TESTARGS) $(call packages_but,kubetests)
	$(MAKE) test-kubernetes

test-kubernetes: build
	$(WITH_TOOLS_AND_ENGINE) scripts/with-cluster.sh $(GO_TEST) $(TESTARGS) ./internal/kubetests

test-core-kubernetes: build
	VOLUMES=200 $(WITH_TOOLS_AND_ENGINE) scripts/with-cluster.sh $(GO_TEST) -run '^TestCore' $(TESTARGS) ./internal/acceptance

test-core: build
	$(WITH_TOOLS_AND_ENGINE) $(GO_TEST) -run '^TestCore' $(TESTARGS) ./internal/acceptance

# The unit tests, then the core tests on a provider that is itself built with the race detector.
test-race: TESTED = $(RACE_BINARY)
test-race: RACE_TEST = scripts/with-race-detector.sh env $(WITH_TOOLS_AND_ENGINE) $(GO_TEST) -race
test-race: supervisor
	scripts/with-race-detector.sh go build -race $(BUILD_FLAGS) -o $(RACE_BINARY) .
	$(RACE_TEST) $(TESTARGS) $(call packages_but,acceptance|soak|kubetests)
	$(RACE_TEST) -run '^TestCore' $(TESTARGS) ./internal/acceptance

# Podman's calls are slower, so the packages take turns.
test-podman: build
	$(WITH_TOOLS_AND_ENGINE) --podman $(GO_TEST) -timeout 45m -p 1 $(TESTARGS) $(call packages_but,kubetests)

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
	TF_ACC=1 CGO_ENABLED=0 $(WITH_TOOLS_AND_ENGINE) $(GO_TEST) -run '^TestWalkthroughs$$' ./internal/acceptance
	$(MAKE) test-kubernetes TESTARGS='-run ^TestWalkthroughs'

bench: build
	peer=$$(scripts/tools.sh peer) && scripts/tools.sh debian >/dev/null && scripts/tools.sh first-release >/dev/null && \
		minio=$$(scripts/tools.sh minio) && rclone=$$(scripts/tools.sh rclone) && PATH=$$PATH:$${minio%/*}:$${rclone%/*} \
		SANDBOX_BENCH_PEER=$$peer $(WITH_ENGINE) go run ./internal/bench $(BENCHARGS)
	$(if $(BENCHARGS),,$(MAKE) bench-kubernetes)

# Each claim uses up a volume. At their default rounds the cases make about 420, over two nodes.
bench-kubernetes: build
	peer=$$(scripts/tools.sh peer) && SANDBOX_BENCH_PEER=$$peer VOLUMES=250 $(WITH_TOOLS_AND_ENGINE) scripts/with-cluster.sh go run ./internal/bench $(BENCHARGS)

# A part that fails does not stop the others.
soak: build
	$(MAKE) --keep-going soak-model soak-docker soak-kubernetes test-core-kubernetes soak-race

soak-model:
	SANDBOX_SOAK=full go test -count=1 -timeout 3h -v -run '^TestModel$$' $(TESTARGS) ./internal/lifecycle

soak-docker: build
	SANDBOX_SOAK=full $(WITH_TOOLS_AND_ENGINE) go test -count=1 -timeout 3h $(TESTARGS) ./internal/soak

soak-kubernetes: build
	SANDBOX_SOAK=full VOLUMES=200 $(WITH_TOOLS_AND_ENGINE) scripts/with-cluster.sh go test -count=1 -timeout 3h -parallel 4 -run '^TestEverything' $(TESTARGS) ./internal/soak

soak-race:
	$(MAKE) test-race TERRAFORM=pinned-terraform
