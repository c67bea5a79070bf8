package engine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docker/docker/api/types/system"
	"github.com/docker/docker/client"
)

// Info is what does not change about an engine while it runs.
type Info struct {
	// ID tells this engine from any other.
	ID string
	// Storage names the storage driver. An engine shows only the containers and
	// images of the one in use, though it shows all its volumes.
	Storage string
	// Arch is spelled as for GOARCH.
	Arch string
	// OmitsMounts says that a copy of a directory of a stopped container leaves out what is mounted below it.
	OmitsMounts bool
	// FillsVolumesLate says that a volume gets the image's files only at the container's first start.
	FillsVolumesLate bool
	// CannotEmptyVolumes says that a copy to a stopped container can only add to what a volume has.
	CannotEmptyVolumes bool
	// FailsAtStop says that a copy from a container fails, is cut or finds nothing if it stops meanwhile.
	FailsAtStop bool
	// LoadsOnKnownLayers says that an archive to load may leave out the layers that the engine has.
	LoadsOnKnownLayers bool
	// Snap says that the engine is a snap, whose AppArmor profile may forbid no-new-privileges.
	Snap bool

	podman, liveRestore bool
	runtimes            map[string]system.RuntimeWithStatus
	defaultRuntime      string
	root                remappedRoot
	// skew is the engine's clock less this host's.
	skew time.Duration
}

// Now reads the engine's clock, which is the one that supervisors go by.
func (i Info) Now() time.Time { return time.Now().Add(i.skew).UTC() }

// Info asks the engine once.
func (e *Engine) Info(ctx context.Context) (Info, error) {
	e.infoMu.Lock()
	defer e.infoMu.Unlock()
	if e.info == nil {
		info, err := e.askInfo(ctx)
		if err != nil {
			return Info{}, err
		}
		e.info = &info
	}
	return *e.info, nil
}

// Storage asks for Info.Storage afresh, since the engine may have restarted during this run.
func (e *Engine) Storage(ctx context.Context) (string, error) {
	info, err := e.askInfo(ctx)
	return info.Storage, err
}

func (e *Engine) askInfo(ctx context.Context) (info Info, err error) {
	err = e.call(ctx, func(ctx context.Context, c *client.Client) error {
		sent := time.Now()
		raw, err := c.Info(ctx)
		if err != nil {
			return err
		}
		if raw.OSType != "linux" {
			return fmt.Errorf("the engine runs %s containers, and sandboxes need Linux ones. Switch it to Linux containers", raw.OSType)
		}
		info = infoOf(raw)
		// A reading that falls within the round trip shows no skew at all.
		if at, err := time.Parse(time.RFC3339Nano, raw.SystemTime); err == nil && (at.Before(sent) || at.After(time.Now())) {
			info.skew = time.Until(at)
		}
		return nil
	})
	return info, err
}

func infoOf(raw system.Info) Info {
	// Docker 20.10 gives every daemon on a machine one ID. Podman, known by a
	// backend that only it reports, makes up a new ID for each answer.
	id, podman := raw.ID, slices.Contains(raw.Plugins.Log, "k8s-file")
	if podman {
		id = "podman-" + raw.Name
	}
	info := Info{
		ID:      fmt.Sprintf("%s@%.4x", id, sha256.Sum256([]byte(raw.DockerRootDir))),
		Storage: raw.Driver, Arch: goArch(raw.Architecture),
		OmitsMounts: podman, FillsVolumesLate: podman, CannotEmptyVolumes: podman, FailsAtStop: podman, LoadsOnKnownLayers: !podman,
		Snap:   strings.HasPrefix(raw.DockerRootDir, "/var/snap/"),
		podman: podman, liveRestore: raw.LiveRestoreEnabled,
		runtimes: raw.Runtimes, defaultRuntime: raw.DefaultRuntime, root: remappedRootOf(raw),
	}
	// Both image stores have drivers named btrfs and zfs.
	if slices.Contains(raw.DriverStatus, [2]string{"driver-type", "io.containerd.snapshotter.v1"}) {
		info.Storage += " (containerd)"
		info.LoadsOnKnownLayers = false
	}
	return info
}

func goArch(machine string) string {
	switch machine {
	case "x86_64":
		return "amd64"
	case "aarch64":
		return "arm64"
	}
	return machine
}
