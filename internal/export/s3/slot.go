package s3

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"regexp"
	"strings"
	"time"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/objectstore"
)

// idField is the metadata that says which manifest describes an object.
const idField = "sandbox-export"

var validID = regexp.MustCompile(`^\d{8}T\d{6}Z-[a-z0-9]{12}$`)

func newID() string {
	return time.Now().UTC().Format("20060102T150405Z-") + strings.ToLower(rand.Text()[:12])
}

// slot is a place for one output and what describes it.
type slot struct {
	bucket *objectstore.Bucket
	// prefix is the destination's. home is that too, or a folder of kept copies below it.
	prefix, home, name string
}

func (s slot) key() string { return export.Join(s.home, s.name) }
func (s slot) url() string { return s.bucket.URL(s.key()) }

func (s slot) meta(ext string) string { return export.Join(s.home, manifest.Beside(s.name, ext)) }

func (s slot) manifestKey(id string) string { return s.meta("." + id + manifest.Ext) }

// kept is where the copy with this ID goes when it is set aside.
func (s slot) kept(id string) slot {
	s.home = export.Join(s.prefix, manifest.KeptDir+"/"+id)
	return s
}

// stored is what a slot holds.
type stored struct {
	slot
	object *objectstore.Object // nil if nothing is there
	id     string              // empty if no export wrote it
	header *manifest.Header    // nil if it has no readable manifest
	// flaw says why it has an ID and no header.
	flaw error
}

// look reads only the header of a manifest.
func (s slot) look(ctx context.Context) (found stored, err error) {
	// A manifest goes once its object has been replaced, which may be between the two requests.
	for before := ""; ; before = found.id {
		found = stored{slot: s}
		if found.object, err = s.bucket.Stat(ctx, s.key()); found.object == nil || !validID.MatchString(found.object.Metadata[idField]) {
			return found, err
		}
		if err = found.describe(ctx, found.object.Metadata[idField]); err != nil || found.header != nil || found.id == before {
			return found, err
		}
	}
}

// describe takes the manifest with this ID for the object's.
func (c *stored) describe(ctx context.Context, id string) error {
	c.id = id
	err := c.bucket.Read(ctx, c.manifestKey(id), "", func(body io.Reader) error {
		h, err := manifest.ReadHeader(body)
		if err == nil {
			c.header = &h
		}
		return err
	})
	if errors.Is(err, objectstore.ErrAbsent) || errors.Is(err, manifest.ErrDamaged) {
		c.flaw, err = err, nil
	}
	return err
}

func (c stored) readManifest(ctx context.Context) (m *manifest.Manifest, err error) {
	err = c.bucket.Read(ctx, c.manifestKey(c.id), "", func(body io.Reader) error {
		m, err = manifest.Read(body)
		return err
	})
	return m, err
}

func (c stored) isCopyFrom(origin export.Origin) bool {
	return c.header != nil && c.header.CopiesPathOf(origin)
}
