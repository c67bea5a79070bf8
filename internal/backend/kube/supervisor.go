package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/supervisor/payload"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// A node's architecture is not known beforehand, so both binaries travel, each in pieces that fit in a ConfigMap.
var architectures = map[string]string{"amd64": "x86_64", "arm64": "aarch64"}

const pieces = 2

var installScript = fmt.Sprintf(`cat /pieces/"$(uname -m)".* | gunzip >%s && chmod 555 %[1]s`, wire.Binary)

// supervisorID tells builds apart, even of one source, so that the pieces of two are never joined.
func supervisorID(ctx context.Context) (id string, binaries map[string][]byte, err error) {
	sum, binaries := crc32.NewIEEE(), map[string][]byte{}
	for _, arch := range slices.Sorted(maps.Keys(architectures)) {
		if binaries[arch], err = payload.Packed(ctx, payload.Supervisor, arch); err != nil {
			return "", nil, err
		}
		_, _ = sum.Write(binaries[arch])
	}
	return fmt.Sprintf("%s-%08x", payload.Version(), sum.Sum32()), binaries, nil
}

func pieceName(id, arch string, n int) string {
	return fmt.Sprintf("sbx-supervisor-%s-%s-%d", id, arch, n)
}

// installSupervisor makes the ConfigMaps that are missing, and gives their ID.
func (b *Backend) installSupervisor(ctx context.Context) (string, error) {
	return b.known.get("supervisor", func() (string, error) {
		id, binaries, err := supervisorID(ctx)
		labels := map[string]string{roleKey: roleSupervisor, versionKey: id}
		var have []metav1.ObjectMeta
		if err == nil {
			have, err = b.cluster.ConfigMaps().List(ctx, labels)
		}
		if err != nil || len(have) == pieces*len(binaries) {
			return id, err
		}
		problem.Step(ctx, "installing the supervisor in the namespace")
		for arch, binary := range binaries {
			for n, piece := range slices.Collect(slices.Chunk(binary, len(binary)/pieces+1)) {
				err = cmp.Or(err, b.cluster.ConfigMaps().Ensure(ctx, corev1.ConfigMap{
					ObjectMeta: metav1.ObjectMeta{Name: pieceName(id, arch, n), Labels: labels},
					Immutable:  new(true), BinaryData: map[string][]byte{fmt.Sprint(architectures[arch], ".", n): piece},
				}))
			}
		}
		return id, err
	})
}

func piecesOf(id string) corev1.VolumeSource {
	var sources []corev1.VolumeProjection
	for _, arch := range slices.Sorted(maps.Keys(architectures)) {
		for n := range pieces {
			sources = append(sources, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: pieceName(id, arch, n)}}})
		}
	}
	return corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: sources}}
}

// SweepShared implements backend.Runtime. It removes the supervisors of other versions that no pod has.
func (b *Backend) SweepShared(ctx context.Context, dryRun bool) (collected []backend.Collected, err error) {
	all, err := b.cluster.ConfigMaps().List(ctx, map[string]string{roleKey: roleSupervisor})
	for _, meta := range all {
		version := meta.Labels[versionKey]
		if strings.HasPrefix(version, payload.Version()) {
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
