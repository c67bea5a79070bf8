package backendtest

import (
	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/spec"
)

func testNetworks(f *fixture) {
	ctx, name := f.Context(), spec.NewID("net")
	_, err := f.client.FindNetwork(ctx, name)
	f.is("finding a network before it is made", err, backend.ErrNotFound)
	f.ok(f.client.CreateNetwork(ctx, name))
	f.is("making it again", f.client.CreateNetwork(ctx, name), backend.ErrInUse)
	owner, err := f.newClient("another").FindNetwork(ctx, name)
	f.ok(err)
	equal(f, "its owner", owner, f.owner)

	b := f.newBox()
	b.doc.Spec.Network, b.doc.Network.Private = name, true
	member := b.create("")
	f.is("deleting it under a stopped instance", f.client.DeleteNetwork(ctx, name), backend.ErrInUse)
	f.ok(member.Remove(ctx))
	f.ok(f.client.DeleteNetwork(ctx, name))
	_, err = f.client.FindNetwork(ctx, name)
	f.is("finding it afterwards", err, backend.ErrNotFound)
}

func testGateway(f *fixture) {
	ctx, b := f.Context(), f.newBox()
	b.doc.Spec.Egress = &spec.Egress{}
	g := f.client.Gateway(b.record)
	read := func() string {
		content, err := g.Read(ctx, "file")
		f.ok(err)
		return string(content)
	}
	isUp := func() bool {
		up, err := g.IsUp(ctx)
		f.ok(err)
		return up
	}
	equal(f, "a file of no gateway", read(), "")
	f.ok(g.Remove(ctx))
	f.ok(g.Write(ctx, "file", []byte("the first")))
	f.ok(g.Write(ctx, "file", []byte("kept")))
	b.create("")
	b.save()
	for range 2 {
		equal(f, "whether it is up", isUp(), false)
		f.ok(g.Start(ctx))
		b.start()
		equal(f, "whether it is up", isUp(), true)
		b.run("sleep 1")
		b.stop()
		f.await("the gateway has ended with its sandbox", func() bool { return !isUp() })
	}
	f.ok(b.inspect().Remove(ctx))
	equal(f, "a file after the instance", read(), "kept")
	f.ok(g.Start(ctx))
	f.ok(g.Remove(ctx))
	equal(f, "a file after the removal", read(), "")
	equal(f, "whether it is up", isUp(), false)
}
