// Package kube is the back end for a Kubernetes namespace. A record is a ConfigMap, an instance is a claim, each run is a
// pod, and a snapshot is another claim. A claim has one pod at most, since that has the claim's own name.
package kube

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/kube/cluster"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// Scheme begins a host that is a namespace.
const Scheme = "kubernetes://"

// DefaultHelperImage installs the supervisor in each pod.
const DefaultHelperImage = "busybox:1.37"

// ValidateNamespace checks what follows Scheme.
func ValidateNamespace(name string) error {
	if len(validation.IsDNS1123Label(name)) > 0 {
		return fmt.Errorf(`%q is not a namespace's name. Write the host as "kubernetes://labs", and choose the cluster with context`, name)
	}
	return nil
}

// Options are a Backend's settings.
type Options struct {
	Namespace, Context string
	Owner              string
	// Timeout is how long the cluster may stay silent.
	Timeout          time.Duration
	HelperImage      string
	AllowOpenNetwork bool
	Defaults         spec.Kubernetes
}

// Backend is a backend.Backend on one namespace.
type Backend struct {
	options Options
	cluster *cluster.Cluster
	// known has what is asked once for each run.
	known memo
	idle  idleFiles
}

var _ backend.Backend = (*Backend)(nil)

// New connects to nothing yet.
func New(options Options) *Backend {
	options.HelperImage = cmp.Or(options.HelperImage, DefaultHelperImage)
	return &Backend{options: options, cluster: cluster.New(options.Namespace, options.Context, options.Timeout)}
}

const storage = "claims"

// Info implements backend.Backend.
func (b *Backend) Info(ctx context.Context) (backend.Info, error) {
	id, err := b.known.get("namespace", func() (string, error) { return b.cluster.NamespaceID(ctx) })
	return backend.Info{ID: id, Storage: storage, Now: b.cluster.Now}, err
}

// Host implements backend.Backend.
func (b *Backend) Host() string { return Scheme + b.options.Namespace }

// Close implements backend.Backend.
func (b *Backend) Close() { b.idle.close() }

// memo remembers answers, and not failures. Those who ask for one key wait for the first.
type memo struct{ entries sync.Map }

type memoEntry struct {
	sync.Mutex
	value *string
}

func (m *memo) get(key string, ask func() (string, error)) (string, error) {
	stored, _ := m.entries.LoadOrStore(key, new(memoEntry))
	entry := stored.(*memoEntry)
	entry.Lock()
	defer entry.Unlock()
	if entry.value == nil {
		value, err := ask()
		if err != nil {
			return "", err
		}
		entry.value = &value
	}
	return *entry.value, nil
}

// The keys of labels and annotations. A label's value is short and plain, so a name or an owner is hashed there.
const (
	prefix      = "terraform-provider-sandbox/"
	roleKey     = prefix + "role"
	idKey       = prefix + "id"
	nameKey     = prefix + "name"
	ownerKey    = prefix + "owner"
	imageKey    = prefix + "image"
	versionKey  = prefix + "version"
	volumeKey   = prefix + "volume"
	snapshotKey = prefix + "snapshot"
	isolatedKey = prefix + "isolated"
	policyKey   = prefix + "policy"
	gatewayKey  = prefix + "gateway"
	networkKey  = prefix + "network"
	layoutKey   = prefix + "layout"
	historyKey  = prefix + "history"
	reminderKey = prefix + "reminder"
	noCloneKey  = prefix + "no-clone"
)

// The roles of objects, beside the kinds of record.
const (
	roleDisk       = "disk"
	rolePart       = "part"
	roleRun        = "run"
	roleGateway    = "gateway"
	roleNetwork    = "network"
	roleHelper     = "helper"
	roleSupervisor = "supervisor"
)

func hashed(s string) string { return fmt.Sprintf("%.16x", sha256.Sum256([]byte(s))) }

func (b *Backend) meta(name, role, id string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{roleKey: role, idKey: id, ownerKey: hashed(b.options.Owner)}, Annotations: map[string]string{}}
}

// ownedBy has the cluster delete an object with another.
func ownedBy(meta metav1.ObjectMeta, kind string, owner metav1.ObjectMeta) metav1.ObjectMeta {
	meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: kind, Name: owner.Name, UID: owner.UID}}
	return meta
}

// anyVersion is for deleting an object however it has changed.
func anyVersion(object metav1.ObjectMeta) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: object.Name, UID: object.UID}
}

func deflate(plain []byte) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write(plain) // to memory
	_ = w.Close()
	return packed.Bytes()
}

func inflate(packed []byte) ([]byte, error) {
	if len(packed) == 0 {
		return nil, nil
	}
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(r, wire.MaxSection))
}
