#!/usr/bin/env bash
# Runs examples/lifecycle-lab, narrating each step and checking each claim.
# `make demo` runs it under with-engine.sh. It leaves nothing behind.
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

binary=$repo/bin/terraform-provider-sandbox
[[ -x $binary && -n ${TF_ACC_TERRAFORM_PATH:-} && -n ${SANDBOX_TEST_BUSYBOX:-} ]] || die "run this through make demo"
have docker || die "the docker command is missing; install it and try again"

work=$(mktemp -d)
name=demo-$(od -An -N4 -tx1 /dev/urandom | tr -d ' ')
image=terraform-provider-sandbox-demo:$name
note=/tmp/lifecycle-note
owned=(--quiet --filter "label=terraform-provider-sandbox.owner=$name")

clean_up() {
  local id
  trap '' INT TERM HUP
  set +e
  for id in $(docker ps --all "${owned[@]}"); do docker rm --force --volumes "$id"; done
  for id in $(docker volume ls "${owned[@]}"); do docker volume rm "$id"; done
  for id in $(docker images "${owned[@]}" | sort -u); do docker rmi --force "$id"; done
  [[ -z $(docker images --quiet "$image") ]] || docker rmi "$image"
  rm -rf "$work"
} >/dev/null
trap clean_up EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

# These two let the narration show commands as a user types them.
terraform() { command "$TF_ACC_TERRAFORM_PATH" "$@" -no-color; }
terraform-provider-sandbox() { "$binary" "$@"; }

steps=0
step() { printf '\n%d. %s\n' $((++steps)) "$1"; }

# attempt CMD... shows a command, runs it, and keeps all it printed in $output.
attempt() {
  local word line=
  for word; do
    if [[ $word == *" "* ]]; then line+=" '$word'"; else line+=" $word"; fi
  done
  echo "   \$$line"
  output=$("$@" 2>&1 </dev/null)
}

fail() { die "$1. The last command printed:"$'\n'"$output"; }

run() { attempt "$@" || fail "$1 failed"; }

# show [SED_ADDRESS] prints the last command's output, or part of it.
show() { [[ -z $output ]] || sed -E -n "${1:-}p" <<<"$output" | sed 's/^/     /'; }

# claim TEXT CMD...
claim() {
  "${@:2}" || fail "it is not true that $1"
  echo "   ok: $1"
}

# Terraform wraps its messages, so a phrase may span lines.
printed() { [[ $(tr -s '[:space:]' ' ' <<<"$output") == *"$1"* ]]; }
holds() { [[ $(cat "$1") == "$2" ]]; }
exists() { [[ -n $(docker ps --all "${owned[@]}" --filter "name=$name") ]]; }
stopped() { [[ $(docker container inspect --format '{{.State.Running}}' "$name") == false ]]; }
no_containers() { [[ -z $(docker ps --all "${owned[@]}") ]]; }

import_image() {
  local applet root=$work/root
  mkdir -p "$root"/{bin,etc,root,tmp}
  chmod -R 755 "$root"
  chmod 1777 "$root/tmp"
  install -m 755 "$SANDBOX_TEST_BUSYBOX" "$root/bin/busybox"
  for applet in sh cat echo ls sleep; do ln -s busybox "$root/bin/$applet"; done
  echo 'root:x:0:0:root:/root:/bin/sh' >"$root/etc/passwd"
  echo 'root:x:0:' >"$root/etc/group"
  tar -C "$root" --owner=0 --group=0 -cf - . | docker import --change 'ENV PATH=/bin' - "$image" >/dev/null
}

import_image
use_local_provider "$binary" "$work"
unset SANDBOX_DISCARD
export SANDBOX_OWNER=$name SANDBOX_JOURNAL_DIR=$work/journal XDG_STATE_HOME=$work/state
export TF_VAR_image=$image TF_VAR_name=$name
mkdir "$work/lab"
cp "$repo"/examples/lifecycle-lab/*.tf "$work/lab/"
cd "$work/lab"
first='keep me'
both=$first$'\nand me'

step "Create a sandbox with a ten-minute budget, and a note that is exported to the host."
run terraform init
run terraform apply -auto-approve
show '/Creation complete|Apply complete/'
claim "the sandbox exists" exists
claim "out/lifecycle-note holds the first line" holds out/lifecycle-note "$first"

step "Write to the file. The new line exists only in the sandbox."
run terraform-provider-sandbox exec "$name" -- sh -c "echo and me >> $note"
claim "the host's copy lacks it" holds out/lifecycle-note "$first"

step "Stop the sandbox. That ends its processes and its billing, and keeps its files."
run terraform-provider-sandbox stop "$name"
show
claim "the container is not running" stopped
run terraform-provider-sandbox ls
show

step "Read the file back. A command wakes the sandbox."
run terraform-provider-sandbox exec "$name" -- cat "$note"
show
claim "both lines survived the stop" printed "keep me and me"

step "Try to destroy it while the new line is not exported."
if attempt terraform destroy -auto-approve; then fail "the destroy was not refused"; fi
show '/Error: /,$'
claim "the destroy was refused" printed "Destroy blocked"
claim "the cause is a stale export" printed "stale"
claim "the sandbox still exists" exists

step "Export. An apply takes a stale export again."
run terraform apply -auto-approve
show '/Modifications complete|Apply complete/'
claim "the host's copy has both lines" holds out/lifecycle-note "$both"

step "Destroy it. Nothing would be lost now."
run terraform destroy -auto-approve
show '/Destruction complete|Destroy complete/'
claim "no container is left" no_containers

step "The file is on the host."
run cat out/lifecycle-note
show
claim "it outlived the sandbox" holds out/lifecycle-note "$both"
