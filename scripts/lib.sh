# shellcheck shell=bash
# Helpers that the other scripts source.

scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
repo=$(dirname "$scripts")

# Messages go to stderr, since several scripts print a path for their caller.
say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
  say "$@"
  exit 1
}

have() { command -v "$1" >/dev/null 2>&1; }

can_install() {
  [[ $EUID == 0 ]] && have apt-get && grep -Eqs '^ID(_LIKE)?=.*(debian|ubuntu)' /etc/os-release
}

# apt_install PACKAGE... installs those that are missing.
apt_install() {
  local package output missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "installing ${missing[*]}"
  # One broken source fails the update, while the others may be all that is needed.
  output=$(
    apt-get update -qq 2>&1
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends -o DPkg::Lock::Timeout=120 "${missing[@]}" 2>&1 </dev/null
  ) || die "apt-get could not install ${missing[*]}:"$'\n'"$output"
}

# need COMMAND PACKAGE makes sure of a command, or says which package has it.
need() {
  have "$1" && return
  can_install || die "$1 is missing; install it (Debian's package is $2) and try again"
  apt_install "$2"
}

# use_local_provider BINARY DIR makes terraform take the provider from BINARY
# and ignore the user's own settings. All it writes is under DIR.
use_local_provider() {
  "$1" install --dir "$2/plugins" >/dev/null
  cat >"$2/terraformrc" <<HCL
provider_installation {
  filesystem_mirror {
    path = "$2/plugins"
  }
}
HCL
  unset TF_DATA_DIR TF_WORKSPACE TF_PLUGIN_CACHE_DIR TF_REATTACH_PROVIDERS "${!TF_CLI_ARGS@}" "${!TF_VAR_@}"
  export TF_CLI_CONFIG_FILE=$2/terraformrc TF_IN_AUTOMATION=1 TF_INPUT=0 CHECKPOINT_DISABLE=1
}
