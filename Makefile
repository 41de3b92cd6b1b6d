# Every target sets up what it needs under .tools, from conda-forge.

TOOLS := $(CURDIR)/.tools
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool) 2>/dev/null)))
GO_TEST := XGBRUN_LIBXGBOOST="$(CURDIR)/lib" go test -timeout 30m
PYTEST := "$(TOOLS)/test/bin/python" -m pytest

# The packages that must build without cgo, and so can run under the race detector.
GO_ONLY := . ./job/... ./partition/... ./plugin/... ./tracker/... \
	$(addprefix ./internal/,checkpoint cores cuts driver frames hostlist launch layout metric natural objective params radix scheduler wire)

.PHONY: build demo test test-clusters lint proto clean

build: $(if $(XGBRUN_LIBXGBOOST),,.tools/runtime/ready)
	go build -trimpath -o bin/xgbrun ./cmd/xgbrun
	@mkdir -p lib
	@library="$${XGBRUN_LIBXGBOOST:-$(TOOLS)/runtime/lib}"; \
	if [ -d "$$library" ]; then library="$$library/libxgboost.so"; fi; \
	ln -sfn "$$(realpath -m "$$library")" lib/libxgboost.so

demo: build
	@mkdir -p demo
	bin/xgbrun train --data testdata/flights/train --valid testdata/flights/valid --label late \
		-p objective=binary:logistic -p eval_metric=auc --early-stopping 10 --workers 3 --model demo/model.ubj
	bin/xgbrun predict --model demo/model.ubj --data testdata/flights/valid --keep late --out demo/scores.parquet

test: build .tools/test/ready
	CGO_ENABLED=0 go build $(GO_ONLY)
	$(GO_TEST) -race $(GO_ONLY)
	$(GO_TEST) $$(go list ./... | grep -vxF "$$(go list $(GO_ONLY))")
	$(PYTEST) -m 'not hosts'

# Needs root, iproute2, nftables, OpenSSH, Open MPI and Slurm. All hosts are network namespaces inside one of its own.
test-clusters: build .tools/test/ready
	unshare --net --mount $(PYTEST) -m hosts

lint: .tools/lint/ready .tools/test/ready
	.tools/lint/bin/golangci-lint run
	.tools/lint/bin/ruff check
	.tools/lint/bin/ruff format --check
	.tools/lint/bin/mypy --python-executable .tools/test/bin/python

# Run it after changing plugin/runner.proto.
proto: .tools/test/ready
	GOBIN="$(TOOLS)/bin" go install google.golang.org/protobuf/cmd/protoc-gen-go
	GOBIN="$(TOOLS)/bin" go install google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
	PATH="$(TOOLS)/bin:$$PATH" .tools/test/bin/python -m grpc_tools.protoc plugin/runner.proto --proto_path . \
		$(foreach tool,go go-grpc,--$(tool)_out . --$(tool)_opt module=github.com/xgbrun/xgbrun)

clean:
	rm -rf bin lib demo .tools

.tools/%/ready: env/%.txt
	@test -n "$(CONDA)" || { echo "Install micromamba, mamba or conda. (To build or run the demo, XGBRUN_LIBXGBOOST will do.)" >&2; exit 1; }
	rm -rf .tools/$*
	"$(CONDA)" create --yes --quiet --prefix "$(TOOLS)/$*" --override-channels --channel conda-forge --file $<
	@touch $@
