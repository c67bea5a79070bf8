package kube

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/kube/cluster"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/client"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// instance is a backend.Instance.
type instance struct {
	client.Client
	*disk
	record *stored
	claim  *corev1.PersistentVolumeClaim
	// pod is that of the run that is going, if one is.
	pod    *corev1.Pod
	state  backend.State
	events []wire.Event
}

// Inspect implements backend.Runtime. It writes to the claim what it learns of runs, so that no look ever shows less than an earlier one.
func (b *Backend) Inspect(ctx context.Context, r backend.Record) (backend.Instance, error) {
	for {
		i, err := r.(*stored).inspect(ctx)
		if errors.Is(err, cluster.ErrConflict) {
			continue
		} else if i == nil || err != nil {
			return nil, err
		}
		return i, nil
	}
}

// Glance implements backend.Runtime. No copy holds a cluster up.
func (b *Backend) Glance(ctx context.Context, r backend.Record) (backend.Instance, error) {
	return b.Inspect(ctx, r)
}

func (r *stored) inspect(ctx context.Context) (*instance, error) {
	claim, err := r.cluster.Claims().Find(ctx, diskName(r.meta.Name))
	if claim == nil {
		return nil, err
	}
	l, whole := layoutOf(claim)
	i := &instance{disk: r.diskOf(claim.Name, l), record: r, claim: claim}
	i.Client, i.uid = client.New(spawner{r.cluster, claim.Name, l}), claim.UID
	h, err := historyOf(claim)
	if err == nil && whole {
		h, err = i.catchUp(ctx, h)
	}
	i.events = slices.Concat(h.Events, i.events)
	// No new pod can mount a claim that is being deleted.
	i.state = backend.State{
		ID: string(claim.UID), Running: i.pod != nil, Dead: !whole || claim.DeletionTimestamp != nil && i.pod == nil,
		StartedAt: h.StartedAt, FinishedAt: h.FinishedAt, ExitCode: h.ExitCode,
		LogCommand: "kubectl logs --namespace " + r.options.Namespace + " " + claim.Name,
	}
	if i.pod != nil {
		i.state.Endpoints = l.Endpoints
		err = cmp.Or(err, r.passOn(ctx, i.pod, r.meta.Annotations[policyKey]))
	}
	return i, err
}

// catchUp brings a history up to date with the claim's pod, and notes that pod if it runs.
func (i *instance) catchUp(ctx context.Context, h history) (history, error) {
	pod, err := i.cluster.Pods().Find(ctx, i.name)
	if err != nil {
		return h, err
	}
	if pod != nil && (pod.Labels[roleKey] != roleRun || pod.UID == h.Closed) {
		pod = nil
	}
	if h.Open != "" && (pod == nil || pod.UID != h.Open) {
		return i.closeFromDisk(ctx, h, nil)
	}
	var status corev1.ContainerState
	if pod != nil {
		status = cluster.StatusOf(pod)
	}
	if pod == nil || status.Running == nil && status.Terminated == nil && h.Open == "" {
		return h, nil
	}
	var log client.EventLog
	err = i.cluster.CopyLog(ctx, pod.Name, cluster.Container, &log)
	switch now, again := i.podIfFailed(ctx, err); {
	case again != nil:
		return h, again
	case err != nil && (now == nil || now.ResourceVersion != pod.ResourceVersion):
		return h, cluster.ErrConflict
	case err != nil && (!hasEnded(pod) || errors.Is(err, problem.ErrUnreachable)):
		return h, err
	case len(log.Events) == 0 && hasEnded(pod) && h.Open != "":
		return i.closeFromDisk(ctx, h, pod)
	case len(log.Events) == 0 && h.Open == "":
		return h, nil // It has not begun, or never did.
	}
	known := h.Open
	if n := len(log.Events) - 1; n >= 0 {
		h.Open, h.StartedAt = pod.UID, log.Events[0].Run
	}
	// The supervisor's last word comes a second before the cluster notes its end.
	if hasEnded(pod) || slices.ContainsFunc(log.Events, func(e wire.Event) bool { return e.Kind == wire.Stopped }) {
		h = h.close(pod.UID, log.Events, status.Terminated, isDisrupted(pod))
	} else if i.pod, i.events = pod, log.Events; known != "" {
		return h, nil
	}
	return h, i.save(ctx, h)
}

func (i *instance) podIfFailed(ctx context.Context, failure error) (*corev1.Pod, error) {
	if failure == nil {
		return nil, nil
	}
	return i.cluster.Pods().Find(ctx, i.name)
}

func (i *instance) save(ctx context.Context, h history) error {
	claim, err := i.saveHistory(ctx, i.claim, h)
	if errors.Is(err, backend.ErrNotFound) {
		return cluster.ErrConflict
	}
	i.claim = cmp.Or(claim, i.claim)
	return err
}

