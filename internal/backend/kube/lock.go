package kube

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/kube/cluster"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// lock is a backend.Lock.
type lock struct {
	record *stored
	token  string
	lose   context.CancelCauseFunc
	// stopBeating also says that the lock was let go.
	stopBeating context.CancelFunc
	policy      string
}

func annotationPath(key string) string {
	return "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1")
}

// lookInterval is between two looks at a lock. A silence is counted in looks, so that an API server that is down makes nobody seem silent.
const lookInterval = 200 * time.Millisecond

func (r *stored) Lock(ctx context.Context) (backend.Lock, context.Context, error) {
	l := &lock{record: r, token: spec.NewID("lock")}
	var last string
	var silent time.Duration
	err := poll.Until(ctx, lookInterval, poll.Forever, func() (bool, error) {
		found, err := r.read(ctx)
		if err != nil {
			return false, err
		}
		if sign := found.Annotations[holderKey] + found.Annotations[beatKey]; sign != last {
			last, silent = sign, 0
		}
		if silent += lookInterval; found.Annotations[holderKey] != "" && silent <= wire.ClientPatience {
			return false, nil
		}
		l.policy = found.Annotations[policyKey]
		_, err = r.cluster.ConfigMaps().Annotate(ctx, found.Name, metav1.ObjectMeta{ResourceVersion: found.ResourceVersion, Annotations: map[string]string{holderKey: l.token}})
		if errors.Is(err, cluster.ErrConflict) {
			return false, nil
		}
		return true, err
	})
	if err != nil {
		return nil, nil, err
	}
	var beating context.Context
	beating, l.stopBeating = context.WithCancel(context.WithoutCancel(ctx))
	ctx, l.lose = context.WithCancelCause(ctx)
	go wire.Heartbeat(beating, func() error {
		if err := l.patch(beating, cluster.StepOf("add", annotationPath(beatKey), rand.Text()[:8])); errors.Is(err, problem.ErrLockLost) && beating.Err() == nil {
			l.lose(err)
			return err
		}
		return nil
	})
	return l, ctx, nil
}

// patch changes the record only while the lock is this run's.
func (l *lock) patch(ctx context.Context, steps ...cluster.Step) error {
	steps = slices.Insert(steps, 0, cluster.StepOf("test", annotationPath(holderKey), l.token))
	_, err := l.record.cluster.ConfigMaps().Patch(ctx, steps, l.record.meta.Name)
	if err != nil && !problem.Interrupted(ctx, err) {
		return cmp.Or(l.Check(ctx), err)
	}
	return err
}

func (l *lock) read(ctx context.Context) (*corev1.ConfigMap, error) {
	found, err := l.record.read(ctx)
	if errors.Is(err, backend.ErrNotFound) || err == nil && found.Annotations[holderKey] != l.token {
		return nil, problem.ErrLockLost
	}
	return found, err
}

func (l *lock) Check(ctx context.Context) error {
	_, err := l.read(ctx)
	return err
}

func (l *lock) Get(ctx context.Context) ([]byte, error) {
	found, err := l.read(ctx)
	if err != nil {
		return nil, err
	}
	return inflate(found.BinaryData[documentKey])
}

// Put leaves a running pod with the old policy if it is killed half way. The next look at the sandbox mends that.
func (l *lock) Put(ctx context.Context, document []byte, policy wire.Policy) error {
	packed := deflate(document)
	if len(packed) > maxDocument {
		return problem.New("Record too large", "The record would be %d bytes once compressed, and on Kubernetes it may be %d. "+
			"Put less in files, setup and triggers, and use source for large files.", len(packed), maxDocument)
	}
	// Revision 1 is a pod's own, from before the first Put.
	revision, _ := parsePolicy(l.policy)
	next := policyText(revision, policy)
	changed := next != l.policy
	if changed {
		next = policyText(max(revision, 1)+1, policy)
	}
	err := l.patch(ctx, cluster.StepOf("add", "/binaryData/"+documentKey, packed), cluster.StepOf("add", annotationPath(policyKey), next))
	if err != nil || !changed || l.record.Ref().Kind != backend.KindSandbox {
		return err
	}
	l.policy = next
	pod, err := l.record.cluster.Pods().Find(ctx, diskName(l.record.meta.Name))
	return cmp.Or(err, l.record.passOn(ctx, pod, next))
}

func (l *lock) Delete(ctx context.Context) error {
	l.stopBeating()
	for {
		found, err := l.read(ctx)
		if err == nil {
			err = l.record.cluster.ConfigMaps().Delete(ctx, found.ObjectMeta)
		}
		if !errors.Is(err, cluster.ErrConflict) {
			return err
		}
	}
}

func (l *lock) Release(ctx context.Context) {
	l.stopBeating()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), wire.ClientPatience)
	defer cancel()
	_ = l.patch(ctx, cluster.StepOf("add", annotationPath(holderKey), ""))
}
