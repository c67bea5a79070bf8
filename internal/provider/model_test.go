package provider

import (
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/guard"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
	"terraform-provider-sandbox/internal/workspace"
)

const testID = "sbx-7f3a9c21d04e58b6"

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func wantNoErrors(t *testing.T, diags diag.Diagnostics) {
	t.Helper()
	for _, d := range diags {
		t.Fatalf("%s: %s", d.Summary(), d.Detail())
	}
}

// throughState stores a model under a resource's schema and reads it back.
func throughState[M any](t *testing.T, r resource.Resource, model M) (back M) {
	t.Helper()
	var resp resource.SchemaResponse
	r.Schema(t.Context(), resource.SchemaRequest{}, &resp)
	state := tfsdk.State{Schema: resp.Schema}
	wantNoErrors(t, state.Set(t.Context(), model))
	wantNoErrors(t, state.Get(t.Context(), &back))
	return back
}

func observed(config spec.Sandbox) *sandbox.Sandbox {
	return &sandbox.Sandbox{Sandbox: &record.Sandbox{ID: testID, Spec: config}}
}

func fullSpec() spec.Sandbox {
	return spec.Sandbox{
		TemplateID: "tpl-1", SetupUser: "root",
		Name: "lab", Image: "busybox", Pull: spec.PullNever, Mode: wire.ModeKeepAlive, WarmWindow: "90s", PresenceAware: true, IdleTimeout: "1d",
		OnStop: spec.OnStopReclaim, Disposable: true, RequiredExports: []string{"/work/out/"},
		Source:       &spec.Source{Directory: "./src", Exclude: []string{"*.o"}, Repository: "../app.git", Ref: "main", Submodules: true, Archive: "a.tar"},
		ExpiresAfter: "2h", RunEntrypoint: true, ServiceRestart: wire.RestartAlways, Aliases: []string{"db"},
		Ready:    &spec.Ready{Port: 80, HTTPPath: "/", Command: []string{"true"}, Timeout: "5s"},
		Egress:   &spec.Egress{Allow: []string{"Example.com."}, Deny: []string{}, Mode: spec.EgressReport},
		Triggers: map[string]string{"a": "1", "b": "2"}, Setup: []string{"make"}, Service: []string{"httpd", "-f"}, Agent: []string{"ash"},
		Files: map[string]spec.File{"/a": {Content: "x", Mode: "600"}}, WorkspaceID: "wsp-1",
		Env: map[string]string{"EMPTY": ""}, Labels: map[string]string{"course": "101"}, User: "app", Workdir: "/work",
		Mounts: []spec.Mount{{Source: "data", Target: "/data", ReadOnly: true}}, Network: "bridge",
		Ports: []spec.Port{{Internal: 80, External: 8080, IP: "::1", Protocol: "tcp"}, {Internal: 53, IP: "127.0.0.1", Protocol: "udp"}},
		CPUs:  0.1, Memory: "512M", PIDsLimit: 64, NoNewPrivileges: true, CapDrop: []string{"all"}, Runtime: "runsc",
		DiskSize: "1Gi", Kubernetes: &spec.Kubernetes{StorageClass: "fast", Tolerations: []spec.Toleration{{Key: "gpu", Operator: "Exists"}}},
	}
}

func TestAnImportedSandboxHasTheSpecItWasMadeWith(t *testing.T) {
	for field, value := range reflect.ValueOf(fullSpec()).Fields() {
		if value.IsZero() {
			t.Errorf("fullSpec does not set %s", field.Name)
		}
	}
	for name, config := range map[string]spec.Sandbox{
		"every field": fullSpec(),
		"nulls, where they are the default": {
			Files: map[string]spec.File{}, RequiredExports: []string{}, Triggers: map[string]string{}, Setup: []string{},
			Mounts: []spec.Mount{}, Ports: []spec.Port{}, CapDrop: []string{},
		},
		"empty collections": {
			Files: map[string]spec.File{}, RequiredExports: []string{}, Triggers: map[string]string{}, Setup: []string{}, Env: map[string]string{},
			Labels: map[string]string{}, Mounts: []spec.Mount{}, Ports: []spec.Port{}, CapDrop: []string{}, Source: &spec.Source{Exclude: []string{}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantEqual(t, throughState(t, &sandboxResource{}, sandboxModelOf(observed(config))).spec(), config)
		})
	}
}

func TestAStoppedSandboxKeepsItsEndpoints(t *testing.T) {
	var m sandboxModel
	last := types.StringValue("127.0.0.1:49153")
	m.observe(observed(fullSpec()), types.MapValueMust(types.StringType, map[string]attr.Value{"53/udp": last}))
	wantEqual(t, m.Endpoints.Elements(), map[string]attr.Value{"53/udp": last, "80/tcp": types.StringValue("[::1]:8080")})
}

func TestAnImportedExportHasTheSpecItWasDeclaredWith(t *testing.T) {
	for name, config := range map[string]spec.Export{
		"to a directory": {
			Path: "/a/", Destination: "./out", Format: "tar.gz", When: spec.WhenAlways, Exclude: []string{"*.o"},
			SkipMissing: true, Protect: true, Overwrite: true, MaxSize: "1g", Triggers: map[string]string{"run": "1"},
		},
		"to a branch": {Path: "/a", Git: &spec.GitTarget{Repository: "../app.git", Branch: "task", Message: "Save"}, Exclude: []string{}, Triggers: map[string]string{}},
	} {
		t.Run(name, func(t *testing.T) {
			wantEqual(t, throughState(t, &exportResource{}, exportModelOf(testID, record.Declaration{Export: config})).spec(), config)
		})
	}
}

