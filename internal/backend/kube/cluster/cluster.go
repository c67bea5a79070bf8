// Package cluster is the calls on one Kubernetes namespace, and the words for their failures. It knows nothing of sandboxes.
package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/text"
)

// ErrConflict means that an object exists already, or has changed since it was read.
var ErrConflict = errors.New("it was changed by another run")

// Cluster is one namespace of one cluster.
type Cluster struct {
	Namespace string
	// Timeout is how long the cluster may stay silent.
	Timeout time.Duration
	connect func() (connection, error)
	// skew is how far the API server's clock is ahead of this one.
	skew atomic.Int64
}

type connection struct {
	config *rest.Config
	rest   *rest.RESTClient
}

// New reads nothing yet. The cluster is found as kubectl finds it, or from inside a pod.
func New(namespace, context string, timeout time.Duration) *Cluster {
	c := &Cluster{Namespace: namespace, Timeout: timeout}
	c.connect = sync.OnceValues(func() (connection, error) {
		klog.SetLogger(logr.Discard())
		loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{CurrentContext: context})
		config, err := loader.ClientConfig()
		if err != nil {
			return connection{}, problem.New("Cluster not found", "No cluster is configured for kubernetes://%s: %v\n\n"+
				"Set KUBECONFIG, or context, so that kubectl finds it.", namespace, err).Because(problem.ErrUnreachable)
		}
		// The generated clients would register every type of every group at each start. Only errors are decoded by this scheme.
		scheme := runtime.NewScheme()
		metav1.AddToGroupVersion(scheme, corev1.SchemeGroupVersion)
		config.GroupVersion, config.NegotiatedSerializer = &corev1.SchemeGroupVersion, serializer.NewCodecFactory(scheme).WithoutConversion()
		// The server does its own throttling, which the client obeys.
		config.QPS, config.WarningHandler, config.UserAgent = -1, rest.NoWarnings{}, "terraform-provider-sandbox"
		timed := rest.CopyConfig(config)
		timed.Wrap(func(next http.RoundTripper) http.RoundTripper { return clockReader{next, c} })
		api, err := rest.RESTClientFor(timed)
		return connection{config, api}, err
	})
	return c
}

type clockReader struct {
	http.RoundTripper
	cluster *Cluster
}

// RoundTrip has only the Date header to go by, which is in seconds. So it corrects this clock only as far as it is surely wrong.
func (r clockReader) RoundTrip(request *http.Request) (*http.Response, error) {
	sent := time.Now()
	response, err := r.RoundTripper.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		least, most := time.Until(date), date.Add(time.Second).Sub(sent)
		r.cluster.skew.Store(int64(min(max(time.Duration(r.cluster.skew.Load()), least), most)))
	}
	return response, nil
}

// Now reads the API server's clock, which nodes are taken to share.
func (c *Cluster) Now() time.Time { return time.Now().Add(time.Duration(c.skew.Load())).UTC() }

// Patience gives a context that ends with problem.ErrUnreachable once an answer is overdue.
func (c *Cluster) Patience(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, c.Timeout, c.unreachable(fmt.Errorf("it has been silent for %s", c.Timeout)))
}

func (c *Cluster) unreachable(cause error) error {
	return problem.New("Cluster not reachable", "The cluster of kubernetes://%s, or one of its nodes, did not answer: %s\n\n"+
		"Nothing is taken for gone. Check it with `kubectl get pods --namespace %[1]s -o wide`, and run again.", c.Namespace, text.Line(cause.Error())).Because(problem.ErrUnreachable)
}

// explain takes only the API server's own word that something is absent.
func (c *Cluster) explain(ctx context.Context, err error) error {
	status, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case !answered || apierrors.IsUnexpectedServerError(err) || status.ErrStatus.Code >= http.StatusInternalServerError || apierrors.IsTooManyRequests(err):
		return c.unreachable(err)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("%w: %s", backend.ErrNotFound, status.ErrStatus.Message)
	case apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err):
		return ErrConflict
	case apierrors.IsUnauthorized(err):
		return problem.New("Cluster not reachable", "The cluster did not accept the kubeconfig's credentials. Log in to it again.").Because(problem.ErrUnreachable)
	}
	advice := "Correct the setting that it names."
	if message := status.ErrStatus.Message; strings.Contains(message, "quota") {
		advice = "Remove sandboxes that are done, set the cpus, memory and disk_size that the quota asks for, or have it raised."
	} else if strings.Contains(message, " cannot ") && apierrors.IsForbidden(err) {
		advice = "Ask for the Role in the provider's Kubernetes guide."
	}
	return problem.New("Cluster refused", "The cluster refused a request: %s\n\n%s", text.Line(status.ErrStatus.Message), advice).Because(err)
}

// NamespaceID tells this namespace from any other, of this cluster or another.
func (c *Cluster) NamespaceID(ctx context.Context) (string, error) {
	var namespace metav1.PartialObjectMetadata
	body, err := c.call(ctx, http.MethodGet, "/api/v1", func(r *rest.Request) *rest.Request { return r })
	if errors.Is(err, backend.ErrNotFound) {
		return "", problem.New("Namespace not found", "The cluster has no namespace %q. Check host and context, or create it.", c.Namespace).Because(problem.ErrUnreachable)
	} else if err != nil {
		return "", err
	}
	err = json.Unmarshal(body, &namespace)
	return string(namespace.UID), err
}

// call makes a request for a path below the namespace.
func (c *Cluster) call(ctx context.Context, method, group string, build func(*rest.Request) *rest.Request, path ...string) ([]byte, error) {
	request, err := c.request(method, group, path...)
	if err != nil {
		return nil, err
	}
	ctx, cancel := c.Patience(ctx)
	defer cancel()
	result := build(request).Do(ctx)
	body, _ := result.Raw()
	return body, c.explain(ctx, result.Error())
}

func (c *Cluster) request(method, group string, path ...string) (*rest.Request, error) {
	conn, err := c.connect()
	if err != nil {
		return nil, err
	}
	return conn.rest.Verb(method).AbsPath(append([]string{group, "namespaces", c.Namespace}, path...)...), nil
}
