#!/usr/bin/env bash
# Runs a command in the network of a private Kubernetes cluster of two nodes, with KUBECONFIG and kubectl, and removes
# the cluster afterwards. That takes root on Linux, and what with-test-tools.sh installs.
#
#   with-cluster.sh CMD...
#
# CMD is given SANDBOX_TEST_CLUSTER, the directory that cluster.sh takes.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

(($#)) || die "usage: with-cluster.sh CMD..."
if [[ $(uname) != Linux || $EUID != 0 ]]; then
  say "the Kubernetes tests are left out: their cluster takes root on Linux"
  exit
fi

KUBE_PREFIX=$("$scripts/tools.sh" kubernetes)
SANDBOX_TEST_CLUSTER=$(mktemp -d "${TMPDIR:-/tmp}/sandbox-cluster.XXXXXX")
export KUBE_PREFIX SANDBOX_TEST_CLUSTER
trap '"$scripts/cluster.sh" stop "$SANDBOX_TEST_CLUSTER" && rm -r "$SANDBOX_TEST_CLUSTER"' EXIT
trap 'exit 130' INT TERM HUP

NODES=2 "$scripts/cluster.sh" start "$SANDBOX_TEST_CLUSTER"
"$scripts/cluster.sh" enter "$SANDBOX_TEST_CLUSTER" "$@"
