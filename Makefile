# Every target sets up what it needs under .tools, from conda-forge.

TOOLS := $(CURDIR)/.tools
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool) 2>/dev/null)))
# Results are never cached: Go does not see what the library and the tests' own processes read.
GO_TEST := XGBRUN_LIBXGBOOST="$(CURDIR)/lib" go test -count 1 -timeout 30m
PYTEST := "$(TOOLS)/test/bin/python" -m pytest
BRIDGE_PYTEST := "$(TOOLS)/bridge/bin/python" -m pytest dask-bridge

# The build cache is keyed by this flag. With it everywhere, building and testing compile the dependencies once.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

# The packages that must build without cgo, and so can run under the race detector.
GO_ONLY := . ./job/... ./partition/... ./plugin/... ./tracker/... \
	$(addprefix ./internal/,checkpoint cores cuts dice driver frames holdout hostlist jobfile launch layout metric natural \
		network objective params radix scheduler secure text wire)

.PHONY: build demo test test-clusters soak lint dist wheel bench proto clean

build: $(if $(XGBRUN_LIBXGBOOST),,.tools/runtime/ready)
	go build -o bin/xgbrun ./cmd/xgbrun
	@mkdir -p lib
	@library="$${XGBRUN_LIBXGBOOST:-$(TOOLS)/runtime/lib}"; \
	if [ -d "$$library" ]; then library="$$library/libxgboost.so"; fi; \
	ln -sfn "$$(realpath -m "$$library")" lib/libxgboost.so

demo: build
	@mkdir -p demo
	bin/xgbrun train --data testdata/flights/train --valid testdata/flights/valid --label late \
		-p objective=binary:logistic -p eval_metric=auc --early-stopping 10 --workers 3 --model demo/model.ubj
	bin/xgbrun predict --model demo/model.ubj --data testdata/flights/valid --keep late --out demo/scores.parquet

test: build .tools/test/ready .tools/bridge/ready
	CGO_ENABLED=0 go build $(GO_ONLY)
	$(GO_TEST) -race $(GO_ONLY)
	$(GO_TEST) $$(go list ./... | grep -vxF "$$(go list $(GO_ONLY))")
	$(PYTEST) -m 'not hosts' --numprocesses 2 --dist loadfile
	$(BRIDGE_PYTEST) -m 'not isolated'

# Needs root, iproute2, nftables, OpenSSH, Open MPI, Slurm and Chromium. All hosts are network namespaces inside one of its own.
test-clusters: build .tools/test/ready .tools/bridge/ready
	unshare --net --mount $(PYTEST) -m hosts
	unshare --net $(BRIDGE_PYTEST) -m isolated

# With XGBRUN_SOAK=1 a test runs all of its seeds and cases, at full size. Without it, it runs a short slice of them.
soak: export XGBRUN_SOAK := 1
soak: build .tools/test/ready
	$(GO_TEST) ./...
	$(PYTEST) -m 'soak and not hosts' --numprocesses 2

# The linter's rules go by path, so it must share no cached result with another checkout. Its own cache holds paths,
# and so does the code that cgo generates, which -trimpath would share.
lint: .tools/lint/ready .tools/bridge/ready
	GOFLAGS="$(GOFLAGS) -trimpath=false" GOLANGCI_LINT_CACHE="$(TOOLS)/lint/cache" .tools/lint/bin/golangci-lint run
	.tools/lint/bin/ruff check
	.tools/lint/bin/ruff format --check
	.tools/lint/bin/mypy --python-executable .tools/bridge/bin/python

dist: build .tools/runtime/ready
	scripts/dist.sh .tools/runtime

wheel: .tools/bridge/ready
	.tools/bridge/bin/python -m pip wheel --quiet --no-index --no-deps --no-build-isolation --wheel-dir dist ./dask-bridge

# It takes about two hours, and needs root for its network namespace and its cgroup. SUITES selects some of it.
bench: build .tools/bench/ready
	go build -o bin/allreduce ./bench/allreduce
	PATH="$(CURDIR)/bin:$(TOOLS)/bench/bin:$$PATH" PYTHONPATH="$(CURDIR)/dask-bridge/src" \
		unshare --net sh -c 'ip link set lo up && exec python bench/run.py $(SUITES)'

# Run it after changing plugin/runner.proto.
proto: .tools/test/ready
	GOBIN="$(TOOLS)/bin" go install google.golang.org/protobuf/cmd/protoc-gen-go
	GOBIN="$(TOOLS)/bin" go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
	PATH="$(TOOLS)/bin:$$PATH" .tools/test/bin/python -m grpc_tools.protoc plugin/runner.proto --proto_path . \
		--descriptor_set_out dask-bridge/src/xgbrun/runner.binpb \
		$(foreach tool,go go-grpc,--$(tool)_out . --$(tool)_opt module=github.com/xgbrun/xgbrun)

clean:
	rm -rf bin lib demo dist .tools

.tools/%/ready: env/%.txt
	@test -n "$(CONDA)" || { echo "Install micromamba, mamba or conda. (To build or run the demo, XGBRUN_LIBXGBOOST will do.)" >&2; exit 1; }
	rm -rf .tools/$*
	"$(CONDA)" create --yes --quiet --prefix "$(TOOLS)/$*" --override-channels --channel conda-forge --file $<
	@touch $@