func TestAnApplyTakesAnExportOnlyWhenItsMomentSaysSo(t *testing.T) {
	statuses := []guard.ExportStatus{guard.Pending, guard.Current, guard.Stale, guard.Missing, guard.Damaged}
	got := map[spec.When][]guard.ExportStatus{}
	for _, when := range []spec.When{spec.WhenApply, spec.WhenAlways, spec.WhenDestroy} {
		for _, status := range statuses {
			if needsTaking(when, status) {
				got[when] = append(got[when], status)
			}
		}
	}
	wantEqual(t, got, map[spec.When][]guard.ExportStatus{"apply": {"pending", "stale", "missing", "damaged"}, "always": {"pending", "missing", "damaged"}})
}

func TestATimeboxReportsWhatIsLeft(t *testing.T) {
	s := observed(spec.Sandbox{})
	s.Timebox = &record.Timebox{ID: "tbx-1", Budget: "90s", Grace: "2s"}
	for used, left := range map[float64]float64{0: 90, 30.25: 59.75, 92: 0} {
		s.Billed = time.Duration(used * float64(time.Second))
		wantEqual(t, throughState(t, &timeboxResource{}, timeboxModelOf(s)), timeboxModel{
			SandboxID: testID, Budget: new(spec.Duration("90s")), Grace: "2s", ID: types.StringValue("tbx-1"),
			UsedSeconds: types.Float64Value(used), RemainingSeconds: types.Float64Value(left), Exhausted: types.BoolValue(left == 0),
			ExtendedSeconds: types.Float64Value(0),
		})
	}
}

func TestAWorkspaceExpiresOnlyWhileEmpty(t *testing.T) {
	used := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for occupant, expired := range map[string]bool{"": true, testID: false} {
		w := &workspace.Workspace{Workspace: &record.Workspace{ExpiresAfter: "30d", LastUsed: used}, Occupant: occupant, Now: used.AddDate(1, 0, 0)}
		m := throughState(t, &workspaceResource{}, workspaceModelOf(w))
		wantEqual(t, m.ExpiresAt.ValueString(), "2030-01-31T00:00:00Z")
		wantEqual(t, m.Expired.ValueBool(), expired)
	}
}

func fullExec() execModel {
	return execModel{
		invocation: invocation{SandboxID: testID, Script: new("make\ntest"), Env: stringMap{"A": new("1"), "B": new("2")}, User: new("app"), Workdir: new("/work"), Stdin: new("y")},
		Triggers:   stringMap{"run": new("1")},
	}
}

// Records hold keys. With another form, an upgrade would run finished commands again.
func TestACommandsKeyKeepsItsForm(t *testing.T) {
	wantEqual(t, fullExec().key(), "081979bc5efc79b59b11becfc3e5e27e92be97d9cc8f2a0b4d21e153fb3bc6e4")
}

func TestOnlyWhatACommandRunsChangesItsKey(t *testing.T) {
	reruns := map[string]func(*execModel){
		"command":  func(m *execModel) { m.Script, m.Command = nil, []string{"sh", "-c make\ntest"} },
		"script":   func(m *execModel) { m.Script = new("make") },
		"env":      func(m *execModel) { m.Env = stringMap{"A": new("1 B:2")} },
		"user":     func(m *execModel) { m.User = nil },
		"workdir":  func(m *execModel) { m.Workdir = nil },
		"stdin":    func(m *execModel) { m.Stdin = new("n") },
		"detach":   func(m *execModel) { m.Detach = true },
		"tty":      func(m *execModel) { m.TTY = new(true) },
		"triggers": func(m *execModel) { m.Triggers = nil },
	}
	wantEqual(t, len(runAttributes), len(reruns))
	for _, name := range runAttributes {
		m := fullExec()
		if reruns[name](&m); m.key() == fullExec().key() {
			t.Errorf("a change of %s does not run it again", name)
		}
	}
	for name, edit := range map[string]func(*execModel){
		"a secret":          func(m *execModel) { m.Secrets = stringMap{"TOKEN": new("hunter2")} },
		"Windows line ends": func(m *execModel) { m.Script = new("make\r\ntest") },
		"a script as argv":  func(m *execModel) { m.Script, m.Command = nil, []string{"sh", "-c", "make\ntest"} },
		"a null variable":   func(m *execModel) { m.Env["C"] = nil },
		"a trailing slash":  func(m *execModel) { m.Workdir = new("/work/") },
		"its settings": func(m *execModel) {
			m.Timeout, m.OnFailure, m.OnDestroy, m.LogFile = types.StringValue("1s"), "continue", onDestroyKill, new("log")
		},
	} {
		m := fullExec()
		if edit(&m); m.key() != fullExec().key() {
			t.Errorf("%s runs it again", name)
		}
	}
}

func TestAFinishedCommandComesBackFromTheState(t *testing.T) {
	m := fullExec()
	want := record.FinishedCommand{Key: m.key(), ID: "exec-1", Outcome: wire.Failed, ExitCode: 7, Stdout: "out", Stderr: "err", Truncated: true, Seconds: 1.234}
	m.setResult(want)
	wantEqual(t, throughState(t, &execResource{}, m).result(), want)
}

func TestARunningCommandHasNoExitCode(t *testing.T) {
	var m execModel
	if m.setResult(record.FinishedCommand{Outcome: wire.Running}); !m.ExitCode.IsNull() || !m.DurationSeconds.IsNull() {
		t.Errorf("got exit code %v after %v", m.ExitCode, m.DurationSeconds)
	}
}
