//go:build unix

package enginetest

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Lab is one user's Terraform directory, with an owner and a state directory of its own.
// Its configurations can use local.image, and local.name, which is unique.
type Lab struct {
	T     T
	Dir   string
	Name  string
	Owner string
	// Home holds the lab's state directory and journals.
	Home string
	// Namespace is set if the lab's host is a cluster.
	Namespace string
	// Env is added to the environment of every program that the lab runs.
	Env []string
}

// NewLab makes a lab, and removes all that has its owner when the test ends.
func NewLab(t T) *Lab {
	t.Helper()
	l := &Lab{T: t, Dir: t.TempDir(), Home: t.TempDir(), Name: Unique("lab"), Owner: Unique("test")}
	l.Env = []string{"SANDBOX_OWNER=" + l.Owner, "XDG_STATE_HOME=" + l.Home, "SANDBOX_JOURNAL_DIR=" + l.JournalDir()}
	t.Cleanup(l.Purge)
	return l
}

// With gives the same lab with more variables in its environment.
func (l *Lab) With(env ...string) *Lab {
	other := *l
	other.Env = slices.Concat(l.Env, env)
	return &other
}

// Checkout gives another directory of the same user.
func (l *Lab) Checkout() *Lab {
	other := l.With()
	other.Dir = l.T.TempDir()
	return other
}

// JournalDir is where the journals of the lab's removed sandboxes are.
func (l *Lab) JournalDir() string { return filepath.Join(l.Home, "journal") }

// Path gives the absolute form of a path in the lab's directory.
func (l *Lab) Path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(l.Dir, name)
}

// WriteFile writes a file, making its directory.
func (l *Lab) WriteFile(name, content string) {
	l.T.Helper()
	l.Must(os.MkdirAll(filepath.Dir(l.Path(name)), 0o755))
	l.Must(os.WriteFile(l.Path(name), []byte(content), 0o644))
}

// ReadFile reads a file that must exist.
func (l *Lab) ReadFile(name string) string {
	l.T.Helper()
	data, err := os.ReadFile(l.Path(name))
	l.Must(err)
	return string(data)
}

// Exists reports whether there is anything at a path.
func (l *Lab) Exists(name string) bool {
	_, err := os.Lstat(l.Path(name))
	return err == nil
}

// Must ends the test on an error.
func (l *Lab) Must(err error) {
	l.T.Helper()
	if err != nil {
		l.T.Fatalf("%v", err)
	}
}

const requirements = `
terraform {
  required_providers {
    sandbox = { source = "terraform.local/sandbox/sandbox" }
  }
}
`

// Config replaces the configuration, and initialises the directory the first time.
func (l *Lab) Config(hcl string) *Lab {
	l.T.Helper()
	l.WriteFile("versions.tf", requirements+fmt.Sprintf("locals {\n  image = %q\n  name  = %q\n}\n", Image, l.Name))
	l.WriteFile("main.tf", hcl)
	ownMirror := slices.ContainsFunc(l.Env, func(variable string) bool { return strings.HasPrefix(variable, "TF_CLI_CONFIG_FILE=") })
	switch {
	case l.Exists(".terraform"):
	case ownMirror:
		l.TF("init").OK()
	default:
		l.Must(os.CopyFS(l.Dir, os.DirFS(initialised)))
	}
	return l
}

// Edit replaces text that must be in the configuration.
func (l *Lab) Edit(from, to string) *Lab {
	l.T.Helper()
	hcl := l.ReadFile("main.tf")
	if !strings.Contains(hcl, from) {
		l.T.Fatalf("the configuration has no %q", from)
	}
	l.WriteFile("main.tf", strings.Replace(hcl, from, to, 1))
	return l
}

// Command prepares a program to run in the lab.
func (l *Lab) Command(program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir, command.Env = l.Dir, slices.Concat(os.Environ(), []string{"TF_CLI_ARGS=-no-color"}, l.Env)
	return command
}

