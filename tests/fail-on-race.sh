#!/bin/sh
# Runs a command, and fails if the race detector reports in it or in any process under it. For go test -exec.
# Exit codes are not enough: a driver takes a worker that halts for a lost one, restarts it, and succeeds.
reports=$(mktemp -d) || exit
trap 'rm -rf "$reports"' EXIT

GORACE="halt_on_error=1 exitcode=66 atexit_sleep_ms=0 log_path='$reports/race'" "$@"
status=$?
if [ -n "$(ls "$reports")" ]; then
  cat "$reports"/*
  exit 66
fi
exit $status
