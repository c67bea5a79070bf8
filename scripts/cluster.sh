#!/usr/bin/env bash
# Runs a private, throw-away Kubernetes cluster, as root, for integration tests.
#
#   cluster.sh start DIR              returns once the nodes are Ready; writes DIR/kubeconfig (admin)
#   cluster.sh load DIR NAME TAR      makes image NAME on every node from a root file system (tar or tar.gz)
#   cluster.sh enter DIR CMD...       runs CMD in the cluster's network, with KUBECONFIG and kubectl
#   cluster.sh node DIR N stop|start  kills or restarts nodeN's kubelet and containerd; its pods run on
#   cluster.sh on DIR N CMD...        runs CMD on nodeN
#   cluster.sh api DIR stop|start     kills or restarts the API server
#   cluster.sh stop DIR               ends everything, commands under enter too, and keeps only DIR/logs
#
# start reads:
#   KUBE_PREFIX  required: a conda prefix with kubernetes-server, kubernetes-node,
#                kubernetes-client, etcd, cni-plugins and runc
#   NODES        how many nodes, named node1, node2, ... (default 1)
#   VOLUMES      how many PersistentVolumes each node has (default 100)
# It also needs containerd, a static busybox, iproute2, openssl and util-linux.
#
# The control plane and each node are "hosts": network, mount, PID and UTS namespaces
# held by one process. Killing that process takes the host's processes and mounts with it.
#
# Limits:
# - The API server and the pods can be reached only through enter, and reach nothing outside.
# - No DNS, kube-proxy, NetworkPolicy enforcement or CSI. Of Service addresses only the API's works.
# - No registry: use a tag other than "latest", or set imagePullPolicy. Images have no default command.
# - Claims bind to a pool of local volumes: ReadWriteOnce, up to 100Gi (not enforced), owned by
#   root unless the pod sets fsGroup. Each is used once; when none is left, claims stay Pending.
# - Tested with Kubernetes 1.34 and containerd 1.6 on cgroup v1.
set -euo pipefail

# The first Service address. The API server holds it itself, so pods reach it without kube-proxy.
readonly api=10.96.0.1
readonly pause_image=cluster.local/pause:1

die() { echo "cluster.sh: $*" >&2 && exit 1; }

usage() { die "usage: start DIR | load DIR NAME TAR | enter DIR CMD... | node DIR N stop|start | on DIR N CMD... | api DIR stop|start | stop DIR"; }

# await WHAT CMD... repeats CMD until it succeeds, for up to 90 seconds.
await() {
  local what=$1 deadline=$((SECONDS + 90)) output
  shift
  until output=$("$@" 2>&1); do
    ((SECONDS < deadline)) || die "timed out waiting for $what; see $logs"$'\n'"$output"
    sleep 0.2
  done
}

# --- Hosts

# host_init HOME is process 1 of a host.
host_init() {
  local pid setting
  read -r pid _ </proc/self/stat # The id as seen from outside, so read before /proc is replaced.
  mount -t proc proc /proc
  # containerd, the kubelet and CNI have fixed paths in these three.
  mount -t tmpfs -o mode=755 tmpfs /run
  mount --bind "$1/lib" /var/lib
  mount --bind "$1/log" /var/log
  # The kubelet would change these for the whole machine, so it gets copies.
  for setting in vm/{overcommit_memory,panic_on_oom} kernel/{panic,panic_on_oops,keys/root_max{keys,bytes}}; do
    cat "/proc/sys/$setting" >"/run/${setting##*/}"
    mount --bind "/run/${setting##*/}" "/proc/sys/$setting"
  done
  mount --make-rshared / # For mountPropagation. unshare has already cut the tie to the machine's mounts.
  echo "${1##*/}" >/proc/sys/kernel/hostname
  echo 1 >/proc/sys/net/ipv4/ip_forward
  ip link set lo up
  echo "$pid" >"$1/init.pid"
  trap '' CHLD # Makes the kernel reap orphans.
  exec -a "$1" sleep infinity
}

