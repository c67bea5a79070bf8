package kube

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-sandbox/internal/problem"
)

// isFromCSI goes by the claim, since a Role cannot read storage classes. Other provisioners have a slash in their names, and no CSI driver may.
func isFromCSI(claim *corev1.PersistentVolumeClaim) bool {
	provisioner := claim.Annotations["volume.kubernetes.io/storage-provisioner"]
	return provisioner != "" && !strings.Contains(provisioner, "/")
}

// mayClone reports whether a clone of a snapshot could be made for a claim, and would give what a copy does.
func mayClone(from part, wanted corev1.PersistentVolumeClaim, l layout) bool {
	if from.claim == nil || !isFromCSI(from.claim) || from.claim.Annotations[noCloneKey] != "" {
		return false
	}
	return l.Volume == "" && l.RunAs == from.RunAs && wanted.Spec.Resources.Requests.Storage().Cmp(*from.claim.Spec.Resources.Requests.Storage()) >= 0
}

// makeDisk is fillNew, by a clone where that works. Only a try shows whether a driver can clone, so a failure is noted on the snapshot.
func (b *Backend) makeDisk(ctx context.Context, wanted corev1.PersistentVolumeClaim, l *layout, from part) (*corev1.PersistentVolumeClaim, error) {
	if !mayClone(from, wanted, *l) {
		return b.fillNew(ctx, wanted, l, from)
	}
	clone, untouched := wanted, *l
	clone.Spec.DataSource = &corev1.TypedLocalObjectReference{Kind: "PersistentVolumeClaim", Name: from.claim.Name}
	claim, err := b.fillNew(ctx, clone, l, from)
	if err == nil || claim == nil || problem.Interrupted(ctx, err) {
		return claim, err
	}
	if err := b.removeClaim(ctx, claim.ObjectMeta); err != nil {
		return nil, err
	}
	*l = untouched
	if claim, err = b.fillNew(ctx, wanted, l, from); err == nil {
		_, err = b.cluster.Claims().Annotate(ctx, from.claim.Name, metav1.ObjectMeta{Annotations: map[string]string{noCloneKey: "true"}})
	}
	return claim, err
}

// releaseForCloning removes the pod that filled a snapshot, since a driver may refuse to clone a claim that is in use.
func (b *Backend) releaseForCloning(ctx context.Context, name string) error {
	claim, err := b.cluster.Claims().Get(ctx, name)
	if err != nil || !isFromCSI(claim) {
		return err
	}
	b.idle.drop(name)
	return b.removePodNamed(ctx, name)
}
