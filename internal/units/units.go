// Package units reads and prints the durations and sizes that users type.
package units

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	dockerunits "github.com/docker/go-units"
)

const (
	day = 24 * time.Hour
	// MaxDuration keeps any sum of a time and a duration far from overflow.
	MaxDuration = 36500 * day
)

var days = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(.*)$`)

// ParseDuration reads a Go duration that may begin with a number of days.
func ParseDuration(s string) (time.Duration, error) {
	var total float64
	rest := s
	if match := days.FindStringSubmatch(s); match != nil {
		count, _ := strconv.ParseFloat(match[1], 64)
		if total, rest = count*float64(day), match[2]; rest == "" {
			rest = "0"
		}
	}
	d, err := time.ParseDuration(rest)
	switch {
	case err != nil:
		return 0, fmt.Errorf(`%q is not a duration. Write numbers with the units ms, s, m, h or d and no spaces, such as "90s", "1h30m" or "30d"`, s)
	case d < 0:
		return 0, fmt.Errorf("%q is negative. Write a duration of zero or more", s)
	case total+float64(d) > float64(MaxDuration):
		return 0, fmt.Errorf(`%q is too long. The limit is "36500d"`, s)
	}
	return time.Duration(math.Round(total)) + d, nil
}

// FormatDuration spells d exactly, in a way that ParseDuration reads.
func FormatDuration(d time.Duration) string {
	var s string
	for _, unit := range []struct {
		size time.Duration
		name string
	}{{day, "d"}, {time.Hour, "h"}, {time.Minute, "m"}} {
		if d >= unit.size {
			s += strconv.FormatInt(int64(d/unit.size), 10) + unit.name
			d %= unit.size
		}
	}
	if d > 0 || s == "" {
		s += d.String()
	}
	return s
}

// RoughDuration spells d for reading at a glance.
func RoughDuration(d time.Duration) string {
	switch {
	case d >= day:
		d = d.Round(time.Hour)
	case d >= time.Hour:
		d = d.Round(time.Minute)
	case d >= 10*time.Second:
		d = d.Round(time.Second)
	default:
		d = d.Round(100 * time.Millisecond)
	}
	return FormatDuration(d)
}

var size = regexp.MustCompile(`(?i)^\d{1,18}(\.\d+)? ?([kmgtp]i?)?b?$`)

// ParseSize reads a size as Docker does: every unit is a power of 1024.
func ParseSize(s string) (int64, error) {
	spelled := s
	// Docker takes "2GiB" and "2G" but not "2Gi", which means the same.
	if strings.HasSuffix(strings.ToLower(s), "i") {
		spelled += "B"
	}
	n, err := dockerunits.RAMInBytes(spelled)
	if err != nil || !size.MatchString(s) || n < 0 || n == math.MaxInt64 {
		return 0, fmt.Errorf(`%q is not a size. Write a number and a unit, such as "512m" or "2GiB"`, s)
	}
	return n, nil
}

// RoughSize spells n for reading at a glance.
func RoughSize(n int64) string { return dockerunits.BytesSize(float64(n)) }
