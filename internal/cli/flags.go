package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/units"
)

// durationFlag is a duration as HCL spells it, days included.
type durationFlag time.Duration

func (d *durationFlag) Type() string { return "duration" }

func (d *durationFlag) String() string {
	if *d == 0 {
		return ""
	}
	return units.FormatDuration(time.Duration(*d))
}

func (d *durationFlag) Set(s string) error {
	parsed, err := units.ParseDuration(s)
	*d = durationFlag(parsed)
	return err
}

// checkedFlag is text that passes the same check as the attribute of its name.
type checkedFlag[T ~string] struct {
	value *T
	check func(string) error
}

func checked[T ~string](value *T, check func(string) error) checkedFlag[T] {
	return checkedFlag[T]{value, check}
}

func (checkedFlag[T]) Type() string     { return "string" }
func (f checkedFlag[T]) String() string { return string(*f.value) }

func (f checkedFlag[T]) Set(s string) error {
	*f.value = T(s)
	return f.check(s)
}

// eachFlag may be repeated, and hands on each value.
type eachFlag func(string) error

func (eachFlag) Type() string         { return "string" }
func (eachFlag) String() string       { return "" }
func (f eachFlag) Set(s string) error { return f(s) }

func listOf(values *[]string, check func(string) error) eachFlag {
	return func(s string) error {
		*values = append(*values, s)
		return check(s)
	}
}

func oneOf[T ~string](choices ...T) func(string) error {
	return func(s string) error {
		if !slices.Contains(choices, T(s)) {
			return fmt.Errorf("it must be one of %q", choices)
		}
		return nil
	}
}

// pairsFlag is labels.
type pairsFlag map[string]string

func (*pairsFlag) Type() string     { return "KEY=VALUE" }
func (f *pairsFlag) String() string { return strings.Join(spec.Pairs(*f), " ") }

func (f *pairsFlag) Set(s string) error {
	key, value, found := strings.Cut(s, "=")
	if !found {
		return errors.New("write it as KEY=VALUE")
	} else if other, twice := (*f)[key]; twice && other != value {
		return fmt.Errorf("a sandbox has one value for %q. Give it once", key)
	} else if *f == nil {
		*f = pairsFlag{}
	}
	(*f)[key] = value
	return spec.ValidateLabel(key)
}

func (a *app) labelFlag(command *cobra.Command, labels *pairsFlag, usage string) {
	command.Flags().VarP(labels, "label", "l", usage)
	_ = command.RegisterFlagCompletionFunc("label", a.completing(labelsInUse))
}
