# shellcheck shell=bash disable=SC2154
# The Podman half of private-engine.sh. PODMAN picks the binary.

podman_env=(env PODMAN_IGNORE_CGROUPSV1_WARNING=1 "TMPDIR=$state/tmp" "HOME=$state/home"
  "CONTAINERS_CONF=$state/containers.conf" "CONTAINERS_STORAGE_CONF=$state/storage.conf"
  "CONTAINERS_REGISTRIES_CONF=$state/registries.conf")

engine_configure() {
  local podman prefix
  podman=${PODMAN:-$("$scripts/tools.sh" podman)}
  podman=$(realpath "$(command -v "$podman")")
  prefix=${podman%/bin/*}
  ln -s "$podman" "$state/podman"
  # Without it, containers on a network do not find each other by name.
  need /usr/lib/podman/aardvark-dns:aardvark-dns
  mkdir -p "$state/tmp" "$state/home/.config/containers"
  # Podman loads no image without a signature policy. This is the one that distributions ship.
  echo '{"default": [{"type": "insecureAcceptAnything"}]}' >"$state/home/.config/containers/policy.json"

  cat >"$state/storage.conf" <<TOML
[storage]
driver = "overlay"
graphroot = "$state/data"
runroot = "$run/storage"
TOML
  echo 'unqualified-search-registries = ["docker.io"]' >"$state/registries.conf"
  cat >"$state/containers.conf" <<TOML
[containers]
log_driver = "k8s-file"
# Podman's own defaults are above what a nested container may set.
default_ulimits = ["nofile=$(ulimit -Hn):$(ulimit -Hn)", "nproc=$(ulimit -Hu | sed s/unlimited/-1/):$(ulimit -Hu | sed s/unlimited/-1/)"]

[engine]
cgroup_manager = "cgroupfs"
events_logger = "file"
lock_type = "file"
tmp_dir = "$run/libpod"
image_copy_tmp_dir = "$state/tmp"
conmon_path = ["$prefix/bin/conmon", "/usr/bin/conmon"]
helper_binaries_dir = ["$prefix/libexec/podman", "$prefix/lib/podman", "$prefix/bin", "/usr/lib/podman"]
runtime = "runc"

[engine.runtimes]
runc = ["$prefix/bin/runc", "/usr/sbin/runc", "/usr/bin/runc"]

[network]
network_config_dir = "$state/networks"
firewall_driver = "iptables"
TOML
}

engine_launch() {
  spawn engine "${podman_env[@]}" "$(readlink "$state/podman")" system service --time 0 "$@" "unix://$socket"
}

# engine_clear ends the containers, which never depend on Podman's service.
engine_clear() {
  [[ -e $state/podman ]] || return 0
  in_network "${podman_env[@]}" "$(readlink "$state/podman")" rm --all --force --time 0 >/dev/null ||
    say "could not end every container"
}
