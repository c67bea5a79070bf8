// Package provider is the Terraform front on package lifecycle: schemas, plan logic and diagnostics.
package provider

import (
	"context"
	"strings"
	"sync"

	"terraform-provider-sandbox/internal/network"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/list"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/provider/schema"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/backend/docker"
	"terraform-provider-sandbox/internal/backend/kube"
	"terraform-provider-sandbox/internal/connect"
	"terraform-provider-sandbox/internal/lifecycle"
	"terraform-provider-sandbox/internal/objectstore"
	"terraform-provider-sandbox/internal/spec"
)

// Address is the provider's source address.
const Address = "terraform.local/sandbox/sandbox"

// Provider is the provider.
type Provider struct {
	version string
	backend *backend
}

var (
	_ provider.ProviderWithActions       = (*Provider)(nil)
	_ provider.ProviderWithListResources = (*Provider)(nil)
)

// backend is shared by everything that the provider serves.
type backend struct {
	// manager is nil until the provider's configuration is wholly known.
	manager *lifecycle.Manager
	// planned lasts as long as manager: for one plan, or one apply.
	planned *planned
	// busy is read-locked by each operation in flight.
	busy sync.RWMutex
	// alive ends when Terraform has gone away.
	alive context.Context
}

// Serve speaks to Terraform until it is done. When ctx ends, operations in flight are interrupted and waited for.
func Serve(ctx context.Context, version string, debug bool) error {
	p := &Provider{version: version, backend: &backend{alive: ctx}}
	served := make(chan error, 1)
	go func() {
		served <- p.serve(debug)
	}()
	var err error
	select {
	case err = <-served:
	case <-ctx.Done():
	}
	p.backend.busy.Lock()
	defer p.backend.busy.Unlock()
	if p.backend.manager != nil {
		p.backend.manager.Close()
	}
	return err
}

type providerModel struct {
	Host          *string                    `tfsdk:"host"`
	Context       *string                    `tfsdk:"context"`
	CertPath      *string                    `tfsdk:"cert_path"`
	RegistryAuth  map[string]credentialModel `tfsdk:"registry_auth"`
	Owner         *string                    `tfsdk:"owner"`
	JournalDir    *string                    `tfsdk:"journal_dir"`
	EngineTimeout *spec.Duration             `tfsdk:"engine_timeout"`
	EgressProxy   *string                    `tfsdk:"egress_proxy"`
	EgressCAFile  *string                    `tfsdk:"egress_ca_file"`
	S3            *s3Model                   `tfsdk:"s3"`

	HelperImage      *string          `tfsdk:"helper_image"`
	AllowOpenNetwork *bool            `tfsdk:"allow_open_network"`
	Kubernetes       *kubernetesModel `tfsdk:"kubernetes"`
}

type s3Model struct {
	Endpoint  *string `tfsdk:"endpoint"`
	Region    *string `tfsdk:"region"`
	Profile   *string `tfsdk:"profile"`
	PathStyle *bool   `tfsdk:"path_style"`
}

func (m *s3Model) settings() objectstore.Settings {
	if m == nil {
		return objectstore.Settings{}
	}
	return objectstore.Settings{Endpoint: value(m.Endpoint), Region: value(m.Region), Profile: value(m.Profile), PathStyle: m.PathStyle}
}

type credentialModel struct {
	Username string `tfsdk:"username"`
	Password string `tfsdk:"password"`
}

// Metadata implements provider.Provider.
func (p *Provider) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "sandbox", p.version
}

