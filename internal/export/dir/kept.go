package dir

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// freeKeptHome names a directory in keptDir that can take the occupant. Other
// outputs that are set aside in the same second may share it.
func freeKeptHome(occ occupant, now time.Time) (string, error) {
	sandbox := "unknown"
	if occ.header != nil {
		sandbox = strings.Map(func(r rune) rune {
			if r == '-' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
				return r
			}
			return '_'
		}, occ.header.Sandbox)
	}
	for n := 1; ; n++ {
		s := occ.slot.in(fmt.Sprintf("%s/%s-%.64s-%d", keptDir, now.UTC().Format("20060102T150405Z"), sandbox, n))
		output, outputErr := lstat(s.root, s.output())
		described, manifestErr := lstat(s.root, s.meta(manifestExt))
		if err := errors.Join(outputErr, manifestErr); err != nil || output == nil && described == nil {
			return s.home, err
		}
	}
}

// bestKept returns spec's kept copy, from the same disk if there is one, and
// then the newest. Its header is nil if there is none.
func bestKept(s slot, spec Spec) (occupant, error) {
	homes, err := listNames(s.root, keptDir)
	if err != nil && !isAbsent(err) {
		return occupant{}, err
	}
	var best occupant
	for _, home := range homes {
		// What cannot be read here is not a candidate, and must not hide one that is.
		occ, _ := occupantOf(s.in(keptDir + "/" + home))
		if h := occ.header; h != nil && spec.isCopiedBy(*h) && (best.header == nil || outranks(*h, *best.header, spec.Origin.Disk)) {
			best = occ
		}
	}
	return best, nil
}

func (s Spec) isCopiedBy(h header) bool { return h.CopiesPathOf(s.Origin) && h.Format == s.Format }

func outranks(h, other header, disk string) bool {
	if (h.Disk == disk) != (other.Disk == disk) {
		return h.Disk == disk
	}
	return h.ExportedAt.After(other.ExportedAt)
}