create_host() {
  mkdir -p "$state/$1"/{lib,log}
  setsid --fork unshare --net --mount --uts --pid --fork \
    bash -ec "$(declare -f host_init); host_init \"\$0\"" "$state/$1" </dev/null >>"$logs/$1.log" 2>&1
  await "the namespaces of $1" host_pid "$1"
}

# host_pid HOST fails if the host is gone, also when its id has been reused.
host_pid() {
  local pid
  pid=$(cat "$state/$1/init.pid" 2>/dev/null) && grep -qszxF -- "$state/$1" "/proc/$pid/cmdline" && echo "$pid"
}

# on HOST CMD... runs CMD with a clean environment, since proxy settings would misroute it.
on() {
  local pid
  pid=$(host_pid "$1") || die "$1 is not running in $dir"
  nsenter --target "$pid" --net --mount --uts --pid env -i PATH="$state/prefix/bin:$PATH" "${@:2}"
}

# spawn HOST DAEMON ARG... detaches the daemon, out of reach of Ctrl-C.
spawn() {
  # shellcheck disable=SC2016
  on "$1" setsid --fork sh -c 'echo $$ >"$0"; exec "$@"' "$state/$1/$2.pid" "${@:2}" </dev/null >>"$logs/$1-$2.log" 2>&1
}

# end HOST DAEMON. The recorded id is one of the host's PID namespace.
end() {
  local file=$state/$1/$2.pid
  [[ -f $file ]] || return 0
  on "$1" busybox kill -KILL "$(<"$file")" 2>/dev/null || true
  await "$2 to end" on "$1" test ! -e "/proc/$(<"$file")"
  rm "$file"
}

destroy_host() {
  local pid
  pid=$(host_pid "$1") || return 0
  kill -KILL "$pid"
  await "$1 to end" test ! -e "/proc/$pid"
}

# --- Credentials

# certify NAME SUBJECT [OPENSSL_FLAG...]
certify() {
  openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 \
    -keyout "$pki/$1.key" -out "$pki/$1.crt" -subj "$2" "${@:3}" 2>>"$logs/openssl.log"
}

# issue NAME SUBJECT ALT_NAMES writes a certificate, good for client and server, and a kubeconfig.
issue() {
  certify "$1" "$2" -CA "$pki/ca.crt" -CAkey "$pki/ca.key" -addext "subjectAltName=$3"
  cat >"$pki/$1.kubeconfig" <<EOF
apiVersion: v1
kind: Config
current-context: private
contexts:
  - name: private
    context: {cluster: private, user: $1}
clusters:
  - name: private
    cluster:
      server: https://$api
      certificate-authority-data: $(base64 -w0 "$pki/ca.crt")
users:
  - name: $1
    user:
      client-certificate-data: $(base64 -w0 "$pki/$1.crt")
      client-key-data: $(base64 -w0 "$pki/$1.key")
EOF
}

create_credentials() {
  certify ca /CN=ca -addext basicConstraints=critical,CA:TRUE -addext keyUsage=keyCertSign
  certify tokens /CN=tokens
  issue api /CN=kube-apiserver "IP:$api,DNS:kubernetes.default.svc"
  issue admin /O=system:masters/CN=admin DNS:admin
  install -m 600 "$pki/admin.kubeconfig" "$dir/kubeconfig"
}

# --- Control plane

kube() { on control kubectl --kubeconfig "$dir/kubeconfig" --cache-dir "$state/cache" --request-timeout 20s "$@"; }

start_api() {
  create_host control
  on control ip address add "$api/32" dev lo
  spawn control etcd --data-dir /var/lib/etcd --unsafe-no-fsync
  start_api_server
}

start_api_server() {
  spawn control kube-apiserver --etcd-servers http://127.0.0.1:2379 \
    --bind-address "$api" --advertise-address "$api" --secure-port 443 --service-cluster-ip-range "${api%.*}.0/24" \
    --tls-cert-file "$pki/api.crt" --tls-private-key-file "$pki/api.key" --client-ca-file "$pki/ca.crt" \
    --authorization-mode Node,RBAC --enable-admission-plugins NodeRestriction --allow-privileged \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file "$pki/tokens.crt" --service-account-signing-key-file "$pki/tokens.key" \
    --kubelet-client-certificate "$pki/admin.crt" --kubelet-client-key "$pki/admin.key" \
    --kubelet-certificate-authority "$pki/ca.crt" --kubelet-preferred-address-types InternalIP
}

