package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/objectstore"
	"terraform-provider-sandbox/internal/spec"
)

// Destination is an [export.Destination].
type Destination struct {
	export.Plain
	Stores *objectstore.Stores
}

// Output gives the URL of an export's copy. With the default format, that of a directory has ".tar.gz" after this.
func Output(e spec.Export) string {
	at := spec.ObjectAt(e.Destination)
	at.Key = export.Join(at.Key, export.Request{}.Spec(e).OutputName())
	return at.String()
}

// spec packs a directory in any case, since only one object can be published in one step.
func (d Destination) spec(req export.Request) export.Spec {
	s := req.Spec(d.Export)
	if req.At.Dir && !s.Format.IsArchive() {
		s.Format = export.TarGz
	}
	return s
}

func (d Destination) slot(name string) (slot, error) {
	if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) || name == manifest.Dir {
		return slot{}, fmt.Errorf("an object cannot be named %q: export the directory that holds it", name)
	}
	at := spec.ObjectAt(d.Export.Destination)
	bucket, err := d.Stores.Bucket(d.Export.Store, at.Bucket)
	return slot{bucket: bucket, prefix: at.Key, home: at.Key, name: name}, err
}

// Check tries each kind of request that an export needs. It leaves nothing in the store.
func (d Destination) Check(ctx context.Context, req export.Request) error {
	var occupant stored
	var err error
	for _, req.At.Dir = range []bool{false, true} {
		if occupant, err = d.occupant(ctx, req); err != nil {
			return err
		}
	}
	u, err := occupant.begin(ctx, occupant.bucket.Begin, occupant.key(), nil)
	if err != nil {
		return err
	}
	_, err = u.ChecksChecksums(ctx)
	if err == nil {
		_, err = occupant.readNote(ctx, u.note)
	}
	// An export that is under way takes this upload for a dead one.
	if errors.Is(err, objectstore.ErrConflict) || errors.Is(err, objectstore.ErrAbsent) {
		err = nil
	}
	return cmp.Or(err, u.abort(ctx))
}

// occupant gives what is at the output now, unless that is nothing of an export's.
func (d Destination) occupant(ctx context.Context, req export.Request) (stored, error) {
	s, err := d.slot(d.spec(req).OutputName())
	if err != nil {
		return stored{}, err
	}
	return s.lookToWrite(ctx, req)
}

func (s slot) lookToWrite(ctx context.Context, req export.Request) (stored, error) {
	found, err := s.look(ctx)
	wroteHere := req.Last != nil && path.Base(req.Last.Output) == s.name
	if err == nil && found.object != nil && found.header == nil && !wroteHere {
		err = manifest.Foreign(s.url())
	}
	return found, err
}
