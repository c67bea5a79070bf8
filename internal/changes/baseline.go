package changes

import (
	"archive/tar"
	"cmp"
	"context"
	"io"
	"path"
	"path/filepath"
	"strings"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/disk"
	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/hoststate"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/source"
	"terraform-provider-sandbox/internal/spec"
)

// layer visits files by their absolute names in the sandbox. Of two with one name, the later counts.
type layer func(context.Context, source.Visit) error

// baseline is what a part of the sandbox is compared with.
type baseline struct {
	// since names it for the user.
	since  string
	layers []layer
	// counts is false of what could never be in it, such as an excluded file.
	counts func(name string) bool
}

// lastExportOver gives the latest export that has a path, or nil.
func lastExportOver(doc *record.Sandbox, name string) (last *record.Declaration) {
	for _, d := range doc.Exports {
		root := path.Clean(d.Path)
		holds := isTaken(d) && paths.IsUnder(name, root) && !export.Excluded(d.Exclude, paths.RelativeTo(name, root))
		if holds && (last == nil || d.Receipt.At.After(last.Receipt.At)) {
			last = &d
		}
	}
	return last
}

func isTaken(d record.Declaration) bool { return d.Receipt != nil && !d.Receipt.Skipped }

func (r *Result) baselineOf(ctx context.Context, root string) (baseline, error) {
	if last := lastExportOver(r.env.Sandbox.Sandbox, root); last != nil {
		return r.exported(ctx, *last)
	}
	return r.fresh(ctx, root)
}

func (r *Result) exported(ctx context.Context, decl record.Declaration) (b baseline, err error) {
	root := path.Clean(decl.Path)
	b.since = "export"
	if b.counts, err = r.heldBy(ctx, decl.Export); err != nil {
		return b, err
	}
	if decl.Git != nil {
		tree, done, err := r.env.Sources.Open(ctx, spec.Source{Repository: decl.Git.Repository, Ref: decl.Receipt.Push.Commit})
		return b, r.add(&b, tree, done, err, func(rel string) string { return path.Join(root, rel) })
	}
	last, err := r.env.Exporter.LastCopy(ctx, decl)
	if err != nil {
		return b, err
	}
	host := r.env.Sources
	host.Path = hoststate.Absolute
	tree, done, err := host.OpenCopy(ctx, last.Output, decl.Store, path.Base(filepath.ToSlash(last.Output)) != path.Base(root))
	return b, r.add(&b, tree, done, err, below(root))
}

// fresh is the disk as it began, before setup: the image, the source and the files.
func (r *Result) fresh(ctx context.Context, root string) (baseline, error) {
	s := r.env.Sandbox
	image, err := s.Instance.OpenImage(ctx, s.Sandbox)
	if err != nil {
		return baseline{}, err
	}
	r.cleanups = append(r.cleanups, func() { image.Close(ctx) })
	b := baseline{since: "image", layers: []layer{onDisk(image, root)}, counts: func(string) bool { return true }}
	if s.Forked {
		return b, nil
	}
	if workdir := path.Clean(s.Spec.Workdir); s.Spec.Source != nil && (paths.IsUnder(root, workdir) || paths.IsUnder(workdir, root)) {
		if err := r.addSource(ctx, &b, workdir); err != nil {
			return b, err
		}
	}
	b.layers = append(b.layers, func(_ context.Context, visit source.Visit) error {
		for name, file := range s.Spec.Files {
			mode, _ := spec.ParseFileMode(file.Mode)
			to, err := visit(&tar.Header{Typeflag: tar.TypeReg, Name: path.Clean(name), Mode: mode, Size: int64(len(file.Content))})
			if err == nil {
				_, err = io.WriteString(to, file.Content)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
	return b, nil
}

func (r *Result) addSource(ctx context.Context, b *baseline, workdir string) error {
	s := r.env.Sandbox
	config := *s.Spec.Source
	b.since = "source"
	if config.Repository != "" {
		held, err := r.heldBy(ctx, spec.Export{Path: workdir, Git: &spec.GitTarget{}})
		if err != nil {
			return err
		}
		b.counts = func(name string) bool { return !paths.IsUnder(name, workdir) || held(name) }
		config.Ref = cmp.Or(s.Disk.SourceCommit, config.Ref)
	} else if digest, _ := r.env.Sources.Digest(ctx, &config); digest != "" && digest != s.Disk.SourceDigest {
		problem.Warn(ctx, problem.New("Source has changed", "The source of sandbox %s has changed on this host since it was copied, and those changes are listed too.", s.Label()))
	}
	tree, done, err := r.env.Sources.Open(ctx, config)
	return r.add(b, tree, done, err, func(rel string) string { return path.Join(workdir, rel) })
}

// heldBy tells what an export would hold from what it leaves out, as it does git's ignored files and .git itself.
func (r *Result) heldBy(ctx context.Context, config spec.Export) (func(string) bool, error) {
	covers, err := r.env.Exporter.Covers(ctx, config)
	return func(name string) bool { return covers(paths.RelativeTo(name, path.Clean(config.Path))) == export.Held }, err
}

// add puts a tree that has just been opened on top of a baseline, with its names as place gives them.
func (r *Result) add(b *baseline, tree source.Tree, done func(), failure error, place func(string) string) error {
	if failure != nil {
		return problem.New("Nothing to compare with", "The %s of sandbox %s cannot be read: %w", b.since, r.env.Sandbox.Label(), failure)
	}
	r.cleanups = append(r.cleanups, done)
	b.layers = append(b.layers, func(ctx context.Context, visit source.Visit) error {
		_, err := tree.Walk(ctx, placed(visit, place))
		return err
	})
	return nil
}

// below places the names of an archive, whose first element stands for root.
func below(root string) func(string) string {
	return func(name string) string {
		_, rel, _ := strings.Cut(name, "/")
		return path.Join(root, rel)
	}
}

func placed(visit source.Visit, place func(string) string) source.Visit {
	return func(header *tar.Header) (io.Writer, error) {
		if header.Name = place(header.Name); header.Typeflag == tar.TypeLink {
			header.Linkname = place(header.Linkname)
		}
		return visit(header)
	}
}

// onDisk is a path of a disk, which has nothing if it is absent.
func onDisk(d backend.Disk, root string) layer {
	return func(ctx context.Context, visit source.Visit) error {
		at, err := disk.Find(ctx, d, root, true)
		if err != nil || !at.Exists {
			return err
		}
		_, err = export.Walk(ctx, d, export.Spec{Origin: export.Origin{Path: at.Path}}, func(item *export.Item) error {
			to, err := placed(visit, below(root))(export.TarHeader("top", item))
			if err != nil {
				return err
			}
			return item.CopyTo(to)
		})
		return err
	}
}
