package s3

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"strings"

	"terraform-provider-sandbox/internal/export/manifest"
	"terraform-provider-sandbox/internal/objectstore"
	"terraform-provider-sandbox/internal/poll"
)

const noteExt = ".upload"

// note says that an upload was begun. A store's own list of uploads needs a right on the whole bucket.
type note struct {
	Key      string `json:"key"`
	UploadID string `json:"upload_id"`
}

// upload is one that has a note.
type upload struct {
	*objectstore.Upload
	bucket *objectstore.Bucket
	note   string
}

type beginner func(ctx context.Context, key string, metadata map[string]string) (*objectstore.Upload, error)

func (s slot) begin(ctx context.Context, begin beginner, key string, metadata map[string]string) (upload, error) {
	begun, err := begin(ctx, key, metadata)
	if err != nil {
		return upload{}, err
	}
	u := upload{begun, s.bucket, s.meta("." + newID() + noteExt)}
	content, err := json.Marshal(note{key, begun.ID})
	if err == nil {
		err = s.bucket.Put(ctx, u.note, content)
	}
	if err != nil {
		_ = u.abort(ctx)
	}
	return u, err
}

// abort works after an interrupt too. If it fails, the note stays for the next export.
func (u upload) abort(ctx context.Context) error {
	ctx, cancel := poll.Cleanup(ctx)
	defer cancel()
	if err := u.bucket.Abort(ctx, u.Key, u.ID); err != nil {
		return err
	}
	return u.bucket.Delete(ctx, u.note)
}

// readNote gives nothing for a note that is not one.
func (s slot) readNote(ctx context.Context, key string) (n note, err error) {
	err = s.bucket.Read(ctx, key, "", func(body io.Reader) error {
		if json.NewDecoder(io.LimitReader(body, 16<<10)).Decode(&n) != nil {
			n = note{}
		}
		return nil
	})
	return n, err
}

// abortOthers ends every other upload to the slot, whether its writer is dead or not.
// It gives the keys of the manifests, of which none can then come into use.
func (s slot) abortOthers(ctx context.Context, own upload) (manifests []string, err error) {
	keys, err := s.bucket.List(ctx, s.meta("."))
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		// The name of another output may begin with this one's.
		id, ext, _ := strings.Cut(strings.TrimPrefix(key, s.meta(".")), ".")
		switch {
		case !validID.MatchString(id) || key == own.note:
		case "."+ext == manifest.Ext:
			manifests = append(manifests, key)
		case "."+ext == noteExt:
			if err := s.abortNoted(ctx, key); err != nil {
				return nil, err
			}
		}
	}
	return manifests, nil
}

func (s slot) abortNoted(ctx context.Context, key string) error {
	n, err := s.readNote(ctx, key)
	switch {
	case errors.Is(err, objectstore.ErrAbsent):
		return nil
	case err != nil:
		return err
	case n.Key == "" || n.UploadID == "":
		return s.bucket.Delete(ctx, key)
	}
	return upload{&objectstore.Upload{Key: n.Key, ID: n.UploadID}, s.bucket, key}.abort(ctx)
}
