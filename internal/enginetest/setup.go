// Package enginetest drives the real provider binary, a real Terraform and a
// real engine, for the acceptance tests, the soak tests and the benchmarks.
//
// It looks at the engine through the docker command, so that what the tests
// check does not depend on the code under test.
package enginetest

import (
	"archive/tar"
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// OwnerLabel marks everything that a lab makes, so that it touches nothing else.
const OwnerLabel = "terraform-provider-sandbox.owner"

// These are set by Start.
var (
	// Binary is the provider, and Terraform the CLI under test.
	Binary, Terraform string
	// Image has busybox and a user "app" with ID 1000. ImageRoot is its root as a tar archive.
	Image     string
	ImageRoot []byte
	// Plugins is a filesystem mirror with the provider.
	Plugins string
	// initialised holds what init leaves in a directory that needs only the provider.
	initialised string
)

// OnPodman reports whether the engine is Podman.
func OnPodman() bool { return os.Getenv("SANDBOX_TEST_PODMAN") != "" }

// Repo is the root of the checkout.
func Repo() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Unique gives a name that no other run has.
func Unique(prefix string) string { return prefix + "-" + strings.ToLower(rand.Text()[:10]) }

// Main is the TestMain of a package that needs the engine. Without one it fails: it never skips.
func Main(m *testing.M) {
	stop, err := Start()
	if err != nil {
		fmt.Fprintf(os.Stderr, "FAIL: these tests need a Docker engine, Terraform and the built provider: %v\nRun them with `make test`, which sets all of that up.\n", err)
		os.Exit(1)
	}
	code := m.Run()
	stop()
	os.Exit(code)
}

// Start installs the provider in a mirror of its own and imports the image.
func Start() (stop func(), err error) {
	Binary, Terraform = os.Getenv("SANDBOX_TEST_BINARY"), os.Getenv("TF_ACC_TERRAFORM_PATH")
	if out, err := exec.Command("docker", "version").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("no engine answers: %w\n%s", err, out)
	}
	if Binary == "" || Terraform == "" || os.Getenv("SANDBOX_TEST_BUSYBOX") == "" {
		return nil, errors.New("SANDBOX_TEST_BINARY, TF_ACC_TERRAFORM_PATH or SANDBOX_TEST_BUSYBOX is not set")
	}
	home, err := os.MkdirTemp("", "sandbox-tests-")
	if err != nil {
		return nil, err
	}
	Plugins, Image = filepath.Join(home, "plugins"), "localhost/"+Unique("sandbox-test")+":latest"
	stop = func() {
		_ = exec.Command("docker", "rmi", Image).Run()
		_ = os.RemoveAll(home)
	}
	config := filepath.Join(home, "cli.tfrc")
	err = cmp.Or(
		os.WriteFile(config, fmt.Appendf(nil, "provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", Plugins), 0o600),
		os.Setenv("TF_CLI_CONFIG_FILE", config), os.Setenv("XDG_STATE_HOME", filepath.Join(home, "state")),
		os.Setenv("TF_ACC", "1"), os.Setenv("TF_IN_AUTOMATION", "1"), os.Setenv("TF_INPUT", "0"), os.Setenv("CHECKPOINT_DISABLE", "1"),
		os.Unsetenv("SANDBOX_OWNER"), os.Unsetenv("SANDBOX_DISCARD"), os.Unsetenv("TF_PLUGIN_CACHE_DIR"),
		exec.Command(Binary, "install", "--dir", Plugins).Run(),
		initialise(filepath.Join(home, "initialised")),
		importImage())
	if err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

// initialise runs init once for all labs.
func initialise(dir string) error {
	initialised = dir
	versions := filepath.Join(dir, "versions.tf")
	if err := cmp.Or(os.Mkdir(dir, 0o755), os.WriteFile(versions, []byte(requirements), 0o600)); err != nil {
		return err
	}
	if out, err := exec.Command(Terraform, "-chdir="+dir, "init").CombinedOutput(); err != nil {
		return fmt.Errorf("running init: %w\n%s", err, out)
	}
	return os.Remove(versions)
}

func importImage() (err error) {
	if ImageRoot, err = busyboxRoot(os.Getenv("SANDBOX_TEST_BUSYBOX")); err != nil {
		return err
	}
	command := exec.Command("docker", "import", "-", Image)
	command.Stdin = bytes.NewReader(ImageRoot)
	if out, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("importing the test image: %w\n%s", err, out)
	}
	return nil
}

// applets are listed here, since a busybox for a remote engine may not run on this host.
const applets = "ash awk cat chmod chown cmp cp cut date dd df diff du echo env false find grep gunzip head hostname httpd id kill killall ln ls " +
	"md5sum mkdir mkfifo mknod mv nc nslookup pidof ping printf ps pwd readlink renice rm rmdir sed seq setsid sh sha256sum sleep sort stat stty " +
	"sync tail tar tee test timeout touch tr true truncate tty uname usleep wc wget whoami xargs yes"

func busyboxRoot(busybox string) ([]byte, error) {
	binary, err := os.ReadFile(busybox)
	if err != nil {
		return nil, err
	}
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	add := func(header tar.Header, content string) {
		header.Size = int64(len(content))
		if err = cmp.Or(err, archive.WriteHeader(&header)); err == nil {
			_, err = archive.Write([]byte(content))
		}
	}
	for _, dir := range []string{"bin", "etc", "root", "usr", "var"} {
		add(tar.Header{Typeflag: tar.TypeDir, Name: dir, Mode: 0o755}, "")
	}
	add(tar.Header{Typeflag: tar.TypeDir, Name: "tmp", Mode: 0o1777}, "")
	add(tar.Header{Name: "bin/busybox", Mode: 0o755}, string(binary))
	add(tar.Header{Name: "etc/passwd", Mode: 0o644}, "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/tmp:/bin/sh\n")
	add(tar.Header{Name: "etc/group", Mode: 0o644}, "root:x:0:\napp:x:1000:\n")
	for applet := range strings.FieldsSeq(applets) {
		add(tar.Header{Typeflag: tar.TypeSymlink, Name: "bin/" + applet, Linkname: "busybox", Mode: 0o777}, "")
	}
	err = cmp.Or(err, archive.Close())
	return buffer.Bytes(), err
}
