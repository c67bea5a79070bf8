package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"
)

func (a *app) install() *cobra.Command {
	var dir string
	command := &cobra.Command{
		Use: "install", Short: "Copy this binary to where terraform init and tofu init find it", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			installed, replaced, err := install(dir, a.version)
			if err != nil {
				return fmt.Errorf("installing the provider: %w. Choose a directory that can be written with --dir, and name it in a filesystem_mirror block", err)
			}
			fmt.Fprintf(a.stdout, "Installed terraform.local/sandbox/sandbox %s as\n  %s\n", a.version, installed)
			if replaced {
				fmt.Fprintln(a.stdout, "It replaces a build of the same version. Where that one was in use, take the provider out of\n.terraform.lock.hcl and run init again.")
			}
			return nil
		},
	}
	command.Flags().StringVar(&dir, "dir", "", "a plugin directory or filesystem mirror (default: the user's plugin directory)")
	return command
}

// pluginDir is a local mirror that both Terraform and OpenTofu search with no configuration.
func pluginDir() (string, error) {
	if runtime.GOOS == "windows" {
		dir, err := os.UserConfigDir()
		return filepath.Join(dir, "terraform.d", "plugins"), err
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".terraform.d", "plugins"), err
}

func install(dir, version string) (target string, replaced bool, err error) {
	if dir == "" {
		if dir, err = pluginDir(); err != nil {
			return "", false, err
		}
	}
	target = filepath.Join(dir, "terraform.local", "sandbox", "sandbox", version, runtime.GOOS+"_"+runtime.GOARCH, "terraform-provider-sandbox_v"+version)
	if runtime.GOOS == "windows" {
		target += ".exe"
	}
	_, err = os.Stat(target)
	replaced = err == nil

	self, err := os.Executable()
	if err != nil {
		return "", false, err
	}
	from, err := os.Open(self)
	if err != nil {
		return "", false, err
	}
	defer from.Close()
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return "", false, err
	}
	// Written outside the package's directory, whose every file goes into the lock file's hash.
	temp, err := os.CreateTemp(dir, ".sandbox-partial-")
	if err != nil {
		return "", false, err
	}
	defer os.Remove(temp.Name())
	_, err = io.Copy(temp, from)
	if err = errors.Join(err, temp.Chmod(0o755), temp.Close()); err == nil {
		err = os.Rename(temp.Name(), target)
	}
	return target, replaced, err
}
