//go:build unix

// Command bench measures the provider beside the unguarded way of doing the same
// thing, and prints a Markdown table. A slow figure is reported, never a failure:
// it exits with 1 only if a case could not be measured.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
)

type benchmark struct {
	name string
	// rounds is as many as keeps the whole run to about an hour.
	rounds  int
	measure func(*run) []row
}

var benchmarks = []benchmark{
	{"lab", 21, oneSandbox},
	{"fleet", 3, fleet},
	{"export-large", 7, func(r *run) []row { return exportBesideCopy(r, r.sizes.large, 1.0) }},
	{"export-many", 5, func(r *run) []row { return exportBesideCopy(r, r.sizes.many, 0.7) }},
	{"store-large", 7, exportToStore},
	{"store-memory", 1, memoryOfUpload},
	{"plan-large", 15, func(r *run) []row { return planUnchanged(r, r.sizes.large) }},
	{"plan-many", 15, func(r *run) []row { return planUnchanged(r, r.sizes.many) }},
	{"export-again", 3, exportAgain},
	{"git-edit", 11, gitBesideGit},
	{"git-scale", 7, gitAtScale},
	{"budget", 3, budgetStop},
	{"memory-large", 1, func(r *run) []row { return exportAtScale(r, r.sizes.large) }},
	{"memory-many", 1, func(r *run) []row { return exportAtScale(r, r.sizes.many) }},
	{"supervisor", 1, idleSupervisor},
	{"workspace", 1, warmWorkspace},
	{"cli-start", 101, startUp},
	{"cli-exec", 51, execBesideDocker},
	{"cli-wake", 21, wakeBesideRun},
	{"cli-ls", 7, listBesideDocker},
	{"cli-label", 5, execByLabel},
	{"debian-workspace", 200, replaceInWorkspace},
	{"debian-template", 15, startFromTemplate},
	{"debian-fork", 15, forkBesideCreate},
}

// sizes is all that -small shrinks.
type sizes struct {
	large, many payload
	fleet       int
	// history is in MB, and download in MiB.
	history, ignored int
	download         int
	setup, idle      time.Duration
}

var (
	fullSizes  = sizes{large: oneFile(512), many: smallFiles(20_000), fleet: 50, history: 200, ignored: 30_000, download: 512, setup: 20 * time.Second, idle: 20 * time.Second}
	smallSizes = sizes{large: oneFile(4), many: smallFiles(200), fleet: 3, history: 2, ignored: 300, download: 4, setup: 2 * time.Second, idle: 2 * time.Second}
)

func main() {
	if err := bench(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func bench() error {
	if enginetest.ClusterDir() != "" {
		benchmarks = clusterBenchmarks
	}
	var names []string
	for _, b := range benchmarks {
		names = append(names, b.name)
	}
	pattern := flag.String("run", "", "measure only the cases that match this `regexp`: "+strings.Join(names, ", "))
	rounds := flag.Int("rounds", 0, "rounds of every case (default: each case's own number)")
	small := flag.Bool("small", false, "shrink every size, to see that the benchmark works")
	flag.Parse()
	chosen, err := regexp.Compile(*pattern)
	switch {
	case err != nil:
		return fmt.Errorf("-run: %w", err)
	case !slices.ContainsFunc(names, chosen.MatchString):
		return fmt.Errorf("-run matches none of %s", strings.Join(names, ", "))
	case *rounds < 0 || flag.NArg() > 0:
		return errors.New("usage: bench [-run REGEXP] [-rounds N] [-small]")
	}
	sizes := fullSizes
	if *small {
		sizes = smallSizes
	}

	ctx, cancel := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer cancel()
	stop, err := enginetest.Start()
	if err != nil {
		return fmt.Errorf("%w\nRun it with `make bench`, which sets up an engine, Terraform and the peer", err)
	}
	defer stop()

	machine := describeMachine()
	var rows []row
	var failures []error
	for _, b := range benchmarks {
		if !chosen.MatchString(b.name) || ctx.Err() != nil {
			continue
		}
		r := &run{sizes: sizes, rounds: b.rounds}
		if *rounds > 0 {
			r.rounds = *rounds
		}
		began := time.Now()
		measured, err := r.do(ctx, b.measure)
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", b.name, err))
		}
		rows = append(rows, measured...)
		fmt.Fprintf(os.Stderr, "%s took %s\n", b.name, time.Since(began).Round(time.Second))
	}
	printTable(os.Stdout, rows)
	fmt.Printf("\n%s", machine)
	if *small {
		fmt.Println("\nThe sizes were shrunk with -small, so these figures say nothing about the targets.")
	}
	return errors.Join(failures...)
}
