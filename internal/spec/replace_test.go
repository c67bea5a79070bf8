package spec

import (
	"maps"
	"slices"
	"testing"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

func fullSpec() Sandbox {
	return Sandbox{
		Name: "lab", Image: "busybox", Workdir: "/work", Network: "bridge", CPUs: 1, Memory: "1g", NoNewPrivileges: true,
		Source:  &Source{Directory: "src", Exclude: []string{"a", "b"}},
		Setup:   []string{"one", "two"},
		Mounts:  []Mount{{Source: "/a", Target: "/a", ReadOnly: true}, {Source: "/b", Target: "/b"}},
		Ports:   []Port{{Internal: 80, IP: "::1", Protocol: "tcp"}, {Internal: 53, IP: "127.0.0.1", Protocol: "udp"}},
		CapDrop: []string{"NET_RAW", "MKNOD"},
	}
}

func replacementsAfter(edit func(*Sandbox)) []string {
	next := fullSpec()
	edit(&next)
	return Replacements(fullSpec(), next)
}

func TestEachFixedAttributeReplacesAlone(t *testing.T) {
	edits := map[string]func(*Sandbox){
		"name":              func(s *Sandbox) { s.Name = "Lab" },
		"image":             func(s *Sandbox) { s.Image = "busybox:1" },
		"source":            func(s *Sandbox) { s.Source.Exclude = nil },
		"triggers":          func(s *Sandbox) { s.Triggers = map[string]string{"a": ""} },
		"setup":             func(s *Sandbox) { slices.Reverse(s.Setup) },
		"setup_user":        func(s *Sandbox) { s.SetupUser = "root" },
		"template_id":       func(s *Sandbox) { s.TemplateID = "tpl-1" },
		"service":           func(s *Sandbox) { s.Service = []string{"httpd"} },
		"workspace_id":      func(s *Sandbox) { s.WorkspaceID = "wsp-1" },
		"env":               func(s *Sandbox) { s.Env = map[string]string{"A": ""} },
		"labels":            func(s *Sandbox) { s.Labels = map[string]string{"a": "1"} },
		"user":              func(s *Sandbox) { s.User = "1000" },
		"workdir":           func(s *Sandbox) { s.Workdir = "/other" },
		"mounts":            func(s *Sandbox) { s.Mounts[0].ReadOnly = false },
		"network":           func(s *Sandbox) { s.Network = "none" },
		"aliases":           func(s *Sandbox) { s.Aliases = []string{"db"} },
		"egress":            func(s *Sandbox) { s.Egress = &Egress{} },
		"run_entrypoint":    func(s *Sandbox) { s.RunEntrypoint = true },
		"ports":             func(s *Sandbox) { s.Ports[0].External = 8080 },
		"no_new_privileges": func(s *Sandbox) { s.NoNewPrivileges = false },
		"cap_drop":          func(s *Sandbox) { s.CapDrop = []string{"ALL"} },
		"disk_size":         func(s *Sandbox) { s.DiskSize = "1g" },
		"kubernetes":        func(s *Sandbox) { s.Kubernetes = &Kubernetes{StorageClass: "fast"} },
		"runtime":           func(s *Sandbox) { s.Runtime = "runsc" },
	}
	wantEqual(t, "the fixed attributes", FixedAttributes(), slices.Sorted(maps.Keys(edits)))
	for name, edit := range edits {
		wantEqual(t, name, replacementsAfter(edit), []string{name})
	}
}

func TestRemovingALimitReplaces(t *testing.T) {
	wantEqual(t, "replacements", replacementsAfter(func(s *Sandbox) { s.CPUs, s.Memory = 0, "" }), []string{"cpus", "memory"})
}

func TestRespellingsAndSettingsReplaceNothing(t *testing.T) {
	for name, edit := range map[string]func(*Sandbox){
		"the image in full": func(s *Sandbox) { s.Image = "docker.io/library/busybox:latest" },
		"slashes and dots": func(s *Sandbox) {
			s.Workdir, s.Source.Directory, s.Mounts[0].Source, s.Mounts[0].Target = "/work/", "./src/", "/a/", "//a"
		},
		"another order": func(s *Sandbox) {
			slices.Reverse(s.Mounts)
			slices.Reverse(s.Ports)
			slices.Reverse(s.Source.Exclude)
		},
		"an address in full": func(s *Sandbox) { s.Ports[0].IP = "0:0:0:0:0:0:0:1" },
		"capabilities":       func(s *Sandbox) { s.CapDrop = []string{"mknod", "CAP_NET_RAW", "net_raw"} },
		"empty for null":     func(s *Sandbox) { s.Env, s.Labels = map[string]string{}, map[string]string{} },
		"other limits":       func(s *Sandbox) { s.CPUs, s.Memory, s.PIDsLimit = 2, "512m", 64 },
		"settings": func(s *Sandbox) {
			s.Pull, s.Mode, s.WarmWindow, s.IdleTimeout, s.OnStop = PullAlways, wire.ModeStopped, "1s", "1s", OnStopReclaim
			s.PresenceAware, s.Disposable, s.RequiredExports, s.Agent = true, true, []string{"/a"}, []string{"vi"}
			s.Files = map[string]File{"/a": {}}
		},
	} {
		wantEqual(t, name, replacementsAfter(edit), nil)
	}
}

func TestANewTokenForARepositoryReplacesNothing(t *testing.T) {
	from := func(repository string) Sandbox {
		return Sandbox{Source: &Source{Repository: repository}}
	}
	prior := from("https://ci:old@example.com/app.git")
	wantEqual(t, "a new token", Replacements(prior, from("https://ci:new@example.com/app.git")), nil)
	wantEqual(t, "another repository", Replacements(prior, from("https://ci:old@example.com/lib.git")), []string{"source"})
}

func TestOnlyFilesWhoseValueChangedAreWrittenAgain(t *testing.T) {
	file := File{Content: "x", Mode: "0644"}
	prior := map[string]File{"/same": file, "/respelled": file, "/edited": file, "/chmod": file, "/removed": file}
	want := map[string]File{"/edited": {Content: "y", Mode: "0644"}, "/chmod": {Content: "x", Mode: "0755"}, "/new": {Mode: "0000"}}
	next := map[string]File{"/same": file, "//respelled": {Content: "x", Mode: "644"}}
	maps.Copy(next, want)
	wantEqual(t, "changed", ChangedFiles(prior, next), want)
}
