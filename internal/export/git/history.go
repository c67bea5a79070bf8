package git

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/gitref"
	"terraform-provider-sandbox/internal/paths"
)

// history is what a sandbox's git directory holds, checked and in a repository
// of our own.
type history struct {
	repo
	source  string // the git directory, in the snapshot
	valid   bool   // there was a repository
	head    string // "" if unborn
	refs    refs
	stashes int
}

// maxSymrefs is how many symbolic refs git follows.
const maxSymrefs = 5

// loadHistory reads the git directory at gitDir. If there is none, the history is empty.
func (s *snapshot) loadHistory(ctx context.Context, parent, gitDir string) (*history, error) {
	h := &history{refs: refs{}, source: gitDir}
	if s.at(gitDir+"/reftable/tables.list").kind != "" {
		return nil, errReftable(gitDir)
	}
	if err := s.readRefs(h, gitDir); err != nil {
		return nil, fmt.Errorf("read the refs in %q: %w", gitDir, err)
	}
	tips := h.refs.hashes("")
	if h.head != "" {
		tips = append(tips, h.head)
	}
	slices.Sort(tips)
	tips = slices.Compact(tips)
	f := s.format
	if len(tips) > 0 {
		f = formatOf(tips[0])
	}
	var err error
	if h.repo, err = newRepo(parent, f); err != nil || !h.valid {
		return h, err
	}
	if len(tips) == 0 && s.formatAt(gitDir) != f {
		// What is staged there is of no use under another hash function.
		return h, nil
	}
	err = s.loadObjects(ctx, h, tips)
	return h, explain(err, fmt.Sprintf("the repository %q in the sandbox is damaged or incomplete", export.Join(s.root, gitDir)),
		`Run "git fsck" there. A partial clone, or one with alternates, must first get all its objects. An export to a destination copies the directory as it is.`)
}

func errReftable(gitDir string) error {
	return fmt.Errorf(`%q keeps its refs in the reftable format: run "git refs migrate --ref-format=files" in the sandbox`, gitDir)
}

var sha256Extension = regexp.MustCompile(`(?i)^\s*objectformat\s*=\s*sha256`)

// formatAt gives the hash function that git init chose for a git directory.
func (s *snapshot) formatAt(gitDir string) format {
	f := sha1Format
	_ = s.lines(s.at(gitDir+"/config"), func(line string) error {
		if sha256Extension.MatchString(line) {
			f = sha256Format
		}
		return nil
	})
	return f
}

func (s *snapshot) readRefs(h *history, gitDir string) error {
	head, err := s.line(s.at(gitDir + "/HEAD"))
	if h.valid = isHash(head) || strings.HasPrefix(head, "ref: refs/"); !h.valid {
		return err
	}
	if err := s.lines(s.at(gitDir+"/packed-refs"), h.refs.addPacked); err != nil {
		return err
	}
	symbolic := map[string]string{}
	for _, n := range s.below(gitDir + "/refs") {
		value, err := s.line(n)
		if err != nil {
			return err
		}
		name := paths.RelativeTo(n.path, gitDir)
		switch {
		case n.kind == export.TypeDir || gitref.RefFault(name) != "":
		case strings.HasPrefix(value, "ref: "):
			symbolic[name] = value
		case !isHash(value) && strings.HasPrefix(name, headsPrefix):
			// Skipping it would drop the branch's commits in silence.
			return fmt.Errorf("%q names no commit: fix or delete it in the sandbox", name)
		default:
			h.refs.add(name, value)
		}
	}
	for range maxSymrefs {
		if name, ok := strings.CutPrefix(head, "ref: "); ok {
			if head, ok = symbolic[name]; !ok {
				head = h.refs[name]
			}
		}
	}
	if isHash(head) {
		h.head = head
	}
	for _, file := range setAsideFiles {
		if hash, err := s.line(s.at(gitDir + "/" + file)); err != nil {
			return err
		} else if isHash(hash) && !slices.Contains(h.refs.hashes(headsPrefix), hash) {
			h.refs[setAsidePrefix+file] = hash
		}
	}
	if h.refs[stashRef] == "" {
		return nil
	}
	err = s.lines(s.at(gitDir+"/logs/"+stashRef), func(string) error { h.stashes++; return nil })
	h.stashes = max(h.stashes, 1)
	return err
}
