package acceptance

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

// newcomer gives the lab of a user with an empty home, and so no CLI configuration.
// Go's caches stay the real ones, which spares compiling every dependency.
func newcomer(t *testing.T) (l *lab, home string) {
	t.Helper()
	l, _ = withOwnDockerConfig(enginetest.NewLab(t))
	home = t.TempDir()
	for _, name := range []string{"GOCACHE", "GOMODCACHE", "GOPATH", "GOENV"} {
		l = l.With(name + "=" + l.Run("go", "env", name).OK().Line())
	}
	l = l.With("HOME="+home, "GOBIN="+filepath.Join(home, "bin"), "CGO_ENABLED=0", "MAKEFLAGS=",
		"TF_CLI_CONFIG_FILE=", "XDG_CONFIG_HOME=", "XDG_DATA_HOME=", "XDG_CACHE_HOME=")
	// Otherwise Go starts a process that writes to the home while it is being removed.
	l.Run("go", "telemetry", "off").OK()
	return l, home
}

// copySources fills the lab's directory as a clone would: with nothing that was built.
func copySources(l *lab) {
	l.T.Helper()
	checkout := os.DirFS(enginetest.Repo())
	l.Must(fs.WalkDir(checkout, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case slices.Contains([]string{"bin", "dist", "examples"}, name), entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !entry.Type().IsRegular(), name == "terraform-provider-sandbox", strings.Contains(name, "/prebuilt/linux-"):
			return nil
		}
		content, err := fs.ReadFile(checkout, name)
		l.WriteFile(name, string(content))
		return err
	}))
}

// commandsAtHand gives the CLI under test, and the other of terraform and tofu if it is on the PATH.
func commandsAtHand() []string {
	other := "tofu"
	if strings.Contains(filepath.Base(enginetest.Terraform), other) {
		other = "terraform"
	}
	if path, err := exec.LookPath(other); err == nil {
		return []string{enginetest.Terraform, path}
	}
	return []string{enginetest.Terraform}
}

// installedProviderWorks runs init and an apply with each CLI, in a new directory.
// It reports whether the provider had to compile its supervisor.
func installedProviderWorks(t *testing.T, l *lab, home string) (compiled bool) {
	t.Helper()
	for _, cli := range commandsAtHand() {
		project := l.Checkout()
		project.WriteFile("main.tf", l.ReadFile(filepath.Join(enginetest.Repo(), "examples", "lifecycle-lab", "main.tf")))
		project.Run(cli, "init").OK("terraform.local/sandbox/sandbox")
		project.Run(cli, "apply", "-auto-approve", "-var=image="+enginetest.Image, "-var=name="+enginetest.Unique("lab")).OK().Lacks("development overrides")
		equal(t, "the export made by "+cli, project.ReadFile("out/lifecycle-note"), "keep me\n")
	}
	return l.Exists(filepath.Join(home, ".cache", "terraform-provider-sandbox")) || l.Exists(filepath.Join(home, "Library", "Caches", "terraform-provider-sandbox"))
}

func TestCoreInstallFromAZip(t *testing.T) {
	skipOnCluster(t)
	t.Parallel()
	l, home := newcomer(t)
	const name = "terraform-provider-sandbox_v0.1.0"
	var release bytes.Buffer
	archive, header := zip.NewWriter(&release), &zip.FileHeader{Name: name}
	header.SetMode(0o755)
	entry, err := archive.CreateHeader(header)
	l.Must(err)
	_, err = entry.Write([]byte(l.ReadFile(enginetest.Binary)))
	l.Must(err)
	l.Must(archive.Close())
	l.WriteFile("release.zip", release.String())

	l.Must(os.Mkdir(l.Path("download"), 0o755))
	l.Run(unzipper(), "unzip", "release.zip", "-d", "download").OK()
	l.Run(l.Path("download/"+name), "install").OK(filepath.Join(home, ".terraform.d", "plugins"))
	l.Must(os.RemoveAll(l.Path("download")))
	equal(t, "whether the supervisor was compiled", installedProviderWorks(t, l, home), false)
}

// unzipper runs its arguments, with busybox's unzip if the host has none.
func unzipper() string {
	if _, err := exec.LookPath("unzip"); err != nil {
		return os.Getenv("SANDBOX_TEST_BUSYBOX")
	}
	return "env"
}

func TestInstallFromAClone(t *testing.T) {
	t.Parallel()
	l, home := newcomer(t)
	copySources(l)

	// One copy serves both ways, since Go compiles a package again for each directory that it is in.
	l.Run("go", "install", ".").OK()
	l.Run(filepath.Join(home, "bin", "terraform-provider-sandbox"), "install").OK()
	equal(t, "whether the supervisor was compiled after go install", installedProviderWorks(t, l, home), true)

	// With another owner, the engine has no supervisor yet.
	made, home := newcomer(t)
	made.Run("make", "-C", l.Dir, "install").OK()
	l.Must(os.RemoveAll(l.Dir))
	equal(t, "whether the supervisor was compiled after make install", installedProviderWorks(t, made, home), false)
}
