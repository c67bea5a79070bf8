package backendtest

import (
	"archive/tar"
	"errors"
	"io/fs"
	"slices"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

func testArchives(f *fixture) {
	b := f.newBox()
	instance := b.create("")
	disk := instance.Disk()
	tree := []entry{
		directory("tree"),
		{Name: "tree/a", Content: "shared", Type: tar.TypeReg, Mode: 0o751, Owner: 1000},
		{Name: "tree/b", Content: "tree/a", Type: tar.TypeLink, Mode: 0o751, Owner: 1000},
		symlink("tree/dangling", "/nowhere"),
		{Name: "tree/dir", Type: tar.TypeDir, Mode: 0o1700, Owner: 7},
		file("tree/dir/empty", ""),
		symlink("tree/far", "near"),
		symlink("tree/near", "../tree/dir"),
	}
	f.ok(disk.Write(f.ctx, "/tmp", f.pack(tree...), false))
	equal(f, "the tree", f.unpack(disk, "/tmp/tree"), tree)
	equal(f, "a file through links", f.unpack(disk, "/tmp/tree/far/empty"), []entry{file("empty", "")})
	equal(f, "a last link", f.unpack(disk, "/tmp/tree/far"), []entry{symlink("far", "near")})

	info, err := disk.Stat(f.ctx, "/tmp/tree/a")
	f.ok(err)
	equal(f, "a file", info, backend.FileInfo{Size: 6, Mode: 0o751, ModTime: modTime})
	for name, target := range map[string]string{"/tmp/tree/far": "/tmp/tree/dir", "/tmp/tree/dangling": "/nowhere"} {
		info, err = disk.Stat(f.ctx, name)
		f.ok(err)
		equal(f, "the type of "+name, info.Mode.Type(), fs.ModeSymlink)
		equal(f, "where it leads", info.LinkTarget, target)
	}

	f.ok(disk.Write(f.ctx, "/tmp/tree", f.pack(entry{Name: "c", Content: "a", Type: tar.TypeLink, Mode: 0o751}), false))
	f.ok(disk.Write(f.ctx, "/tmp/tree", f.pack(file("a", "new"), directory("dir"), file("deep/er/file", "x")), false))
	equal(f, "a replaced file", f.read(disk, "/tmp/tree/a"), "new")
	equal(f, "a later hard link to the old one", f.read(disk, "/tmp/tree/c"), "shared")
	equal(f, "a directory written again keeps its files", f.exists(disk, "/tmp/tree/dir/empty"), true)
	equal(f, "a file whose parents were left out", f.read(disk, "/tmp/tree/deep/er/file"), "x")
	for _, usurper := range []entry{file("dir", "x"), directory("a")} {
		equal(f, "a change of type is refused", disk.Write(f.ctx, "/tmp/tree", f.pack(usurper), false) != nil, true)
		f.ok(disk.Write(f.ctx, "/tmp/tree", f.pack(usurper), true))
		equal(f, "after a change of type", f.unpack(disk, "/tmp/tree/"+usurper.Name), []entry{usurper})
	}

	for _, name := range []string{"/absent", "/absent/below", "/tmp/tree/dangling/below"} {
		equal(f, name+" exists", f.exists(disk, name), false)
		_, err = disk.Open(f.ctx, name)
		f.is("opening "+name, err, backend.ErrAbsent)
	}
	_, err = disk.Stat(f.ctx, "/tmp/tree/c/below")
	equal(f, "a path below a file fails", err != nil, true)

	image, err := instance.OpenImage(f.ctx, b.doc)
	f.ok(err)
	defer image.Close(f.ctx)
	equal(f, "the image has a shell, and not the tree", f.exists(image, "/bin/sh") && !f.exists(image, "/tmp/tree"), true)
	disk.Close(f.ctx)
	equal(f, "an instance's disk after Close", f.read(disk, "/tmp/tree/c"), "shared")
	equal(f, "it has been started", !b.inspect().State().StartedAt.IsZero(), false)
}

// testUnreadable checks that "could not look" is never "absent".
func testUnreadable(f *fixture) {
	b := f.newBox()
	dir, remove := f.harness.HostDir(f.T)
	b.doc.Spec.Mounts, b.doc.HostDirs = []spec.Mount{{Source: dir, Target: "/mounted"}}, map[string]string{dir: dir}
	instance := b.create("")
	disk := instance.Disk()
	equal(f, "the shell exists", f.exists(disk, "/bin/sh"), true)
	look := func(want error) {
		f.Helper()
		for _, name := range []string{"/bin/sh", "/absent"} {
			_, statErr := disk.Stat(f.ctx, name)
			_, openErr := disk.Open(f.ctx, name)
			for _, err := range []error{statErr, openErr} {
				f.is("looking at "+name, err, want)
				equal(f, "it is called absent", errors.Is(err, backend.ErrAbsent), false)
			}
		}
	}
	remove()
	look(backend.ErrUnreadable)
	f.harness.Remove(f.T, b.doc.ID, instance.State().ID)
	look(backend.ErrNotFound)
}

func testWorkspace(f *fixture) {
	workspace := f.newRecord(backend.KindWorkspace).Ref().ID
	hasParts := func(want ...string) {
		f.Helper()
		parts, err := f.client.ListParts(f.ctx, workspace)
		f.ok(err)
		equal(f, "parts", slices.Sorted(slices.Values(parts)), slices.Sorted(slices.Values(want)))
	}
	volume, err := f.client.CreateVolume(f.ctx, workspace, spec.Sandbox{})
	f.ok(err)
	first := f.newBox()
	first.doc.Disk.Workdir = volume
	first.create("")
	first.start()
	first.run("echo work > file; echo tool > /tmp/tool; echo secret > /tmp/secret; mkdir -p /tmp/real; ln -s real /tmp/link; echo key > /tmp/link/key")
	logged := first.detach("echo logged")
	first.awaitEnd(logged, wire.Succeeded)
	captured, err := f.client.Capture(f.ctx, first.stop(), backend.Capture{For: workspace, Doc: first.doc, LeaveOut: []string{"/tmp/secret", "/tmp/link/key"}})
	f.ok(err)
	snapshot := captured.Name
	hasParts(volume, snapshot)
	f.is("deleting a volume in use", f.client.DeletePart(f.ctx, volume), backend.ErrInUse)
	f.ok(first.inspect().Remove(f.ctx))

	view, err := f.client.OpenVolume(f.ctx, volume, "/shown/here")
	f.ok(err)
	equal(f, "the volume without an instance", f.read(view, "/shown/here/file"), "work\n")
	view.Close(f.ctx)

	second := f.newBox()
	disk := second.create(snapshot).Disk()
	equal(f, "a file from the snapshot", f.read(disk, "/tmp/tool"), "tool\n")
	for _, name := range []string{"/tmp/secret", "/tmp/real/key", "/work/file", wire.LogDir + "/" + logged} {
		equal(f, "the snapshot has "+name, f.exists(disk, name), false)
	}
	f.is("deleting a snapshot in use", f.client.DeletePart(f.ctx, snapshot), backend.ErrInUse)
	f.ok(second.inspect().Remove(f.ctx))
	second.doc.Disk.Workdir = volume
	second.create(snapshot)
	second.start()
	equal(f, "both parts together", second.run("cat file /tmp/tool"), "work\ntool\n")
	f.ok(second.stop().Remove(f.ctx))

	for _, part := range []string{volume, snapshot, volume, snapshot} {
		f.ok(f.client.DeletePart(f.ctx, part))
	}
	hasParts()
	_, err = f.client.OpenVolume(f.ctx, volume, "/work")
	f.is("opening a deleted volume", err, backend.ErrNotFound)
	f.ok(f.client.ConfirmSnapshotLost(f.ctx, f.info().Storage))
	_, hidden := errors.AsType[backend.HiddenError](f.client.ConfirmSnapshotLost(f.ctx, "elsewhere"))
	equal(f, "a snapshot in another storage may be hidden", hidden, true)
}

// testTemplate has a snapshot stand for an image, as templates and forks do.
func testTemplate(f *fixture) {
	volume, err := f.client.CreateVolume(f.ctx, f.newRecord(backend.KindWorkspace).Ref().ID, spec.Sandbox{})
	f.ok(err)
	first := f.newBox()
	first.doc.Disk.Workdir = volume
	first.create("")
	first.start()
	first.run("echo work > file; mkdir -p /tmp/old; echo old > /tmp/old/file")
	capture := func(from *box) backend.Snapshot {
		f.Helper()
		what := backend.Capture{For: f.newRecord(backend.KindTemplate).Ref().ID, Doc: from.doc, WithWorkdir: true}
		snapshot, err := f.client.Capture(f.ctx, from.stop(), what)
		f.ok(err)
		f.ok(from.inspect().Remove(f.ctx))
		return snapshot
	}
	from := func(snapshot backend.Snapshot) *box {
		f.Helper()
		b := f.newBox()
		b.doc.Base, err = f.client.ResolveImage(f.ctx, snapshot.Name, spec.PullNever)
		f.ok(err)
		b.create("")
		b.start()
		return b
	}
	parent := capture(first)
	equal(f, "it has a size", parent.Size > 0, true)
	f.ok(f.client.DeletePart(f.ctx, volume))

	second := from(parent)
	equal(f, "the volume's file, now on the disk", second.run("cat file; rm -rf /tmp/old; echo more >> file"), "work\n")
	child := capture(second)
	f.ok(f.client.DeletePart(f.ctx, parent.Name))
	_, err = f.client.ResolveImage(f.ctx, parent.Name, spec.PullNever)
	f.is("resolving a deleted snapshot", err, backend.ErrNotFound)

	third := from(child)
	equal(f, "a snapshot without the one that it came from", third.run("cat file"), "work\nmore\n")
	disk := third.stop().Disk()
	equal(f, "what was deleted is back", f.exists(disk, "/tmp/old"), false)
	f.ok(third.inspect().Remove(f.ctx))
	f.ok(f.client.DeletePart(f.ctx, child.Name))
}
