package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"strconv"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/backend/docker/layers"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/client"
	"github.com/docker/docker/pkg/jsonmessage"
)

// Image is an image, with the settings that a sandbox inherits from it.
type Image struct {
	ID     string
	Tags   []string
	User   string
	Env    []string
	Labels map[string]string
	// Entrypoint, Command and Workdir are what its own containers run, and where.
	Entrypoint, Command []string
	Workdir             string
	Stamp               Stamp
	// Tagged is when it was last given a name on this engine. A pull may leave it zero.
	Tagged time.Time
	// Volumes has the paths at which its containers get a volume.
	Volumes []string
	// Layers has the digests of its layers, lowest first.
	Layers []string
	Size   int64

	raw image.InspectResponse
}

// Image finds an image that the engine has.
func (e *Engine) Image(ctx context.Context, ref string) (img Image, err error) {
	err = e.call(ctx, func(ctx context.Context, c *client.Client) error {
		raw, err := c.ImageInspect(ctx, ref)
		img = Image{ID: raw.ID, Tags: raw.RepoTags, Tagged: raw.Metadata.LastTagTime, Layers: raw.RootFS.Layers, Size: raw.Size, raw: raw}
		if config := raw.Config; config != nil {
			img.User, img.Env, img.Labels, img.Stamp = config.User, config.Env, config.Labels, stampOf(config.Labels)
			img.Entrypoint, img.Command, img.Workdir = config.Entrypoint, config.Cmd, config.WorkingDir
			for target := range config.Volumes {
				img.Volumes = append(img.Volumes, path.Join("/", target))
			}
		}
		return err
	})
	return img, err
}

// Images lists the images that have the set fields of like.
func (e *Engine) Images(ctx context.Context, like Stamp) (found []Image, err error) {
	err = e.call(ctx, func(ctx context.Context, c *client.Client) error {
		list, err := c.ImageList(ctx, image.ListOptions{Filters: like.filter()})
		for _, raw := range list {
			if stamp := stampOf(raw.Labels); like.matches(stamp) {
				found = append(found, Image{ID: raw.ID, Tags: raw.RepoTags, Stamp: stamp})
			}
		}
		return err
	})
	return found, err
}

// Pull fetches an image from its registry.
func (e *Engine) Pull(ctx context.Context, ref string) error {
	conn, err := e.conn()
	if err != nil {
		return err
	}
	auth, err := conn.RegistryAuth(ref)
	if err != nil {
		return err
	}
	progress, err := e.stream(ctx, func(ctx context.Context, c *client.Client, _ *watchdog) (io.ReadCloser, error) {
		return c.ImagePull(ctx, ref, image.PullOptions{RegistryAuth: auth})
	})
	if err != nil {
		return err
	}
	return readProgress(progress)
}

// FindInRegistry gives the reason, if the engine can tell one, why Pull would not find an image.
func (e *Engine) FindInRegistry(ctx context.Context, ref string) error {
	// Podman has no such call.
	if info, err := e.Info(ctx); err != nil || info.podman {
		return err
	}
	conn, err := e.conn()
	if err != nil {
		return err
	}
	auth, err := conn.RegistryAuth(ref)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 20*time.Second, errors.New("the registry did not answer"))
	defer cancel()
	return e.call(ctx, func(ctx context.Context, c *client.Client) error {
		_, err := c.DistributionInspect(ctx, ref, auth)
		return err
	})
}

// Import makes an image of one layer from a tar stream. It has no settings but its stamp.
func (e *Engine) Import(ctx context.Context, tag string, stamp Stamp, root io.Reader) error {
	progress, err := e.stream(ctx, func(ctx context.Context, c *client.Client, w *watchdog) (io.ReadCloser, error) {
		go w.extendWhileEngineAnswers(ctx, c)
		return c.ImageImport(ctx, image.ImportSource{Source: w.upload(root), SourceName: "-"}, tag, image.ImportOptions{Changes: e.labelChanges(stamp)})
	})
	if err != nil {
		return err
	}
	return readProgress(progress)
}

// labelChanges spells a stamp as a Dockerfile would.
func (e *Engine) labelChanges(stamp Stamp) []string {
	var changes []string
	for key, value := range e.labels(stamp, nil) {
		if value != "" {
			changes = append(changes, "LABEL "+key+"="+strings.ReplaceAll(strconv.Quote(value), "$", `\$`))
		}
	}
	return changes
}

// Commit makes an image of a container as it is, without pausing it. The image has all of the container's settings.
func (e *Engine) Commit(ctx context.Context, id, tag string, stamp Stamp) (Image, error) {
	done, err := e.stream(ctx, func(ctx context.Context, c *client.Client, w *watchdog) (io.ReadCloser, error) {
		go w.extendWhileEngineAnswers(ctx, c)
		_, err := c.ContainerCommit(ctx, id, container.CommitOptions{Reference: tag, Changes: e.labelChanges(stamp)})
		return http.NoBody, err
	})
	if err != nil {
		return Image{}, err
	}
	_ = done.Close()
	return e.Image(ctx, tag)
}

// Save streams an image with all its layers.
func (e *Engine) Save(ctx context.Context, ref string) (io.ReadCloser, error) {
	return e.stream(ctx, func(ctx context.Context, c *client.Client, w *watchdog) (io.ReadCloser, error) {
		go w.extendWhileEngineAnswers(ctx, c)
		return c.ImageSave(ctx, []string{ref})
	})
}

// Load makes the image in an archive.
func (e *Engine) Load(ctx context.Context, archive io.Reader) error {
	progress, err := e.stream(ctx, func(ctx context.Context, c *client.Client, w *watchdog) (io.ReadCloser, error) {
		go w.extendWhileEngineAnswers(ctx, c)
		loaded, err := c.ImageLoad(ctx, w.upload(archive), client.ImageLoadWithQuiet(true))
		return loaded.Body, err
	})
	if err != nil {
		return err
	}
	return readProgress(progress)
}

// Restamp gives the settings of an image that Image found, under another stamp.
func (e *Engine) Restamp(img Image, stamp Stamp) (layers.Settings, error) {
	if img.raw.Config == nil {
		return layers.Settings{}, fmt.Errorf("the engine's description of image %s has no settings", img.ID)
	}
	config := *img.raw.Config
	config.Labels = e.labels(stamp, config.Labels)
	encoded, err := json.Marshal(config)
	return layers.Settings{Architecture: img.raw.Architecture, Variant: img.raw.Variant, OS: img.raw.Os, Config: encoded}, err
}

// readProgress finds the failure that an engine reports after it has answered 200.
func readProgress(progress io.ReadCloser) error {
	defer progress.Close()
	err := jsonmessage.DisplayJSONMessagesStream(progress, io.Discard, 0, false, nil)
	if said, is := errors.AsType[*jsonmessage.JSONError](err); is {
		return errors.New("the engine said: " + said.Message)
	}
	return err
}

// RemoveImage gives ErrInUse while any container uses the image. It never takes a parent along, which may be the user's.
func (e *Engine) RemoveImage(ctx context.Context, ref string) error {
	return absent(e.call(ctx, func(ctx context.Context, c *client.Client) error {
		_, err := c.ImageRemove(ctx, ref, image.RemoveOptions{})
		return err
	}))
}
