package kube

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/kube/cluster"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// restrictedUser is who a sandbox with no user runs as, where the namespace forbids root.
const restrictedUser = "1000:1000"

// defaultRunAs is a layout's RunAs for a sandbox with no user. It asks the cluster whether it would take a pod that runs as root.
func (b *Backend) defaultRunAs(ctx context.Context) (string, error) {
	return b.known.get("root", func() (string, error) {
		pod, err := b.newPod(ctx, spec.NewID("sbx-try"), "", b.plainLayout(b.options.HelperImage, ""), wire.RoleView, "0s")
		if err == nil {
			err = b.cluster.Pods().Try(ctx, pod)
		}
		if err != nil && strings.Contains(err.Error(), "violates PodSecurity") {
			return restrictedUser, nil
		}
		return "", err
	})
}

// plainLayout is an image with no claim.
func (b *Backend) plainLayout(image, runAs string) layout {
	return layout{Image: image, HelperImage: b.options.HelperImage, Placement: b.options.Defaults, RunAs: runAs}
}

var snapshotName = regexp.MustCompile(`^[a-z]+-[0-9a-f]{16}-snapshot-[0-9a-f]{16}$`)

// ResolveImage implements backend.Runtime. A cluster tells nothing of an image, so a pod of it is run to see.
func (b *Backend) ResolveImage(ctx context.Context, image string, pull spec.Pull) (base record.Base, err error) {
	if snapshotName.MatchString(image) {
		l, err := b.findSnapshot(ctx, image)
		return record.Base{ID: image, User: l.User}, err
	}
	found, err := b.known.get(fmt.Sprint("image ", image, " ", pull), func() (string, error) {
		base, err := b.probeImage(ctx, image, pull)
		return base.ID + " " + base.User, err
	})
	base.ID, base.User, _ = strings.Cut(found, " ")
	return base, err
}

func (b *Backend) probeImage(ctx context.Context, image string, pull spec.Pull) (record.Base, error) {
	runAs, err := b.defaultRunAs(ctx)
	if err != nil {
		return record.Base{}, err
	}
	l := b.plainLayout(image, runAs)
	// One that is named by its digest is the same wherever it comes from, and this node may not be the one that has it.
	l.NeverPull = pull == spec.PullNever && !strings.Contains(image, "@")
	pod, err := b.newPod(ctx, spec.NewID("sbx-image"), "", l, wire.RoleSeed, "{}")
	if err != nil {
		return record.Base{}, err
	}
	c := &pod.Spec.Containers[0]
	if runAs == "" {
		c.SecurityContext.RunAsUser, c.SecurityContext.RunAsGroup = nil, nil
	}
	if pull == spec.PullAlways {
		c.ImagePullPolicy = corev1.PullAlways
	}
	problem.Step(ctx, "looking at "+image)
	seeded, id, err := b.seed(ctx, pod)
	if p, is := errors.AsType[*problem.Problem](err); is && errors.Is(err, cluster.ErrNoImage) {
		return record.Base{}, p.At("image").Because(backend.ErrNotFound)
	}
	// An image that was loaded onto the nodes has no digest that a pod could name.
	if id = strings.TrimPrefix(id, "docker-pullable://"); !strings.Contains(id, "@") || pull == spec.PullNever || strings.Contains(id, "/import-") {
		id = image
	}
	return record.Base{ID: id, User: strings.TrimPrefix(seeded.User, "0:0")}, err
}

// ProbeImage implements backend.Runtime. It does fetch the image to one node, since there is no other way to tell.
func (b *Backend) ProbeImage(ctx context.Context, image string, pull spec.Pull) error {
	_, err := b.ResolveImage(ctx, image, pull)
	return err
}
