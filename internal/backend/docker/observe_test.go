package docker

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"terraform-provider-sandbox/internal/backend"
	"terraform-provider-sandbox/internal/backend/docker/engine"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

func TestSessionsOf(t *testing.T) {
	ours := func(role, id string) engine.Exec {
		return engine.Exec{Argv: []string{wire.Binary, role, id}, Terminal: role == wire.RoleTerminal}
	}
	shell := engine.Exec{Argv: []string{"sh"}, Terminal: true}
	for _, test := range []struct {
		name  string
		execs []engine.Exec
		idle  int
		want  []backend.Session
	}{
		{"helpers are not work", []engine.Exec{ours(wire.RoleHold, ""), ours(wire.RoleScan, "/"), ours(wire.RoleEnd, "a")}, 0, nil},
		{
			"commands and terminals go by their IDs", []engine.Exec{ours(wire.RoleRun, "a"), ours(wire.RoleDetached, "b"), ours(wire.RoleTerminal, "c")}, 0,
			[]backend.Session{{ID: "a"}, {ID: "b", Detached: true}, {ID: "c", Terminal: true}},
		},
		{"a plain exec goes by its program and not its arguments", []engine.Exec{{Argv: []string{"login", "hold", "hunter2"}}}, 0, []backend.Session{{Program: "login"}}},
		{"an idle terminal does not hide a busy one", []engine.Exec{shell, shell}, 1, []backend.Session{{Program: "sh", Terminal: true}}},
		{"idle terminals never hide a command", []engine.Exec{ours(wire.RoleRun, "a"), shell}, 2, []backend.Session{{ID: "a"}}},
	} {
		if diff := cmp.Diff(test.want, sessionsOf(test.execs, test.idle)); diff != "" {
			t.Errorf("%s: %s", test.name, diff)
		}
	}
}
