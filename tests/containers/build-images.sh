#!/usr/bin/env bash
# Builds examples/kubernetes/Dockerfile into bin/xgbrun-image.tar, and a cluster's pause image into bin/pause-image.tar.
# It needs root, but no image registry: each base image has a stand-in, made from the roots of make-roots.sh.
set -euo pipefail
cd "$(dirname "$0")/../.."

tools=$(realpath .tools)
storage=$(mktemp -d)
trap 'rm -rf "$storage"' EXIT
export BUILDAH_ISOLATION=chroot CONTAINERS_CONF=$storage/containers.conf
printf '[network]\nnetwork_config_dir = "%s"\n' "$storage/networks" > "$CONTAINERS_CONF" # rather than in /etc

# Each call has its own mounts, so none stays behind, and nor do the caches that buildah keeps in /var.
buildah() {
  unshare --mount sh -ec 'mount -t tmpfs none /var/lib; mount -t tmpfs none /var/cache; exec buildah "$@"' - \
    --root "$storage/images" --runroot "$storage/run" --storage-driver overlay "$@"
}

# stand_in NAME ROOT LINE... makes the image NAME from a root file system and further lines of a Dockerfile.
stand_in() {
  printf '%s\n' "FROM scratch" "ADD $2 /" "${@:3}" > "$storage/Dockerfile"
  buildah build --quiet --tag "$1" --file "$storage/Dockerfile" "$storage/context"
}

mkdir "$storage/context"
cp "$tools"/roots/*.tar "$storage/context"
# Go and conda trust what this machine trusts. Their stages hand no certificate on to the image.
certificates=/etc/ssl/certs/ca-certificates.crt
cp --dereference "${SSL_CERT_FILE:-$certificates}" "$storage/context/certificates"
trust="COPY certificates $certificates"
path=/usr/sbin:/usr/bin:/sbin:/bin

stand_in debian:bookworm-slim debian.tar "ENV PATH=$path"
stand_in golang:1.26-bookworm gcc.tar "$trust" "ENV PATH=/usr/local/go/bin:$path GOCACHE=/go/cache GOMODCACHE=/go/pkg/mod" \
  "ENV GOPROXY=$(go env GOPROXY)"
stand_in condaforge/miniforge3 debian.tar "$trust" "ENV PATH=$tools/conda/bin:$path CONDA_SSL_VERIFY=$certificates" \
  "ENV CONDA_PKGS_DIRS=/tmp/packages"
stand_in pause:1 debian.tar 'ENTRYPOINT ["/bin/sleep", "infinity"]'

# Go and conda are this machine's own. So are Go's caches, whose entries are keyed by their content.
buildah build --pull-never --file examples/kubernetes/Dockerfile --tag xgbrun:1 \
  --volume "$(go env GOROOT):/usr/local/go:ro" --volume "$tools/conda:$tools/conda:ro" \
  --volume "$(go env GOCACHE):/go/cache" --volume "$(go env GOMODCACHE):/go/pkg/mod" .

for name in xgbrun pause; do
  rm -f "bin/$name-image.tar"
  buildah push --quiet "$name:1" "docker-archive:bin/$name-image.tar:$name:1"
done
