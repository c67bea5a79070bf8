// Package hclconfig writes a sandbox as a Terraform configuration. A record's JSON names are those of the attributes.
package hclconfig

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
)

// Provider is the provider block.
type Provider struct {
	Host    string `json:"host,omitempty"`
	Context string `json:"context,omitempty"`
	Owner   string `json:"owner,omitempty"`
}

type timebox struct {
	Budget     spec.Duration `json:"budget,omitempty"`
	Deadline   string        `json:"deadline,omitempty"`
	Grace      spec.Duration `json:"grace"`
	WarnBefore spec.Duration `json:"warn_before,omitempty"`
}

type secret struct {
	Env     string   `json:"env"`
	Hosts   []string `json:"hosts"`
	Version int64    `json:"value_wo_version,omitempty"`
}

// attributes are values in JSON, by name.
type attributes map[string]json.RawMessage

// differing gives the attributes in which a value is not the default.
func differing[T spec.Sandbox | spec.Export | Provider | timebox | secret](value, fallback T) attributes {
	var both [2]attributes
	// These types have nothing that JSON cannot hold.
	encoded, _ := json.Marshal([]T{value, fallback})
	_ = json.Unmarshal(encoded, &both)
	maps.DeleteFunc(both[0], func(name string, v json.RawMessage) bool { return bytes.Equal(v, both[1][name]) })
	return both[0]
}

// Settings gives those of a sandbox that are not the default.
func Settings(config spec.Sandbox) map[string]json.RawMessage {
	if spec.IsSandboxID(config.Name) {
		config.Name = ""
	}
	if config.Source != nil {
		config.Source = new(*config.Source)
		config.Source.Store = spec.Store{}
	}
	fallback := spec.Default()
	fallback.RequiredExports, fallback.Setup, fallback.CapDrop = []string{}, []string{}, []string{}
	fallback.Mounts, fallback.Ports, fallback.Files, fallback.Triggers = []spec.Mount{}, []spec.Port{}, map[string]spec.File{}, map[string]string{}
	if config.TemplateID == "" {
		fallback.Workdir = spec.DefaultWorkdir
	}
	return differing(config, fallback)
}

func (all attributes) writeTo(body *hclwrite.Body) {
	for _, name := range slices.Sorted(maps.Keys(all)) {
		var value ctyjson.SimpleJSONValue
		if value.UnmarshalJSON(all[name]) == nil {
			body.SetAttributeValue(name, value.Value)
		}
	}
}

func reference(names ...string) hcl.Traversal {
	traversal := hcl.Traversal{hcl.TraverseRoot{Name: names[0]}}
	for _, name := range names[1:] {
		traversal = append(traversal, hcl.TraverseAttr{Name: name})
	}
	return traversal
}

type writer struct {
	*hclwrite.Body
	// sandbox is the name of its resource.
	sandbox string
	taken   map[string]bool
}

var notInName = regexp.MustCompile(`[^a-zA-Z0-9_]+`)

// add writes a resource with its import, and gives its name and body.
func (w *writer) add(kind, about, importID string, all attributes) (string, *hclwrite.Body) {
	name := strings.Trim(notInName.ReplaceAllString(about, "_"), "_")
	if name == "" || name[0] <= '9' {
		name = "_" + name
	}
	for stem, n := name, 2; w.taken[kind+"."+name]; n++ {
		name = fmt.Sprint(stem, "_", n)
	}
	w.taken[kind+"."+name] = true
	w.AppendNewline()
	imported := w.AppendNewBlock("import", nil).Body()
	imported.SetAttributeTraversal("to", reference(kind, name))
	imported.SetAttributeValue("id", cty.StringVal(importID))
	w.AppendNewline()
	body := w.AppendNewBlock("resource", []string{kind, name}).Body()
	if w.sandbox != "" {
		body.SetAttributeTraversal("sandbox_id", reference("sandbox", w.sandbox, "id"))
	}
	all.writeTo(body)
	return name, body
}

// Of gives a configuration that imports a sandbox with its timebox, exports and secrets.
func Of(s *sandbox.Sandbox, provider Provider) []byte {
	file := hclwrite.NewEmptyFile()
	w := &writer{Body: file.Body(), taken: map[string]bool{}}
	w.AppendNewBlock("terraform", nil).Body().AppendNewBlock("required_providers", nil).Body().
		SetAttributeValue("sandbox", cty.ObjectVal(map[string]cty.Value{"source": cty.StringVal("terraform.local/sandbox/sandbox")}))
	if provider != (Provider{}) {
		w.AppendNewline()
		differing(provider, Provider{}).writeTo(w.AppendNewBlock("provider", []string{"sandbox"}).Body())
	}
	w.sandbox, _ = w.add("sandbox", s.Spec.Name, s.ID, Settings(s.Spec))
	if t := s.ActiveTimebox(); t != nil {
		w.add("sandbox_timebox", s.Spec.Name, s.ID, differing(timebox{t.Budget, t.Deadline, t.Grace, t.WarnBefore}, timebox{Grace: spec.DefaultGrace}))
	}
	for _, d := range s.Exports {
		fallback := spec.DefaultExport()
		fallback.Store, fallback.SkipMissing, fallback.Exclude, fallback.Triggers = d.Store, d.SkipMissing, []string{}, map[string]string{}
		all := differing(d.Export, fallback)
		if d.SkipMissing {
			all["if_missing"] = json.RawMessage(`"skip"`)
		}
		w.add("sandbox_export", path.Base(d.Path), s.ID+":"+d.ID, all)
	}
	for _, x := range s.Network.Secrets {
		name, body := w.add("sandbox_secret", strings.ToLower(x.Env), s.ID+":"+x.ID, differing(secret{x.Env, x.Hosts, x.Version}, secret{}))
		body.SetAttributeTraversal("value_wo", reference("var", name))
		w.AppendNewline()
		attributes{"sensitive": json.RawMessage("true"), "ephemeral": json.RawMessage("true")}.writeTo(w.AppendNewBlock("variable", []string{name}).Body())
	}
	return hclwrite.Format(file.Bytes())
}
