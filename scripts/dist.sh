#!/usr/bin/env bash
# Packs bin/xgbrun, the libxgboost of the conda environment in $1, and the licences of both, into dist/.
set -euo pipefail
cd "$(dirname "$0")/.."

runtime=$(realpath "$1")
name="xgbrun-$(bin/xgbrun version | awk 'NR == 1 {print $2}')-linux-$(uname -m)"
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
root="$stage/$name"
mkdir -p "$root"/{bin,lib,licenses} dist
cp -r LICENSE README.md docs "$root"
cp bin/xgbrun "$root/bin"

# conda's libraries look for each other in their own folder.
for library in "$runtime/lib/libxgboost.so" $(ldd "$runtime/lib/libxgboost.so" | awk '$2 == "=>" {print $3}'); do
  file=$(realpath "$library")
  [[ "$file" == "$runtime"/* ]] || continue
  cp "$file" "$root/lib/$(basename "$library")"
  record=$(grep -lF "\"${file#"$runtime"/}\"" "$runtime"/conda-meta/*.json | head -n 1)
  package=$(sed -n 's/.*"extracted_package_dir": "\(.*\)".*/\1/p' "$record")
  folder="$root/licenses/$(basename "$record" .json)"
  mkdir -p "$folder"
  sed -n 's/.*"license": "\(.*\)".*/\1/p' "$record" > "$folder/SPDX"
  find "$package/" -type f -path '*/licenses/*' -exec cp --force --target-directory "$folder" {} +
done

{ echo "go $(go env GOROOT)"; go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/xgbrun; } | sort -u |
  while read -r module folder; do
    mkdir -p "$root/licenses/$module"
    find "$folder/" -maxdepth 1 -type f -iregex '.*/\(licen[cs]e\|notice\|copying\|unlicense\)[^/]*' \
      -exec install --mode 644 --target-directory "$root/licenses/$module" {} +
  done

tar --create --gzip --owner 0 --group 0 --sort name --file "$stage/bundle" --directory "$stage" "$name"
mv "$stage/bundle" "dist/$name.tar.gz"
echo "dist/$name.tar.gz"
