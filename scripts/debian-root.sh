#!/usr/bin/env bash
# Builds the root file system of a Debian with curl, git, ssh, Python and Node,
# of over 400 MB, as a tar archive. The benchmarks and the tests of egress make an image from it.
#
#   debian-root.sh ARCHIVE
#
# It takes the Debian release and mirror that this machine's apt uses, unless
# SANDBOX_DEBIAN_SUITE and SANDBOX_DEBIAN_MIRROR name others.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

(($# == 1)) || die "usage: debian-root.sh ARCHIVE"
archive=$1
[[ $EUID == 0 ]] || die "debootstrap needs root. Run once: sudo $0 $archive"
need debootstrap:debootstrap

apt_source() {
  # shellcheck disable=SC2016 # apt fills these in.
  apt-get indextargets --format '$(CODENAME) $(REPO_URI)' 'Label: Debian' 'Identifier: Packages' 'Component: main' |
    grep -E '^[a-z]+ ' | head -n 1
}

suite=${SANDBOX_DEBIAN_SUITE:-} mirror=${SANDBOX_DEBIAN_MIRROR:-}
if [[ -z $suite || -z $mirror ]]; then
  found=$(apt_source) || found=$(apt-get update -qq >&2; apt_source) ||
    die "apt has no Debian source here. Set SANDBOX_DEBIAN_SUITE and SANDBOX_DEBIAN_MIRROR"
  suite=${suite:-${found%% *}} mirror=${mirror:-${found#* }}
fi

mkdir -p "$(dirname "$archive")"
work=$(mktemp -d "$archive.XXXXXX")
trap 'rm -rf --one-file-system "$work"' EXIT
say "building Debian $suite into $archive, which takes a minute or two"
# dpkg need not wait for the disk, since a build that is cut short is thrown away.
mkdir -p "$work/root/etc/dpkg/dpkg.cfg.d"
echo force-unsafe-io >"$work/root/etc/dpkg/dpkg.cfg.d/unsafe-io"
# In a mount namespace of its own, an interrupted build leaves nothing mounted.
unshare --mount debootstrap --variant=minbase --include=ca-certificates,curl,git,nodejs,openssh-client,python3 \
  "$suite" "$work/root" "$mirror" >"$work/log" 2>&1 ||
  die "debootstrap failed:"$'\n'"$(tail -n 20 "$work/log")"
tar --create --numeric-owner --file "$work/root.tar" --directory "$work/root" .
mv "$work/root.tar" "$archive"
