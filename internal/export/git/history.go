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

var (
	looseObject = regexp.MustCompile(`^objects/[0-9a-f]{2}/([0-9a-f]{38}|[0-9a-f]{62})$`)
	sharedIndex = regexp.MustCompile(`^sharedindex\.[0-9a-f]+$`)
	packFile    = regexp.MustCompile(`^objects/pack/[^/.][^/]*\.pack$`)
)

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
	if err = s.copyObjects(ctx, h.repo, gitDir); err == nil {
		err = h.check(ctx, tips)
	}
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

func (s *snapshot) copyObjects(ctx context.Context, to repo, gitDir string) error {
	for _, n := range s.below(gitDir) {
		var err error
		switch name := paths.RelativeTo(n.path, gitDir); {
		case n.kind != export.TypeFile:
		case name == "shallow" || sharedIndex.MatchString(name) || looseObject.MatchString(name):
			err = to.write(name, s.open(n))
		case packFile.MatchString(name):
			// The sandbox's index could put any name on any object.
			err = to.reading(s.open(n)).run(ctx, "index-pack", "--stdin")
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// fsckLevels refuses trees that could harm whoever checks them out, and accepts
// the odd authors and dates in the early history of real projects.
var fsckLevels = []setting{
	{"fsck.hasDot", "error"}, {"fsck.hasDotdot", "error"}, {"fsck.hasDotgit", "error"},
	{"fsck.fullPathname", "error"}, {"fsck.emptyName", "error"},

	{"fsck.badDate", "ignore"}, {"fsck.badDateOverflow", "ignore"}, {"fsck.zeroPaddedDate", "ignore"},
	{"fsck.badTimezone", "ignore"}, {"fsck.badName", "ignore"}, {"fsck.badEmail", "ignore"},
	{"fsck.missingEmail", "ignore"}, {"fsck.missingNameBeforeEmail", "ignore"},
	{"fsck.missingSpaceBeforeDate", "ignore"}, {"fsck.missingSpaceBeforeEmail", "ignore"},
	{"fsck.zeroPaddedFilemode", "ignore"},
}

// check proves that every object matches its name, and that tips lack none.
// They get refs, which also tell a later fetch what it need not bring.
func (h *history) check(ctx context.Context, tips []string) error {
	var packed strings.Builder
	for _, hash := range tips {
		fmt.Fprintf(&packed, "%s refs/sandbox/tips/%s\n", hash, hash)
	}
	if err := h.write("packed-refs", strings.NewReader(packed.String())); err != nil {
		return err
	}
	if h.head != "" {
		// Under refs/heads, fsck insists on a commit.
		if err := h.write(ownHead, strings.NewReader(h.head+"\n")); err != nil {
			return err
		}
	}
	return h.with(fsckLevels...).run(ctx, "fsck", "--full", "--no-dangling", "--no-progress")
}
