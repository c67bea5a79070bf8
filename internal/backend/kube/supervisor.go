package kube

import (
	"context"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/supervisor/payload"
)

// A node's architecture is not known beforehand, so both binaries travel, each in pieces that fit in a ConfigMap.
var architectures = map[string]string{"amd64": "x86_64", "arm64": "aarch64"}

const pieceBytes = 900 << 10

// install has a pod's init container put a program at a path.
func (b *Backend) install(ctx context.Context, pod *corev1.Pod, program payload.Program, at string) error {
	names, err := b.known.get("program "+string(program), func() (string, error) { return b.upload(ctx, program) })
	var sources []corev1.VolumeProjection
	for name := range strings.FieldsSeq(names) {
		sources = append(sources, corev1.VolumeProjection{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: name}}})
	}
	prepare(pod, corev1.Volume{Name: string(program), VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: sources}}},
		fmt.Sprintf(`cat /given/%s/"$(uname -m)".* | gunzip >%s; chmod 555 %[2]s`, program, at))
	return err
}

// prepare adds to the init container's script, which finds the volume under /given.
func prepare(pod *corev1.Pod, volume corev1.Volume, script string) {
	pod.Spec.Volumes = append(pod.Spec.Volumes, volume)
	c := &pod.Spec.InitContainers[0]
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: volume.Name, MountPath: "/given/" + volume.Name})
	c.Command[len(c.Command)-1] += literal(script) + "\n"
}

// upload makes a program's ConfigMaps, unless they are there, and gives their names with spaces between.
func (b *Backend) upload(ctx context.Context, program payload.Program) (names string, err error) {
	labels := map[string]string{roleKey: roleSupervisor, versionKey: payload.Version()}
	have, err := b.cluster.ConfigMaps().List(ctx, labels)
	if err != nil {
		return "", err
	}
	for _, arch := range slices.Sorted(maps.Keys(architectures)) {
		binary, err := payload.Packed(ctx, program, arch)
		if err != nil {
			return "", err
		}
		// This tells builds apart, even of one source, so that the pieces of two are never joined.
		build := crc32.ChecksumIEEE(binary)
		for n, piece := range slices.Collect(slices.Chunk(binary, pieceBytes)) {
			name := fmt.Sprintf("sbx-supervisor-%s-%s-%08x-%d", payload.Version(), program, build, n)
			if names += name + " "; slices.ContainsFunc(have, func(meta metav1.ObjectMeta) bool { return meta.Name == name }) {
				continue
			}
			problem.Step(ctx, "installing the supervisor in the namespace")
			err := b.cluster.ConfigMaps().Ensure(ctx, corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
				Immutable:  new(true), BinaryData: map[string][]byte{fmt.Sprintf("%s.%02d", architectures[arch], n): piece},
			})
			if err != nil {
				return "", err
			}
		}
	}
	return names, nil
}
