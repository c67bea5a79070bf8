package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"terraform-provider-sandbox/internal/hoststate"

	"github.com/spf13/cobra"
)

func (a *app) install() *cobra.Command {
	var dir, bin string
	command := &cobra.Command{
		Use: "install", Short: "Copy this binary to where terraform init and tofu init find it", Args: cobra.NoArgs,
		Example: "install --bin ~/.local/bin",
		RunE: func(*cobra.Command, []string) error {
			installed, replaced, err := install(dir, a.version)
			if err != nil {
				return fmt.Errorf("installing the provider: %w. Choose a directory that can be written with --dir, and name it in a filesystem_mirror block", err)
			}
			fmt.Fprintf(a.stdout, "Installed terraform.local/sandbox/sandbox %s as\n  %s\n", a.version, installed)
			if replaced {
				fmt.Fprintln(a.stdout, "It replaces a build of the same version. Where that one was in use, take the provider out of\n.terraform.lock.hcl and run init again.")
			}
			if bin == "" {
				return nil
			}
			link, err := linkShortName(installed, bin)
			if err != nil {
				return fmt.Errorf("linking %s: %w. Choose another directory with --bin, or move what is there", shortName, err)
			}
			_, err = fmt.Fprintf(a.stdout, "Linked it as\n  %s\n", link)
			return err
		},
	}
	command.Flags().StringVar(&bin, "bin", "", "a directory on your PATH, in which to link it as "+shortName)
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

const shortName = "tfsbx"

// linkShortName replaces only a link to another version of the provider.
func linkShortName(installed, dir string) (link string, err error) {
	if dir, err = hoststate.Absolute(dir); err != nil {
		return "", err
	} else if installed, err = filepath.Abs(installed); err != nil {
		return "", err
	}
	if link = filepath.Join(dir, shortName); runtime.GOOS == "windows" {
		link += ".exe"
	}
	if old, _ := os.Readlink(link); strings.HasPrefix(filepath.Base(old), "terraform-provider-sandbox") {
		err = os.Remove(link)
	}
	return link, cmp.Or(err, os.MkdirAll(dir, 0o755), os.Symlink(installed, link))
}