// closeFromDisk ends a run whose log is gone. pod is nil if that is gone too.
func (i *instance) closeFromDisk(ctx context.Context, h history, pod *corev1.Pod) (history, error) {
	var ended *corev1.ContainerStateTerminated
	var events []wire.Event
	var err error
	if pod != nil {
		ended = cluster.StatusOf(pod).Terminated
		err = i.removePod(ctx, pod.ObjectMeta)
	}
	if err == nil && i.claim.DeletionTimestamp == nil {
		events, err = i.eventsOnDisk(ctx, h.StartedAt, i.cluster.Now())
	}
	if err != nil {
		return h, err
	}
	h = h.close(h.Open, events, ended, true)
	return h, i.save(ctx, h)
}

// spawner is a client.Sandbox.
type spawner struct {
	*cluster.Cluster
	pod    string
	layout layout
}

func (s spawner) Spawn(_ context.Context, user string, argv ...string) (client.Streams, error) {
	if s.layout.RunAs != "" && user != "" && user != "0" && user != s.layout.User {
		return nil, problem.New("Namespace forbids root", "Under the restricted Pod Security level, all of a sandbox runs as one user. Leave out the command's user.")
	}
	process, err := s.Exec(s.pod, append(argv[:1:1], asUser(s.layout, user, argv[1:]...)...)...)
	if err != nil {
		return nil, err
	}
	return process, nil
}

func (i *instance) State() backend.State                          { return i.state }
func (i *instance) Disk() backend.Disk                            { return i.disk }
func (i *instance) Environment(context.Context) ([]string, error) { return i.layout.Env, nil }
func (i *instance) Resume(context.Context) error                  { return nil }

func (i *instance) Events(_ context.Context, since time.Time) ([]wire.Event, error) {
	return slices.DeleteFunc(slices.Clone(i.events), func(event wire.Event) bool { return event.Time.Before(since) }), nil
}

// Sessions goes by the supervisor's events, since a cluster keeps no list of execs. Those say when a terminal is idle too.
func (i *instance) Sessions(_ context.Context, open []string, _ int) (sessions []backend.Session, err error) {
	if !i.state.Running {
		return nil, nil
	}
	for _, id := range open {
		sessions = append(sessions, backend.Session{ID: id})
	}
	for _, event := range i.events {
		session := backend.Session{ID: event.ID, Detached: event.Reason == wire.ReasonDetached, Terminal: event.Kind == wire.SessionStarted}
		if event.ID == "" || !event.Run.Equal(i.state.StartedAt) {
			continue
		}
		sessions = slices.DeleteFunc(sessions, func(known backend.Session) bool { return known.ID == event.ID })
		if strings.HasPrefix(event.ID, "pid-") {
			session.Program, session.Terminal = event.Detail, false
		}
		if event.Kind == wire.ExecStarted || event.Kind == wire.SessionStarted {
			sessions = append(sessions, session)
		}
	}
	for n := range sessions {
		if sessions[n].Program != "" {
			sessions[n].ID = ""
		}
	}
	return sessions, nil
}

// again inspects the same instance afresh.
func (i *instance) again(ctx context.Context) (*instance, error) {
	now, err := i.Inspect(ctx, i.record)
	if err != nil {
		return nil, err
	} else if now == nil || now.State().ID != i.state.ID {
		return nil, backend.ErrNotFound
	}
	return now.(*instance), nil
}

func (i *instance) Resize(ctx context.Context, config spec.Sandbox) error {
	if i.pod == nil || maps.EqualFunc(i.pod.Spec.Containers[0].Resources.Limits, resourcesOf(config).Limits, resource.Quantity.Equal) {
		return nil
	}
	_, err := i.cluster.Pods().Patch(ctx, []cluster.Step{cluster.StepOf("replace", "/spec/containers/0/resources", resourcesOf(config))}, i.name, "resize")
	return err
}

func (i *instance) Freeze(ctx context.Context, lock backend.Lock, _ time.Time, read func(context.Context) error) (err error) {
	if !i.state.Running {
		err = read(ctx)
	} else if err = i.Client.Freeze(ctx, read); errors.Is(err, client.ErrCannotFreeze) || errors.Is(err, backend.ErrThawed) {
		// A stop is the usual cause, and another try can succeed only once it is over.
		if ended := i.awaitEnd(ctx, 3*time.Second); ended == nil {
			err = backend.ErrThawed
		} else if errors.Is(err, client.ErrCannotFreeze) {
			err = problem.New("Sandbox cannot be held still", "A process in it is another user's or is being debugged, and a cluster cannot pause a pod. "+
				"End that process, or stop the sandbox, and run again.")
		}
	}
	if errors.Is(err, problem.ErrUnreachable) {
		return err
	}
	return cmp.Or(lock.Check(ctx), err)
}
