package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/spec"
)

// Object is a kind that the provider uses.
type Object interface {
	corev1.ConfigMap | corev1.Secret | corev1.Pod | corev1.PersistentVolumeClaim | corev1.Service | corev1.Event | networkingv1.NetworkPolicy
}

// Objects is those of one kind in the namespace. One that is absent is backend.ErrNotFound.
type Objects[T Object] struct {
	cluster     *Cluster
	group, kind string
}

// ConfigMaps gives them.
func (c *Cluster) ConfigMaps() Objects[corev1.ConfigMap] {
	return Objects[corev1.ConfigMap]{c, core, "configmaps"}
}

// Secrets gives them.
func (c *Cluster) Secrets() Objects[corev1.Secret] { return Objects[corev1.Secret]{c, core, "secrets"} }

// Pods gives them.
func (c *Cluster) Pods() Objects[corev1.Pod] { return Objects[corev1.Pod]{c, core, "pods"} }

// Claims gives them.
func (c *Cluster) Claims() Objects[corev1.PersistentVolumeClaim] {
	return Objects[corev1.PersistentVolumeClaim]{c, core, "persistentvolumeclaims"}
}

// Services gives them.
func (c *Cluster) Services() Objects[corev1.Service] {
	return Objects[corev1.Service]{c, core, "services"}
}

// Policies gives them.
func (c *Cluster) Policies() Objects[networkingv1.NetworkPolicy] {
	return Objects[networkingv1.NetworkPolicy]{c, "/apis/networking.k8s.io/v1", "networkpolicies"}
}

const core = "/api/v1"

func (o Objects[T]) call(ctx context.Context, method string, build func(*rest.Request) *rest.Request, path ...string) (*T, error) {
	body, err := o.cluster.call(ctx, method, o.group, build, append([]string{o.kind}, path...)...)
	if err != nil {
		return nil, err
	}
	object := new(T)
	return object, json.Unmarshal(body, object)
}

func withBody[T Object | metav1.DeleteOptions | []Step | mergePatch](kind string, value T) func(*rest.Request) *rest.Request {
	// These types have nothing that JSON cannot hold.
	body, _ := json.Marshal(value)
	return func(r *rest.Request) *rest.Request { return r.SetHeader("Content-Type", kind).Body(body) }
}

// Get reads one.
func (o Objects[T]) Get(ctx context.Context, name string) (*T, error) {
	return o.call(ctx, http.MethodGet, func(r *rest.Request) *rest.Request { return r }, name)
}

// Find is Get, but gives nil for one that is absent.
func (o Objects[T]) Find(ctx context.Context, name string) (*T, error) {
	object, err := o.Get(ctx, name)
	if errors.Is(err, backend.ErrNotFound) {
		return nil, nil
	}
	return object, err
}

// Create gives ErrConflict if the name is taken.
func (o Objects[T]) Create(ctx context.Context, object T) (*T, error) {
	return o.call(ctx, http.MethodPost, withBody(runtime.ContentTypeJSON, object))
}

// Ensure is Create, for which a name that is taken is no error.
func (o Objects[T]) Ensure(ctx context.Context, object T) error {
	if _, err := o.Create(ctx, object); !errors.Is(err, ErrConflict) {
		return err
	}
	return nil
}

// Try says how Create would end.
func (o Objects[T]) Try(ctx context.Context, object T) error {
	_, err := o.call(ctx, http.MethodPost, func(r *rest.Request) *rest.Request {
		return withBody(runtime.ContentTypeJSON, object)(r).Param("dryRun", metav1.DryRunAll)
	})
	return err
}

type mergePatch struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
}

// Annotate sets annotations, and labels. With a ResourceVersion in what, it does so only on that version, or gives ErrConflict.
func (o Objects[T]) Annotate(ctx context.Context, name string, what metav1.ObjectMeta) (*T, error) {
	return o.call(ctx, http.MethodPatch, withBody(string(types.MergePatchType), mergePatch{what}), name)
}

// Step is one of a JSON patch.
type Step struct {
	Op    string          `json:"op"`
	Path  string          `json:"path"`
	Value json.RawMessage `json:"value"`
}

