//go:build unix

package main

import (
	"fmt"
	"syscall"

	"terraform-provider-sandbox/internal/enginetest"
)

// payload is what gets exported: one file of some mebibytes, or that many files of 1 KiB.
type payload struct {
	units int
	many  bool
}

func oneFile(mebibytes int) payload { return payload{units: mebibytes} }
func smallFiles(count int) payload  { return payload{units: count, many: true} }

func (p payload) times(factor int) payload { return payload{units: p.units * factor, many: p.many} }

func (p payload) String() string {
	switch {
	case p.many:
		return thousands(p.units) + " files of 1 KiB"
	case p.units%1024 == 0:
		return fmt.Sprintf("%d GiB", p.units/1024)
	}
	return fmt.Sprintf("%d MiB", p.units)
}

func (p payload) path() string { return fmt.Sprintf("/workspace/data-%d", p.units) }

// script writes it. The large file is random, so that neither holes nor compression can help.
func (p payload) script() string {
	if !p.many {
		return fmt.Sprintf("dd if=/dev/urandom of=%s bs=1M count=%d iflag=fullblock", p.path(), p.units)
	}
	const perDirectory = 200
	return fmt.Sprintf(`mkdir %[1]s && cd %[1]s && seq 0 %[2]d | xargs mkdir &&
awk 'BEGIN { for (i = 0; i < %[3]d; i++) { name = int(i / %[4]d) "/" i; printf "%%1023d\n", i > name; close(name) } }'`,
		p.path(), (p.units-1)/perDirectory, p.units, perDirectory)
}

// keepAlive applies a running sandbox that holds p, and then the resources that are given.
func (r *run) keepAlive(p payload, resources string) *enginetest.Lab {
	l := enginetest.NewLab(r).Config(keepAliveConfig)
	l.Apply().OK()
	l.Sh(l.Name, p.script())
	if resources != "" {
		l.Config(keepAliveConfig + resources).Apply().OK()
	}
	syscall.Sync()
	return l
}

const keepAliveConfig = `
resource "sandbox" "lab" {
  name  = local.name
  image = local.image
  mode  = "keep_alive"
}`
