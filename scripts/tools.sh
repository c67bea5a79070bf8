#!/usr/bin/env bash
# Prints the path of a pinned tool, installing it first if it is missing.
#
#   tools.sh golangci-lint|goreleaser|tofu|terraform|podman|tfplugindocs
#   tools.sh peer    the plugin directory of the Docker provider, for benchmarks
#
# Tools are kept outside the checkout, in SANDBOX_TOOLS_DIR or the user's cache.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

cache=${SANDBOX_TOOLS_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/terraform-provider-sandbox/tools}

# on_path COMMAND VERSION prints the user's own copy if it is that version.
on_path() {
  have "$1" && [[ $(CHECKPOINT_DISABLE=1 "$1" --version 2>/dev/null) =~ [v\ ]"$2"([^0-9]|$) ]] && command -v "$1"
}

# from_conda PACKAGE VERSION PATH prints PATH inside the package's own prefix.
from_conda() {
  local prefix=$cache/$1-$2
  # The marker is written last, so an interrupted install is done again.
  if [[ ! -e $prefix/.installed ]]; then
    have micromamba || die "$1 $2 is missing; put it on the PATH, or install micromamba (https://mamba.readthedocs.io) so that it can be fetched from conda-forge"
    say "installing $1 $2 from conda-forge into $prefix"
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$1=$2" >&2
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
    GOBIN=$bin go install "$1@$2" >&2
  fi
  echo "$bin/$name"
}

case ${1:-} in
  golangci-lint) conda_command golangci-lint golangci-lint 2.12.2 ;;
  goreleaser) conda_command goreleaser goreleaser 2.11.2 ;;
  tofu) conda_command tofu opentofu 1.11.5 ;;
  terraform) conda_command terraform terraform 1.15.5 ;;
  podman) conda_command podman podman 5.8.2 ;;
  peer) from_conda terraform-provider-docker 4.2.0 plugins ;;
  tfplugindocs) from_go github.com/hashicorp/terraform-plugin-docs/cmd/tfplugindocs v0.25.0 ;;
  *) die "usage: tools.sh golangci-lint|goreleaser|tofu|terraform|podman|peer|tfplugindocs" ;;
esac
