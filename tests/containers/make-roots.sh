#!/usr/bin/env bash
# Makes, in the folder $1, the root file systems that stand in for the Dockerfile's base images. It needs root.
set -euo pipefail

roots=$(realpath -m "$1")
mkdir -p "$roots"
# The roots reach Debian's packages with the settings of this machine's apt.
apt-config dump --no-empty Acquire | grep -v '^Acquire::\(IndexTargets\|CompressionTypes\)' > "$roots/apt.conf"

bootstrap() {
  unshare --mount mmdebstrap --quiet --variant minbase --aptopt "$roots/apt.conf" "$@"
}

# Like Debian's own image, this one has no CA certificates.
bootstrap bookworm "$roots/debian.tar"
bootstrap --include gcc,libc6-dev bookworm "$roots/gcc.tar"
