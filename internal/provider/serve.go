package provider

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6/tf6server"
)

// frameworkServer is all of the protocol that this provider uses.
type frameworkServer interface {
	tfprotov6.ProviderServer
	tfprotov6.ActionServer
	tfprotov6.ListResourceServer
}

// writeOnlyActions mends the framework, which as of 1.19 offers write-only attributes
// for actions and then refuses any value in one, as if Terraform were older than 1.11.
// Every Terraform that has actions supports them.
type writeOnlyActions struct{ frameworkServer }

func (s writeOnlyActions) ValidateActionConfig(ctx context.Context, req *tfprotov6.ValidateActionConfigRequest) (*tfprotov6.ValidateActionConfigResponse, error) {
	resp, err := s.frameworkServer.ValidateActionConfig(ctx, req)
	if resp != nil {
		resp.Diagnostics = slices.DeleteFunc(resp.Diagnostics, func(d *tfprotov6.Diagnostic) bool { return d.Summary == "WriteOnly Attribute Not Allowed" })
	}
	return resp, err
}

// serve is providerserver.Serve with that mend.
func (p *Provider) serve(debug bool) error {
	var options []tf6server.ServeOpt
	if debug {
		options = append(options, tf6server.WithManagedDebug())
	} else {
		muteUnreadLogs()
	}
	return tf6server.Serve(Address, func() tfprotov6.ProviderServer {
		return writeOnlyActions{providerserver.NewProtocol6(p)().(frameworkServer)}
	}, options...)
}

// muteUnreadLogs spares both sides the SDK's trace lines. It prints thousands by
// default, which Terraform parses and drops unless a variable asks for logs.
func muteUnreadLogs() {
	if !slices.ContainsFunc(os.Environ(), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		return value != "" && (strings.HasPrefix(name, "TF_LOG") || strings.HasPrefix(name, "TF_ACC_LOG"))
	}) {
		_ = os.Setenv("TF_LOG_SDK", "off")
	}
}
