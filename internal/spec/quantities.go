package spec

import (
	"fmt"
	"time"

	"terraform-provider-sandbox/internal/units"
)

// The bounds of cpus and pids_limit.
const (
	MinCPUs, MaxCPUs = 0.01, 65536
	MaxPIDs          = 1 << 22
)

// ValidateDuration checks a duration that may be zero.
func ValidateDuration(s string) error {
	_, err := units.ParseDuration(s)
	return err
}

// ValidatePositiveDuration checks one that may not.
func ValidatePositiveDuration(s string) error {
	d, err := units.ParseDuration(s)
	if err == nil && d == 0 {
		return fmt.Errorf(`%q is no time at all. Write a duration above zero, such as "10m"`, s)
	}
	return err
}

// SizeOfAtLeast gives the check of a size.
func SizeOfAtLeast(least int64) func(string) error {
	return func(s string) error {
		n, err := units.ParseSize(s)
		if err == nil && n < least {
			return fmt.Errorf(`%q is %d bytes, and the least is %s. Write it with a unit, such as "512m"`, s, n, units.RoughSize(least))
		}
		return err
	}
}

// ValidateTimestamp checks a deadline.
func ValidateTimestamp(s string) error {
	if _, err := time.Parse(time.RFC3339, s); err != nil {
		return fmt.Errorf(`%q is not an RFC 3339 time. Write one with its zone, such as "2030-01-31T17:00:00Z"`, s)
	}
	return nil
}
