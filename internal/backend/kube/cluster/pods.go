package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/remotecommand"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/text"
)

// Container is the name of the one in each pod that stays.
const Container = "sandbox"

// CopyLog copies a pod's log. It comes from the node, so a node that is silent is problem.ErrUnreachable.
func (c *Cluster) CopyLog(ctx context.Context, pod, container string, to io.Writer) error {
	request, err := c.request(http.MethodGet, core, "pods", pod, "log")
	if err != nil {
		return err
	}
	ctx, cancel := c.Patience(ctx)
	defer cancel()
	stream, err := request.Param("container", container).Stream(ctx)
	if err == nil {
		defer stream.Close()
		_, err = io.Copy(to, stream)
	}
	return c.explain(ctx, err)
}

// Process is one in a pod. It has begun only once it has written something.
type Process struct {
	*io.PipeWriter
	input *io.PipeReader
	run   func(stdout, stderr io.Writer) error
	end   context.CancelFunc
}

var notRunning = regexp.MustCompile(`not found|not running|CONTAINER_EXITED|stopped (container|state)|completed pod|does not exist|no running task|already been deleted`)

// Exec prepares a process, which Copy starts.
func (c *Cluster) Exec(pod string, argv ...string) (*Process, error) {
	request, err := c.request(http.MethodGet, core, "pods", pod, "exec")
	if err != nil {
		return nil, err
	}
	for _, word := range argv {
		request.Param("command", word)
	}
	request.Param("container", Container).Param("stdin", "true").Param("stdout", "true").Param("stderr", "true")
	conn, _ := c.connect()
	executor, err := remotecommand.NewWebSocketExecutor(conn.config, http.MethodGet, request.URL().String())
	if err != nil {
		return nil, err
	}
	ctx, end := context.WithCancel(context.Background())
	r, w := io.Pipe()
	return &Process{w, r, func(stdout, stderr io.Writer) error {
		err := executor.StreamWithContext(ctx, remotecommand.StreamOptions{Stdin: r, Stdout: stdout, Stderr: stderr})
		switch {
		case err == nil || ctx.Err() != nil || strings.Contains(err.Error(), "command terminated with exit code"):
			return nil
		case notRunning.MatchString(err.Error()):
			return fmt.Errorf("%w: %s", backend.ErrNotRunning, text.Line(err.Error()))
		case strings.Contains(err.Error(), "forbidden"):
			return c.explain(ctx, apierrors.NewForbidden(corev1.Resource("pods/exec"), pod, err))
		case strings.Contains(err.Error(), "dial"):
			return c.unreachable(err)
		}
		return err
	}, end}, nil
}

// Copy delivers the output until it ends.
func (p *Process) Copy(stdout, stderr io.Writer) error {
	defer p.input.Close()
	return p.run(stdout, stderr)
}

// Close drops the connection, which ends the process's input.
func (p *Process) Close() error {
	p.end()
	return p.PipeWriter.Close()
}

// schedulingPatience allows for a claim that is being provisioned, and for an autoscaler to speak up.
const schedulingPatience = 15 * time.Second

// hopeless are the reasons for which a container waits in vain.
var hopeless = map[string]string{
	"ErrImagePull": pullAdvice, "ImagePullBackOff": pullAdvice, "InvalidImageName": pullAdvice,
	"ErrImageNeverPull":          `Put the image on every node, or set pull = "missing".`,
	"CreateContainerConfigError": "Correct the setting that it names.", "CreateContainerError": "Correct the setting that it names.",
}

const pullAdvice = "Check the image's name and, for a private one, image_pull_secrets."

// ErrNoImage is wrapped by the failure of a pod whose image may not be pulled.
var ErrNoImage = errors.New("no such image")

// AwaitStart gives a pod once its container runs or has ended. It fails as soon as the cluster shows that it never will.
func (c *Cluster) AwaitStart(ctx context.Context, created *corev1.Pod) (pod *corev1.Pod, err error) {
	began := time.Now()
	err = c.Pods().Await(ctx, created.Name, func(now *corev1.Pod) (bool, error) {
		if pod = now; pod == nil || pod.UID != created.UID || pod.DeletionTimestamp != nil {
			return false, ErrConflict
		} else if status := StatusOf(pod); status.Running != nil || status.Terminated != nil {
			return true, nil
		}
		return false, c.whyNotStarted(ctx, pod, time.Since(began))
	})
	return pod, err
}

// StatusOf gives that of a pod's Container.
func StatusOf(pod *corev1.Pod) corev1.ContainerState {
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == Container {
			return status.State
		}
	}
	return corev1.ContainerState{}
}

func (c *Cluster) whyNotStarted(ctx context.Context, pod *corev1.Pod, waited time.Duration) error {
	fail := func(title, reason, advice string) *problem.Problem {
		return problem.New(title, "The pod %s did not start: %s\n\n%s", pod.Name, text.Block(strings.TrimSpace(reason)), advice)
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := status.State.Waiting; waiting != nil && waiting.Reason == "ErrImageNeverPull" {
			return fail("Image not found", waiting.Message, hopeless[waiting.Reason]).Because(ErrNoImage)
		} else if waiting != nil && hopeless[waiting.Reason] == pullAdvice {
			return fail("Image pull failed", waiting.Message, pullAdvice)
		} else if waiting != nil && hopeless[waiting.Reason] != "" {
			return fail("Pod did not start", waiting.Message, hopeless[waiting.Reason])
		} else if ended := status.State.Terminated; ended != nil && ended.ExitCode != 0 {
			return fail("Pod did not start", ended.Message, "Check that helper_image has sh, cat, gunzip, chmod and uname.")
		}
	}
	if pod.Status.Phase == corev1.PodFailed {
		return fail("Pod did not start", pod.Status.Message, "Run again, or choose other nodes with node_selector.")
	} else if waited < schedulingPatience || pod.Spec.NodeName != "" && waited < c.Timeout {
		return nil
	}
	events := slices.DeleteFunc(c.Events(ctx, pod.Name), func(e corev1.Event) bool { return e.InvolvedObject.UID != pod.UID })
	for _, volume := range pod.Spec.Volumes {
		if claim := volume.PersistentVolumeClaim; claim != nil {
			events = append(events, c.Events(ctx, claim.ClaimName)...)
		}
	}
	var reasons []string
	var underWay, pulls int
	for _, event := range events {
		switch {
		case event.Reason == "TriggeredScaleUp" || event.Reason == "Provisioning" && waited < c.Timeout:
			underWay++
		case event.Reason == "ProvisioningFailed" && strings.Contains(event.Message, "does not support"):
			return fail("Pod not scheduled", event.Message, "Choose another storage_class.")
		case event.Reason == "Pulling":
			pulls++
		case event.Reason == "Pulled" && !strings.Contains(event.Message, "already present"):
			pulls--
		case event.Type == corev1.EventTypeWarning:
			reasons = append(reasons, event.Message)
		}
	}
	if pulls > 0 || underWay > 0 && pod.Spec.NodeName == "" {
		return nil
	} else if pod.Spec.NodeName != "" {
		return fail("Pod did not start", cmp.Or(strings.Join(reasons, "\n"), "its node "+pod.Spec.NodeName+" has not started it"), "Check that node, and run again.")
	}
	for _, condition := range pod.Status.Conditions {
		reasons = append(reasons, condition.Message)
	}
	slices.Sort(reasons)
	return fail("Pod not scheduled", strings.Join(slices.Compact(reasons), "\n"), "Check cpus, memory, disk_size, storage_class, node_selector and tolerations against what the cluster has.")
}
