package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"terraform-provider-sandbox/internal/export"
	"terraform-provider-sandbox/internal/gitref"
	"terraform-provider-sandbox/internal/hoststate"
	"terraform-provider-sandbox/internal/network"
	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// creation is the flags of create and run. They are named after the attributes, and have the same defaults and checks.
type creation struct {
	config   spec.Sandbox
	template string
	source   spec.Source
	ready    spec.Ready
	egress   spec.Egress
	timebox  record.Timebox
	exports  []spec.Export
	// exportSettings apply to each export.
	exportSettings spec.Export
	ifMissing      string
	// flags has just these, and none of the subcommand's own.
	flags *pflag.FlagSet
}

func (a *app) creationFlags(command *cobra.Command) *creation {
	c := &creation{
		config: spec.Default(), timebox: record.Timebox{Grace: spec.DefaultGrace}, egress: spec.Egress{Mode: spec.EgressEnforce},
		ready: spec.Ready{Timeout: spec.DefaultReadyTimeout}, exportSettings: spec.DefaultExport(), ifMissing: "error",
		flags: pflag.NewFlagSet("", pflag.ContinueOnError),
	}
	f, s := c.flags, &c.config
	f.Var(checked(&s.Image, spec.ValidateImage), "image", "the image to start from")
	f.StringVar(&c.template, "template", "", "the name or ID of a template to start from instead")
	f.Var(checked(&s.Pull, oneOf(spec.PullMissing, spec.PullAlways, spec.PullNever)), "pull", "missing, always or never")
	f.Var(eachFlag(c.setSource), "source", "a directory, a tar file, an s3:// URL of one, or a git URL, to put in the workdir")
	f.Var(checked(&c.source.Ref, gitref.ValidateRef), "git-ref", "the branch, tag or commit to clone, which makes --source a repository")
	f.Var(listOf(&c.source.Exclude, export.ValidatePattern), "source-exclude", "a pattern to leave out of the source; may be repeated")
	f.Var(listOf(&s.Setup, spec.ValidateScript), "setup", "a script to run on a fresh disk; may be repeated")
	f.Var(checked(&s.SetupUser, spec.ValidateUser), "setup-user", "who runs setup (default: the user)")
	f.VarP(checked(&s.User, spec.ValidateUser), "user", "u", "who everything runs as (default: the image's)")
	f.VarP(checked(&s.Workdir, spec.ValidateSandboxDir), "workdir", "w", "where commands start (default: the template's, or "+spec.DefaultWorkdir+")")
	f.VarP((*pairsFlag)(&s.Labels), "label", "l", "a label; may be repeated")
	f.Var(checked(&s.WorkspaceID, spec.ValidateWorkspaceID), "workspace-id", "a workspace that keeps the disk for the next sandbox")
	f.VarP(eachFlag(c.addMount), "mount", "v", "SOURCE:TARGET, a host directory that is read-only unless :rw follows; may be repeated")

	f.Var(eachFlag(c.addExport), "export", "PATH=DESTINATION, taken when the sandbox is removed; may be repeated")
	f.Var(checked(&c.exportSettings.Format, oneOf(spec.Formats...)), "format", "of exports: "+strings.Join(spec.Formats, ", "))
	f.Var(listOf(&c.exportSettings.Exclude, export.ValidatePattern), "exclude", "a pattern to leave out of exports; may be repeated")
	f.Var(checked(&c.ifMissing, oneOf("error", "skip")), "if-missing", "error, or skip to accept an export's path being absent or empty")
	f.Var(listOf(&s.RequiredExports, spec.ValidateStoredPath), "required-exports", "a path that an export must cover before removal; may be repeated")
	f.BoolVar(&s.Disposable, "disposable", s.Disposable, "let it be removed with no export")

	f.Var(checked(&c.timebox.Budget, spec.ValidateDuration), "budget", "the most time that it may run in all")
	f.Var(checked(&c.timebox.Deadline, spec.ValidateTimestamp), "deadline", "an RFC 3339 time after which it does not run")
	f.Var(checked(&c.timebox.Grace, spec.ValidateDuration), "grace", "the time between TERM and KILL")
	f.Var(checked(&c.timebox.WarnBefore, spec.ValidateDuration), "warn-before", "how long before the end terminals are told (default "+string(spec.DefaultWarnBefore)+")")
	f.Var(checked(&s.Mode, oneOf(wire.ModeAuto, wire.ModeKeepAlive, wire.ModeStopped)), "mode", "auto, keep_alive or stopped")
	f.Var(checked(&s.WarmWindow, spec.ValidateDuration), "warm-window", "how long it stays up while somebody is present")
	f.BoolVar(&s.PresenceAware, "presence-aware", s.PresenceAware, "if false, an idle sandbox stays up for the whole warm window, even when nobody uses it")
	f.Var(checked(&s.IdleTimeout, spec.ValidatePositiveDuration), "idle-timeout", "how long a quiet terminal counts as a session")
	f.Var(checked(&s.OnStop, oneOf(spec.OnStopKeep, spec.OnStopReclaim)), "on-stop", "keep, or reclaim to discard the disk after a stop")
	f.Var(checked(&s.ExpiresAfter, spec.ValidatePositiveDuration), "expires-after", "let gc remove it once it has been stopped this long")

	f.Var(checked(&s.Network, spec.ValidateNetwork), "network", "none, bridge or a network's name")
	f.Var(listOf(&s.Aliases, spec.ValidateAlias), "alias", "another name on its network; may be repeated")
	f.VarP(eachFlag(c.addPort), "port", "p", "[[IP:]EXTERNAL:]INTERNAL[/udp], to publish; may be repeated")
	f.Var(listOf(&c.egress.Allow, spec.ValidateRule), "allow", "a host that it may reach; may be repeated")
	f.Var(listOf(&c.egress.Deny, spec.ValidateRule), "deny", "a host that it may not; may be repeated")
	f.Var(checked(&c.egress.Mode, oneOf(spec.EgressEnforce, spec.EgressReport)), "egress-mode", "enforce, or report to let public hosts through and list them")

	f.Var(script(&s.Service), "service", "a script to run at every start")
	f.Var(script(&s.Agent), "agent", "a script for attach to run in place of a shell")
	f.BoolVar(&s.RunEntrypoint, "run-entrypoint", s.RunEntrypoint, "run the image's entrypoint and command as the service")
	f.Var(checked(&s.ServiceRestart, oneOf(wire.RestartNo, wire.RestartOnFailure, wire.RestartAlways)), "service-restart", "no, on_failure or always")
	f.Var(eachFlag(func(v string) (err error) { c.ready.Port, err = parsePort(v, 1); return err }), "ready-port", "a port to wait for at each start")

	f.Var(checked(&s.DiskSize, spec.SizeOfAtLeast(spec.MinDiskSize)), "disk-size", "the size of its claim on Kubernetes (default "+spec.DefaultDiskSize+")")
	f.Float64Var(&s.CPUs, "cpus", 0, "a limit in CPUs")
	f.VarP(checked(&s.Memory, spec.SizeOfAtLeast(spec.MinMemory)), "memory", "m", "a limit such as 512m")
	f.Int64Var(&s.PIDsLimit, "pids-limit", s.PIDsLimit, "a limit on processes and threads")
	f.BoolVar(&s.NoNewPrivileges, "no-new-privileges", s.NoNewPrivileges, "keep setuid programs such as sudo from gaining privileges")
	f.Var(listOf(&s.CapDrop, spec.ValidateCapability), "cap-drop", "a capability to take away, or ALL; may be repeated")
	f.StringVar(&s.Runtime, "runtime", "", "a container runtime, such as runsc")

	command.Flags().AddFlagSet(f)
	_ = command.RegisterFlagCompletionFunc("template", a.completing(templateNames))
	_ = command.RegisterFlagCompletionFunc("label", a.completing(labelsInUse))
	return c
}

