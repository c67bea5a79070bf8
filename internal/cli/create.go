package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/record"
	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
)

func (a *app) create() *cobra.Command {
	command := &cobra.Command{
		Use: "create [NAME] --image IMAGE | --template TEMPLATE", Short: "Make a sandbox, with no Terraform", Args: cobra.MaximumNArgs(1),
		Long: "Make a sandbox. It is guarded like any other, so it can be removed only once it has an export or if it\n" +
			"is --disposable. To hand it to Terraform later, use inspect --hcl.",
		Example: "create lab --image python:3.13 --source . --budget 2h --export /workspace=out\ncreate ada --template course --label class=go",
	}
	c := a.creationFlags(command)
	var env []string
	command.Flags().StringArrayVarP(&env, "env", "e", nil, "VAR=value, for all that runs in it; may be repeated")
	command.RunE = func(command *cobra.Command, args []string) error {
		plain, secrets, err := readEnv(env)
		if err == nil && len(secrets) > 0 {
			err = usage(errors.New("a sandbox's variables are not secret, so write --env VAR=value. To hand a secret to one command, use exec --env VAR"))
		}
		if err != nil {
			return err
		}
		return a.printState(a.make(command.Context(), c, strings.Join(args, ""), plain))
	}
	return a.withJSON(command)
}

// make creates the sandbox that the flags describe. Its name may be empty.
func (a *app) make(ctx context.Context, c *creation, name string, env map[string]string) (_ *sandbox.Sandbox, err error) {
	if err := c.finish(); err != nil {
		return nil, usage(err)
	} else if err := spec.ValidateName(name); err != nil && name != "" {
		return nil, usage(err)
	}
	config := c.config
	if config.Name = name; len(env) > 0 {
		config.Env = env
	}
	if c.template != "" {
		if config.TemplateID, err = a.findTemplate(ctx, c.template); err != nil {
			return nil, err
		}
	}
	if err := a.manager.CheckSupport(ctx, config); err != nil {
		return nil, err
	}
	var timebox *record.Timebox
	if c.given("budget", "deadline") {
		timebox = &c.timebox
	}
	s, err := a.manager.CreateWith(ctx, config, timebox, c.exports)
	if err != nil && s != nil {
		err = fmt.Errorf("%w\n\nTo remove what is left of it:\n  %s", err, a.manager.CommandLine().Spell("rm", s.ID, "--yes"))
	}
	return s, err
}

func (a *app) findTemplate(ctx context.Context, typed string) (string, error) {
	if spec.ValidateTemplateID(typed) == nil {
		return typed, nil
	}
	all, err := a.manager.ListTemplates(ctx, a.manager.Owner())
	all = slices.DeleteFunc(all, func(t *record.Template) bool { return t.Deleted || t.Spec.Name != typed })
	switch {
	case err != nil:
		return "", err
	case len(all) == 0:
		return "", problem.New("Template not found", "No template is named %q. To list them:\n  %s", typed, a.manager.CommandLine().Spell("ls"))
	case len(all) > 1:
		return "", problem.New("Ambiguous name", "%s and %s are both named %q. Use an ID.", all[0].ID, all[1].ID, typed)
	}
	return all[0].ID, nil
}

func (a *app) run() *cobra.Command {
	var how invocation
	var remove bool
	var name string
	var argv []string
	command := &cobra.Command{
		Use: "run [NAME] [create's flags] [-- COMMAND [ARG...]]", Short: "Make a sandbox if need be, and run a command or a shell in it",
		Long: "Make a sandbox unless one has this name, and run the command in it, or with none attach to it. It exits\n" +
			"as the command did. --rm then removes the sandbox through the guard, even after an interrupt. One that\n" +
			"run --rm itself makes is disposable, but for its --export and --required-exports.",
		Example:           "run lab --image debian:13 --budget 1h\nrun --rm --image golang:1.26 --source . --export /workspace/report=out -- make report",
		ValidArgsFunction: a.completeName,
		Args: func(command *cobra.Command, args []string) (err error) {
			if argv = args; len(args) > 0 && command.ArgsLenAtDash() != 0 {
				if argv, err = flagsAfterName(command, args); err == nil {
					name, argv = argv[0], argv[1:]
				}
			}
			return err
		},
	}
	c := a.creationFlags(command)
	how.addFlags(command.Flags())
	command.Flags().BoolVar(&remove, "rm", false, "afterwards take its exports and remove it, if the guard allows")
	command.Flags().SetInterspersed(false)
	command.MarkFlagsMutuallyExclusive("rm", "detach")
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		if len(argv) == 0 && (how.Detach || a.json || !isTerminal(a.stdin)) {
			return usage(errors.New("with no command, run attaches to a terminal. Give a command after --, or use create"))
		}
		if how.TTY = how.TTY || len(argv) == 0; remove && !command.Flags().Changed("disposable") {
			c.config.Disposable = true
		}
		id, err := a.findOrMake(ctx, c, name, how.env)
		if err != nil {
			return err
		}
		if name == "" && !remove {
			fmt.Fprintf(a.stderr, "Made %s.\n", id)
		}
		ran := how.run(ctx, a, id, argv)
		if !remove {
			return ran
		}
		return a.removeAfterRun(ctx, id, ran)
	}
	return passingOn(a.withJSON(command))
}

func (a *app) findOrMake(ctx context.Context, c *creation, name string, envFlags []string) (string, error) {
	env, _, err := readEnv(envFlags)
	if err != nil {
		return "", err
	}
	if name != "" {
		id, err := a.manager.Find(ctx, name)
		if err == nil && c.given() {
			problem.Warn(ctx, problem.New("Sandbox exists", "%s is used as it is, and the flags that describe a new sandbox are ignored. To see its settings:\n  %s",
				name, a.manager.CommandLine().Spell("inspect", id)))
		}
		if !errors.Is(err, problem.ErrGone) || !c.given() {
			return id, err
		}
	}
	s, err := a.make(ctx, c, name, env)
	if err != nil {
		return "", err
	}
	return s.ID, nil
}

// removeAfterRun goes on after an interrupt, and gives the command's own failure ahead of its own.
func (a *app) removeAfterRun(ctx context.Context, id string, ran error) error {
	again := a.manager.CommandLine().Spell("rm", id, "--yes")
	if ctx.Err() != nil {
		fmt.Fprintf(a.stderr, "Taking the exports before the sandbox goes. If you interrupt that too, finish with:\n  %s\n", again)
		ran = exitAs(exitInterrupted)
	}
	ctx = context.WithoutCancel(ctx)
	// A terminal's session outlives its window by a moment, and the guard would take it for work.
	ending, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	_, _ = a.manager.Wait(ending, id)
	err := a.manager.Destroy(ctx, id)
	if err == nil {
		return ran
	}
	a.printError(fmt.Errorf("%w\n\nThe sandbox is kept. Once that is fixed, finish with:\n  %s", err, again))
	return cmp.Or(ran, exitAs(exitCode(err)))
}