// Start starts a program in the lab.
func (l *Lab) Start(program string, args ...string) *Process {
	l.T.Helper()
	return Spawn(l.T, l.Command(program, args...))
}

// Run runs a program in the lab.
func (l *Lab) Run(program string, args ...string) Result {
	l.T.Helper()
	return l.Start(program, args...).Wait()
}

// TF runs Terraform.
func (l *Lab) TF(args ...string) Result {
	l.T.Helper()
	return l.Run(Terraform, args...)
}

// Apply runs an apply that does not ask.
func (l *Lab) Apply(args ...string) Result {
	l.T.Helper()
	return l.TF(append([]string{"apply", "-auto-approve"}, args...)...)
}

// Destroy runs a destroy that does not ask.
func (l *Lab) Destroy(args ...string) Result {
	l.T.Helper()
	return l.TF(append([]string{"destroy", "-auto-approve"}, args...)...)
}

// Plan exits with 0 if it is empty, and with 2 if it has changes.
func (l *Lab) Plan(args ...string) Result {
	l.T.Helper()
	return l.TF(append([]string{"plan", "-detailed-exitcode"}, args...)...)
}

// Refresh brings the state up to date.
func (l *Lab) Refresh() Result {
	l.T.Helper()
	return l.Apply("-refresh-only").OK()
}

// CLI runs a subcommand of the provider.
func (l *Lab) CLI(args ...string) Result {
	l.T.Helper()
	return l.Run(Binary, args...)
}

// Sh runs a script in a sandbox, which must succeed, and gives its output.
func (l *Lab) Sh(sandbox, script string) string {
	l.T.Helper()
	return l.CLI("exec", sandbox, "--", "sh", "-c", script).OK().Line()
}

// Follow runs the commands that a message prints under the first paragraph with this phrase, exactly as printed.
func (l *Lab) Follow(message Result, phrase string) Result {
	l.T.Helper()
	for paragraph := range strings.SplitSeq(message.Output, "\n\n") {
		lead, commands, found := strings.Cut(paragraph, ":\n  ")
		if found && (Result{Output: lead}).Says(phrase) {
			return l.Run("sh", "-ec", commands)
		}
	}
	l.T.Fatalf("the message has no advice with %q:\n%s", phrase, message.Output)
	return Result{}
}

// State gives the attributes of each instance in the state, by address.
func (l *Lab) State() map[string]map[string]json.RawMessage {
	l.T.Helper()
	var state struct {
		Resources []struct {
			Module, Mode, Type, Name string
			Instances                []struct {
				Key        json.RawMessage `json:"index_key"`
				Deposed    string
				Attributes map[string]json.RawMessage
			}
		}
	}
	if l.Exists("terraform.tfstate") && l.ReadFile("terraform.tfstate") != "" {
		l.Must(json.Unmarshal([]byte(l.ReadFile("terraform.tfstate")), &state))
	}
	instances := map[string]map[string]json.RawMessage{}
	for _, r := range state.Resources {
		for _, instance := range r.Instances {
			address := r.Type + "." + r.Name
			if r.Mode == "data" {
				address = "data." + address
			}
			if r.Module != "" {
				address = r.Module + "." + address
			}
			if len(instance.Key) > 0 {
				address += "[" + string(instance.Key) + "]"
			}
			if instance.Deposed != "" {
				address += " (deposed)"
			}
			instances[address] = instance.Attributes
		}
	}
	return instances
}

// Attr gives an attribute from the state: a string as it is, and anything else as compact JSON.
func (l *Lab) Attr(address, name string) string {
	l.T.Helper()
	raw, ok := l.State()[address][name]
	if !ok {
		l.T.Fatalf("the state has no %s.%s", address, name)
	}
	var s string
	if string(raw) != "null" && json.Unmarshal(raw, &s) == nil {
		return s
	}
	compact, err := json.Marshal(raw)
	l.Must(err)
	return string(compact)
}

// ID gives a resource's ID from the state.
func (l *Lab) ID(address string) string {
	l.T.Helper()
	return l.Attr(address, "id")
}
