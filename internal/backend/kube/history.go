package kube

import (
	"archive/tar"
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/budget"
	"terraform-provider-sandbox/internal/supervisor/client"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// maxKeptEvents keeps a history well within an annotation. Each event names its run, so dropping some loses no time.
const maxKeptEvents = 1000

// history is what a claim remembers of its runs, since a pod's log goes with the pod.
type history struct {
	// Open is the pod of a run whose end is not in here yet, and Closed that of the last one whose end is.
	Open   types.UID `json:"open,omitempty"`
	Closed types.UID `json:"closed,omitempty"`

	StartedAt  time.Time    `json:"started_at,omitzero"`
	FinishedAt time.Time    `json:"finished_at,omitzero"`
	ExitCode   int          `json:"exit_code,omitempty"`
	Events     []wire.Event `json:"events,omitempty"`
}

func historyOf(claim *corev1.PersistentVolumeClaim) (h history, err error) {
	packed, err := base64.StdEncoding.DecodeString(claim.Annotations[historyKey])
	plain, failure := inflate(packed)
	if err = cmp.Or(err, failure); err == nil && len(plain) > 0 {
		err = json.Unmarshal(plain, &h)
	}
	if err != nil {
		return h, fmt.Errorf("the annotation %s of the claim %s is damaged: %w", historyKey, claim.Name, err)
	}
	return h, nil
}

// saveHistory gives cluster.ErrConflict if the claim has changed.
func (b *Backend) saveHistory(ctx context.Context, claim *corev1.PersistentVolumeClaim, h history) (*corev1.PersistentVolumeClaim, error) {
	const maxBytes = 128 << 10
	for keep := maxKeptEvents; ; keep /= 2 {
		h.Events = h.Events[max(0, len(h.Events)-keep):]
		plain, _ := json.Marshal(h)
		if packed := deflate(plain); len(packed) < maxBytes {
			what := metav1.ObjectMeta{ResourceVersion: claim.ResourceVersion, Annotations: map[string]string{historyKey: base64.StdEncoding.EncodeToString(packed)}}
			return b.cluster.Claims().Annotate(ctx, claim.Name, what)
		}
	}
}

const killedCode = 137

// close ends the open run with its events. ended is what the cluster knows of its end, if anything. disrupted says that
// the cluster ended it, which the supervisor takes for a request.
func (h history) close(pod types.UID, events []wire.Event, ended *corev1.ContainerStateTerminated, disrupted bool) history {
	h.Open, h.Closed, h.FinishedAt, h.ExitCode = "", pod, h.StartedAt.Add(time.Nanosecond), killedCode
	if n := len(events) - 1; n >= 0 {
		last := &events[n]
		if h.FinishedAt = last.Time; last.Kind == wire.Stopped && disrupted && last.Reason == string(wire.StopRequested) {
			last.Reason = string(wire.StopCrashed)
		} else if last.Kind == wire.Stopped {
			h.ExitCode, ended = wire.StopReason(last.Reason).ExitCode(), nil
		}
	}
	// The cluster's times are cut to the second.
	if ended != nil && ended.ContainerID != "" && ended.Reason != "ContainerStatusUnknown" {
		h.FinishedAt = budget.Later(h.FinishedAt, ended.FinishedAt.UTC())
	}
	h.Events = append(slices.Clone(h.Events), events...)
	return h
}

func isDisrupted(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp != nil || pod.Status.Reason != "" ||
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget })
}

// eventsOnDisk reads the copy that the supervisor keeps on the claim. The sandbox can change that, so it is only
// for a run whose log is gone, and only what lies between its start and now is believed.
func (d *disk) eventsOnDisk(ctx context.Context, began, now time.Time) ([]wire.Event, error) {
	var log client.EventLog
	for _, name := range []string{wire.RunEvents, wire.RunLast} {
		stream, err := d.Open(ctx, name)
		if errors.Is(err, backend.ErrAbsent) {
			continue
		} else if err != nil {
			return nil, err
		}
		archive := tar.NewReader(stream)
		if _, err = archive.Next(); err == nil {
			_, err = io.Copy(&log, io.LimitReader(archive, 2<<20))
		}
		if _ = stream.Close(); err != nil {
			return nil, err
		}
		_, _ = log.Write([]byte("\n"))
	}
	last := began.Add(-time.Nanosecond)
	return slices.DeleteFunc(log.Events, func(event wire.Event) bool {
		believed := event.Run.Equal(began) && event.Time.After(last) && event.Time.Before(now.Add(time.Second))
		if believed {
			last = event.Time
		}
		return !believed
	}), nil
}
