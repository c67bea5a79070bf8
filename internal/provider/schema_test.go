package provider

import (
	"context"
	"strings"
	"testing"

	"terraform-provider-sandbox/internal/spec"

	"github.com/hashicorp/terraform-plugin-framework/providerserver"
	"github.com/hashicorp/terraform-plugin-go/tfprotov6"
)

func servedSchemas(t *testing.T) *tfprotov6.GetProviderSchemaResponse {
	t.Helper()
	server := providerserver.NewProtocol6(&Provider{backend: &backend{alive: context.Background()}})()
	schemas, err := server.GetProviderSchema(t.Context(), &tfprotov6.GetProviderSchemaRequest{})
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range schemas.Diagnostics {
		t.Fatalf("%s: %s", d.Summary, d.Detail)
	}
	return schemas
}

func TestEverySchemaAndAttributeIsDescribed(t *testing.T) {
	schemas := servedSchemas(t)
	all := map[string]*tfprotov6.Schema{"provider": schemas.Provider}
	for kind, group := range map[string]map[string]*tfprotov6.Schema{"resource": schemas.ResourceSchemas, "data": schemas.DataSourceSchemas, "list": schemas.ListResourceSchemas} {
		for name, schema := range group {
			all[kind+"."+name] = schema
		}
	}
	for name, action := range schemas.ActionSchemas {
		all["action."+name] = action.Schema
	}

	var visit func(name, description string, attributes []*tfprotov6.SchemaAttribute)
	visit = func(name, description string, attributes []*tfprotov6.SchemaAttribute) {
		if !strings.HasSuffix(description, ".") {
			t.Errorf("%s has the description %q, which is not a sentence", name, description)
		}
		for _, a := range attributes {
			var nested []*tfprotov6.SchemaAttribute
			if a.NestedType != nil {
				nested = a.NestedType.Attributes
			}
			visit(name+"."+a.Name, a.Description, nested)
		}
	}
	for name, schema := range all {
		visit(name, schema.Block.Description, schema.Block.Attributes)
	}
}

func TestTheDocsSayWhichAttributesReplaceASandbox(t *testing.T) {
	schemas := servedSchemas(t)
	var documented []string
	for _, a := range schemas.ResourceSchemas["sandbox"].Block.Attributes {
		if strings.Contains(a.Description, replaces) || strings.Contains(a.Description, "Adding or removing it replaces the sandbox.") {
			documented = append(documented, a.Name)
		}
	}
	wantEqual(t, documented, spec.FixedAttributes())
}

func TestBothNamesOfTheTimeboxHaveOneSchema(t *testing.T) {
	schemas := servedSchemas(t)
	wantEqual(t, schemas.ResourceSchemas[timeboxAlias], schemas.ResourceSchemas[timeboxName])
}
