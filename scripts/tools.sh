#!/usr/bin/env bash
# Prints the path of a pinned tool, installing it first if it is missing.
#
#   tools.sh golangci-lint|goreleaser|tofu|terraform|podman|tfplugindocs|minio|rclone
#   tools.sh peer             the plugin directory of the Docker provider, for benchmarks
#   tools.sh kubernetes       a prefix with all that cluster.sh runs
#   tools.sh debian           a large root file system as a tar archive, for benchmarks and network tests
#   tools.sh first-release    the provider as first released, for the upgrade
#                             test. Exits with 3 if git's history lacks it
#
# Tools are kept outside the checkout, in SANDBOX_TOOLS_DIR or the user's cache.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

cache=${SANDBOX_TOOLS_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/terraform-provider-sandbox/tools}

# on_path COMMAND VERSION prints the user's own copy if it is that version.
on_path() {
  have "$1" && [[ $(CHECKPOINT_DISABLE=1 "$1" --version 2>/dev/null) =~ [v\ ]"$2"([^0-9]|$) ]] && command -v "$1"
}

# from_conda PACKAGE VERSION PATH [OTHER=VERSION...] prints PATH inside the package's own prefix.
from_conda() {
  local prefix=$cache/$1-$2
  # The marker is written last, so an interrupted install is done again.
  if [[ ! -e $prefix/.installed ]]; then
    have micromamba || die "$1 $2 is missing; put it on the PATH, or install micromamba (https://mamba.readthedocs.io) so that it can be fetched from conda-forge"
    say "installing $1 $2 from conda-forge into $prefix"
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$1=$2" "${@:4}" >&2
    touch "$prefix/.installed"
  fi
  echo "$prefix/$3"
}

# conda_command COMMAND PACKAGE VERSION
conda_command() { on_path "$1" "$3" || from_conda "$2" "$3" "bin/$1"; }

# from_go PACKAGE VERSION
from_go() {
  local name=${1##*/}
  local bin=$cache/$name-$2
  if [[ ! -x $bin/$name ]]; then
    say "building $name $2 into $bin"
    CGO_ENABLED=0 GOBIN=$bin go install "$1@$2" >&2
  fi
  echo "$bin/$name"
}

# from_history COMMIT builds the provider of an earlier commit, with that commit's own makefile.
from_history() {
  local binary=$cache/provider-$1/terraform-provider-sandbox
  if [[ ! -x $binary ]]; then
    if ! git -C "$repo" cat-file -e "$1^{commit}"; then
      say "git finds no commit ${1:0:7} in this checkout. In a shallow clone, git fetch --unshallow brings it"
      exit 3
    fi
    say "building the provider of commit ${1:0:7} into ${binary%/*}"
    mkdir -p "${binary%/*}"
    sources=$(mktemp -d "${binary%/*}/sources.XXXXXX")
    trap 'rm -rf "$sources"' EXIT
    git -C "$repo" archive "$1" | tar -x -C "$sources"
    MAKEFLAGS='' GOFLAGS=-buildvcs=false GOWORK=off make --silent -C "$sources" build VERSION=0.1.0 >&2
    mv "$sources/bin/terraform-provider-sandbox" "$binary"
  fi
  echo "$binary"
}

debian_root() {
  local archive=$cache/debian/root.tar
  [[ -f $archive ]] || "$scripts/debian-root.sh" "$archive"
  echo "$archive"
}

case ${1:-} in
  golangci-lint) conda_command golangci-lint golangci-lint 2.12.2 ;;
  goreleaser) conda_command goreleaser goreleaser 2.11.2 ;;
  tofu) conda_command tofu opentofu 1.11.5 ;;
  terraform) conda_command terraform terraform 1.15.5 ;;
  podman) conda_command podman podman 5.8.2 ;;
  minio) from_conda minio-server 2025.01.20.14.49.07 bin/minio ;;
  rclone) conda_command rclone rclone 1.73.3 ;;
  peer) from_conda terraform-provider-docker 4.2.0 plugins ;;
  kubernetes) from_conda kubernetes-server 1.34.3 "" kubernetes-{node,client}=1.34.3 etcd=3.4.16 cni-plugins=1.3.0 runc=1.4.1 ;;
  debian) debian_root ;;
  first-release) from_history d058d6f1b63d0c5585f853b4727dea2d6c00e144 ;;
  tfplugindocs) from_go github.com/hashicorp/terraform-plugin-docs/cmd/tfplugindocs v0.25.0 ;;
  *) die "usage: tools.sh golangci-lint|goreleaser|tofu|terraform|podman|minio|rclone|peer|kubernetes|debian|first-release|tfplugindocs" ;;
esac
