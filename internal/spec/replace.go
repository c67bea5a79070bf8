package spec

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/gitref"
)

// fixed gives, for each attribute that a sandbox keeps for life, a form in which
// two spellings of one value are equal.
var fixed = map[string]func(Sandbox) []string{
	"name": func(s Sandbox) []string { return []string{s.Name} },
	"image": func(s Sandbox) []string {
		normal, _ := NormalImage(s.Image)
		return []string{normal}
	},
	"source": func(s Sandbox) []string {
		if s.Source == nil {
			return nil
		}
		form := append([]string{filepath.Clean(s.Source.Directory), gitref.Identity(s.Source.Repository), s.Source.Ref}, setOf(s.Source.Exclude, path.Clean)...)
		// These come last and only if set, since templates' keys are made from this form.
		if s.Source.Archive != "" || s.Source.Submodules {
			form = append(form, fmt.Sprintf("\x00%s %t", filepath.Clean(s.Source.Archive), s.Source.Submodules))
		}
		return form
	},
	"triggers":     func(s Sandbox) []string { return Pairs(s.Triggers) },
	"setup":        func(s Sandbox) []string { return s.Setup },
	"setup_user":   func(s Sandbox) []string { return []string{s.SetupUser} },
	"template_id":  func(s Sandbox) []string { return []string{s.TemplateID} },
	"service":      func(s Sandbox) []string { return s.Service },
	"workspace_id": func(s Sandbox) []string { return []string{s.WorkspaceID} },
	"env":          func(s Sandbox) []string { return Pairs(s.Env) },
	"labels":       func(s Sandbox) []string { return Pairs(s.Labels) },
	"user":         func(s Sandbox) []string { return []string{s.User} },
	"workdir":      func(s Sandbox) []string { return []string{path.Clean(s.Workdir)} },
	"mounts": func(s Sandbox) []string {
		return setOf(s.Mounts, func(m Mount) string {
			return fmt.Sprintf("%q %q %t", filepath.Clean(m.Source), path.Clean(m.Target), m.ReadOnly)
		})
	},
	"network": func(s Sandbox) []string { return []string{s.Network} },
	"aliases": func(s Sandbox) []string { return setOf(s.Aliases, strings.ToLower) },
	// Its contents change in place.
	"egress":         func(s Sandbox) []string { return []string{fmt.Sprint(s.Egress != nil)} },
	"run_entrypoint": func(s Sandbox) []string { return []string{fmt.Sprint(s.RunEntrypoint)} },
	"ports": func(s Sandbox) []string {
		return setOf(s.Ports, func(p Port) string {
			ip, _ := netip.ParseAddr(p.IP)
			return fmt.Sprintf("%d %d %s %s", p.Internal, p.External, ip, p.Protocol)
		})
	},
	"no_new_privileges": func(s Sandbox) []string { return []string{fmt.Sprint(s.NoNewPrivileges)} },
	"cap_drop":          func(s Sandbox) []string { return setOf(s.CapDrop, NormalCapability) },
	"disk_size":         func(s Sandbox) []string { return []string{fmt.Sprint(cmp.Or(s.DiskSize, DefaultDiskSize).Bytes())} },
	"kubernetes":        func(s Sandbox) []string { return []string{fmt.Sprintf("%q", s.Kubernetes.Over(Kubernetes{}))} },
	"runtime":           func(s Sandbox) []string { return []string{s.Runtime} },
}

// FixedAttributes lists the attributes whose change replaces a sandbox.
func FixedAttributes() []string { return slices.Sorted(maps.Keys(fixed)) }

// Replacements lists the attributes in which next differs from a sandbox's spec in a way that only a new sandbox can have.
func Replacements(prior, next Sandbox) []string {
	changed := slices.DeleteFunc(FixedAttributes(), func(name string) bool {
		return slices.Equal(fixed[name](prior), fixed[name](next))
	})
	// The engine can change these limits, but not take them away.
	if prior.CPUs != 0 && next.CPUs == 0 {
		changed = append(changed, "cpus")
	}
	if prior.Memory != "" && next.Memory == "" {
		changed = append(changed, "memory")
	}
	return changed
}

func setOf[T string | Mount | Port](items []T, normal func(T) string) []string {
	var set []string
	for _, item := range items {
		set = append(set, normal(item))
	}
	slices.Sort(set)
	return slices.Compact(set)
}

// Pairs gives NAME=value in order of name.
func Pairs(values map[string]string) []string {
	var list []string
	for _, name := range slices.SortedFunc(maps.Keys(values), cmp.Compare) {
		list = append(list, name+"="+values[name])
	}
	return list
}

// NormalCapability gives one spelling for all those of a capability.
func NormalCapability(name string) string {
	return strings.TrimPrefix(strings.ToUpper(name), "CAP_")
}

// ChangedFiles leaves out a file that is only spelled differently, since the sandbox may have edited it.
// One that is no longer written only once is brought up to date.
func ChangedFiles(prior, next map[string]File) map[string]File {
	known := map[string]File{}
	for name, file := range prior {
		known[path.Clean(name)] = file
	}
	changed := map[string]File{}
	for name, file := range next {
		if file.Once {
			continue
		}
		old, existed := known[path.Clean(name)]
		oldMode, _ := ParseFileMode(old.Mode)
		if mode, _ := ParseFileMode(file.Mode); !existed || old.Once || old.Content != file.Content || oldMode != mode {
			changed[name] = file
		}
	}
	return changed
}

// SameLimits reports whether two configurations allow the same CPU, memory and processes.
func SameLimits(a, b Sandbox) bool {
	return a.CPUs == b.CPUs && a.Memory.Bytes() == b.Memory.Bytes() && a.PIDsLimit == b.PIDsLimit
}
