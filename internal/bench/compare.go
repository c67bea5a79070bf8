//go:build unix

package main

import (
	"fmt"
	"slices"
	"time"
)

// pairs holds the two times of each round.
type pairs struct{ ours, peers []time.Duration }

func (p *pairs) add(ours, peer time.Duration) {
	p.ours, p.peers = append(p.ours, ours), append(p.peers, peer)
}

// inTurn times both sides in each round. They take turns to go first, so that neither always finds the caches warm.
func (r *run) inTurn(ours, peer func() time.Duration) pairs {
	var p pairs
	for round := range r.rounds {
		if round%2 == 0 {
			first := ours()
			p.add(first, peer())
		} else {
			first := peer()
			p.add(ours(), first)
		}
	}
	return p
}

// row takes the ratio within each round, which cancels a machine's drift between rounds.
func (p pairs) row(name, peer string, most float64) row {
	var ratios []float64
	for i := range p.ours {
		ratios = append(ratios, float64(p.ours[i])/float64(p.peers[i]))
	}
	ratio := median(ratios)
	return row{
		name: name, ours: spell(median(p.ours)), peer: spell(median(p.peers)) + ", " + peer, ratio: fmt.Sprintf("%.2f", ratio),
		target: fmt.Sprintf("at most %g", most), met: ratio <= most, rounds: len(ratios),
	}
}

func timed(do func()) time.Duration {
	began := time.Now()
	do()
	return time.Since(began)
}

func median[T time.Duration | float64](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// meanRow counts the rare slow round, which a median hides.
func (p pairs) meanRow(name, peer string, most float64) row {
	mean := func(times []time.Duration) []time.Duration {
		var sum time.Duration
		for _, took := range times {
			sum += took
		}
		return []time.Duration{sum / time.Duration(len(times))}
	}
	r := pairs{mean(p.ours), mean(p.peers)}.row(name, peer, most)
	r.rounds = len(p.ours)
	return r
}

func memoryRow(name string, mebibytes, most float64, rounds int) row {
	return row{name: name, ours: fmt.Sprintf("%.0f MiB", mebibytes), target: fmt.Sprintf("under %g MiB", most), met: mebibytes < most, rounds: rounds}
}

// addedRow is for a target on how much longer ours may take.
func (p pairs) addedRow(name, peer string, most time.Duration) row {
	ours, theirs := median(p.ours), median(p.peers)
	exactly := func(d time.Duration) string { return fmt.Sprintf("%.1f ms", d.Seconds()*1000) }
	return row{name: name, ours: exactly(ours), peer: exactly(theirs) + ", " + peer, target: "at most " + spell(most) + " more", met: ours-theirs <= most, rounds: len(p.ours)}
}
