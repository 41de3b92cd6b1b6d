version: "2"

linters:
  default: standard
  enable:
    - depguard
    - errorlint
    - gocritic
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
    misspell:
      ignore-rules: [cancelled, cancelling]
    depguard:
      rules:
        # job, partition, tracker <- plugin <- root <- cmd. This chain builds without cgo.
        driver-side:
          files:
            - "${config-path}/*.go"
            - "${config-path}/job/**"
            - "${config-path}/partition/**"
            - "${config-path}/plugin/**"
            - "${config-path}/tracker/**"
            - "${config-path}/internal/{cluster,coordinator,data,fault,protocol,storage,transport}/**"
            - "!$test"
          deny:
            - {pkg: github.com/xgbrun/xgbrun/cgo, desc: the driver builds without cgo}
            - {pkg: github.com/xgbrun/xgbrun/dmatrix, desc: the driver builds without cgo}
            - {pkg: github.com/xgbrun/xgbrun/model, desc: the driver builds without cgo}
            - {pkg: github.com/xgbrun/xgbrun/worker, desc: a caller's process never holds a rank}
        # cgo <- dmatrix <- model, worker <- cmd
        binding:
          files: ["${config-path}/cgo/**", "!$test"]
          list-mode: lax
          allow: [github.com/xgbrun/xgbrun/internal/modelfile/ubjson, github.com/xgbrun/xgbrun/internal/modelfile/signature]
          deny:
            - {pkg: github.com/xgbrun/xgbrun, desc: the binding knows nothing of the rest}
        matrices:
          files: ["${config-path}/dmatrix/**", "!$test"]
          deny:
            - {pkg: github.com/xgbrun/xgbrun/model, desc: imports point one way}
            - {pkg: github.com/xgbrun/xgbrun/worker, desc: imports point one way}
        root-is-on-top:
          files: ["$all", "!${config-path}/cmd/**", "!${config-path}/examples/**", "!${config-path}/tests/**", "!$test"]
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
