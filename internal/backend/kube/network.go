package kube

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/kube/cluster"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// A private network is a ConfigMap, and a NetworkPolicy that lets its pods reach each other. A cluster's DNS has no
// names for one network alone, so each pod has the others' in its annotations, and its supervisor answers from those.
func networkName(name string) string { return "sbx-network-" + hashed(name) }

// CreateNetwork implements backend.Networks.
func (b *Backend) CreateNetwork(ctx context.Context, name string) error {
	meta := b.meta(networkName(name), roleNetwork, "")
	meta.Annotations[nameKey], meta.Annotations[ownerKey] = name, b.options.Owner
	_, err := b.cluster.ConfigMaps().Create(ctx, corev1.ConfigMap{ObjectMeta: meta})
	if errors.Is(err, cluster.ErrConflict) {
		return backend.ErrInUse
	}
	return err
}

// FindNetwork implements backend.Networks.
func (b *Backend) FindNetwork(ctx context.Context, name string) (string, error) {
	if _, err := b.Info(ctx); err != nil {
		return "", err
	}
	found, err := b.cluster.ConfigMaps().Get(ctx, networkName(name))
	if err != nil {
		return "", err
	}
	return found.Annotations[ownerKey], nil
}

// DeleteNetwork implements backend.Networks.
func (b *Backend) DeleteNetwork(ctx context.Context, name string) error {
	members, err := b.cluster.Claims().List(ctx, map[string]string{networkKey: hashed(name)})
	if err != nil {
		return err
	} else if len(members) > 0 {
		return fmt.Errorf("%w by %s", backend.ErrInUse, members[0].Labels[idKey])
	}
	found, err := b.cluster.ConfigMaps().Find(ctx, networkName(name))
	if found == nil {
		return err
	}
	return b.cluster.ConfigMaps().Delete(ctx, anyVersion(found.ObjectMeta))
}

// allow lets the pods with some labels connect to those with others. The policies go with their owner.
func (b *Backend) allow(ctx context.Context, from, to map[string]string, kind string, owner metav1.ObjectMeta) error {
	callers, callees := metav1.LabelSelector{MatchLabels: from}, metav1.LabelSelector{MatchLabels: to}
	for direction, spec := range map[string]networkingv1.NetworkPolicySpec{
		"out": {
			PodSelector: callers, PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeEgress},
			Egress: []networkingv1.NetworkPolicyEgressRule{{To: []networkingv1.NetworkPolicyPeer{{PodSelector: &callees}}}},
		},
		"in": {
			PodSelector: callees, PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
			Ingress: []networkingv1.NetworkPolicyIngressRule{{From: []networkingv1.NetworkPolicyPeer{{PodSelector: &callers}}}},
		},
	} {
		// Those of an earlier owner with the same name may be about to go.
		meta := metav1.ObjectMeta{Name: fmt.Sprintf("%s-%.8s-%s", owner.Name, owner.UID, direction)}
		if err := b.cluster.Policies().Ensure(ctx, networkingv1.NetworkPolicy{ObjectMeta: ownedBy(meta, kind, owner), Spec: spec}); err != nil {
			return err
		}
	}
	return nil
}

// namesKey lists the keys of a pod's own names.
const namesKey = prefix + "names"

// meet adds the names of the others on a pod's network to the annotations in pod, and gives those others.
func (b *Backend) meet(ctx context.Context, pod metav1.ObjectMeta) ([]metav1.ObjectMeta, error) {
	members := map[string]string{roleKey: roleRun, networkKey: pod.Labels[networkKey]}
	network, err := b.cluster.ConfigMaps().Get(ctx, "sbx-network-"+pod.Labels[networkKey])
	if err == nil {
		_, err = b.known.get("network "+string(network.UID), func() (string, error) { return "", b.allow(ctx, members, members, "ConfigMap", network.ObjectMeta) })
	}
	if err != nil {
		return nil, err
	}
	others, err := b.cluster.Pods().List(ctx, members)
	others = slices.DeleteFunc(others, func(other metav1.ObjectMeta) bool { return other.Name == pod.Name })
	// Of two with one name, the later has it.
	slices.SortFunc(others, func(a, b metav1.ObjectMeta) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, other := range others {
		for key := range strings.FieldsSeq(other.Annotations[namesKey]) {
			pod.Annotations[key] = other.Annotations[key]
		}
	}
	return others, err
}

// announce gives a pod's names to the others on its network. It writes them to the pod before it looks for others,
// so that of two that start at once, one sees the other and tells both.
func (b *Backend) announce(ctx context.Context, pod *corev1.Pod, names []string) error {
	own := map[string]string{}
	for _, name := range names {
		name = strings.ToLower(name)
		own[wire.PeerKey+hashed(name)] = name + " " + pod.Status.PodIP
	}
	tell := func(name string, annotations map[string]string) error {
		told, err := b.cluster.Pods().Annotate(ctx, name, metav1.ObjectMeta{Annotations: annotations})
		if errors.Is(err, backend.ErrNotFound) {
			return nil
		} else if err == nil && isRunning(told) {
			// A member that is slow to hear of this one is no reason for this one not to start.
			_ = b.awaitShown(ctx, name, wire.PeersFile, func(*corev1.Pod) string { return " " + pod.Status.PodIP + `"` })
		}
		return err
	}
	first := maps.Clone(own)
	first[namesKey] = strings.Join(slices.Sorted(maps.Keys(own)), " ")
	if _, err := b.cluster.Pods().Annotate(ctx, pod.Name, metav1.ObjectMeta{Annotations: first}); err != nil {
		return err
	}
	known := metav1.ObjectMeta{Name: pod.Name, Labels: pod.Labels, Annotations: map[string]string{}}
	others, err := b.meet(ctx, known)
	if err != nil {
		return err
	}
	maps.Copy(known.Annotations, own)
	var telling errgroup.Group
	telling.SetLimit(16)
	telling.Go(func() error { return tell(pod.Name, known.Annotations) })
	for _, other := range others {
		telling.Go(func() error { return tell(other.Name, own) })
	}
	return telling.Wait()
}
