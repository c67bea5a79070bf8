//go:build unix

package main

import (
	"fmt"
	"io"
	"strconv"
	"time"
)

const mebibyte = 1 << 20

// row is one line of the table. One with an absolute target has no peer and no ratio.
type row struct {
	name, ours, peer, ratio, target string
	met                             bool
	rounds                          int
}

func printTable(w io.Writer, rows []row) {
	fmt.Fprintln(w, "| case | median | compared with | median ratio | target | result | rounds |")
	fmt.Fprintln(w, "|---|---|---|---|---|---|---|")
	for _, r := range rows {
		result := "**missed**"
		if r.met {
			result = "met"
		}
		fmt.Fprintf(w, "| %s | %s | %s | %s | %s | %s | %d |\n", r.name, r.ours, r.peer, r.ratio, r.target, result, r.rounds)
	}
}

func spell(d time.Duration) string {
	if d.Abs() < time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

func thousands(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", thousands(n/1000), n%1000)
}