func script(argv *[]string) eachFlag {
	return func(s string) error {
		*argv = spec.RunnableScript(s)
		return spec.ValidateScript(s)
	}
}

// setSource makes a path absolute, so that it means the same from anywhere.
func (c *creation) setSource(typed string) error {
	if c.source.Directory+c.source.Archive+c.source.Repository != "" {
		return errors.New("a sandbox has one source. Copy more in with cp")
	} else if spec.IsObjectURL(typed) {
		c.source.Archive = typed
		return spec.ValidatePlace(typed)
	}
	name, err := hoststate.Absolute(typed)
	info, absent := os.Stat(name)
	switch {
	case typed == "" || absent != nil && !strings.Contains(typed, ":"):
		return cmp.Or(spec.ValidateHostPath(typed), absent)
	case absent != nil:
		c.source.Repository = typed
		return nil // Its check must not have the flag's error repeat a password.
	case !info.IsDir():
		c.source.Archive = name
	case strings.HasSuffix(name, ".git"):
		c.source.Repository = name
	default:
		c.source.Directory = name
	}
	return err
}

func (c *creation) addExport(typed string) error {
	name, destination, found := strings.Cut(typed, "=")
	if !found {
		return errors.New("write it as PATH=DESTINATION, such as /workspace/results=out")
	} else if slices.ContainsFunc(c.exports, func(e spec.Export) bool { return paths.Same(e.Path, name) }) {
		return errors.New("the command line gives a path one destination. For more, use sandbox_export")
	}
	c.exports = append(c.exports, spec.Export{Path: name, Destination: destination})
	return cmp.Or(spec.ValidateStoredPath(name), spec.ValidatePlace(destination))
}

