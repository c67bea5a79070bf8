// Package objectstore is a client of S3 and stores like it, whose errors name the cause and the next step.
// Only a store's own listing makes it say that an object is absent.
package objectstore

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go/logging"

	"terraform-provider-sandbox/internal/spec"
)

// Settings that are left empty are found as the AWS CLI finds them, and so are the credentials.
type Settings struct {
	Endpoint, Region, Profile string
	// PathStyle defaults to true for any store but Amazon's.
	PathStyle *bool
	// Timeout is how long a connection may stay silent. It defaults to a minute.
	Timeout time.Duration
}

// Stores reaches any store with one run's credentials. It is safe for concurrent use.
type Stores struct {
	settings Settings
	config   func() (aws.Config, error)

	mu      sync.Mutex
	clients map[spec.Store]*s3.Client
}

// New reads nothing until a store is needed.
func New(settings Settings) *Stores {
	return &Stores{settings: settings, clients: map[spec.Store]*s3.Client{}, config: sync.OnceValues(func() (aws.Config, error) {
		loaded, err := config.LoadDefaultConfig(context.Background(),
			config.WithRegion(settings.Region), config.WithSharedConfigProfile(settings.Profile), config.WithLogger(logging.Nop{}))
		if err != nil {
			return loaded, fmt.Errorf("the AWS configuration cannot be read (%w): check the profile, and the files in ~/.aws", err)
		}
		return loaded, nil
	})}
}

// Default gives the store that this run's settings name.
func (s *Stores) Default() (spec.Store, error) {
	loaded, err := s.config()
	if err != nil {
		return spec.Store{}, err
	}
	endpoint := cmp.Or(s.settings.Endpoint, aws.ToString(s3.NewFromConfig(loaded).Options().BaseEndpoint))
	store := spec.Store{Endpoint: strings.TrimSuffix(endpoint, "/"), Region: loaded.Region, PathStyle: endpoint != ""}
	if s.settings.PathStyle != nil {
		store.PathStyle = *s.settings.PathStyle
	}
	if endpoint != "" {
		err = spec.ValidateEndpoint(endpoint)
	}
	return store, err
}

// Bucket dials nothing yet.
func (s *Stores) Bucket(store spec.Store, name string) (*Bucket, error) {
	loaded, err := s.config()
	if err != nil {
		return nil, err
	}
	store.Region = cmp.Or(store.Region, loaded.Region, "us-east-1")
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients[store] == nil {
		s.clients[store] = s3.NewFromConfig(loaded, func(o *s3.Options) { s.configure(o, store) })
	}
	return &Bucket{client: s.clients[store], store: store, name: name}, nil
}

func (s *Stores) configure(o *s3.Options, store spec.Store) {
	o.Region, o.UsePathStyle, o.BaseEndpoint = store.Region, store.PathStyle, nil
	if store.Endpoint != "" {
		o.BaseEndpoint = &store.Endpoint
	}
	// Uploads bring their own checksums. The SDK's come in trailers, which many stores cannot read.
	o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
	o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	o.Credentials = markedCredentials{o.Credentials}
	if client, ok := o.HTTPClient.(*awshttp.BuildableClient); ok {
		o.HTTPClient = client.WithTransportOptions(func(t *http.Transport) {
			dial := t.DialContext
			t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := dial(ctx, network, address)
				if err != nil {
					return nil, err
				}
				return impatientConn{conn, cmp.Or(s.settings.Timeout, time.Minute)}, nil
			}
		})
	}
}

// impatientConn fails once nothing has moved either way for a while, since a sandbox may be frozen for the transfer.
type impatientConn struct {
	net.Conn
	timeout time.Duration
}

func (c impatientConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Read(p)
}

func (c impatientConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Write(p)
}
