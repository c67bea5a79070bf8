package kube

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/kube/cluster"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/supervisor/payload"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// SweepLocks implements backend.Runtime. Killed runs also leave the pods of helpers.
func (b *Backend) SweepLocks(ctx context.Context, dryRun bool) ([]backend.Collected, error) {
	collected, err := b.sweepHelpers(ctx, dryRun)
	abandoned, failure := b.abandoned(ctx)
	err = errors.Join(err, failure)
	for _, meta := range abandoned {
		var failure error
		if !dryRun {
			_, failure = b.cluster.ConfigMaps().Annotate(ctx, meta.Name, metav1.ObjectMeta{ResourceVersion: meta.ResourceVersion, Annotations: map[string]string{holderKey: ""}})
		}
		if failure == nil {
			collected = append(collected, backend.Collected{Kind: "lock", Name: meta.Name + "-lock"})
		} else if !errors.Is(failure, cluster.ErrConflict) && !errors.Is(failure, backend.ErrNotFound) {
			err = errors.Join(err, failure)
		}
	}
	return collected, err
}

// abandoned gives this owner's records that are locked, and stay as they are for longer than a live holder would leave them.
func (b *Backend) abandoned(ctx context.Context) ([]metav1.ObjectMeta, error) {
	held, err := b.cluster.ConfigMaps().List(ctx, map[string]string{ownerKey: hashed(b.options.Owner)})
	held = slices.DeleteFunc(held, func(meta metav1.ObjectMeta) bool { return meta.Annotations[holderKey] == "" })
	for silent := time.Duration(0); err == nil && len(held) > 0 && silent <= wire.ClientPatience; silent += lookInterval {
		err = poll.Sleep(ctx, lookInterval)
		held = slices.DeleteFunc(held, func(meta metav1.ObjectMeta) bool {
			now, failure := b.cluster.ConfigMaps().Find(ctx, meta.Name)
			err = cmp.Or(err, failure)
			return now == nil || now.ResourceVersion != meta.ResourceVersion
		})
	}
	if err != nil {
		return nil, err
	}
	return held, nil
}

func (b *Backend) sweepHelpers(ctx context.Context, dryRun bool) (collected []backend.Collected, err error) {
	all, err := b.cluster.Pods().List(ctx, map[string]string{roleKey: roleHelper, ownerKey: hashed(b.options.Owner)})
	for _, meta := range all {
		pod, failure := b.cluster.Pods().Find(ctx, meta.Name)
		if pod == nil || !hasEnded(pod) && (pod.Status.Phase != corev1.PodPending || b.cluster.Now().Sub(meta.CreationTimestamp.Time) < time.Hour) {
			err = errors.Join(err, failure)
			continue
		} else if !dryRun {
			err = errors.Join(err, b.cluster.Pods().Delete(ctx, anyVersion(meta)))
		}
		collected = append(collected, backend.Collected{Kind: "pod", Name: meta.Name})
	}
	return collected, err
}

// SweepShared implements backend.Runtime. It removes the supervisors of other versions that no pod has.
func (b *Backend) SweepShared(ctx context.Context, dryRun bool) (collected []backend.Collected, err error) {
	all, err := b.cluster.ConfigMaps().List(ctx, map[string]string{roleKey: roleSupervisor})
	for _, meta := range all {
		version := meta.Labels[versionKey]
		if version == payload.Version() {
			continue
		}
		users, failure := b.cluster.Pods().List(ctx, map[string]string{versionKey: version})
		if failure == nil && len(users) == 0 {
			if collected = append(collected, backend.Collected{Kind: "supervisor", Name: meta.Name}); !dryRun {
				failure = b.cluster.ConfigMaps().Delete(ctx, anyVersion(meta))
			}
		}
		err = errors.Join(err, failure)
	}
	return collected, err
}
