package spec

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Store says which object store an s3:// URL means. It has no credential.
type Store struct {
	// Endpoint is empty for Amazon S3.
	Endpoint  string `json:"endpoint,omitempty"`
	Region    string `json:"region,omitempty"`
	PathStyle bool   `json:"path_style,omitempty"`
}

// Same takes a region that is not set for any.
func (s Store) Same(other Store) bool {
	if s.Region == "" || other.Region == "" {
		s.Region = other.Region
	}
	return s == other
}

// Object is a key, or the prefix of some, in a bucket.
type Object struct{ Bucket, Key string }

const (
	objectScheme = "s3://"
	// maxKeyBytes leaves room, in the 1024 bytes of a key, for the names of an export's manifests and earlier copies.
	maxKeyBytes = 512
)

var (
	// One letter would be a Windows drive.
	anyScheme  = regexp.MustCompile(`^\s*([a-zA-Z][a-zA-Z0-9+.-]+://|[sS]3:)`)
	bucketName = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9._-]{1,253}[a-zA-Z0-9]$`)
)

// IsObjectURL tells a valid place in an object store from a valid path on the host.
func IsObjectURL(s string) bool { return strings.HasPrefix(s, objectScheme) }

// ObjectAt splits a valid URL. As in the AWS CLI, nothing in it is escaped.
func ObjectAt(s string) Object {
	bucket, key, _ := strings.Cut(strings.TrimPrefix(s, objectScheme), "/")
	return Object{bucket, strings.TrimSuffix(key, "/")}
}

// String gives the URL.
func (o Object) String() string { return strings.TrimSuffix(objectScheme+o.Bucket+"/"+o.Key, "/") }

// ValidatePlace checks a path on the host, or an s3:// URL.
func ValidatePlace(s string) error {
	if !IsObjectURL(s) {
		// The rest is not quoted, since a URL may have a password.
		if scheme := anyScheme.FindString(s); scheme != "" {
			return fmt.Errorf(`it begins with %q, and only s3:// is supported. Write "s3://bucket/prefix", or a path on the host`, scheme)
		}
		return ValidateHostPath(s)
	}
	o := ObjectAt(s)
	odd := func(part string) bool { return part == "" || part == "." || part == ".." }
	switch {
	case !bucketName.MatchString(o.Bucket):
		return errors.New(`what follows s3:// is not a bucket's name. Write "s3://bucket/prefix": the endpoint goes in the provider's s3 setting, and credentials are found as the AWS CLI finds them`)
	case slices.ContainsFunc(strings.Split(strings.TrimSuffix(s[len(objectScheme):], "/"), "/"), odd):
		return fmt.Errorf(`%q has "//", "." or "..", which a store takes literally. Check for an empty variable, and write the key plainly`, s)
	case strings.ContainsFunc(o.Key, unicode.IsControl) || strings.TrimSpace(o.Key) != o.Key:
		return fmt.Errorf("%q has a control character, or its key begins or ends with a space. Remove it", s)
	case len(o.Key) > maxKeyBytes:
		return fmt.Errorf("its key has %d bytes, and may have %d. Choose a shorter one", len(o.Key), maxKeyBytes)
	}
	return nil
}

// ValidateEndpoint checks the URL of an object store. It never quotes it.
func ValidateEndpoint(s string) error {
	u, err := url.Parse(s)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "" {
		return errors.New(`the endpoint must be a URL with no login or query, such as "https://minio.example.com:9000"`)
	}
	return nil
}
