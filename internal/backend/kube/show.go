package kube

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/supervisor/client"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// show has files in a directory follow annotations, by their keys. An empty key stands for all.
// A ConfigMap's file would follow a change a minute late, and an annotation's does within a second.
func show(pod *corev1.Pod, dir string, keys map[string]string) {
	var items []corev1.DownwardAPIVolumeFile
	for _, file := range slices.Sorted(maps.Keys(keys)) {
		field := "metadata.annotations"
		if keys[file] != "" {
			field += "['" + keys[file] + "']"
		}
		items = append(items, corev1.DownwardAPIVolumeFile{Path: path.Base(file), FieldRef: &corev1.ObjectFieldSelector{FieldPath: field}})
	}
	name, c := fmt.Sprint("shown-", len(pod.Spec.Volumes)), &pod.Spec.Containers[0]
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{DownwardAPI: &corev1.DownwardAPIVolumeSource{Items: items}}})
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: name, MountPath: dir, ReadOnly: true})
}

func showPolicy(pod *corev1.Pod, policy string) {
	pod.Annotations[policyKey] = policy
	show(pod, wire.RecordDir, map[string]string{wire.Slots[0]: policyKey})
}

// awaitShown returns once a file of show has the text that the pod calls for, or the pod no longer runs. A kubelet that
// is busy with one change can miss the next until its round a minute later, so another change is made to remind it.
func (b *Backend) awaitShown(ctx context.Context, name, file string, text func(*corev1.Pod) string) error {
	pod, err := b.cluster.Pods().Find(ctx, name)
	for tries := 0; err == nil && isRunning(pod); tries++ {
		if tries == 20 {
			return problem.New("Pod not updated", "The node %s has not passed a change on to the pod %s, which still goes by its old settings. "+
				"Check that node, and run again.", pod.Spec.NodeName, name)
		}
		answer, failure := client.New(spawner{Cluster: b.cluster, pod: name}).Ask(ctx, wire.RoleAwait, file+" "+text(pod))
		switch {
		case answer == wire.Shown:
			return nil
		case problem.Interrupted(ctx, failure):
			return failure
		case failure != nil:
			// The cluster notes a pod's end a moment after it has stopped answering.
			if err := poll.Sleep(ctx, 500*time.Millisecond); err != nil {
				return err
			}
		}
		pod, err = b.cluster.Pods().Annotate(ctx, name, metav1.ObjectMeta{Annotations: map[string]string{reminderKey: rand.Text()[:8]}})
	}
	if errors.Is(err, backend.ErrNotFound) {
		return nil
	}
	return err
}