// Schema implements provider.Provider.
func (p *Provider) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = schema.Schema{
		MarkdownDescription: "Sandboxes on a Docker engine or in a Kubernetes namespace. Destroy is blocked until the declared exports exist, whole and current, and a timebox stops compute even after Terraform has exited.",
		Attributes: map[string]schema.Attribute{
			"host": schema.StringAttribute{
				MarkdownDescription: "The engine: `unix://`, `npipe://`, `tcp://` or `ssh://`; or a namespace, as `kubernetes://labs`. Defaults to `SANDBOX_HOST`. Without that or `context`, the engine is found as the `docker` command finds it: `DOCKER_HOST`, `DOCKER_CONTEXT`, the current context, the default socket.",
				Optional:            true,
				Validators:          checks(connect.ValidateHost),
			},
			"context": schema.StringAttribute{
				MarkdownDescription: "A Docker context, used with its TLS files. With a `kubernetes://` host, a context of the kubeconfig.",
				Optional:            true,
			},
			"cert_path": schema.StringAttribute{
				MarkdownDescription: "A directory with `ca.pem`, `cert.pem` and `key.pem` for a `tcp://` host.",
				Optional:            true,
			},
			"registry_auth": schema.MapNestedAttribute{
				MarkdownDescription: "Logins by registry, such as `registry.example.com:5000`. Other registries use Docker's config file and credential helpers.",
				Optional:            true,
				Validators:          keyed(nonEmpty),
				NestedObject: schema.NestedAttributeObject{Attributes: map[string]schema.Attribute{
					"username": schema.StringAttribute{MarkdownDescription: "The user name.", Required: true},
					"password": schema.StringAttribute{MarkdownDescription: "The password or token.", Required: true, Sensitive: true},
				}},
			},
			"owner": schema.StringAttribute{
				MarkdownDescription: "Stamped on what is created. An object stamped with another owner is never changed or removed. Defaults to `SANDBOX_OWNER`.",
				Optional:            true,
				Validators:          checks(spec.ValidateOwner),
			},
			"journal_dir": schema.StringAttribute{
				MarkdownDescription: "Where `<id>.jsonl` is kept after a sandbox is gone. Defaults to `SANDBOX_JOURNAL_DIR`, or else `terraform-provider-sandbox/journal` in the user's state directory (`XDG_STATE_HOME`, or `~/.local/state`).",
				Optional:            true,
				Validators:          checks(spec.ValidateHostPath),
			},
			"engine_timeout": schema.StringAttribute{
				MarkdownDescription: "How long the engine may stay silent, in a call or a transfer, before it counts as down. Defaults to `SANDBOX_ENGINE_TIMEOUT`, or else `\"2m\"`.",
				Optional:            true,
				Validators:          checks(spec.ValidatePositiveDuration),
			},
			"egress_proxy": schema.StringAttribute{
				MarkdownDescription: "An HTTP proxy that gateways go through, such as `\"http://user:password@proxy.example.com:3128\"`. Defaults to `SANDBOX_EGRESS_PROXY`.",
				Optional:            true, Sensitive: true, Validators: checks(spec.ValidateProxy),
			},
			"egress_ca_file": schema.StringAttribute{
				MarkdownDescription: "A PEM file of roots that gateways trust for the hosts of secrets, beside the public ones. Defaults to `SANDBOX_EGRESS_CA_FILE`.",
				Optional:            true, Validators: checks(nonEmpty),
			},
			"helper_image": schema.StringAttribute{
				MarkdownDescription: "On Kubernetes, a small image with `sh`, `cat`, `gunzip`, `chmod` and `uname`, which installs the supervisor in each pod. Defaults to `SANDBOX_HELPER_IMAGE`, or else `\"" + kube.DefaultHelperImage + "\"`.",
				Optional:            true, Validators: checks(spec.ValidateImage),
			},
			"allow_open_network": schema.BoolAttribute{
				MarkdownDescription: "If `true`, a sandbox with `network = \"none\"` is made, with a warning, on a cluster that is not known to enforce NetworkPolicy. Defaults to `SANDBOX_ALLOW_OPEN_NETWORK`, or else `false`.",
				Optional:            true,
			},
			"kubernetes": kubernetesDefaults(),
			"s3": schema.SingleNestedAttribute{
				MarkdownDescription: "The store that `s3://` URLs mean. What is not set here, and the credentials, are found as the AWS CLI finds them. See [object storage](guides/object-storage.md).",
				Optional:            true,
				Attributes: map[string]schema.Attribute{
					"endpoint":   schema.StringAttribute{MarkdownDescription: "The URL of a store other than Amazon S3.", Optional: true, Validators: checks(spec.ValidateEndpoint)},
					"region":     schema.StringAttribute{MarkdownDescription: "The bucket's region. If none is found, `us-east-1`.", Optional: true},
					"profile":    schema.StringAttribute{MarkdownDescription: "A profile in the AWS CLI's files.", Optional: true},
					"path_style": schema.BoolAttribute{MarkdownDescription: "Whether the bucket goes in a request's path, and not in its host name. Defaults to `true` with an endpoint.", Optional: true},
				},
			},
		},
	}
}

