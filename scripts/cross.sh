#!/usr/bin/env bash
# Compiles and links the provider for other platforms, and keeps no binary.
#
#   cross.sh [OS/ARCH...]
#
# The default is each one in .goreleaser.yml.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"
cd "$repo"

# listed KEY prints the words of a line such as "goos: [linux, darwin]".
listed() {
  sed -nE "s/^ +$1: \[(.*)\]$/\1/p" .goreleaser.yml | tr -d , | grep . || die ".goreleaser.yml has no line \"$1: [...]\""
}

if (($# == 0)); then
  systems=$(listed goos)
  architectures=$(listed goarch)
  for os in $systems; do for arch in $architectures; do set -- "$@" "$os/$arch"; done; done
fi

for platform; do
  # `make cross` has built this machine's already.
  [[ $platform != "$(go env GOOS)/$(go env GOARCH)" ]] || continue
  say "compiling for $platform"
  # Every dependency is compiled again for each platform, and never run, so optimising would only cost time.
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} \
    go build -tags prebuilt -gcflags='all=-N -l -dwarf=false' -ldflags='-s -w' -o /dev/null .
done