start_controllers() {
  # At the default request rate, the pool of volumes takes many seconds to become Available.
  local flags=(--kubeconfig "$dir/kubeconfig" --leader-elect=false --secure-port 0 --kube-api-qps 200 --kube-api-burst 400)
  spawn control kube-scheduler "${flags[@]}"
  # A new node stays tainted until the next monitor period, 5 seconds by default.
  spawn control kube-controller-manager "${flags[@]}" --node-monitor-period 1s --root-ca-file "$pki/ca.crt" \
    --service-account-private-key-file "$pki/tokens.key" --flex-volume-plugin-dir /var/lib/flex
}

# --- Nodes. Node N is 10.200.N.2 and its pods are in 10.244.N.0/24; the control host routes between them.

connect_node() {
  local node=node$1 net=10.200.$1
  ip link add "$node" netns "$(host_pid control)" type veth peer name eth0 netns "$(host_pid "$node")"
  on control ip -batch - <<EOF
address add $net.1/24 dev $node
link set $node up
route add 10.244.$1.0/24 via $net.2
EOF
  on "$node" ip -batch - <<EOF
address add $net.2/24 dev eth0
link set eth0 up
route add default via $net.1
EOF
}

configure_containerd() {
  local lib=$state/node$1/lib
  mkdir "$lib/net.d"
  cat >"$lib/net.d/pods.conflist" <<EOF
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{
  "type": "bridge", "bridge": "pods", "isDefaultGateway": true,
  "ipam": {"type": "host-local", "subnet": "10.244.$1.0/24"}
}]}
EOF
  cat >"$lib/containerd.toml" <<EOF
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"] # It writes to /opt.
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$pause_image"
restrict_oom_score_adj = true # Lowering a score needs CAP_SYS_RESOURCE, which root may lack.
cni = { bin_dir = "$state/prefix/lib/cni", conf_dir = "/var/lib/net.d" }
EOF
}

configure_kubelet() {
  cat >"$state/node$1/lib/kubelet.yaml" <<EOF
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
authentication: {x509: {clientCAFile: "$pki/ca.crt"}}
tlsCertFile: "$pki/node$1.crt"
tlsPrivateKeyFile: "$pki/node$1.key"
cgroupRoot: /$(<"$state/id")-node$1 # One each, or the kubelets would remove each other's pods.
volumePluginDir: /var/lib/flex
resolvConf: "" # The machine's name servers are out of reach.
makeIPTablesUtilChains: false
failCgroupV1: false
failSwapOn: false
oomScoreAdj: 0 # As restrict_oom_score_adj.
imageGCHighThresholdPercent: 100 # A collected image could not be pulled again.
evictionHard: {memory.available: 100Mi} # Drops the disk thresholds, which a well-used machine is past.
EOF
}

cgroup_hierarchies() { findmnt --list --noheadings --types cgroup,cgroup2 --output TARGET; }

create_node() {
  local hierarchy
  create_host "node$1"
  connect_node "$1"
  issue "node$1" "/O=system:nodes/CN=system:node:node$1" "IP:10.200.$1.2"
  for hierarchy in $(cgroup_hierarchies); do mkdir -p "$hierarchy/$(<"$state/id")-node$1"; done
  configure_containerd "$1"
  configure_kubelet "$1"
}

start_containerd() {
  spawn "node$1" containerd --config /var/lib/containerd.toml
  await "containerd on node$1" on "node$1" ctr --connect-timeout 200ms version
}

start_kubelet() {
  spawn "node$1" kubelet --config /var/lib/kubelet.yaml --kubeconfig "$pki/node$1.kubeconfig" --node-ip "10.200.$1.2"
}

