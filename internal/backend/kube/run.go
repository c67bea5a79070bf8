package kube

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/kube/cluster"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
	"terraform-provider-sandbox/internal/text"
)

// clear removes the claim's pod, unless that is a run that is going, which it then gives. It first notes how any run ended.
func (i *instance) clear(ctx context.Context) (now *instance, err error) {
	// Read first, so that the look which follows has seen this very pod.
	pod, err := i.cluster.Pods().Find(ctx, i.name)
	if err == nil {
		now, err = i.again(ctx)
	}
	if err != nil || pod == nil || now.state.Running {
		return now, err
	}
	i.idle.drop(i.name)
	return now, i.removePod(ctx, pod.ObjectMeta)
}

func (i *instance) Start(ctx context.Context, doc *record.Sandbox) error {
	if doc.Spec.Network != spec.Bridge {
		if err := i.isolate(ctx); err != nil {
			return err
		}
	}
	for {
		before, err := i.clear(ctx)
		if err != nil || before.state.Running {
			return err
		}
		found, err := i.record.read(ctx)
		if err != nil {
			return err
		}
		pod, err := i.runPod(ctx, doc, i.layout, cmp.Or(found.Annotations[policyKey], policyText(1, doc.Policy())))
		if err == nil {
			err = i.startConnected(ctx, doc, pod)
		}
		// A run that only looks at the disk may have put a pod of its own there.
		if err == nil {
			return i.awaitFirstWord(ctx, doc, before.state.StartedAt)
		} else if !errors.Is(err, cluster.ErrConflict) {
			return err
		}
	}
}

// startConnected starts a run's pod, with its gateway and on its private network if it has those.
func (i *instance) startConnected(ctx context.Context, doc *record.Sandbox, pod corev1.Pod) (err error) {
	files, g := map[string]string{}, gateway{i.record}
	if doc.Spec.Egress != nil {
		files[wire.GatewayFile] = gatewayKey
		if pod.Annotations[gatewayKey], err = g.start(ctx, i.layout, pod.Annotations[policyKey]); err != nil {
			return err
		}
	}
	if doc.Network.Private {
		files[wire.PeersFile], pod.Labels[networkKey] = "", hashed(doc.Spec.Network)
		if _, err := i.meet(ctx, pod.ObjectMeta); err != nil {
			return err
		}
	}
	if len(files) > 0 {
		show(&pod, wire.GatewayDir, files)
		pod.Spec.DNSPolicy, pod.Spec.DNSConfig = corev1.DNSNone, &corev1.PodDNSConfig{Nameservers: []string{wire.Resolver}}
		pod.Spec.SecurityContext.Sysctls = []corev1.Sysctl{{Name: "net.ipv4.ip_unprivileged_port_start", Value: "0"}}
	}
	started, err := i.startPod(ctx, pod)
	if err == nil && doc.Network.Private {
		err = i.announce(ctx, started, append([]string{doc.Spec.Name}, doc.Spec.Aliases...))
	}
	if err != nil || doc.Spec.Egress == nil {
		return err
	}
	// A gateway gives up on a sandbox that is slow to start.
	if up, err := g.IsUp(ctx); up || err != nil {
		return err
	}
	return g.Start(ctx)
}

func (i *instance) awaitFirstWord(ctx context.Context, doc *record.Sandbox, last time.Time) error {
	ctx, cancel := i.cluster.Patience(ctx)
	defer cancel()
	return poll.Until(ctx, 50*time.Millisecond, poll.Forever, func() (bool, error) {
		now, err := i.again(ctx)
		if err != nil || now.state.StartedAt.After(last) {
			return true, err
		}
		pod, err := i.cluster.Pods().Get(ctx, i.name)
		if err != nil || !hasEnded(pod) {
			return false, err
		}
		said := &text.Tail{Limit: 1 << 10}
		if _ = i.cluster.CopyLog(ctx, i.name, cluster.Container, said); strings.HasPrefix(said.String(), "{") {
			return false, nil
		}
		ended := cmp.Or(cluster.StatusOf(pod).Terminated, new(corev1.ContainerStateTerminated))
		return false, problem.New("Sandbox did not start", "Starting sandbox %s failed: %s\n\nCorrect the setting that it names, such as a user that the image lacks.",
			doc.Label(), text.Line(strings.TrimSpace(cmp.Or(said.String(), ended.Message, ended.Reason))))
	})
}

// awaitEnd gives poll.ErrGaveUp if the run that was inspected goes on.
func (i *instance) awaitEnd(ctx context.Context, patience time.Duration) error {
	return poll.Until(ctx, 50*time.Millisecond, patience, func() (bool, error) {
		now, err := i.again(ctx)
		return err == nil && (!now.state.Running || !now.state.StartedAt.Equal(i.state.StartedAt)), err
	})
}

// Stop asks the supervisor, since a pod that is deleted takes its log with it.
func (i *instance) Stop(ctx context.Context, patience time.Duration) error {
	if i.pod == nil {
		return nil
	}
	asking, cancel := context.WithTimeout(ctx, max(patience, time.Second))
	defer cancel()
	if patience > 0 {
		// If that fails, as at a pids limit, the deletion stops it.
		_, _ = i.Ask(asking, wire.RoleStop, "")
	}
	if err := i.awaitEnd(ctx, patience); !errors.Is(err, poll.ErrGaveUp) {
		return err
	}
	return i.removePod(ctx, i.pod.ObjectMeta)
}

func (i *instance) Remove(ctx context.Context) error {
	now, err := i.again(ctx)
	switch {
	case errors.Is(err, backend.ErrNotFound):
		return nil
	case err != nil:
		return err
	case i.state.Running || now.state.Running || !now.state.StartedAt.Equal(i.state.StartedAt):
		return backend.ErrRanAgain
	}
	id := i.claim.Labels[idKey]
	if len(i.layout.Endpoints) > 0 || i.state.Dead {
		service, err := i.cluster.Services().Find(ctx, id)
		if service != nil && service.Labels[idKey] == id {
			err = i.cluster.Services().Delete(ctx, anyVersion(service.ObjectMeta))
		}
		if err != nil {
			return err
		}
	}
	return i.removeClaim(ctx, now.claim.ObjectMeta)
}

// removeClaim returns once a claim and its pod have gone.
func (b *Backend) removeClaim(ctx context.Context, claim metav1.ObjectMeta) error {
	b.idle.drop(claim.Name)
	if err := b.cluster.Claims().Delete(ctx, anyVersion(claim)); err != nil {
		return err
	}
	ctx, cancel := b.cluster.Patience(ctx)
	defer cancel()
	return b.cluster.Claims().Await(ctx, claim.Name, func(now *corev1.PersistentVolumeClaim) (bool, error) {
		pod, err := b.cluster.Pods().Find(ctx, claim.Name)
		if pod != nil {
			err = b.removePod(ctx, pod.ObjectMeta)
		}
		return now == nil || now.UID != claim.UID, err
	})
}
