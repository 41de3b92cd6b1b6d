# Every target sets up what it needs under .tools: from conda-forge, and two test servers with go install and npm.

TOOLS := $(CURDIR)/.tools
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool) 2>/dev/null)))
# Tests share the cores, so idle OpenMP and BLAS threads must sleep rather than spin.
TEST_ENV := OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1
# Results are never cached: Go does not see what the library and the tests' own processes read. make lint runs vet.
GO_TEST := $(TEST_ENV) XGBRUN_LIBXGBOOST="$(CURDIR)/lib" go test -count 1 -vet off -timeout 30m
PYTEST := env $(TEST_ENV) "$(TOOLS)/test/bin/python" -m pytest
BRIDGE_PYTEST := "$(TOOLS)/bridge/bin/python" -m pytest dask-bridge
# The programs that write the tests' tables. Each needs a Python of its own.
TABLE_TOOLS := .tools/delta/ready .tools/iceberg/ready
# The servers that stand in for Google's and Azure's stores. Each is marked by a file named for its version.
GCS_SERVER := .tools/fake-gcs-server/v1.56.1
AZURE_SERVER := .tools/azurite/3.37.0
# Runs suites side by side, so that one has the cores while another waits. Each prints when it has ended.
SIDE_BY_SIDE := --jobs --keep-going --output-sync=target --no-print-directory

# The build cache is keyed by this flag. With it everywhere, the dependencies are compiled twice in all:
# plainly, and for the race detector. Each further set of flags or tags would cost minutes.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

# Packages that import sync, sync/atomic or errgroup. Those in tests/ are too large for the race detector.
CONCURRENT = $$(go list -f '{{.ImportPath}} {{join .Imports " "}} ' ./... | awk '$$1 !~ /\/tests\// && /[ \/]sync[ \/]/ {print $$1}')

.PHONY: build bin/xgbrun bin/xgbrun-race tools environments store-servers demo test test-race test-clusters test-builds soak
.PHONY: test-containers
.PHONY: lint record-release suite-go suite-simulation suite-python suite-dask suite-hosts suite-dask-cluster suite-ray suite-spark
.PHONY: suite-soak suite-soak-hosts suite-soak-ray suite-soak-spark dist wheel bench proto clean

build: bin/xgbrun $(if $(XGBRUN_LIBXGBOOST),,.tools/runtime/ready)
	@mkdir -p lib
	@library="$${XGBRUN_LIBXGBOOST:-$(TOOLS)/runtime/lib}"; \
	if [ -d "$$library" ]; then library="$$library/libxgboost.so"; fi; \
	ln -sfn "$$(realpath -m "$$library")" lib/libxgboost.so

bin/xgbrun:
	go build -o $@ ./cmd/xgbrun

bin/xgbrun-race:
	go build -race -o $@ ./cmd/xgbrun

tools: environments store-servers

environments: .tools/runtime/ready .tools/test/ready .tools/bridge/ready .tools/lint/ready .tools/mlflow/ready $(TABLE_TOOLS)

store-servers: $(GCS_SERVER) $(AZURE_SERVER)

demo: build
	@mkdir -p demo
	bin/xgbrun train --data testdata/flights/train --valid testdata/flights/valid --label late \
		-p objective=binary:logistic -p eval_metric=auc --early-stopping 10 --workers 3 --model demo/model.ubj
	bin/xgbrun predict --model demo/model.ubj --data testdata/flights/valid --keep late --out demo/scores.parquet

test: build bin/xgbrun-race .tools/test/ready .tools/bridge/ready $(TABLE_TOOLS)
	$(MAKE) $(SIDE_BY_SIDE) suite-go suite-python suite-dask suite-simulation

# The Go tests of concurrent packages again, and the first 100 seeds of the simulation, under the race detector.
test-race: build
	$(GO_TEST) -race -exec '"$(CURDIR)/tests/fail-on-race.sh"' $(CONCURRENT)
	$(GO_TEST) -race -run 'TestSeeds/^..?$$' ./internal/simulation

# Needs root, iproute2, nftables, OpenSSH, Open MPI, Slurm and Chromium. All hosts are network namespaces inside one of its own.
test-clusters: build .tools/test/ready .tools/bridge/ready $(TABLE_TOOLS) store-servers
	$(MAKE) $(SIDE_BY_SIDE) suite-hosts suite-dask-cluster suite-ray suite-spark

# The tests that compile or install something: the examples, other modules, the bundle and the wheel.
test-builds: build .tools/test/ready .tools/bridge/ready .tools/mlflow/ready
	$(PYTEST) -m builds
	$(BRIDGE_PYTEST) -m builds

