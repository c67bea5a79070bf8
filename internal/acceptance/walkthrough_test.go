package acceptance

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
	"terraform-provider-sandbox/internal/objectstore/storetest"
)

// A walkthrough is the blocks that follow this line in a page, up to the next heading.
const walkthroughMark = "<!-- `make docs-check` runs this. -->\n"

// A walkthrough that names one of these gets a local stand-in for it.
const (
	gitImage  = "alpine/git"
	bucketURL = "s3://my-bucket/ci"
)

var fencedBlock = regexp.MustCompile("(?s)```(\\w+)\n(.*?)```\n")

// TestWalkthroughs saves each hcl block as main.tf, and runs each "$ " line of a console block. Every line shown below a command
// must be in its output, with "..." for any text, and it must fail just if one of them begins with "Error".
func TestWalkthroughs(t *testing.T) {
	pages, _ := filepath.Glob(filepath.Join(enginetest.Repo(), "docs", "guides", "*.md"))
	var found int
	for _, page := range append(pages, filepath.Join(enginetest.Repo(), "README.md")) {
		content, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for i, section := range strings.Split(string(content), walkthroughMark)[1:] {
			found++
			section, _, _ = strings.Cut(section, "\n## ")
			t.Run(fmt.Sprint(filepath.Base(page), "/", i+1), func(t *testing.T) { walkThrough(newLab(t), section) })
		}
	}
	if found == 0 {
		t.Fatal("no page has a walkthrough")
	}
}

func walkThrough(l *lab, section string) {
	bin := l.T.TempDir()
	l.Must(errors.Join(
		os.Symlink(enginetest.Binary, filepath.Join(bin, "tfsbx")),
		os.Symlink(enginetest.Binary, filepath.Join(bin, "terraform-provider-sandbox")),
		os.Symlink(enginetest.Terraform, filepath.Join(bin, "terraform")),
	))
	l = l.With("PATH="+bin+":"+os.Getenv("PATH"), "TF_CLI_ARGS=-no-color")
	// Tests pull nothing, and share an engine.
	section = strings.NewReplacer("busybox", enginetest.Image, "demo", l.Name).Replace(section)
	if strings.Contains(section, gitImage) {
		section = strings.ReplaceAll(section, gitImage, importGitImage(l.Checkout(), ""))
	}
	if strings.Contains(section, bucketURL) {
		bucket := storetest.Start(l.T).Bucket(l.T)
		l = l.With(storetest.Env(bucket.LeastRights())...).With("AWS_ENDPOINT_URL="+bucket.Endpoint, "AWS_REGION="+storetest.Region)
		section = strings.ReplaceAll(section, bucketURL, bucket.URL())
	}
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