// StepOf makes one.
func StepOf[V string | []byte | corev1.ResourceRequirements](op, path string, value V) Step {
	encoded, _ := json.Marshal(value)
	return Step{op, path, encoded}
}

// Patch applies all of the steps or none. path is a name, and perhaps a subresource.
func (o Objects[T]) Patch(ctx context.Context, steps []Step, path ...string) (*T, error) {
	return o.call(ctx, http.MethodPatch, withBody(string(types.JSONPatchType), steps), path...)
}

// Delete deletes just this object, and not a later one of its name. With a ResourceVersion in it, it gives ErrConflict
// if that has changed. One that is gone is no error.
func (o Objects[T]) Delete(ctx context.Context, object metav1.ObjectMeta) error {
	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &object.UID}, GracePeriodSeconds: object.DeletionGracePeriodSeconds}
	if object.ResourceVersion != "" {
		options.Preconditions.ResourceVersion = &object.ResourceVersion
	}
	_, err := o.cluster.call(ctx, http.MethodDelete, o.group, withBody(runtime.ContentTypeJSON, options), o.kind, object.Name)
	if errors.Is(err, backend.ErrNotFound) || errors.Is(err, ErrConflict) && object.ResourceVersion == "" {
		return nil
	}
	return err
}

// List gives the metadata of those that have all the labels, and reads it in pages.
func (o Objects[T]) List(ctx context.Context, labels map[string]string) (all []metav1.ObjectMeta, err error) {
	var page metav1.PartialObjectMetadataList
	for first := true; first || page.Continue != ""; first = false {
		body, err := o.cluster.call(ctx, http.MethodGet, o.group, func(r *rest.Request) *rest.Request {
			return r.SetHeader("Accept", "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1").
				Param("labelSelector", strings.Join(spec.Pairs(labels), ",")).Param("limit", "250").Param("continue", page.Continue)
		}, o.kind)
		page = metav1.PartialObjectMetadataList{}
		if err = cmp.Or(err, json.Unmarshal(body, &page)); err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			all = append(all, item.ObjectMeta)
		}
	}
	return all, nil
}

// Await shows holds each version of an object, or nil while there is none, until it is satisfied or fails.
// It also shows it the same version again every few seconds, so that it can give up.
func (o Objects[T]) Await(ctx context.Context, name string, holds func(*T) (bool, error)) error {
	for {
		object, err := o.Find(ctx, name)
		if err != nil {
			return err
		} else if done, err := holds(object); done || err != nil {
			return err
		}
		var version string
		if object != nil {
			version = any(object).(metav1.Object).GetResourceVersion()
		}
		if done, err := o.watch(ctx, name, version, holds); done || err != nil {
			return err
		}
	}
}

// watch leaves its own failures for the next read to meet.
func (o Objects[T]) watch(ctx context.Context, name, version string, holds func(*T) (bool, error)) (bool, error) {
	request, err := o.cluster.request(http.MethodGet, o.group, o.kind)
	if err != nil {
		return false, err
	}
	watching, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	stream, err := request.Param("watch", "true").Param("fieldSelector", "metadata.name="+name).Param("resourceVersion", version).Stream(watching)
	if apierrors.IsForbidden(err) {
		return false, o.cluster.explain(ctx, err)
	} else if err != nil {
		return false, poll.Sleep(ctx, 200*time.Millisecond)
	}
	defer stream.Close()
	for changes := json.NewDecoder(stream); ; {
		var change struct {
			Type   string
			Object *T
		}
		if changes.Decode(&change) != nil || change.Type == "ERROR" {
			return false, poll.Sleep(ctx, 20*time.Millisecond)
		} else if change.Type == "DELETED" {
			change.Object = nil
		}
		if done, err := holds(change.Object); done || err != nil {
			return done, err
		}
	}
}

// Events gives the latest that the cluster has noted of an object, oldest first. They are only an aid, so a failure gives none.
func (c *Cluster) Events(ctx context.Context, name string) []corev1.Event {
	var list corev1.EventList
	body, _ := c.call(ctx, http.MethodGet, core, func(r *rest.Request) *rest.Request {
		return r.Param("fieldSelector", "involvedObject.name="+name).Param("limit", "100")
	}, "events")
	_ = json.Unmarshal(body, &list)
	return list.Items
}
