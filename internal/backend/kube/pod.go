package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"terraform-provider-sandbox/internal/backend/kube/cluster"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/payload"
	"terraform-provider-sandbox/internal/supervisor/wire"
	"terraform-provider-sandbox/internal/text"
)

// layout is all that a pod needs to show a claim. It is in an annotation of the claim, which is whole only once it has one.
type layout struct {
	Image       string          `json:"image"`
	NeverPull   bool            `json:"never_pull,omitempty"`
	HelperImage string          `json:"helper_image"`
	Placement   spec.Kubernetes `json:"placement"`
	// RunAs is "UID:GID" where the namespace forbids root, and otherwise empty.
	RunAs string `json:"run_as,omitempty"`
	// Dirs are each mounted from the claim, under root/.
	Dirs []string `json:"dirs,omitempty"`
	// Volume is a workspace's claim, which is mounted at Workdir.
	Volume  string `json:"volume,omitempty"`
	Workdir string `json:"workdir,omitempty"`
	// ImageEnv has the image's variables, and Env those of a sandbox's commands.
	ImageEnv  []string          `json:"image_env,omitempty"`
	Env       []string          `json:"env,omitempty"`
	User      string            `json:"user,omitempty"`
	Endpoints map[string]string `json:"endpoints,omitempty"`
}

func layoutOf(claim *corev1.PersistentVolumeClaim) (l layout, whole bool) {
	return l, claim != nil && json.Unmarshal([]byte(claim.Annotations[layoutKey]), &l) == nil
}

func (l layout) annotation() map[string]string {
	encoded, _ := json.Marshal(l)
	return map[string]string{layoutKey: string(encoded)}
}

// kept gives the directories that outlast a pod.
func (l layout) kept() []string {
	if l.Volume == "" {
		return l.Dirs
	}
	return paths.Set(append(slices.Clone(l.Dirs), l.Workdir))
}

// literal keeps Kubernetes from expanding $(NAME) in a user's text.
func literal(s string) string { return strings.ReplaceAll(s, "$", "$$") }

// newPod gives a helper's pod, with no claim and no network, whose container runs the supervisor with these arguments.
func (b *Backend) newPod(ctx context.Context, name, id string, l layout, args ...string) (corev1.Pod, error) {
	security := &corev1.SecurityContext{RunAsUser: new(int64(0)), RunAsGroup: new(int64(0)), AllowPrivilegeEscalation: new(false)}
	shared := &corev1.PodSecurityContext{SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}}
	if l.RunAs != "" {
		_, _ = fmt.Sscanf(l.RunAs, "%d:%d", security.RunAsUser, security.RunAsGroup)
		security.RunAsNonRoot, security.Capabilities = new(true), &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
		// Any other policy would change the modes of the user's files at each start.
		shared.FSGroup, shared.FSGroupChangePolicy = security.RunAsGroup, new(corev1.FSGroupChangeOnRootMismatch)
	}
	pull := corev1.PullIfNotPresent
	if l.NeverPull {
		pull = corev1.PullNever
	}
	command := []string{wire.Binary}
	for _, arg := range args {
		command = append(command, literal(arg))
	}
	// A quota may ask that every container has these. Copying a disk gets a whole core if there is one to spare.
	modest := corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("16Mi")},
		Limits:   corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("1"), corev1.ResourceMemory: resource.MustParse("256Mi")},
	}
	pod := corev1.Pod{ObjectMeta: b.meta(name, roleHelper, id), Spec: corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
		TerminationGracePeriodSeconds: new(int64(1)), SecurityContext: shared,
		NodeSelector: l.Placement.NodeSelector, ServiceAccountName: l.Placement.ServiceAccount,
		Volumes: []corev1.Volume{{Name: "bin", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
		InitContainers: []corev1.Container{{
			Name: "install", Image: l.HelperImage, ImagePullPolicy: corev1.PullIfNotPresent, Command: []string{"sh", "-ec", ""},
			SecurityContext: security.DeepCopy(), Resources: modest, TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
			VolumeMounts: []corev1.VolumeMount{{Name: "bin", MountPath: wire.BinDir}},
		}},
		Containers: []corev1.Container{{
			Name: cluster.Container, Image: l.Image, ImagePullPolicy: pull, Command: command, WorkingDir: "/", SecurityContext: security, Resources: modest,
			VolumeMounts: []corev1.VolumeMount{{Name: "bin", MountPath: wire.BinDir, ReadOnly: true}},
		}},
	}}
	pod.Labels[versionKey], pod.Labels[isolatedKey] = payload.Version(), "true"
	for _, t := range l.Placement.Tolerations {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
			Key: t.Key, Operator: corev1.TolerationOperator(t.Operator), Value: t.Value, Effect: corev1.TaintEffect(t.Effect),
		})
	}
	for _, secret := range l.Placement.ImagePullSecrets {
		pod.Spec.ImagePullSecrets = append(pod.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	err := b.install(ctx, &pod, payload.Supervisor, wire.Binary)
	return pod, err
}

// mount shows a directory of a claim, or all of it, at a path.
func mount(pod *corev1.Pod, claim, dir, at string) {
	if !slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == claim }) {
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim, VolumeSource: source})
	}
	c := &pod.Spec.Containers[0]
	c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: claim, SubPath: dir, MountPath: at})
}

