#!/usr/bin/env bash
# Runs a command with the programs that the tests start, beyond those that
# with-engine.sh brings. A test that needs another program adds it here.
#
#   with-test-tools.sh CMD...
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

(($#)) || die "usage: with-test-tools.sh CMD..."

programs=(git:git make:make ps:procps)
[[ $(uname) != Linux ]] || programs+=({ssh,ssh-keygen}:openssh-client sshd:openssh-server)
if [[ $(uname) == Linux && $EUID == 0 ]]; then
  # As root some tests start engines of their own, several at once, even if another engine answers.
  need_engine_tools dockerd:docker.io {containerd,ctr}:containerd openssl:openssl "${programs[@]}"
  "$scripts/tools.sh" kubernetes >/dev/null
  "$scripts/tools.sh" debian >/dev/null
else
  need "${programs[@]}"
fi
[[ ${CGO_ENABLED:-0} == 0 ]] || need_c_compiler

if ! have tofu; then
  if have micromamba; then
    tofu=$("$scripts/tools.sh" tofu)
    PATH=$PATH:${tofu%/*}
  else
    say "the install tests will leave out OpenTofu. To include it, install tofu or micromamba"
  fi
fi

if ! have minio; then
  minio=$("$scripts/tools.sh" minio)
  PATH=$PATH:${minio%/*}
fi

"$scripts/tools.sh" first-release >/dev/null || {
  (($? == 3)) || die "could not build the first release, which the upgrade test runs"
  say "the upgrade test will fall back on the stored fixtures"
}

exec "$@"
