//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"

	"terraform-provider-sandbox/internal/enginetest"
)

// peer is the Docker provider in a filesystem mirror.
type peer struct{ mirror, source, version string }

func findPeer() (peer, error) {
	dir := os.Getenv("SANDBOX_BENCH_PEER")
	mirror, err := filepath.Abs(dir)
	if err != nil {
		return peer{}, err
	}
	found, _ := filepath.Glob(filepath.Join(mirror, "*", "*", "docker", "*"))
	if dir == "" || len(found) == 0 {
		return peer{}, fmt.Errorf("SANDBOX_BENCH_PEER is %q, and must be a plugin directory with the Docker provider", dir)
	}
	source, err := filepath.Rel(mirror, filepath.Dir(found[0]))
	return peer{mirror: mirror, source: source, version: filepath.Base(found[0])}, err
}

// peerLab makes a lab with one docker_container resource, which has these settings too.
//
// The container ends at once on TERM, so that the peer never waits out a grace period.
func (r *run) peerLab(settings string) *enginetest.Lab {
	l := enginetest.NewLab(r)
	p, err := findPeer()
	l.Must(err)
	l.WriteFile("cli.tfrc", fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", p.mirror))
	l = l.With("TF_CLI_CONFIG_FILE=" + l.Path("cli.tfrc"))
	l.WriteFile("main.tf", fmt.Sprintf(`
terraform {
  required_providers {
    docker = { source = %q }
  }
}
locals {
  name = %q
}
resource "docker_container" "lab" {
  image        = %q
  command      = ["sh", "-c", "trap 'exit 0' TERM; sleep 86400 & wait"]
  network_mode = "none"
  labels {
    label = %q
    value = %q
  }
  %s
}
`, p.source, l.Name, l.Docker("image", "inspect", "--format", "{{.Id}}", enginetest.Image).OK().Line(), enginetest.OwnerLabel, l.Owner, settings))
	l.TF("init").OK()
	return l
}
