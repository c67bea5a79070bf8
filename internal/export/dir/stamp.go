package dir

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"os"
)

// stamp records that a copy was whole when its metadata had this fingerprint.
// No program can set a ctime, so any write since then changes the fingerprint.
type stamp struct {
	Manifest    string `json:"manifest"`
	Fingerprint string `json:"fingerprint"`
	// Altered says that it also had extra entries, or modes or times that were not the export's.
	Altered bool `json:"has_extras,omitempty"`
}

type hint struct {
	Manifest string `json:"manifest"`
	Value    []byte `json:"value"`
}

// fingerprint is for a commit's plan, which outlasts a release, so its form is fixed. It
// leaves out the modes of directories, which a commit changes on its way.
func fingerprint(root *os.Root, name string) (string, error) { return hashMetadata(root, false, name) }

// hashMetadata covers everything at and below the names.
func hashMetadata(root *os.Root, dirModes bool, names ...string) (string, error) {
	h := sha256.New()
	for _, name := range names {
		if err := scanMetadata(h, root, name, dirModes); err != nil {
			return "", entryError("scan", name, err)
		}
	}
	return hex.EncodeToString(h.Sum(nil)), nil
}

// takeStamp returns "" where a stamp is not worth having or cannot be trusted.
func (s slot) takeStamp(h header) string {
	if h.Small() || !hasChangeTimes {
		return ""
	}
	now, _ := hashMetadata(s.root, true, s.meta(manifestExt), s.output())
	return now
}

func (s slot) saveStamp(h header, fingerprint string, altered bool) {
	if fingerprint != "" {
		writeCache(s, stampExt, stamp{h.ID(), fingerprint, altered})
	}
}

func (s slot) savedStamp(h header) (stamp, bool) {
	saved := readCache[stamp](s, stampExt)
	return saved, saved.Manifest == h.ID() && saved.Fingerprint != ""
}

// stampIsPristine reports whether the output is known to be whole, with nothing added or altered.
func (s slot) stampIsPristine(h header) bool {
	saved, ok := s.savedStamp(h)
	return ok && !saved.Altered && saved.Fingerprint == s.takeStamp(h)
}

// Hint returns what SetHint stored for this copy, or "". A new publish starts without one.
func (c *Copy) Hint() string {
	s, err := openSlot(c.spec)
	if err != nil {
		return ""
	}
	defer s.close()
	if saved := readCache[hint](s.in(c.home), hintExt); saved.Manifest == c.header.ID() {
		return string(saved.Value)
	}
	return ""
}

// SetHint stores, if it can, an opaque fingerprint of the sandbox's side at a
// time when the copy was known to be current. The empty string drops it.
func (c *Copy) SetHint(ctx context.Context, value string) { c.remember(ctx, hintExt, []byte(value)) }

// remember stores a value that holds for this publish alone, or drops it if it is empty.
func (c *Copy) remember(ctx context.Context, ext string, value []byte) {
	s, leave, err := visitSlot(ctx, c.spec)
	if err != nil {
		return
	}
	defer leave()
	if s = s.in(c.home); len(value) == 0 {
		_ = s.root.Remove(s.meta(ext))
		return
	}
	writeCache(s, ext, hint{c.header.ID(), value})
}

// writeCache neither syncs nor reports: a file that is torn or absent does
// not parse, which only costs a full check.
func writeCache[T stamp | hint](s slot, ext string, value T) {
	if data, err := json.Marshal(value); err == nil {
		_ = s.root.WriteFile(s.meta(ext), data, 0o644)
	}
}

func readCache[T stamp | hint](s slot, ext string) T {
	var value, none T
	if data, err := s.root.ReadFile(s.meta(ext)); err != nil || json.Unmarshal(data, &value) != nil {
		return none
	}
	return value
}
