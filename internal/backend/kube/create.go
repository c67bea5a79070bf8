package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

func diskName(id string) string { return id + "-disk" }

func unsupported(attribute, why string) error {
	return problem.New("Not on Kubernetes", "%s cannot be used on Kubernetes: %s", attribute, why).At(attribute)
}

// Supports implements backend.Runtime.
func (b *Backend) Supports(_ context.Context, config spec.Sandbox) error {
	switch {
	case len(config.Mounts) > 0:
		return unsupported("mounts", "a pod may be on any node, and none has this machine's directories. Use source, or cp.")
	case config.RunEntrypoint:
		return unsupported("run_entrypoint", "a cluster does not tell what an image's entrypoint is. Write it, with its arguments, in service.")
	}
	return nil
}

// Check implements backend.Runtime.
func (b *Backend) Check(ctx context.Context, config spec.Sandbox) error {
	if err := b.Supports(ctx, config); err != nil {
		return err
	} else if path.Clean(config.Workdir) == "/" {
		return unsupported("workdir", `a stop keeps directories, and "/" cannot be one. Choose one such as "/workspace".`)
	} else if _, err := b.runAs(ctx, config); err != nil || config.Network == spec.Bridge {
		return err
	}
	return b.checkIsolation(ctx)
}

// runAs gives a layout's RunAs.
func (b *Backend) runAs(ctx context.Context, config spec.Sandbox) (string, error) {
	runAs, err := b.defaultRunAs(ctx)
	if err != nil || runAs == "" {
		return "", err
	}
	// The group is root's if none is given, as it is on an engine.
	var uid, gid int
	if n, _ := fmt.Sscanf(cmp.Or(config.User, runAs), "%d:%d", &uid, &gid); n == 0 || uid == 0 || config.SetupUser != "" {
		return "", problem.New("Namespace forbids root", "The namespace %s is under the restricted Pod Security level, so all of a sandbox runs as one user, "+
			`who is not root. Give user as numbers, such as %q, and no setup_user.`, b.options.Namespace, restrictedUser).At("user")
	}
	return fmt.Sprintf("%d:%d", uid, gid), nil
}

// dirsToKeep gives those that are kept whatever the image has.
func dirsToKeep(doc *record.Sandbox, restricted bool) []string {
	dirs := append([]string{"/tmp", wire.LogDir, wire.RunDir}, doc.Spec.Workdir)
	for name := range doc.Spec.Files {
		dirs = append(dirs, path.Dir(path.Clean(name)))
	}
	for _, name := range doc.Spec.RequiredExports {
		dirs = append(dirs, path.Dir(path.Clean(name)))
	}
	for _, decl := range doc.Exports {
		dirs = append(dirs, path.Dir(path.Clean(decl.Path)))
	}
	// A top-level path is taken for a directory.
	for _, name := range doc.Spec.RequiredExports {
		if path.Dir(path.Clean(name)) == "/" {
			dirs = append(dirs, name)
		}
	}
	if dirs = slices.DeleteFunc(paths.Set(dirs), func(dir string) bool { return dir == "/" }); restricted {
		return outermost(append(dirs, wire.SpareHome))
	}
	for i, dir := range dirs {
		top, _, _ := strings.Cut(dir[1:], "/")
		dirs[i] = "/" + top
	}
	return paths.Set(append(dirs, "/home", "/root", "/opt", "/srv", "/usr", "/var"))
}

// outermost leaves out the directories that are in others.
func outermost(dirs []string) []string {
	return slices.DeleteFunc(paths.Set(dirs), func(dir string) bool {
		return slices.ContainsFunc(dirs, func(other string) bool { return other != dir && paths.IsUnder(dir, other) })
	})
}

