package git

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"unicode/utf8"

	"terraform-provider-sandbox/internal/export"
)

// The list of ignored paths goes in the record, so it has only a few, and only those that are slow to read.
const (
	mostIgnored    = 64
	maxIgnoredName = 256
	leastWeight    = 64
	bytesPerWeight = 16 << 10
)

var errNeeded = errors.New("a path that was left unread is no longer ignored")

// findIgnored checks that nothing unread could be in the tree, and gives the paths to leave unread the next time.
// Git never looks into an ignored directory that has no tracked file, whatever rules are in there.
func (b *builder) findIgnored(ctx context.Context) ([]string, error) {
	weights, tracked := b.weights(), map[string]bool{}
	for _, rel := range slices.AppendSeq(slices.Collect(maps.Keys(b.staged)), maps.Keys(b.committed)) {
		for ; rel != "" && !tracked[rel]; rel = export.Parent(rel) {
			tracked[rel] = true
		}
	}
	var queries []string
	spare := map[string]bool{}
	for rel, weight := range weights {
		_, _, reserved := cutAtGit(rel)
		switch {
		case weight < leastWeight || reserved || isRules(rel) || len(rel) > maxIgnoredName || !utf8.ValidString(rel):
		case !b.wanted(rel):
			spare[rel] = true
		case tracked[rel] || b.inSubmodule(rel):
		case b.at(rel).kind != export.TypeDir || b.work.mkdir(rel) == nil:
			queries = append(queries, rel)
		}
	}
	ignored, err := b.work.ignored(ctx, queries)
	if err != nil {
		return nil, err
	}
	maps.Copy(spare, ignored)
	for rel := range b.unread {
		if b.at(rel).kind != "" && !spare[rel] {
			return nil, errNeeded
		}
	}
	found := slices.DeleteFunc(slices.Sorted(maps.Keys(spare)), func(rel string) bool { return underAny(spare, export.Parent(rel)) })
	slices.SortStableFunc(found, func(a, b string) int { return cmp.Compare(weights[b], weights[a]) })
	return slices.Sorted(slices.Values(found[:min(len(found), mostIgnored)])), nil
}

// weights says how much there is to read at each path. What is unread has earned its place before, and keeps it.
func (s *snapshot) weights() map[string]int64 {
	weights := map[string]int64{}
	for _, n := range slices.Concat(s.nodes, s.excluded) {
		weight := 1 + n.size/bytesPerWeight
		if s.unread[n.path] {
			weight = export.MaxEntries
		}
		for rel := n.path; rel != ""; rel = export.Parent(rel) {
			weights[rel] += weight
		}
	}
	return weights
}
