package docker

import (
	"cmp"
	"context"
	"io"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/docker/engine"
	"terraform-provider-sandbox/internal/supervisor/client"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// spawner is a client.Sandbox.
type spawner struct {
	*engine.Engine
	containerID string
}

func (s spawner) Spawn(ctx context.Context, user string, argv ...string) (client.Streams, error) {
	// The sandbox may have deleted its working directory.
	process, err := s.Engine.Spawn(ctx, s.containerID, engine.ProcessSpec{Argv: argv, User: user, Dir: "/"})
	if err != nil {
		return nil, err
	}
	return process, nil
}

func (i *instance) Attach(ctx context.Context, attach backend.Attach) (backend.Terminal, error) {
	argv := append([]string{wire.Binary, wire.RoleTerminal, attach.ID}, attach.Argv...)
	process, err := i.engine.Spawn(ctx, i.container.ID, engine.ProcessSpec{Argv: argv, Env: attach.Env, Dir: attach.Dir, User: attach.User, Terminal: true})
	if err != nil {
		return nil, err
	}
	return terminal{process}, nil
}

type terminal struct{ *engine.Process }

func (t terminal) Wait(ctx context.Context, screen io.Writer) (int, error) {
	defer context.AfterFunc(ctx, func() { _ = t.Close() })()
	if err := t.Copy(screen, nil); err != nil {
		return 0, cmp.Or(context.Cause(ctx), err)
	}
	return t.ExitCode(ctx)
}
