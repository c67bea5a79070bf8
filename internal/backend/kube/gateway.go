package kube

import (
	"archive/tar"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"path"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/kube/cluster"
	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/supervisor/client"
	"terraform-provider-sandbox/internal/supervisor/payload"
	"terraform-provider-sandbox/internal/supervisor/wire"
	"terraform-provider-sandbox/internal/text"
)

func gatewayName(id string) string { return id + "-gateway" }

// gateway is a backend.Gateway. Its vault is a Secret, which each of its pods copies to memory. A mounted
// Secret would follow a change a minute late, so a write goes to that copy too.
type gateway struct{ *stored }

// Gateway implements backend.Networks.
func (b *Backend) Gateway(r backend.Record) backend.Gateway { return gateway{r.(*stored)} }

func (g gateway) name() string { return gatewayName(g.meta.Name) }

func (g gateway) openFiles(ctx context.Context) (*client.Files, error) {
	return client.New(spawner{Cluster: g.cluster, pod: g.name()}).OpenFiles(ctx)
}

func (g gateway) Read(ctx context.Context, name string) ([]byte, error) {
	if name == wire.TrafficFile {
		if counts, err := g.countsOfPod(ctx); counts != nil || err != nil {
			return counts, err
		}
	}
	vault, err := g.cluster.Secrets().Find(ctx, g.name())
	if vault == nil {
		return nil, err
	}
	return vault.Data[name], nil
}

// maxCounts is far above what a gateway keeps.
const maxCounts = 16 << 20

// countsOfPod gives nothing if there is no pod, or it was killed.
func (g gateway) countsOfPod(ctx context.Context) (counts []byte, err error) {
	// The cluster notes a pod's end a moment after it has stopped answering.
	var failure error
	err = poll.Until(ctx, 100*time.Millisecond, 5*time.Second, func() (bool, error) {
		pod, err := g.cluster.Pods().Find(ctx, g.name())
		if isRunning(pod) {
			counts, failure = g.countsInMemory(ctx)
			return failure == nil, nil
		} else if pod != nil && cluster.StatusOf(pod).Terminated != nil {
			said := &text.Tail{Limit: maxCounts}
			err = g.cluster.CopyLog(ctx, pod.Name, cluster.Container, said)
			counts = []byte(said.String())
		}
		return true, err
	})
	if errors.Is(err, poll.ErrGaveUp) {
		return nil, failure
	} else if !json.Valid(counts) {
		return nil, err
	}
	return counts, err
}

func (g gateway) countsInMemory(ctx context.Context) ([]byte, error) {
	files, err := g.openFiles(ctx)
	if err != nil {
		return nil, err
	}
	defer files.Close()
	stream, err := files.Open(ctx, path.Join(wire.VaultDir, wire.TrafficFile))
	if err != nil {
		return nil, err
	}
	archive := export.NewTarReader(ctx, stream)
	if _, err := archive.Next(); err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(archive, maxCounts))
}

// store writes a file to the Secret, which it makes if need be.
func (g gateway) store(ctx context.Context, name string, content []byte) (*corev1.Secret, error) {
	err := g.cluster.Secrets().Ensure(ctx, corev1.Secret{
		ObjectMeta: ownedBy(g.Backend.meta(g.name(), roleGateway, g.meta.Name), "ConfigMap", g.meta), Data: map[string][]byte{wire.TrafficFile: {}},
	})
	if err != nil {
		return nil, err
	}
	return g.cluster.Secrets().Patch(ctx, []cluster.Step{cluster.StepOf("add", "/data/"+name, append([]byte{}, content...))}, g.name())
}

func (g gateway) Write(ctx context.Context, name string, content []byte) error {
	if _, err := g.store(ctx, name, content); err != nil {
		return err
	}
	pod, err := g.cluster.Pods().Find(ctx, g.name())
	if pod == nil || hasEnded(pod) {
		return err
	}
	files, err := g.openFiles(ctx)
	if err == nil {
		defer files.Close()
		err = export.PipeTar(func(to *tar.Writer) error {
			err := to.WriteHeader(&tar.Header{Name: name, Mode: 0o600, Size: int64(len(content)), ModTime: time.Now()})
			_, failure := to.Write(content)
			return cmp.Or(err, failure)
		}, func(archive io.Reader) error {
			return files.Write(ctx, wire.VaultDir, archive, true, []string{wire.VaultDir})
		})
	}
	if err == nil {
		return nil
	}
	// It must not go on with a secret that has been withdrawn. The next command starts another.
	_, err = g.retire(ctx)
	return err
}