// diskPod is newPod with the claim of its name in place.
func (b *Backend) diskPod(ctx context.Context, name, id string, l layout, args ...string) (corev1.Pod, error) {
	pod, err := b.newPod(ctx, name, id, l, args...)
	for _, dir := range l.kept() {
		if dir == l.Workdir && l.Volume != "" {
			mount(&pod, l.Volume, "root", dir)
		} else {
			mount(&pod, name, "root"+dir, dir)
		}
	}
	return pod, err
}

// runPod is one run of a sandbox.
func (b *Backend) runPod(ctx context.Context, doc *record.Sandbox, l layout, policy string) (corev1.Pod, error) {
	var first wire.Policy
	if doc.Spec.Egress != nil {
		first.Egress = &wire.Egress{}
	}
	argument, _ := json.Marshal(first)
	pod, err := b.diskPod(ctx, diskName(doc.ID), doc.ID, l, asUser(l, "", wire.RoleInit, string(argument))...)
	config, c := doc.Spec, &pod.Spec.Containers[0]
	for key, value := range config.Labels {
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(value)) == 0 && !strings.HasPrefix(key, prefix) {
			pod.Labels[key] = value
		}
	}
	pod.Labels[roleKey], pod.Labels[isolatedKey] = roleRun, strconv.FormatBool(config.Network != spec.Bridge)
	showPolicy(&pod, policy)
	pod.Spec.TerminationGracePeriodSeconds = new(int64(doc.Lease.GracePeriod().Seconds()) + 2)
	c.WorkingDir, c.Resources = path.Clean(config.Workdir), resourcesOf(config)
	// The pod is given the most that any of its containers asks for.
	pod.Spec.InitContainers[0].Resources = c.Resources
	env := doc.Env()
	maps.Copy(env, doc.ProxyEnv())
	if doc.WantsHome() {
		env[wire.SpareHomeVariable] = wire.SpareHome
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		c.Env = append(c.Env, corev1.EnvVar{Name: name, Value: literal(env[name])})
	}
	if config.Runtime != "" {
		pod.Spec.RuntimeClassName = &config.Runtime
	}
	if l.RunAs == "" {
		c.SecurityContext.AllowPrivilegeEscalation, c.SecurityContext.Capabilities = new(!config.NoNewPrivileges), capabilitiesOf(doc)
	}
	return pod, err
}

func isRunning(pod *corev1.Pod) bool {
	return pod != nil && cluster.StatusOf(pod).Running != nil && !hasEnded(pod) && pod.DeletionTimestamp == nil
}

// asUser has the supervisor take a role as a user, or as the sandbox's own.
func asUser(l layout, user string, role ...string) []string {
	if user = cmp.Or(user, l.User); user == "" || user == "0" || l.RunAs != "" {
		return role
	}
	return append([]string{wire.RoleAs, user}, role...)
}

