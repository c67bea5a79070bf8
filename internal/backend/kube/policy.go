package kube

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"path"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/kube/cluster"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// policyText is a policy as the supervisor reads it, from a file that shows the pod's annotation.
func policyText(revision uint64, policy wire.Policy) string {
	encoded, _ := json.Marshal(policy)
	return string(wire.AppendSection(nil, revision, encoded))
}

func parsePolicy(text string) (revision uint64, policy []byte) {
	revision, policy, _ = wire.ReadSection(bufio.NewReader(strings.NewReader(text)))
	return revision, policy
}

func egressOf(policy string) *wire.Egress {
	var parsed wire.Policy
	_, encoded := parsePolicy(policy)
	_ = json.Unmarshal(encoded, &parsed)
	return parsed.Egress
}

// passOn gives a run's pod a policy, unless it has a later one. The policy holds when it returns.
func (b *Backend) passOn(ctx context.Context, run *corev1.Pod, policy string) error {
	if run == nil || run.Labels[roleKey] != roleRun {
		return nil
	}
	have, _ := parsePolicy(run.Annotations[policyKey])
	if wanted, _ := parsePolicy(policy); have >= wanted {
		return nil
	}
	// The gateway goes first, so that the run's pod is behind for as long as anything is.
	if !reflect.DeepEqual(egressOf(policy), egressOf(run.Annotations[policyKey])) {
		gateway, err := b.cluster.Pods().Find(ctx, gatewayName(run.Labels[idKey]))
		if err == nil {
			err = b.setPolicy(ctx, gateway, policy)
		}
		if err != nil {
			return err
		}
	}
	return b.setPolicy(ctx, run, policy)
}

// policyHeader tells the policy of a pod from any other.
func policyHeader(pod *corev1.Pod) string {
	header, _, _ := strings.Cut(pod.Annotations[policyKey], "\n")
	return header
}

func (b *Backend) setPolicy(ctx context.Context, pod *corev1.Pod, policy string) error {
	wanted, _ := parsePolicy(policy)
	for pod != nil && pod.Labels[roleKey] != roleHelper && !hasEnded(pod) {
		var err error
		if have, _ := parsePolicy(pod.Annotations[policyKey]); have < wanted {
			_, err = b.cluster.Pods().Annotate(ctx, pod.Name, metav1.ObjectMeta{ResourceVersion: pod.ResourceVersion, Annotations: map[string]string{policyKey: policy}})
		}
		if err == nil {
			return b.awaitShown(ctx, pod.Name, path.Join(wire.RecordDir, wire.Slots[0]), policyHeader)
		} else if !errors.Is(err, cluster.ErrConflict) && !errors.Is(err, backend.ErrNotFound) {
			return err
		} else if pod, err = b.cluster.Pods().Find(ctx, pod.Name); err != nil {
			return err
		}
	}
	return nil
}
