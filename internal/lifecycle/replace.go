package lifecycle

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/engine"
	"terraform-provider-sandbox/internal/git"
	"terraform-provider-sandbox/internal/record"
)

// fixed gives, for each attribute that a sandbox keeps for life, a form in which
// two spellings of one value are equal.
var fixed = map[string]func(record.Spec) []string{
	"name": func(s record.Spec) []string { return []string{s.Name} },
	"image": func(s record.Spec) []string {
		normal, _ := engine.NormalImage(s.Image)
		return []string{normal}
	},
	"source": func(s record.Spec) []string {
		if s.Source == nil {
			return nil
		}
		return append([]string{filepath.Clean(s.Source.Directory), git.Identity(s.Source.Repository), s.Source.Ref}, setOf(s.Source.Exclude, path.Clean)...)
	},
	"triggers":     func(s record.Spec) []string { return pairs(s.Triggers) },
	"setup":        func(s record.Spec) []string { return s.Setup },
	"service":      func(s record.Spec) []string { return s.Service },
	"workspace_id": func(s record.Spec) []string { return []string{s.WorkspaceID} },
	"env":          func(s record.Spec) []string { return pairs(s.Env) },
	"labels":       func(s record.Spec) []string { return pairs(s.Labels) },
	"user":         func(s record.Spec) []string { return []string{s.User} },
	"workdir":      func(s record.Spec) []string { return []string{path.Clean(s.Workdir)} },
	"mounts": func(s record.Spec) []string {
		return setOf(s.Mounts, func(m record.Mount) string {
			return fmt.Sprintf("%q %q %t", filepath.Clean(m.Source), path.Clean(m.Target), m.ReadOnly)
		})
	},
	"network": func(s record.Spec) []string { return []string{s.Network} },
	"ports": func(s record.Spec) []string {
		return setOf(s.Ports, func(p record.Port) string {
			ip, _ := netip.ParseAddr(p.IP)
			return fmt.Sprintf("%d %d %s %s", p.Internal, p.External, ip, p.Protocol)
		})
	},
	"no_new_privileges": func(s record.Spec) []string { return []string{fmt.Sprint(s.NoNewPrivileges)} },
	"cap_drop":          func(s record.Spec) []string { return setOf(s.CapDrop, normalCapability) },
	"runtime":           func(s record.Spec) []string { return []string{s.Runtime} },
}

// FixedAttributes lists the attributes whose change replaces a sandbox.
func FixedAttributes() []string { return slices.Sorted(maps.Keys(fixed)) }

// Replacements lists the attributes in which next differs from a sandbox's spec in a way that only a new sandbox can have.
func Replacements(prior, next record.Spec) []string {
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

func setOf[T string | record.Mount | record.Port](items []T, normal func(T) string) []string {
	var set []string
	for _, item := range items {
		set = append(set, normal(item))
	}
	slices.Sort(set)
	return slices.Compact(set)
}

// pairs gives NAME=value in order of name.
func pairs(values map[string]string) []string {
	var list []string
	for _, name := range slices.SortedFunc(maps.Keys(values), cmp.Compare) {
		list = append(list, name+"="+values[name])
	}
	return list
}

func normalCapability(name string) string {
	return strings.TrimPrefix(strings.ToUpper(name), "CAP_")
}
