//go:build unix

package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"

	"terraform-provider-sandbox/internal/enginetest"
)

// describeMachine lists what the figures depend on. The load is from before the first case.
func describeMachine() string {
	cpu := cmp.Or(procField("/proc/cpuinfo", "model name"), firstLine("sysctl", "-n", "machdep.cpu.brand_string"))
	hardware := fmt.Sprintf("%d cores (%s)", runtime.NumCPU(), cmp.Or(cpu, runtime.GOARCH))
	if memory, ok := procBytes("/proc/meminfo", "MemTotal"); ok {
		hardware += fmt.Sprintf(", %.0f GiB of memory", memory/(1<<30))
	}
	if filesystem := firstLine("findmnt", "--noheadings", "--output", "FSTYPE", "--target", os.TempDir()); filesystem != "" {
		hardware += ", exports to " + filesystem
	}
	_, load, _ := strings.Cut(firstLine("uptime"), "load ")
	peerVersion := "not found"
	if found, err := findPeer(); err == nil {
		peerVersion = found.version
	}
	return fmt.Sprintf("- Hardware: %s\n- System: %s, load %s at the start\n- Engine: %s\n- Tools: %s, Docker provider %s, %s\n- Commit: %s\n",
		hardware, firstLine("uname", "-srm"), load,
		firstLine("docker", "info", "--format", "{{.ServerVersion}}, {{.Driver}}, cgroup v{{.CgroupVersion}}"),
		firstLine(enginetest.Terraform, "version"), peerVersion, runtime.Version(),
		cmp.Or(firstLine("git", "-C", enginetest.Repo(), "describe", "--always", "--dirty"), "unknown"))
}

// firstLine is empty on a system that lacks the program.
func firstLine(program string, args ...string) string {
	out, _ := exec.Command(program, args...).Output()
	line, _, _ := strings.Cut(string(out), "\n")
	return strings.TrimSpace(line)
}

func procField(file, name string) string {
	data, _ := os.ReadFile(file)
	for line := range strings.Lines(string(data)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func procBytes(file, name string) (float64, bool) {
	kibibytes, err := strconv.ParseFloat(strings.TrimSuffix(procField(file, name), " kB"), 64)
	return kibibytes * 1024, err == nil
}
