version: "2"

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - gocritic
    - lll
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    errcheck:
      # These close only what was read, or a stream whose writes have been answered.
      exclude-functions:
        - (*os.File).Close
        - (*debug/elf.File).Close
        - (io.Closer).Close
        - (net.Conn).Close
        - (net.Listener).Close
    lll:
      line-length: 140
      tab-width: 4
    misspell:
      ignore-rules: [cancelled, cancelling]
    depguard:
      rules:
        # The layers of internal/, from the bottom. Each may import its own and those before it.
        #   1 version, fault, sorting   2 resources, storage, modelfile, transport
        #   3 data   4 train   5 protocol   6 coordinator   7 cluster   8 cli
        # A rule denies all of internal/ and allows what lies below, so a new folder must be given its place here.
        layer-1-basics:
          files: ["${config-path}/internal/{version,fault,sorting}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/xgbrun/xgbrun/internal/version
            - github.com/xgbrun/xgbrun/internal/fault
            - github.com/xgbrun/xgbrun/internal/sorting
          deny:
            - {pkg: github.com/xgbrun/xgbrun/internal/, desc: "everything may use the basics, so they use nothing else"}
        layer-2-services:
          files: ["${config-path}/internal/{resources,storage,modelfile,transport}/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/xgbrun/xgbrun/internal/version
            - github.com/xgbrun/xgbrun/internal/fault
            - github.com/xgbrun/xgbrun/internal/sorting
            - github.com/xgbrun/xgbrun/internal/resources
            - github.com/xgbrun/xgbrun/internal/storage
            - github.com/xgbrun/xgbrun/internal/modelfile
            - github.com/xgbrun/xgbrun/internal/transport
          deny:
            - {pkg: github.com/xgbrun/xgbrun/internal/, desc: "these serve any job, and know nothing of rows or training"}
        layer-3-data:
          files: ["${config-path}/internal/data/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/xgbrun/xgbrun/internal/version
            - github.com/xgbrun/xgbrun/internal/fault
            - github.com/xgbrun/xgbrun/internal/sorting
            - github.com/xgbrun/xgbrun/internal/resources
            - github.com/xgbrun/xgbrun/internal/storage
            - github.com/xgbrun/xgbrun/internal/modelfile
            - github.com/xgbrun/xgbrun/internal/transport
            - github.com/xgbrun/xgbrun/internal/data
          deny:
            - {pkg: github.com/xgbrun/xgbrun/internal/, desc: "rows are read in the same way whatever is done with them"}
        layer-4-train:
          files: ["${config-path}/internal/train/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/xgbrun/xgbrun/internal/version
            - github.com/xgbrun/xgbrun/internal/fault
            - github.com/xgbrun/xgbrun/internal/sorting
            - github.com/xgbrun/xgbrun/internal/resources
            - github.com/xgbrun/xgbrun/internal/storage
            - github.com/xgbrun/xgbrun/internal/modelfile
            - github.com/xgbrun/xgbrun/internal/transport
            - github.com/xgbrun/xgbrun/internal/data
            - github.com/xgbrun/xgbrun/internal/train
          deny:
            - {pkg: github.com/xgbrun/xgbrun/internal/, desc: "what model a job trains does not depend on how its processes talk"}
        layer-5-protocol:
          files: ["${config-path}/internal/protocol/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/xgbrun/xgbrun/internal/version
            - github.com/xgbrun/xgbrun/internal/fault
            - github.com/xgbrun/xgbrun/internal/sorting
            - github.com/xgbrun/xgbrun/internal/resources
            - github.com/xgbrun/xgbrun/internal/storage
            - github.com/xgbrun/xgbrun/internal/modelfile
            - github.com/xgbrun/xgbrun/internal/transport
            - github.com/xgbrun/xgbrun/internal/data
            - github.com/xgbrun/xgbrun/internal/train
            - github.com/xgbrun/xgbrun/internal/protocol
          deny:
            - {pkg: github.com/xgbrun/xgbrun/internal/, desc: "both ends import the messages, so these import neither end"}
        layer-6-coordinator:
          files: ["${config-path}/internal/coordinator/**", "!$test"]
          list-mode: lax
          allow:
            - github.com/xgbrun/xgbrun/internal/version
            - github.com/xgbrun/xgbrun/internal/fault
            - github.com/xgbrun/xgbrun/internal/sorting
            - github.com/xgbrun/xgbrun/internal/resources
            - github.com/xgbrun/xgbrun/internal/storage
            - github.com/xgbrun/xgbrun/internal/modelfile
            - github.com/xgbrun/xgbrun/internal/transport
            - github.com/xgbrun/xgbrun/internal/data
            - github.com/xgbrun/xgbrun/internal/train
            - github.com/xgbrun/xgbrun/internal/protocol
            - github.com/xgbrun/xgbrun/internal/coordinator
          deny:
            - {pkg: github.com/xgbrun/xgbrun/internal/, desc: "the coordinator works on connections, whoever started the workers"}
        layer-7-cluster:
          files: ["${config-path}/internal/cluster/**", "!$test"]
          deny:
            - {pkg: github.com/xgbrun/xgbrun/internal/cli, desc: "Go callers and the plugin run jobs without a command line"}

        # Limits within the layers.
        group-knows-no-training:
          files: ["${config-path}/internal/coordinator/group/**", "!$test"]
          deny:
            - {pkg: github.com/xgbrun/xgbrun/internal/train, desc: "a group only asks its members and finds the root cause"}
            - {pkg: github.com/xgbrun/xgbrun/internal/data, desc: "a group only asks its members and finds the root cause"}
            - {pkg: github.com/xgbrun/xgbrun/internal/coordinator/tasks, desc: "a group only asks its members and finds the root cause"}
        protocol-is-only-values:
          files: ["${config-path}/internal/protocol/**", "!$test"]
          deny:
            - {pkg: net, desc: "messages are plain values, whatever carries them"}
            - {pkg: github.com/xgbrun/xgbrun/internal/transport, desc: "messages are plain values, whatever carries them"}
        simulation-is-for-tests:
          files: ["$all", "!$test"]
          deny:
            - {pkg: github.com/xgbrun/xgbrun/internal/simulation, desc: no program holds the simulation}

        # job, partition, tracker <- plugin <- root <- cmd. This chain builds without cgo, and so does all of internal/
        # but the command line and train/library, which is the workers' use of libxgboost.
        driver-side:
          files:
            - "${config-path}/*.go"
            - "${config-path}/job/**"
            - "${config-path}/partition/**"
            - "${config-path}/plugin/**"
            - "${config-path}/tracker/**"
            - "${config-path}/internal/**"
            - "!${config-path}/internal/cli/**"
            - "!${config-path}/internal/train/library/**"
            - "!$test"
          deny:
            - {pkg: github.com/xgbrun/xgbrun/cgo, desc: the driver builds without cgo}
            - {pkg: github.com/xgbrun/xgbrun/dmatrix, desc: the driver builds without cgo}
            - {pkg: github.com/xgbrun/xgbrun/model, desc: the driver builds without cgo}
            - {pkg: github.com/xgbrun/xgbrun/internal/train/library, desc: the driver builds without cgo}
            - {pkg: github.com/xgbrun/xgbrun/internal/cli, desc: the command line needs cgo}
            - {pkg: github.com/xgbrun/xgbrun/worker, desc: a caller's process never holds a rank}
        # cgo <- dmatrix <- model, worker <- cmd
        binding:
          files: ["${config-path}/cgo/**", "!$test"]
          list-mode: lax
          allow: [github.com/xgbrun/xgbrun/internal/modelfile/structure, github.com/xgbrun/xgbrun/internal/modelfile/signature]
          deny:
            - {pkg: github.com/xgbrun/xgbrun, desc: the binding knows nothing of the rest}
        matrices:
          files: ["${config-path}/dmatrix/**", "!$test"]
          deny:
            - {pkg: github.com/xgbrun/xgbrun/model, desc: imports point one way}
            - {pkg: github.com/xgbrun/xgbrun/worker, desc: imports point one way}
        root-is-on-top:
          files: ["$all", "!${config-path}/cmd/**", "!${config-path}/examples/**", "!${config-path}/tests/**", "!$test"]
          list-mode: lax
          allow: [github.com/xgbrun/xgbrun/partition/files/internal]
          deny:
            - {pkg: "github.com/xgbrun/xgbrun$", desc: only programs import the driver}
            - {pkg: github.com/xgbrun/xgbrun/partition/files, desc: workers are handed their readers}
        one-parquet-reader:
          files: ["$all", "!${config-path}/partition/files/**", "!$test"]
          deny:
            - {pkg: github.com/apache/arrow-go/v18/parquet, desc: "the readers of two Arrow versions cannot share a binary, and callers may have their own"}
        one-binding:
          files: ["$all", "!${config-path}/cgo/**"]
          deny:
            - {pkg: "C$", desc: only package cgo calls C}
            - {pkg: runtime/cgo, desc: only package cgo calls C}

  exclusions:
    generated: strict # Files that say they are generated are not linted.
    rules:
      - {path: ^cgo/, text: dupSubExpr} # in the code that cgo generates

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/xgbrun/xgbrun]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
