package kube

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/kube/cluster"
)

const (
	holderKey   = prefix + "holder"
	beatKey     = prefix + "beat"
	documentKey = "document"
	// maxDocument leaves room for the policy in the megabyte of a ConfigMap.
	maxDocument = 900 << 10
)

// stored is a backend.Record. Its lock is an annotation, so one patch both checks that and writes.
type stored struct {
	*Backend
	meta metav1.ObjectMeta
}

// CreateRecord implements backend.Records.
func (b *Backend) CreateRecord(ctx context.Context, ref backend.Ref) (backend.Record, error) {
	meta := b.meta(ref.ID, string(ref.Kind), ref.ID)
	meta.Labels[nameKey] = hashed(ref.Name)
	meta.Annotations = map[string]string{nameKey: ref.Name, ownerKey: b.options.Owner, imageKey: ref.Image, holderKey: "", beatKey: "", policyKey: ""}
	created, err := b.cluster.ConfigMaps().Create(ctx, corev1.ConfigMap{ObjectMeta: meta, BinaryData: map[string][]byte{documentKey: {}}})
	if errors.Is(err, cluster.ErrConflict) {
		return b.FindRecord(ctx, ref.Kind, ref.ID)
	} else if err != nil {
		return nil, err
	}
	return &stored{b, created.ObjectMeta}, nil
}

// FindRecord implements backend.Records.
func (b *Backend) FindRecord(ctx context.Context, kind backend.Kind, id string) (backend.Record, error) {
	// What a namespace that is not there lacks is not gone.
	if _, err := b.Info(ctx); err != nil {
		return nil, err
	}
	found, err := b.cluster.ConfigMaps().Get(ctx, id)
	if err != nil {
		return nil, err
	} else if found.Labels[roleKey] != string(kind) {
		return nil, backend.ErrNotFound
	}
	return &stored{b, found.ObjectMeta}, nil
}

// ListRecords implements backend.Records.
func (b *Backend) ListRecords(ctx context.Context, like backend.Ref) (records []backend.Record, err error) {
	if _, err := b.Info(ctx); err != nil {
		return nil, err
	}
	labels := map[string]string{roleKey: string(like.Kind)}
	for key, value := range map[string]string{nameKey: like.Name, ownerKey: like.Owner} {
		if value != "" {
			labels[key] = hashed(value)
		}
	}
	all, err := b.cluster.ConfigMaps().List(ctx, labels)
	for _, meta := range all {
		records = append(records, &stored{b, meta})
	}
	return records, err
}

func (r *stored) Ref() backend.Ref {
	notes := r.meta.Annotations
	return backend.Ref{
		Kind: backend.Kind(r.meta.Labels[roleKey]), ID: r.meta.Name, Name: notes[nameKey], Owner: notes[ownerKey], Image: notes[imageKey],
		Created: r.meta.CreationTimestamp.UTC(),
	}
}

func (r *stored) read(ctx context.Context) (*corev1.ConfigMap, error) {
	found, err := r.cluster.ConfigMaps().Get(ctx, r.meta.Name)
	if err == nil && found.UID != r.meta.UID {
		return nil, backend.ErrNotFound
	}
	return found, err
}

func (r *stored) Get(ctx context.Context) ([]byte, error) {
	found, err := r.read(ctx)
	if err != nil {
		return nil, err
	}
	return inflate(found.BinaryData[documentKey])
}

func (r *stored) IsLocked(ctx context.Context) (bool, error) {
	found, err := r.read(ctx)
	return err == nil && found.Annotations[holderKey] != "", err
}
