#!/bin/sh
# Installs each named package on its own, and notes in footprint.txt what it brings with it.
set -eu
scratch=$(mktemp -d "${TMPDIR:-/tmp}/weigh.XXXXXX")
trap 'rm -rf "$scratch"' EXIT

for package; do
  dir="$scratch/$package"
  mkdir "$dir"
  cp .npmrc "$dir"
  npm install --prefix "$dir" --loglevel=error "$package" >/dev/null
  count=$(grep -c '"node_modules/.*": {' "$dir/node_modules/.package-lock.json")
  echo "$package packages=$count kilobytes=$(du -sk "$dir/node_modules" | cut -f1)"
done >footprint.txt
cat footprint.txt
