//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"terraform-provider-sandbox/internal/supervisor/mask"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

var (
	shells = []string{"sh", "ash", "bash", "dash", "ksh", "mksh", "zsh"}
	// commonOptions mean the same to every shell.
	commonOptions = regexp.MustCompile(`^-[eux]+`)
)

// shebang is a script's #! line, with any use of env seen through.
type shebang struct {
	program   string
	args, env []string
}

// parseShebang splits the line into words, as its author meant, where Linux would pass them as one.
func parseShebang(script string) (s shebang, found bool) {
	line, _, _ := strings.Cut(strings.TrimSpace(script), "\n")
	line, found = strings.CutPrefix(line, "#!")
	words := strings.Fields(line)
	if !found || len(words) == 0 {
		return s, false
	}
	if path.Base(words[0]) == "env" {
		rest := slices.Clone(words[1:])
		if len(rest) > 0 {
			rest[0] = strings.TrimPrefix(rest[0], "-S")
			rest = slices.DeleteFunc(rest, func(word string) bool { return word == "" })
		}
		// Any other option is left to the real env.
		i := slices.IndexFunc(rest, func(word string) bool { return !strings.Contains(word, "=") })
		if i >= 0 && !strings.HasPrefix(rest[0], "-") && !strings.HasPrefix(rest[i], "-") {
			s.env, words = rest[:i], rest[i:]
		}
	}
	s.program, s.args = words[0], words[1:]
	return s, true
}

func shebangOf(command wire.Command) (shebang, bool) {
	if !command.Script {
		return shebang{}, false
	}
	return parseShebang(command.Argv[len(command.Argv)-1])
}

// launch is a command as it is to be spawned.
type launch struct {
	argv, env []string
	// scriptFile is set if the script had to be written to one.
	scriptFile string
}

// prepareLaunch hands a script to the interpreter that it names. The caller calls cleanUp, even after an error.
func prepareLaunch(command wire.Command) (l launch, err error) {
	line, found := shebangOf(command)
	l = launch{argv: command.Argv, env: mergeEnv(currentEnvironment(), command.Env, command.Secrets, line.env)}
	if !found {
		return l, nil
	}
	script, name := command.Argv[len(command.Argv)-1], path.Base(line.program)
	program := line.program
	if _, err := os.Stat(program); err != nil && path.IsAbs(program) {
		// Images differ on /bin, /usr/bin and /usr/local/bin.
		program = name
	}
	_, missing := findProgram(program, l.env)

	// A shell gets its script as an argument, so that `dirname "$0"` is the working directory.
	switch isShell := slices.Contains(shells, name); {
	case isShell && missing == nil:
		args := slices.DeleteFunc(line.args, func(arg string) bool { return arg == "-" || arg == "--" })
		l.argv = slices.Concat([]string{program}, args, []string{"-c", script, name})
	case isShell:
		l.argv = []string{"sh", commonOptions.FindString(strings.Join(line.args, " ")), "-c", script}
		l.argv = slices.DeleteFunc(l.argv, func(arg string) bool { return arg == "" })
	case missing != nil:
		err = fmt.Errorf("cannot run the script, whose #! line names %q: %w. Use an image that has it, or install it in setup",
			line.program, missing)
	default:
		l.scriptFile, err = writeScript(strings.TrimLeftFunc(script, unicode.IsSpace))
		l.argv = slices.Concat([]string{program}, line.args, []string{l.scriptFile})
	}
	return l, err
}

// writeScript prefers memory, which no export or snapshot holds. The file has a directory
// to itself, since interpreters load modules from beside a script.
func writeScript(script string) (string, error) {
	var failures error
	for _, parent := range []string{"/dev/shm", "/tmp"} {
		dir, err := os.MkdirTemp(parent, "sandbox-script-")
		if err == nil {
			file := path.Join(dir, "script")
			if err = os.WriteFile(file, []byte(script), 0o700); err == nil {
				return file, nil
			}
			_ = os.RemoveAll(dir)
		}
		failures = errors.Join(failures, err)
	}
	return "", fmt.Errorf("cannot write the script to a file for its interpreter: %w", failures)
}

// cleanUp leaves whatever the script wrote beside itself.
func (l launch) cleanUp() {
	if l.scriptFile != "" {
		_ = os.Remove(l.scriptFile)
		_ = os.Remove(path.Dir(l.scriptFile))
	}
}

// programName is all that the journal learns of a command, since any argument may be a secret.
func programName(command wire.Command) string {
	line, _ := shebangOf(command)
	if line.program != "" {
		line.program = path.Base(line.program)
	}
	var masked strings.Builder
	m := mask.Variables(&masked, command.Secrets)
	_, _ = m.Write([]byte(cmp.Or(line.program, command.Argv[0])))
	m.Flush()
	return wire.ProgramName(masked.String())
}

// checkInterpreter explains a file that Linux would call absent, or hand to env, because of its #! line.
func checkInterpreter(file string) error {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	f, err := os.Open(file)
	if err != nil {
		return nil
	}
	defer f.Close()
	head := make([]byte, 256)
	n, _ := f.Read(head)
	if wire.HasBrokenShebang(string(head[:n])) {
		return fmt.Errorf("%w: its #! line ends with CRLF or CR, which Linux takes for part of the name. Save it with LF line endings", errNoInterpreter)
	}
	return nil
}