func (b *Backend) newClaim(meta metav1.ObjectMeta, config spec.Sandbox) corev1.PersistentVolumeClaim {
	size := resource.NewQuantity(cmp.Or(config.DiskSize, spec.DefaultDiskSize).Bytes(), resource.BinarySI)
	claim := corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
		Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *size}},
	}}
	if class := config.Kubernetes.Over(b.options.Defaults).StorageClass; class != "" {
		claim.Spec.StorageClassName = &class
	}
	return claim
}

// Create implements backend.Runtime. Until its last step the claim has no layout, and is an instance that can only be removed.
func (b *Backend) Create(ctx context.Context, _ backend.Record, doc *record.Sandbox, snapshot string) error {
	config, name := doc.Spec, diskName(doc.ID)
	if config.Network != spec.NoNetwork && config.Network != spec.Bridge && !doc.Network.Private {
		return unsupported("network", fmt.Sprintf(`no sandbox_network is named %q. Name one, or use "none", or "bridge" for the cluster's own.`, config.Network))
	}
	if snapshot == "" && snapshotName.MatchString(doc.Base.ID) {
		snapshot = doc.Base.ID
	}
	config.User = doc.User()
	runAs, err := b.runAs(ctx, config)
	if err != nil {
		return err
	}
	l := layout{
		Image: doc.Base.ID, NeverPull: config.Pull == spec.PullNever, HelperImage: b.options.HelperImage, Placement: config.Kubernetes.Over(b.options.Defaults),
		RunAs: runAs, Dirs: dirsToKeep(doc, runAs != ""), Volume: doc.Disk.Workdir, Workdir: path.Clean(config.Workdir), User: doc.User(),
	}
	var from part
	if snapshot != "" {
		if from, err = b.findSnapshot(ctx, snapshot); err != nil {
			return err
		}
		l.Image, l.NeverPull = from.Image, from.NeverPull
	}
	meta := b.meta(name, roleDisk, doc.ID)
	meta.Labels[volumeKey], meta.Labels[snapshotKey] = l.Volume, snapshot
	if doc.Network.Private {
		meta.Labels[networkKey] = hashed(config.Network)
	}
	problem.Step(ctx, "making the disk of "+doc.Label())
	claim, err := b.makeDisk(ctx, b.newClaim(meta, config), &l, from)
	if err != nil {
		return err
	}
	if l.Endpoints, err = b.publish(ctx, claim, config.Ports); err != nil {
		return err
	}
	l.Env = slices.Concat(slices.DeleteFunc(slices.Clone(l.ImageEnv), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		_, overridden := doc.Env()[name]
		return overridden
	}), spec.Pairs(doc.Env()))
	doc.Disk.Kept = slices.DeleteFunc(outermost(l.kept()), func(dir string) bool { return dir == wire.LogDir || dir == wire.RunDir })
	if runAs != "" {
		problem.Warn(ctx, problem.New("Only some files are kept", "The namespace forbids root, so a stop of sandbox %s keeps only %s.", doc.Label(), strings.Join(doc.Disk.Kept, ", ")))
	}
	_, err = b.cluster.Claims().Annotate(ctx, name, metav1.ObjectMeta{Annotations: l.annotation()})
	return err
}

// fillNew makes a claim, and gives it the image's files and then those of the snapshot, if there is one and the claim is not its clone.
func (b *Backend) fillNew(ctx context.Context, wanted corev1.PersistentVolumeClaim, l *layout, from part) (*corev1.PersistentVolumeClaim, error) {
	claim, err := b.cluster.Claims().Create(ctx, wanted)
	if err != nil {
		return nil, fmt.Errorf("making the claim %s: %w", wanted.Name, err)
	}
	wasFilled, err := b.fill(ctx, claim, l, from.Dirs)
	// A provisioner may pass over a data source, and give an empty volume.
	if isClone := wasFilled && wanted.Spec.DataSource != nil; err == nil && from.claim != nil && !isClone {
		err = b.restore(ctx, b.diskOf(from.claim.Name, from.layout), b.diskOf(claim.Name, *l))
	}
	return claim, err
}