# kubelet_ready N: a restarted kubelet answers before it knows its pods, and until then exec fails.
kubelet_ready() {
  local known running uid
  known=$(kube get --raw "/api/v1/nodes/node$1/proxy/pods") || return
  running=$(kube get pods --all-namespaces --field-selector "spec.nodeName=node$1,status.phase=Running" \
    --output 'jsonpath={.items[*].metadata.uid}') || return
  for uid in $running; do [[ $known == *"$uid"* ]] || return; done
}

# node_ready N asks the kubelet too, because the API takes about 50 seconds to notice a dead one.
node_ready() {
  local status
  status=$(kube get node "node$1" --output 'jsonpath={.status.conditions[?(@.type=="Ready")].status} {.spec.taints}') &&
    [[ $status == True* && $status != *not-ready* && $status != *unreachable* ]] && kubelet_ready "$1"
}

node_numbers() { seq "$(<"$state/nodes")"; }

# --- Storage and images

# volumes_of N makes a node's directories and prints their PersistentVolumes.
volumes_of() {
  local i
  (cd "$state/node$1/lib" && seq -f volumes/%g "$volumes" | xargs mkdir -p)
  for i in $(seq "$volumes"); do
    cat <<EOF
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: node$1-$i}
spec:
  storageClassName: local
  accessModes: [ReadWriteOnce]
  capacity: {storage: 100Gi}
  persistentVolumeReclaimPolicy: Retain # Never bound again, so no claim sees another's files.
  local: {path: /var/lib/volumes/$i}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node$1]}]
EOF
  done
}

create_storage() {
  local n
  kube create --validate=false --filename - <<EOF
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
$(for n in $(node_numbers); do volumes_of "$n"; done)
EOF
}

# import_image NAME CONFIG_JSON wraps the tar on stdin as a one-layer image, in the format of `docker save`.
import_image() {
  local work arch digest n
  work=$(mktemp -d "$state/image.XXXXXX")
  arch=$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')
  digest=$(gzip -dcf | tee "$work/layer.tar" | openssl dgst -sha256 -r)
  cat >"$work/config.json" <<EOF
{"os": "linux", "architecture": "$arch", "config": $2, "rootfs": {"type": "layers", "diff_ids": ["sha256:${digest%% *}"]}}
EOF
  echo "[{\"RepoTags\": [\"$1\"], \"Config\": \"config.json\", \"Layers\": [\"layer.tar\"]}]" >"$work/manifest.json"
  for n in $(node_numbers); do
    tar -C "$work" -c manifest.json config.json layer.tar | on "node$n" ctr --namespace k8s.io images import - >/dev/null
  done
  rm -r "$work"
}

load_pause() {
  install -D "$(command -v busybox)" "$state/pause/busybox"
  # A shell, because with shareProcessNamespace this process has to reap the pod's orphans.
  tar -C "$state/pause" -c busybox |
    import_image "$pause_image" '{"Entrypoint": ["/busybox", "sh", "-c", "while :; do /busybox sleep 86400; done"]}'
}

# --- Commands

check_requirements() {
  local tool path
  ((EUID == 0)) || die "a cluster needs root"
  [[ ! -e $state && ! -e $dir/kubeconfig ]] || die "$dir already holds a cluster; stop it first"
  [[ $nodes =~ ^[1-9]$ && $volumes =~ ^[1-9][0-9]*$ ]] || die "NODES must be 1 to 9, and VOLUMES 1 or more"
  [[ -n ${KUBE_PREFIX:-} ]] || die "set KUBE_PREFIX to the conda prefix that holds Kubernetes"
  for tool in bin/{etcd,kube-apiserver,kubelet,kubectl,runc} lib/cni/bridge; do
    [[ -x $KUBE_PREFIX/$tool ]] || die "$KUBE_PREFIX/$tool is missing"
  done
  for tool in containerd ctr busybox ip openssl; do
    command -v "$tool" >/dev/null || die "$tool is not installed"
  done
  ! ldd "$(command -v busybox)" &>/dev/null || die "busybox must be a static build"
  for path in "$dir" "$(realpath "$KUBE_PREFIX")"; do
    [[ ! $path/ =~ ^/(run|var/lib|var/log)/ ]] || die "$path cannot be under /run, /var/lib or /var/log: each node has its own"
  done
}

