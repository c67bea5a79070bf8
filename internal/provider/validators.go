package provider

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"

	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/units"
)

// check adapts a function to a validator. Values that are unknown until apply are checked then.
type check func(string) error

func (check) Description(context.Context) string         { return "value must be valid" }
func (check) MarkdownDescription(context.Context) string { return "value must be valid" }

func (c check) ValidateString(_ context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	if req.ConfigValue.IsNull() || req.ConfigValue.IsUnknown() {
		return
	}
	if err := c(req.ConfigValue.ValueString()); err != nil {
		resp.Diagnostics.AddAttributeError(req.Path, "Invalid "+req.Path.String(), sentence(strings.TrimSuffix(err.Error(), ".")+"."))
	}
}

func checks(c check) []validator.String { return []validator.String{c} }

// each checks every element of a list of strings.
func each(c check) []validator.List {
	return []validator.List{listvalidator.NoNullValues(), listvalidator.ValueStringsAre(c)}
}

// keyed checks every key of a map that has no null values.
func keyed(c check) []validator.Map {
	return []validator.Map{mapvalidator.NoNullValues(), mapvalidator.KeysAre(c)}
}

func argv() []validator.List {
	return append(each(spec.ValidateArgument), listvalidator.SizeAtLeast(1))
}

func environment() []validator.Map {
	return []validator.Map{mapvalidator.KeysAre(check(spec.ValidateEnvName)), mapvalidator.ValueStringsAre(check(spec.ValidateArgument))}
}

func oneOf[T ~string](choices ...T) []validator.String {
	words := make([]string, len(choices))
	for i, choice := range choices {
		words[i] = string(choice)
	}
	return []validator.String{stringvalidator.OneOf(words...)}
}

func nonEmpty(s string) error {
	if s == "" {
		return errors.New("the value is empty. Give one, or leave it out")
	}
	return nil
}

func bytesOfAtMost(most int) check {
	return func(s string) error {
		if len(s) > most {
			return fmt.Errorf("it has %d bytes, and the limit is %s. Put large inputs in the sandbox's source", len(s), units.RoughSize(int64(most)))
		}
		return nil
	}
}
