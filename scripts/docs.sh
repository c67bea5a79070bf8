#!/usr/bin/env bash
# Generates docs/ from the provider's schema, templates/ and examples/.
#
#   docs.sh [--check]    --check changes nothing, and fails on any difference,
#                        on a link that is broken or leaves docs/, and on a snippet that is not valid
set -euo pipefail
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

[[ ${1:---check} == --check ]] || die "usage: docs.sh [--check]"
binary=$repo/bin/terraform-provider-sandbox
[[ -x $binary ]] || die "$binary is missing; run make build"
need jq:jq
# Older versions of Terraform leave actions and list resources out of the schema.
terraform=$("$scripts/tools.sh" terraform)
tfplugindocs=$("$scripts/tools.sh" tfplugindocs)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

dump_schema() {
  local address=terraform.local/sandbox/sandbox
  use_local_provider "$binary" "$work"
  cat >"$work/main.tf" <<HCL
terraform {
  required_providers {
    sandbox = { source = "$address" }
  }
}
HCL
  "$terraform" -chdir="$work" init >/dev/null
  # tfplugindocs looks the provider up by its short name, and would write
  # timebox and sandbox_timebox to the same page.
  "$terraform" -chdir="$work" providers schema -json | jq --arg address "$address" '
    .provider_schemas = {sandbox: (.provider_schemas[$address]
      | del(.resource_schemas.timebox, .resource_identity_schemas.timebox))}' >"$work/schema.json"
}

# generate DIR
generate() {
  "$tfplugindocs" generate --provider-dir "$1" --provider-name sandbox --rendered-provider-name Sandbox \
    --providers-schema "$work/schema.json" >"$work/log" 2>&1 || die "tfplugindocs failed:"$'\n'"$(tail -n 20 "$work/log")"
}

# check_links follows every relative link in the README and the docs, and its anchor.
# The Terraform Registry serves docs/ alone, so a link from there must stay there.
check_links() {
  local page link target broken= outside=
  while IFS=: read -r page link; do
    link=${link#']('}
    target=$page
    [[ $link == '#'* ]] || target=$(dirname "$page")/${link%%#*}
    if [[ ! -e $target ]] || { [[ $link == *'#'* ]] && ! anchors "$target" | grep -xF -- "${link#*#}" >/dev/null; }; then
      broken+=$'\n'"  ${page#"$repo"/}: $link"
    elif [[ $page == "$repo"/docs/* && $(folder_of "$target")/ != "$repo"/docs/* ]]; then
      outside+=$'\n'"  ${page#"$repo"/}: $link"
    fi
  done < <(grep -roE '\]\([^):]+\)' "$repo/README.md" "$repo/docs" | sed 's/)$//')
  [[ -z $broken ]] || die "these links lead nowhere:$broken"
  [[ -z $outside ]] || die "these links leave docs/, and would break on the Terraform Registry; name the file as plain text:$outside"
}

# folder_of PATH prints the directory that PATH is, or is in, with no "..".
folder_of() {
  if [[ -d $1 ]]; then (cd "$1" && pwd); else (cd "$(dirname "$1")" && pwd); fi
}

anchors() {
  sed -nE 's/^#+ +//p; s/^<a id="(.*)"><\/a>$/\1/p' "$1" | tr 'A-Z ' 'a-z-' | tr -cd 'a-z0-9_\n-'
}

# check_snippets validates the reference pages' examples, in the directory that dump_schema initialised.
check_snippets() {
  local directory flags
  for directory in "$repo"/examples/{provider,{resources,data-sources,actions,list-resources}/*}; do
    rm -f "$work"/*.tf "$work"/*.tfquery.hcl
    cp "$directory"/*.tf* "$work"
    flags=-no-color
    [[ $directory != */list-resources/* ]] || flags=-query
    "$terraform" -chdir="$work" validate "$flags" >"$work/log" 2>&1 || die "${directory#"$repo"/} is not valid:"$'\n'"$(cat "$work/log")"
  done
}

dump_schema
if (($# == 0)); then
  generate "$repo"
  exit
fi

mkdir "$work/copy"
for directory in docs templates examples; do
  [[ ! -d $repo/$directory ]] || cp -R "$repo/$directory" "$work/copy/"
done
generate "$work/copy"
diff -ruN "$repo/docs" "$work/copy/docs" || die "docs/ is out of date; run make docs and commit the result"
check_snippets
check_links