start() {
  local nodes=${NODES:-1} volumes=${VOLUMES:-100} n
  check_requirements
  umask 022
  mkdir -p "$logs"
  mkdir -m 700 "$state" "$state/bin" "$pki"
  echo "$nodes" >"$state/nodes"
  echo "kube-$(openssl rand -hex 4)" >"$state/id"
  trap stop EXIT
  ln -s "$(realpath "$KUBE_PREFIX")" "$state/prefix"
  ln -s ../prefix/bin/kubectl "$state/bin/kubectl"

  create_credentials
  start_api
  for n in $(node_numbers); do
    create_node "$n"
    start_containerd "$n"
  done
  load_pause
  await "the API server" kube get --raw /readyz
  start_controllers
  for n in $(node_numbers); do start_kubelet "$n"; done
  create_storage >/dev/null
  for n in $(node_numbers); do await "node$n" node_ready "$n"; done
  await "namespace default" kube get serviceaccount/default configmap/kube-root-ca.crt
  trap - EXIT
}

load() {
  [[ $1 =~ ^[a-z0-9][A-Za-z0-9._:/-]*$ ]] || die "$1 is not an image name"
  tar -tf "$2" >/dev/null || die "$2 is not a tar file"
  import_image "$1" '{}' <"$2"
}

enter() {
  local direct=$api${NO_PROXY:+,$NO_PROXY}${no_proxy:+,$no_proxy}
  export KUBECONFIG=$dir/kubeconfig KUBECACHEDIR=$state/cache PATH=$state/bin:$PATH NO_PROXY=$direct no_proxy=$direct
  exec nsenter --target "$(host_pid control)" --net -- "$@"
}

node() {
  [[ $2 == stop || $2 == start ]] || usage
  host_pid "node$1" >/dev/null || die "there is no node $1"
  end "node$1" kubelet
  end "node$1" containerd
  [[ $2 == start ]] || return 0
  start_containerd "$1"
  start_kubelet "$1"
  await "node$1" node_ready "$1"
}

api() {
  end control kube-apiserver
  [[ $1 == start ]] || return 0
  start_api_server
  await "the API server" kube get --raw /readyz
}

# end_entered kills what shares the control host's network but not its mounts, unless the caller does.
end_entered() {
  local pid process
  pid=$(host_pid control) && [[ ! /proc/$$/ns/net -ef /proc/$pid/ns/net ]] || return 0
  for process in /proc/[0-9]*; do
    if [[ $process/ns/net -ef /proc/$pid/ns/net && ! $process/ns/mnt -ef /proc/$pid/ns/mnt ]]; then
      kill -KILL "${process#/proc/}" 2>/dev/null || true
    fi
  done
}

remove_cgroups() {
  local hierarchy
  for hierarchy in $(cgroup_hierarchies); do
    [[ ! -d $hierarchy/$1 ]] || await "cgroup $1 to empty" find "$hierarchy/$1" -depth -type d -delete
  done
}

stop() {
  local n
  [[ -f $state/id ]] || return 0
  for n in $(node_numbers); do
    destroy_host "node$n"
    remove_cgroups "$(<"$state/id")-node$n"
  done
  end_entered
  destroy_host control
  rm -rf --one-file-system "$state" "$dir/kubeconfig"
}

(($# >= 2)) || usage
action=$1
dir=$(realpath -m -- "$2")
state=$dir/cluster logs=$dir/logs pki=$dir/cluster/pki
shift 2
PATH=$PATH:/usr/sbin:/sbin

case $action:$# in
  start:0 | stop:0) "$action" ;;
  on:[2-9]*) on "node$1" "${@:2}" ;;
  load:2 | node:2 | api:1 | enter:[1-9]*)
    host_pid control >/dev/null || die "no cluster is running in $dir"
    "$action" "$@"
    ;;
  *) usage ;;
esac
