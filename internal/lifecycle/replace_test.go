package lifecycle

import (
	"maps"
	"slices"
	"testing"

	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

func fullSpec() record.Spec {
	return record.Spec{
		Name: "lab", Image: "busybox", Workdir: "/work", Network: "bridge", CPUs: 1, Memory: "1g", NoNewPrivileges: true,
		Source:  &record.Source{Directory: "src", Exclude: []string{"a", "b"}},
		Setup:   []string{"one", "two"},
		Mounts:  []record.Mount{{Source: "/a", Target: "/a", ReadOnly: true}, {Source: "/b", Target: "/b"}},
		Ports:   []record.Port{{Internal: 80, IP: "::1", Protocol: "tcp"}, {Internal: 53, IP: "127.0.0.1", Protocol: "udp"}},
		CapDrop: []string{"NET_RAW", "MKNOD"},
	}
}

func replacementsAfter(edit func(*record.Spec)) []string {
	next := fullSpec()
	edit(&next)
	return Replacements(fullSpec(), next)
}

func TestEachFixedAttributeReplacesAlone(t *testing.T) {
	edits := map[string]func(*record.Spec){
		"name":              func(s *record.Spec) { s.Name = "Lab" },
		"image":             func(s *record.Spec) { s.Image = "busybox:1" },
		"source":            func(s *record.Spec) { s.Source.Exclude = nil },
		"triggers":          func(s *record.Spec) { s.Triggers = map[string]string{"a": ""} },
		"setup":             func(s *record.Spec) { slices.Reverse(s.Setup) },
		"service":           func(s *record.Spec) { s.Service = []string{"httpd"} },
		"workspace_id":      func(s *record.Spec) { s.WorkspaceID = "wsp-1" },
		"env":               func(s *record.Spec) { s.Env = map[string]string{"A": ""} },
		"labels":            func(s *record.Spec) { s.Labels = map[string]string{"a": "1"} },
		"user":              func(s *record.Spec) { s.User = "1000" },
		"workdir":           func(s *record.Spec) { s.Workdir = "/other" },
		"mounts":            func(s *record.Spec) { s.Mounts[0].ReadOnly = false },
		"network":           func(s *record.Spec) { s.Network = "none" },
		"ports":             func(s *record.Spec) { s.Ports[0].External = 8080 },
		"no_new_privileges": func(s *record.Spec) { s.NoNewPrivileges = false },
		"cap_drop":          func(s *record.Spec) { s.CapDrop = []string{"ALL"} },
		"runtime":           func(s *record.Spec) { s.Runtime = "runsc" },
	}
	wantEqual(t, "the fixed attributes", FixedAttributes(), slices.Sorted(maps.Keys(edits)))
	for name, edit := range edits {
		wantEqual(t, name, replacementsAfter(edit), []string{name})
	}
}

func TestRemovingALimitReplaces(t *testing.T) {
	wantEqual(t, "replacements", replacementsAfter(func(s *record.Spec) { s.CPUs, s.Memory = 0, "" }), []string{"cpus", "memory"})
}

func TestRespellingsAndSettingsReplaceNothing(t *testing.T) {
	for name, edit := range map[string]func(*record.Spec){
		"the image in full": func(s *record.Spec) { s.Image = "docker.io/library/busybox:latest" },
		"slashes and dots": func(s *record.Spec) {
			s.Workdir, s.Source.Directory, s.Mounts[0].Source, s.Mounts[0].Target = "/work/", "./src/", "/a/", "//a"
		},
		"another order": func(s *record.Spec) {
			slices.Reverse(s.Mounts)
			slices.Reverse(s.Ports)
			slices.Reverse(s.Source.Exclude)
		},
		"an address in full": func(s *record.Spec) { s.Ports[0].IP = "0:0:0:0:0:0:0:1" },
		"capabilities":       func(s *record.Spec) { s.CapDrop = []string{"mknod", "CAP_NET_RAW", "net_raw"} },
		"empty for null":     func(s *record.Spec) { s.Env, s.Labels = map[string]string{}, map[string]string{} },
		"other limits":       func(s *record.Spec) { s.CPUs, s.Memory, s.PIDsLimit = 2, "512m", 64 },
		"settings": func(s *record.Spec) {
			s.Pull, s.Mode, s.WarmWindow, s.IdleTimeout, s.OnStop = record.PullAlways, wire.ModeStopped, "1s", "1s", record.OnStopReclaim
			s.PresenceAware, s.Disposable, s.RequiredExports, s.Agent = true, true, []string{"/a"}, []string{"vi"}
			s.Files = map[string]record.File{"/a": {}}
		},
	} {
		wantEqual(t, name, replacementsAfter(edit), nil)
	}
}

func TestANewTokenForARepositoryReplacesNothing(t *testing.T) {
	from := func(repository string) record.Spec {
		return record.Spec{Source: &record.Source{Repository: repository}}
	}
	prior := from("https://ci:old@example.com/app.git")
	wantEqual(t, "a new token", Replacements(prior, from("https://ci:new@example.com/app.git")), nil)
	wantEqual(t, "another repository", Replacements(prior, from("https://ci:old@example.com/lib.git")), []string{"source"})
}

func TestOnlyFilesWhoseValueChangedAreWrittenAgain(t *testing.T) {
	file := record.File{Content: "x", Mode: "0644"}
	prior := map[string]record.File{"/same": file, "/respelled": file, "/edited": file, "/chmod": file, "/removed": file}
	want := map[string]record.File{"/edited": {Content: "y", Mode: "0644"}, "/chmod": {Content: "x", Mode: "0755"}, "/new": {Mode: "0000"}}
	next := map[string]record.File{"/same": file, "//respelled": {Content: "x", Mode: "644"}}
	maps.Copy(next, want)
	wantEqual(t, "changed", changedFiles(prior, next), want)
}