func (c *creation) addMount(typed string) (err error) {
	typed, writable := strings.CutSuffix(strings.TrimSuffix(typed, ":ro"), ":rw")
	at := strings.LastIndex(typed, ":")
	if at < 1 {
		return errors.New("write it as SOURCE:TARGET, such as ./data:/data")
	}
	mount := spec.Mount{Source: typed[:at], Target: typed[at+1:], ReadOnly: !writable}
	if !strings.HasPrefix(mount.Source, "/") {
		mount.Source, err = hoststate.Absolute(mount.Source)
	}
	c.config.Mounts = append(c.config.Mounts, mount)
	return cmp.Or(err, spec.ValidateSandboxPath(mount.Target))
}

func (c *creation) addPort(typed string) (err error) {
	port := spec.DefaultPort()
	typed, protocol, _ := strings.Cut(typed, "/")
	port.Protocol = cmp.Or(protocol, port.Protocol)
	err = cmp.Or(oneOf("tcp", "udp")(port.Protocol), parsePorts(typed, &port))
	c.config.Ports = append(c.config.Ports, port)
	return err
}

// parsePorts reads [[IP:]EXTERNAL:]INTERNAL.
func parsePorts(typed string, port *spec.Port) (err error) {
	at := strings.LastIndex(typed, ":")
	if port.Internal, err = parsePort(typed[at+1:], 1); err != nil || at < 0 {
		return err
	}
	external := typed[:at]
	if ip, rest, noIP := net.SplitHostPort(external); noIP == nil {
		port.IP, external = cmp.Or(ip, port.IP), rest
	}
	port.External, err = parsePort(cmp.Or(external, "0"), 0)
	return cmp.Or(err, spec.ValidateIP(port.IP))
}

func parsePort(typed string, least int) (int, error) {
	port, err := strconv.Atoi(typed)
	if err != nil || port < least || port > 65535 {
		return 0, fmt.Errorf("%q is not a port. Write a number up to 65535", typed)
	}
	return port, nil
}

// given reports whether any of these flags was, or with no names any at all.
func (c *creation) given(names ...string) (found bool) {
	c.flags.VisitAll(func(f *pflag.Flag) { found = found || f.Changed && (len(names) == 0 || slices.Contains(names, f.Name)) })
	return found
}

// finish puts the flags together, and checks what takes more than one to see.
func (c *creation) finish() error {
	s := &c.config
	if c.source.Ref != "" && c.source.Directory != "" {
		c.source.Repository, c.source.Directory = c.source.Directory, ""
	}
	if c.given("source") {
		s.Source = &c.source
	}
	if c.given("allow", "deny", "egress-mode") {
		s.Egress = &c.egress
	}
	if c.given("ready-port") {
		s.Ready = &c.ready
	}
	if s.ServiceRestart == wire.RestartNo {
		s.ServiceRestart = ""
	}
	for i, e := range c.exports {
		c.exports[i] = c.exportSettings
		c.exports[i].Path, c.exports[i].Destination, c.exports[i].When, c.exports[i].SkipMissing = e.Path, e.Destination, spec.WhenDestroy, c.ifMissing == "skip"
	}
	switch {
	case (s.Image == "") == (c.template == ""):
		return errors.New("a new sandbox takes either --image or --template")
	case c.given("git-ref") && c.source.Repository == "", c.given("source-exclude") && c.source.Directory+c.source.Archive == "":
		return errors.New("--git-ref is for a --source that is a repository, and --source-exclude for one that is not")
	case c.given("format", "exclude", "if-missing") && len(c.exports) == 0:
		return errors.New("--format, --exclude and --if-missing are for --export. To leave files out of the source, use --source-exclude")
	case c.given("grace", "warn-before") && !c.given("budget", "deadline"):
		return errors.New("--grace and --warn-before are for --budget or --deadline")
	case c.given("cpus") && !(s.CPUs >= spec.MinCPUs && s.CPUs <= spec.MaxCPUs):
		return fmt.Errorf("--cpus must be between %v and %v", spec.MinCPUs, spec.MaxCPUs)
	case s.PIDsLimit < spec.MinPIDs || s.PIDsLimit > spec.MaxPIDs:
		return fmt.Errorf("--pids-limit must be between %d and %d", spec.MinPIDs, spec.MaxPIDs)
	case max(len(c.egress.Allow), len(c.egress.Deny)) > spec.MaxRules:
		return fmt.Errorf("--allow and --deny may each be given %d times. Use wildcards", spec.MaxRules)
	case len(s.Ports) > 0 && s.Network == spec.NoNetwork:
		return network.HasNoPorts()
	case s.WorkspaceID != "" && path.Clean(s.Workdir) == "/":
		return spec.ErrRootInWorkspace
	case c.source.Repository != "":
		return gitref.ValidateRepository(c.source.Repository)
	}
	return nil
}
