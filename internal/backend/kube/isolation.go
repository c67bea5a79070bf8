package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/client"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// isolationName is that of the one NetworkPolicy, and of the ConfigMap which says that it was seen to hold.
const isolationName = "sbx-isolation"

// isolate makes sure of the policy that cuts off the pods with isolatedKey.
func (b *Backend) isolate(ctx context.Context) error {
	_, err := b.known.get("policy", func() (string, error) {
		return "", b.cluster.Policies().Ensure(ctx, networkingv1.NetworkPolicy{
			ObjectMeta: metav1.ObjectMeta{Name: isolationName},
			Spec: networkingv1.NetworkPolicySpec{
				PodSelector: metav1.LabelSelector{MatchLabels: map[string]string{isolatedKey: "true"}},
				PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress, networkingv1.PolicyTypeEgress},
			},
		})
	})
	return err
}

// checkIsolation refuses a sandbox with no network unless the cluster has lately been seen to enforce the policy.
func (b *Backend) checkIsolation(ctx context.Context) error {
	const proofLasts = 24 * time.Hour
	verdict, err := b.known.get("isolation", func() (string, error) {
		proof, err := b.cluster.ConfigMaps().Find(ctx, isolationName)
		switch {
		case err != nil || proof != nil && b.cluster.Now().Sub(proof.CreationTimestamp.Time) < proofLasts:
			return "", err
		case b.options.AllowOpenNetwork:
			problem.Warn(ctx, problem.New("Network may be open", "allow_open_network is set, so sandboxes with no network are made without proof that "+
				"the cluster enforces NetworkPolicy. If it does not, they can reach all that its pods can."))
			return "", nil
		case proof != nil:
			if err := b.cluster.ConfigMaps().Delete(ctx, anyVersion(proof.ObjectMeta)); err != nil {
				return "", err
			}
		}
		verdict, err := b.probeIsolation(ctx)
		if verdict == "" && err == nil {
			err = b.cluster.ConfigMaps().Ensure(ctx, corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: isolationName}})
		}
		return verdict, err
	})
	if verdict != "" {
		return problem.New("Network would be open", `A sandbox on any network but "bridge" rests on a NetworkPolicy, and in a test %s.`+"\n\n"+
			`Use a cluster whose network plugin enforces NetworkPolicy. Or accept the risk with allow_open_network = true, or with network = "bridge".`, verdict).At("network")
	}
	return err
}

// probeIsolation has one pod reach another, and then puts it under the policy. It says what went wrong, if anything did.
func (b *Backend) probeIsolation(ctx context.Context) (verdict string, err error) {
	problem.Step(ctx, "testing whether the cluster enforces NetworkPolicy")
	runAs, err := b.defaultRunAs(ctx)
	if err = cmp.Or(err, b.isolate(ctx)); err != nil {
		return "", err
	}
	l := b.plainLayout(b.options.HelperImage, runAs)
	var pods [2]*corev1.Pod
	var starting errgroup.Group
	for n := range pods {
		name := spec.NewID("sbx-probe")
		defer (&disk{Backend: b, name: name, temporary: true}).Close(ctx)
		starting.Go(func() error {
			pod, err := b.newPod(ctx, name, "", l, wire.RoleView, "5m")
			if pod.Labels[isolatedKey] = "false"; err == nil {
				pods[n], err = b.startPod(ctx, pod)
			}
			return err
		})
	}
	if err := starting.Wait(); err != nil {
		return "", err
	}
	gets := func(want string) error {
		return poll.Until(ctx, 250*time.Millisecond, 8*time.Second, func() (bool, error) {
			answer, err := client.New(spawner{b.cluster, pods[0].Name, l}).Ask(ctx, wire.RoleReach, net.JoinHostPort(pods[1].Status.PodIP, fmt.Sprint(wire.ViewPort)))
			return strings.TrimSpace(answer) == want, err
		})
	}
	verdict = "two pods could not reach each other even without it, so nothing was shown"
	if err = gets("reached"); err == nil {
		_, err = b.cluster.Pods().Annotate(ctx, pods[0].Name, metav1.ObjectMeta{Labels: map[string]string{isolatedKey: "true"}})
	}
	if err == nil {
		verdict, err = "a pod under that policy still reached another", gets("blocked")
	}
	if errors.Is(err, poll.ErrGaveUp) {
		return verdict, nil
	}
	return "", err
}
