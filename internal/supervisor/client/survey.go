package client

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"regexp"
	"strings"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

var validFingerprint = regexp.MustCompile(`^\d+-[0-9a-f]{16}$`)

// Fingerprint is backend.Instance.Fingerprint. The answer is the supervisor's binary's, which the sandbox cannot replace.
func (c Client) Fingerprint(ctx context.Context, path string) string {
	answer, err := c.Ask(ctx, wire.RoleScan, path)
	if sum, whole := strings.CutSuffix(answer, "\n"); err == nil && whole && validFingerprint.MatchString(sum) {
		return sum
	}
	return ""
}

// Survey is backend.Instance.Survey. The supervisor of the first release cannot list a tree.
func (c Client) Survey(ctx context.Context, path string, add func(wire.Listed) bool) backend.Survey {
	h, err := c.spawn(ctx, root, wire.RoleList, path)
	if err != nil {
		return nil
	}
	s := &survey{helper: h}
	_, s.done = c.limitWait(ctx, h)
	for {
		kind, payload, err := wire.ReadFrame(h.frames)
		ended := err == nil && kind == wire.FrameListEnd && json.Unmarshal(payload, &s.listing) == nil
		if ended && validFingerprint.MatchString(s.listing.Fingerprint) {
			return s
		}
		if listed, ok := wire.ParseListed(payload); err != nil || kind != wire.FrameListed || !ok || !add(listed) {
			_ = s.Close()
			return nil
		}
	}
}

type survey struct {
	*helper
	listing wire.Listing
	done    func()
}

func (s *survey) Listing() wire.Listing { return s.listing }

func (s *survey) Fetch(_ context.Context, wanted []wire.Listed) (io.ReadCloser, error) {
	// Apart, since the helper answers as it reads. A failure to write shows as a cut answer.
	go func() {
		out := bufio.NewWriter(s.streams)
		for _, listed := range wanted {
			_ = wire.WriteListed(out, listed)
		}
		_ = wire.WriteFrame(out, wire.FrameListEnd, nil)
		_ = out.Flush()
	}()
	return io.NopCloser(s.frames), nil
}

func (s *survey) Close() error {
	s.done()
	return s.helper.Close()
}
