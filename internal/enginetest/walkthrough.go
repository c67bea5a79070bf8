//go:build unix

package enginetest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// A walkthrough is the blocks that follow this line in a page, up to the next heading.
const walkthroughMark = "<!-- `make docs-check` runs this. -->\n"

var fencedBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```\n")

// Walkthroughs gives those of the manual that need a cluster, or those that need none.
func Walkthroughs(t T, onCluster bool) map[string]string {
	pages, _ := filepath.Glob(filepath.Join(Repo(), "docs", "guides", "*.md"))
	found := map[string]string{}
	for _, page := range append(pages, filepath.Join(Repo(), "README.md")) {
		content, err := os.ReadFile(page)
		if err != nil {
			t.Fatalf("%v", err)
		}
		for i, section := range strings.Split(string(content), walkthroughMark)[1:] {
			if section, _, _ = strings.Cut(section, "\n## "); strings.Contains(section, "kubernetes://") == onCluster {
				found[fmt.Sprint(filepath.Base(page), "/", i+1)] = section
			}
		}
	}
	if len(found) == 0 {
		t.Fatalf("no page has such a walkthrough")
	}
	return found
}

// WalkThrough saves each hcl block as main.tf, and runs each "$ " line of a console block. Every line shown below a command
// must be in its output, with "..." for any text, and it must fail just if one of them begins with "Error".
func (l *Lab) WalkThrough(section string) {
	bin := l.T.TempDir()
	l.Must(errors.Join(
		os.Symlink(Binary, filepath.Join(bin, "tfsbx")),
		os.Symlink(Binary, filepath.Join(bin, "terraform-provider-sandbox")),
		os.Symlink(Terraform, filepath.Join(bin, "terraform")),
	))
	l = l.With("PATH="+bin+":"+os.Getenv("PATH"), "TF_CLI_ARGS=-no-color")
	// Tests pull nothing, and share an engine.
	section = strings.NewReplacer("busybox", Image, "demo", l.Name).Replace(section)
	for _, block := range fencedBlock.FindAllStringSubmatch(section, -1) {
		if block[1] == "hcl" {
			l.WriteFile("main.tf", block[2])
			continue
		}
		for _, step := range strings.Split("\n"+block[2], "\n$ ")[1:] {
			command, shown, _ := strings.Cut(step, "\n")
			ran := l.Run("sh", "-c", command)
			if strings.Contains("\n"+shown, "\nError") == (ran.Code == 0) {
				l.T.Fatalf("%s exited with %d:\n%s%s", command, ran.Code, ran.Stdout, ran.Stderr)
			}
			for line := range strings.Lines(shown) {
				ran.Exits(ran.Code, strings.Split(strings.TrimSpace(line), "...")...)
			}
		}
	}
}