# Builds the Dockerfile, and runs its image in containerd and on a Kubernetes of one node. It needs root, iproute2, OpenSSL,
# and Debian's buildah, mmdebstrap, containerd, runc and containernetworking-plugins.
test-containers: build .tools/test/ready .tools/conda/ready .tools/kubernetes/ready .tools/roots/ready
	tests/containers/build-images.sh
	tests/containers/isolate.sh $(PYTEST) -m containers -o faulthandler_timeout=1800

# With XGBRUN_SOAK=1 a test runs all of its seeds and cases, at full size. Without it, it runs a short slice of them.
# It needs what test-clusters and test-containers do.
soak: export XGBRUN_SOAK := 1
soak: build bin/xgbrun-race .tools/test/ready .tools/bridge/ready $(TABLE_TOOLS) store-servers
	$(MAKE) --no-print-directory suite-go suite-simulation test-race
	$(MAKE) --no-print-directory suite-soak suite-soak-hosts suite-soak-ray suite-soak-spark
	$(MAKE) --no-print-directory test-containers

# The parts of the targets above, which build what they need.
suite-go:
	$(GO_TEST) $$(go list ./... | grep -v '/internal/simulation$$')

# Its clock is simulated, so it can make do with what the others leave of the cores.
suite-simulation:
	nice go test -count 1 -vet off -timeout 2h ./internal/simulation

suite-python:
	$(PYTEST) -m 'not hosts and not builds and not containers' --numprocesses 3 --dist loadfile

# A job with a frozen worker waits rather than computes, so more of them fit than there are cores.
suite-soak:
	$(PYTEST) -m 'soak and not hosts' --numprocesses 4

suite-soak-hosts:
	unshare --net --mount $(PYTEST) -m 'soak and hosts'

suite-dask:
	$(BRIDGE_PYTEST) -m 'not isolated and not cluster and not builds'

suite-dask-cluster:
	$(BRIDGE_PYTEST) -m 'cluster and not isolated'

suite-hosts:
	unshare --net --mount $(PYTEST) -m hosts

suite-ray:
	unshare --net $(BRIDGE_PYTEST) -m 'isolated and not spark and not soak'

suite-spark:
	unshare --net $(BRIDGE_PYTEST) -m 'isolated and spark and not soak'

suite-soak-ray:
	unshare --net $(BRIDGE_PYTEST) -m 'isolated and not spark and soak'

suite-soak-spark:
	unshare --net $(BRIDGE_PYTEST) -m 'spark and soak'

# Run it at a release. See testdata/released/README.md.
record-release: export RECORD_RELEASE := 1
record-release: build .tools/test/ready .tools/bridge/ready
	$(GO_TEST) ./tests/released
	$(PYTEST) tests/test_released.py
	unshare --net $(BRIDGE_PYTEST)/tests/test_released.py

# The linter's rules go by path, so it must share no cached result with another checkout. Its own cache holds paths, and
# so does the code that cgo generates. The compiler's -D has no effect on that package, but gives it a cache key of its own.
CHECKOUT = $(firstword $(shell pwd | cksum))
lint: .tools/lint/ready .tools/bridge/ready
	GOFLAGS="$(GOFLAGS) -gcflags=github.com/xgbrun/xgbrun/cgo=-D=checkout$(CHECKOUT)" \
		GOLANGCI_LINT_CACHE="$(TOOLS)/lint/cache/$(CHECKOUT)" .tools/lint/bin/golangci-lint run
	.tools/lint/bin/ruff check
	.tools/lint/bin/ruff format --check
	.tools/lint/bin/mypy --python-executable .tools/bridge/bin/python

dist: build .tools/runtime/ready
	scripts/dist.sh .tools/runtime

wheel: .tools/bridge/ready
	.tools/bridge/bin/python -m pip wheel --quiet --no-index --no-deps --no-build-isolation --wheel-dir dist ./dask-bridge

# It takes about two and a half hours, and needs root for its network namespace and its cgroup. SUITES selects some of it,
# and REPEATS sets the number of runs in the comparisons with peers.
bench: build .tools/bench/ready .tools/bridge/ready $(TABLE_TOOLS)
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

.tools/roots/ready: tests/containers/make-roots.sh
	rm -rf .tools/roots
	$< .tools/roots
	@touch $@

$(GCS_SERVER):
	rm -rf .tools/fake-gcs-server
	GOBIN="$(TOOLS)/fake-gcs-server/bin" go install -ldflags '-s -w' github.com/fsouza/fake-gcs-server@$(@F)
	@touch $@

$(AZURE_SERVER): .tools/node/ready
	rm -rf .tools/azurite
	PATH="$(TOOLS)/node/bin:$$PATH" npm install --global --prefix "$(TOOLS)/azurite" \
		--ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel error azurite@$(@F)
	@touch $@