// fill copies the image to a new claim, and completes its layout. The directories that a snapshot will fill are only made.
func (b *Backend) fill(ctx context.Context, claim *corev1.PersistentVolumeClaim, l *layout, later []string) (wasFilled bool, err error) {
	seed := wire.Seed{All: l.RunAs == "" && later == nil, Dirs: l.Dirs, Empty: later}
	if l.Volume != "" && later == nil {
		seed.Workdir = l.Workdir
	}
	argument, _ := json.Marshal(seed)
	pod, err := b.newPod(ctx, claim.Name, claim.Labels[idKey], *l, wire.RoleSeed, string(argument))
	if err != nil {
		return false, err
	}
	// A workspace's claim is mounted in any case, so that both are bound to one node.
	if mount(&pod, claim.Name, "", wire.SeedRoot); l.Volume != "" {
		mount(&pod, l.Volume, "", wire.SeedVolume)
	}
	seeded, _, err := b.seed(ctx, pod)
	l.Dirs, l.ImageEnv = seeded.Dirs, slices.DeleteFunc(seeded.Env, func(variable string) bool {
		return strings.HasPrefix(variable, "KUBERNETES_") || strings.HasPrefix(variable, "HOSTNAME=") || strings.HasPrefix(variable, "HOME=")
	})
	return seeded.WasFilled, err
}

// publish makes a Service, which goes with the claim, and gives its addresses.
func (b *Backend) publish(ctx context.Context, claim *corev1.PersistentVolumeClaim, ports []spec.Port) (map[string]string, error) {
	if len(ports) == 0 {
		return nil, nil
	}
	id := claim.Labels[idKey]
	service := corev1.Service{ObjectMeta: b.meta(id, roleDisk, id), Spec: corev1.ServiceSpec{Selector: map[string]string{roleKey: roleRun, idKey: id}}}
	service.ObjectMeta = ownedBy(service.ObjectMeta, "PersistentVolumeClaim", claim.ObjectMeta)
	for i, port := range ports {
		served := corev1.ServicePort{Name: fmt.Sprint("port-", i), Protocol: corev1.Protocol(strings.ToUpper(port.Protocol)), Port: int32(cmp.Or(port.External, port.Internal))}
		served.TargetPort.IntVal = int32(port.Internal)
		service.Spec.Ports = append(service.Spec.Ports, served)
	}
	created, err := b.cluster.Services().Create(ctx, service)
	if err != nil {
		return nil, err
	}
	endpoints := map[string]string{}
	for i, port := range ports {
		endpoints[fmt.Sprintf("%d/%s", port.Internal, port.Protocol)] = net.JoinHostPort(created.Spec.ClusterIP, fmt.Sprint(created.Spec.Ports[i].Port))
	}
	return endpoints, nil
}

// ConfirmLost implements backend.Runtime. A cluster hides no claim.
func (b *Backend) ConfirmLost(ctx context.Context, doc *record.Sandbox) error {
	return b.ConfirmSnapshotLost(ctx, doc.Storage)
}

// ConfirmSnapshotLost implements backend.Snapshots.
func (b *Backend) ConfirmSnapshotLost(_ context.Context, kept string) error {
	if kept != "" && kept != storage {
		return backend.HiddenError{Explanation: fmt.Sprintf("It was kept in %q, and not in a claim.", kept)}
	}
	return nil
}

// ConfirmGone implements backend.Runtime.
func (b *Backend) ConfirmGone(ctx context.Context, id string) error {
	claim, err := b.cluster.Claims().Find(ctx, diskName(id))
	if claim != nil && claim.DeletionTimestamp == nil {
		return problem.New("Record not found", "The ConfigMap %s was deleted outside the provider, but the claim %s still has the sandbox's files. "+
			"Save what you need from it, and then delete it with its pod.", id, claim.Name)
	}
	return err
}
