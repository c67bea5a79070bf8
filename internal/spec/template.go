package spec

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/supervisor/wire"
)

// Template is a template's configuration. Like Sandbox, it keeps the user's spelling.
type Template struct {
	Name   string `json:"name,omitempty"`
	Retain bool   `json:"retain,omitempty"`

	// One of these three is what it starts from.
	Image      string `json:"image,omitempty"`
	TemplateID string `json:"template_id,omitempty"`
	SandboxID  string `json:"sandbox_id,omitempty"`

	Pull      Pull              `json:"pull"`
	Source    *Source           `json:"source,omitempty"`
	Files     map[string]File   `json:"files,omitzero"`
	Setup     []string          `json:"setup,omitzero"`
	SetupUser string            `json:"setup_user,omitempty"`
	Env       map[string]string `json:"env,omitzero"`
	User      string            `json:"user,omitempty"`
	// Workdir is empty for that of what it starts from.
	Workdir string `json:"workdir,omitempty"`
	// Network and Egress hold during the build alone.
	Network         string            `json:"network"`
	Egress          *Egress           `json:"egress,omitempty"`
	Triggers        map[string]string `json:"triggers,omitzero"`
	DiskSize        Size              `json:"disk_size,omitempty"`
	RebuildOnChange bool              `json:"rebuild_on_change,omitempty"`
}

// DefaultWorkdir is the working directory when nothing else names one.
const DefaultWorkdir = "/workspace"

// Builder gives the sandbox in which a template is built.
func (t Template) Builder() Sandbox {
	return Sandbox{
		Image: t.Image, TemplateID: t.TemplateID, Pull: t.Pull, Source: t.Source, Files: t.Files, Setup: t.Setup,
		SetupUser: t.SetupUser, Env: t.Env, User: t.User, Workdir: t.Workdir, Network: t.Network, Egress: t.Egress, Triggers: t.Triggers,
		DiskSize: t.DiskSize, Mode: wire.ModeAuto, OnStop: OnStopKeep, PIDsLimit: Default().PIDsLimit, NoNewPrivileges: true,
	}
}

// templateInputs gives, for each attribute whose change builds a new template, a form in which two spellings are equal.
func templateInputs(t Template) map[string][]string {
	inputs := map[string][]string{"sandbox_id": {t.SandboxID}, "pull": {string(t.Pull)}, "files": nil}
	for _, name := range []string{"image", "template_id", "source", "setup", "setup_user", "env", "user", "workdir", "network", "triggers"} {
		inputs[name] = fixed[name](t.Builder())
	}
	for name, file := range t.Files {
		mode, _ := ParseFileMode(file.Mode)
		inputs["files"] = append(inputs["files"], fmt.Sprintf("%q %o %q", path.Clean(name), mode, file.Content))
	}
	slices.Sort(inputs["files"])
	if inputs["egress"] = nil; t.Egress != nil {
		p := t.Egress.Policy()
		inputs["egress"] = []string{fmt.Sprint(setOf(p.Allow, strings.Clone), setOf(p.Deny, strings.Clone), p.Report)}
	}
	return inputs
}

// TemplateInputs lists the attributes whose change builds a new template.
func TemplateInputs() []string { return slices.Sorted(maps.Keys(templateInputs(Template{}))) }

// Rebuilds lists the inputs in which two configurations differ.
func Rebuilds(prior, next Template) []string {
	before, after := templateInputs(prior), templateInputs(next)
	return slices.DeleteFunc(TemplateInputs(), func(name string) bool { return slices.Equal(before[name], after[name]) })
}

// Key is equal for two configurations that build the same template. A source directory or archive counts by the
// digest of what it holds, and not by where it is. Records hold the key, so its form is fixed.
func (t Template) Key(sourceDigest string) string {
	if t.Source != nil && t.Source.Repository == "" {
		t.Source = &Source{Directory: sourceDigest}
	}
	inputs := templateInputs(t)
	if t.Egress == nil {
		delete(inputs, "egress")
	}
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", inputs)))
}

var templateID = regexp.MustCompile(`^tpl-[0-9a-f]{16}$`)

// ValidateTemplateID checks the form of a template's ID.
func ValidateTemplateID(s string) error {
	if !templateID.MatchString(s) {
		return fmt.Errorf("%q is not a template's ID, which looks like tpl-7f3a9c21d04e58b6. Use the template's id attribute, not its name", s)
	}
	return nil
}

// ChangesTheDisk reports whether a build has more to do than to copy what it starts from.
func (t Template) ChangesTheDisk() bool {
	return t.Source != nil || len(t.Files)+len(t.Setup) > 0 || t.User != "" || t.Workdir != ""
}