func capabilitiesOf(doc *record.Sandbox) *corev1.Capabilities {
	var c corev1.Capabilities
	// The supervisor needs these to become another user, who then has none, and to read that user's files.
	if !doc.RunsAsRoot() && len(doc.Spec.CapDrop) > 0 {
		c.Add = []corev1.Capability{"SETUID", "SETGID", "CHOWN", "DAC_OVERRIDE", "FOWNER", "KILL"}
	}
	for _, name := range doc.Spec.CapDrop {
		if dropped := corev1.Capability(spec.NormalCapability(name)); !slices.Contains(c.Add, dropped) {
			c.Drop = append(c.Drop, dropped)
		}
	}
	return &c
}

func resourcesOf(config spec.Sandbox) corev1.ResourceRequirements {
	limits := corev1.ResourceList{}
	if config.CPUs > 0 {
		limits[corev1.ResourceCPU] = *resource.NewMilliQuantity(int64(config.CPUs*1000), resource.DecimalSI)
	}
	if config.Memory != "" {
		limits[corev1.ResourceMemory] = *resource.NewQuantity(config.Memory.Bytes(), resource.BinarySI)
	}
	return corev1.ResourceRequirements{Limits: limits, Requests: limits}
}

func hasEnded(pod *corev1.Pod) bool {
	return cluster.StatusOf(pod).Terminated != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
}

// startPod removes a pod that cannot start. It gives cluster.ErrConflict if the name is taken, or the pod is deleted meanwhile.
func (b *Backend) startPod(ctx context.Context, pod corev1.Pod) (*corev1.Pod, error) {
	created, err := b.cluster.Pods().Create(ctx, pod)
	if err != nil {
		return nil, err
	}
	started, err := b.cluster.AwaitStart(ctx, created)
	if err != nil {
		ctx, cancel := poll.Cleanup(ctx)
		defer cancel()
		_ = b.cluster.Pods().Delete(ctx, anyVersion(created.ObjectMeta))
	}
	return started, err
}

// removePod returns once a pod has gone, which its node confirms. It is never forced: then it might run on unseen.
func (b *Backend) removePod(ctx context.Context, pod metav1.ObjectMeta) error {
	doomed := anyVersion(pod)
	doomed.DeletionGracePeriodSeconds = new(int64(1))
	if err := b.cluster.Pods().Delete(ctx, doomed); err != nil {
		return err
	}
	ctx, cancel := b.cluster.Patience(ctx)
	defer cancel()
	return b.cluster.Pods().Await(ctx, pod.Name, func(now *corev1.Pod) (bool, error) { return now == nil || now.UID != pod.UID, nil })
}

// removePodNamed does nothing if there is no such pod.
func (b *Backend) removePodNamed(ctx context.Context, name string) error {
	pod, err := b.cluster.Pods().Find(ctx, name)
	if pod == nil {
		return err
	}
	return b.removePod(ctx, pod.ObjectMeta)
}

// seed runs a pod of wire.RoleSeed to its end, and gives what it found and the image's ID.
func (b *Backend) seed(ctx context.Context, pod corev1.Pod) (seeded wire.Seeded, image string, err error) {
	ended, err := b.startPod(ctx, pod)
	if err != nil {
		return seeded, "", err
	}
	defer func() {
		ctx, cancel := poll.Cleanup(ctx)
		defer cancel()
		_ = b.cluster.Pods().Delete(ctx, anyVersion(ended.ObjectMeta))
	}()
	// Its last word comes a second before the cluster notes its end.
	err = poll.Until(ctx, 100*time.Millisecond, poll.Forever, func() (bool, error) {
		now, err := b.cluster.Pods().Get(ctx, pod.Name)
		said := &text.Tail{Limit: 256 << 10}
		if err == nil {
			err = b.cluster.CopyLog(ctx, pod.Name, cluster.Container, said)
		}
		if err != nil || json.Unmarshal([]byte(said.String()), &seeded) == nil {
			return true, err
		} else if hasEnded(now) {
			return false, problem.New("Disk not made", "Copying the image %q to a claim failed: %.1000s\n\nIf the claim is full, raise disk_size.",
				pod.Spec.Containers[0].Image, text.Line(cmp.Or(said.String(), now.Status.Message, cmp.Or(cluster.StatusOf(now).Terminated, new(corev1.ContainerStateTerminated)).Message)))
		}
		return false, nil
	})
	return seeded, ended.Status.ContainerStatuses[0].ImageID, err
}