// ValidateConfig implements provider.ProviderWithValidateConfig.
func (p *Provider) ValidateConfig(ctx context.Context, req provider.ValidateConfigRequest, resp *provider.ValidateConfigResponse) {
	var host, named types.String
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("host"), &host)...)
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("context"), &named)...)
	if host.ValueString() != "" && named.ValueString() != "" && !strings.HasPrefix(host.ValueString(), kube.Scheme) {
		resp.Diagnostics.AddAttributeError(path.Root("host"), "Invalid Attribute Combination", "A Docker context names its own engine, so it cannot be specified with host. Remove one.")
	}
}

// Configure dials nothing, so that validating and planning new resources need no engine.
func (p *Provider) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	if !req.Config.Raw.IsFullyKnown() {
		return
	}
	var config providerModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &config)...); resp.Diagnostics.HasError() {
		return
	}
	connection := docker.Connection{Host: value(config.Host), Context: value(config.Context), CertPath: value(config.CertPath), RegistryAuth: map[string]docker.Credential{}}
	for registry, login := range config.RegistryAuth {
		connection.RegistryAuth[registry] = docker.Credential(login)
	}
	var err error
	p.backend.planned = newPlanned()
	p.backend.manager, err = connect.Open(connect.Settings{
		Connection: connection, Owner: value(config.Owner), JournalDir: value(config.JournalDir), EngineTimeout: value(config.EngineTimeout), Terraform: true,
		HelperImage: value(config.HelperImage), AllowOpenNetwork: config.AllowOpenNetwork, Kubernetes: config.Kubernetes.spec().Over(spec.Kubernetes{}),
		S3: config.S3.settings(), Gateway: network.Settings{Proxy: value(config.EgressProxy), CAFile: value(config.EgressCAFile)},
	})
	report(&resp.Diagnostics, "Invalid provider configuration", err)
}

// Resources implements provider.Provider.
func (p *Provider) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		func() resource.Resource { return &sandboxResource{p.backend} },
		func() resource.Resource { return &execResource{p.backend} },
		func() resource.Resource { return &exportResource{p.backend} },
		func() resource.Resource { return &timeboxResource{p.backend, timeboxName} },
		func() resource.Resource { return &timeboxResource{p.backend, timeboxAlias} },
		func() resource.Resource { return &secretResource{p.backend} },
		func() resource.Resource { return &networkResource{p.backend} },
		func() resource.Resource { return &templateResource{p.backend} },
		func() resource.Resource { return &workspaceResource{p.backend} },
	}
}

// DataSources implements provider.Provider.
func (p *Provider) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{
		func() datasource.DataSource { return &sandboxDataSource{p.backend} },
		func() datasource.DataSource { return &listDataSource{p.backend} },
		func() datasource.DataSource { return &journalDataSource{p.backend} },
	}
}

// Actions implements provider.ProviderWithActions.
func (p *Provider) Actions(context.Context) []func() action.Action {
	return []func() action.Action{
		func() action.Action { return &execAction{p.backend} },
		func() action.Action { return &exportAction{p.backend} },
		func() action.Action { return &stopAction{p.backend} },
	}
}

// ListResources implements provider.ProviderWithListResources.
func (p *Provider) ListResources(context.Context) []func() list.ListResource {
	return []func() list.ListResource{func() list.ListResource { return &sandboxResource{p.backend} }}
}