func (g gateway) IsUp(ctx context.Context) (bool, error) {
	pod, err := g.cluster.Pods().Find(ctx, g.name())
	return isRunning(pod), err
}

// Start serves only a run that is going. A new run's pod must be given the gateway's address, so its own start does this.
func (g gateway) Start(ctx context.Context) error {
	i, err := g.inspect(ctx)
	if errors.Is(err, cluster.ErrConflict) {
		return nil // A start is under way.
	} else if err != nil || i == nil || i.pod == nil {
		return err
	}
	address, err := g.start(ctx, i.layout, i.pod.Annotations[policyKey])
	if err != nil {
		return err
	}
	if _, err = g.cluster.Pods().Annotate(ctx, i.name, metav1.ObjectMeta{Annotations: map[string]string{gatewayKey: address}}); err == nil {
		err = g.awaitShown(ctx, i.name, wire.GatewayFile, func(pod *corev1.Pod) string { return pod.Annotations[gatewayKey] })
	}
	return err
}

// retire saves the counts of any pod, removes that, and gives the vault.
func (g gateway) retire(ctx context.Context) (*corev1.Secret, error) {
	counts, err := g.Read(ctx, wire.TrafficFile)
	if err != nil {
		return nil, err
	}
	vault, err := g.store(ctx, wire.TrafficFile, counts)
	if err != nil {
		return nil, err
	}
	return vault, g.removePodNamed(ctx, g.name())
}

// start gives what is to be in wire.GatewayFile. l is the sandbox's.
func (g gateway) start(ctx context.Context, l layout, policy string) (string, error) {
	id := g.meta.Name
	vault, err := g.retire(ctx)
	if err == nil {
		err = g.allow(ctx, map[string]string{roleKey: roleRun, idKey: id}, map[string]string{roleKey: roleGateway, idKey: id}, "Secret", vault.ObjectMeta)
	}
	if err != nil {
		return "", err
	}
	l.Image, l.NeverPull = l.HelperImage, false
	pod, err := g.newPod(ctx, g.name(), id, l)
	if err = cmp.Or(err, g.install(ctx, &pod, payload.Gateway, wire.GatewayBinary)); err != nil {
		return "", err
	}
	pod.ObjectMeta = ownedBy(pod.ObjectMeta, "Secret", vault.ObjectMeta)
	pod.Labels[roleKey], pod.Labels[isolatedKey] = roleGateway, "false"
	showPolicy(&pod, policy)
	prepare(&pod, corev1.Volume{Name: "secret", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: vault.Name}}},
		`cd /given/secret; for file in *; do cat "$file" >"`+wire.VaultDir+`/$file"; done`)
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: "vault", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: corev1.StorageMediumMemory}}})
	c, password := &pod.Spec.Containers[0], rand.Text()
	for _, container := range []*corev1.Container{c, &pod.Spec.InitContainers[0]} {
		container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: "vault", MountPath: wire.VaultDir})
	}
	c.Command, c.SecurityContext.Capabilities = []string{wire.GatewayBinary, password}, &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
	started, err := g.startPod(ctx, pod)
	if err != nil {
		return "", err
	}
	return net.JoinHostPort(started.Status.PodIP, fmt.Sprint(wire.GatewayPort)) + " " + password, nil
}

func (g gateway) Remove(ctx context.Context) error {
	if err := g.removePodNamed(ctx, g.name()); err != nil {
		return err
	}
	vault, err := g.cluster.Secrets().Find(ctx, g.name())
	if vault == nil {
		return err
	}
	return g.cluster.Secrets().Delete(ctx, anyVersion(vault.ObjectMeta))
}
