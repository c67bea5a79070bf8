package provider

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"strconv"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-sandbox/internal/sandbox"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// sandboxModel has plain Go types for what is configured, which is known by the
// time it is decoded, and framework types for what may be unknown at apply.
type sandboxModel struct {
	sandboxSettings
	Image           *string          `tfsdk:"image"`
	TemplateID      *string          `tfsdk:"template_id"`
	Source          *sourceModel     `tfsdk:"source"`
	Triggers        stringMap        `tfsdk:"triggers"`
	Setup           []string         `tfsdk:"setup"`
	SetupUser       *string          `tfsdk:"setup_user"`
	Service         []string         `tfsdk:"service"`
	RunEntrypoint   bool             `tfsdk:"run_entrypoint"`
	Aliases         []string         `tfsdk:"aliases"`
	WorkspaceID     *string          `tfsdk:"workspace_id"`
	Env             stringMap        `tfsdk:"env"`
	Labels          stringMap        `tfsdk:"labels"`
	User            *string          `tfsdk:"user"`
	Mounts          []mountModel     `tfsdk:"mounts"`
	Network         string           `tfsdk:"network"`
	Ports           []portModel      `tfsdk:"ports"`
	NoNewPrivileges bool             `tfsdk:"no_new_privileges"`
	CapDrop         []string         `tfsdk:"cap_drop"`
	Runtime         *string          `tfsdk:"runtime"`
	DiskSize        *spec.Size       `tfsdk:"disk_size"`
	Kubernetes      *kubernetesModel `tfsdk:"kubernetes"`
	Timeouts        *timeoutsModel   `tfsdk:"timeouts"`

	Name        types.String `tfsdk:"name"`
	Workdir     types.String `tfsdk:"workdir"`
	ID          types.String `tfsdk:"id"`
	ContainerID types.String `tfsdk:"container_id"`
	ImageID     types.String `tfsdk:"image_id"`
	EngineID    types.String `tfsdk:"engine_id"`
	Status      types.String `tfsdk:"status"`
	StopReason  types.String `tfsdk:"stop_reason"`
	Endpoints   types.Map    `tfsdk:"endpoints"`
}

// sandboxSettings are the attributes that change in place. A refresh reads them
// from the record, where a run that was killed may have left newer ones than the state has.
type sandboxSettings struct {
	Pull            spec.Pull            `tfsdk:"pull"`
	Mode            wire.Mode            `tfsdk:"mode"`
	WarmWindow      spec.Duration        `tfsdk:"warm_window"`
	PresenceAware   bool                 `tfsdk:"presence_aware"`
	IdleTimeout     spec.Duration        `tfsdk:"idle_timeout"`
	OnStop          spec.OnStop          `tfsdk:"on_stop"`
	ExpiresAfter    *spec.Duration       `tfsdk:"expires_after"`
	Disposable      bool                 `tfsdk:"disposable"`
	RequiredExports []string             `tfsdk:"required_exports"`
	Agent           []string             `tfsdk:"agent"`
	ServiceRestart  wire.Restart         `tfsdk:"service_restart"`
	Ready           *readyModel          `tfsdk:"ready"`
	Egress          *egressModel         `tfsdk:"egress"`
	Files           map[string]fileModel `tfsdk:"files"`
	CPUs            types.Float64        `tfsdk:"cpus"`
	Memory          *spec.Size           `tfsdk:"memory"`
	PIDsLimit       int64                `tfsdk:"pids_limit"`
}

type mountModel struct {
	Source   string `tfsdk:"source"`
	Target   string `tfsdk:"target"`
	ReadOnly bool   `tfsdk:"read_only"`
}

type portModel struct {
	Internal int    `tfsdk:"internal"`
	External *int   `tfsdk:"external"`
	IP       string `tfsdk:"ip"`
	Protocol string `tfsdk:"protocol"`
}

const defaultTimeout = "1h"

type timeoutsModel struct {
	Create *spec.Duration `tfsdk:"create"`
	Update *spec.Duration `tfsdk:"update"`
	Delete *spec.Duration `tfsdk:"delete"`
}

func timeoutOf(set *spec.Duration) time.Duration { return cmp.Or(value(set), defaultTimeout).Value() }

func (m sandboxModel) spec() spec.Sandbox {
	if m.ServiceRestart == wire.RestartNo {
		m.ServiceRestart = ""
	}
	return spec.Sandbox{
		Name: m.Name.ValueString(), Image: value(m.Image), TemplateID: value(m.TemplateID), Pull: m.Pull, Mode: m.Mode,
		WarmWindow: m.WarmWindow, PresenceAware: m.PresenceAware, IdleTimeout: m.IdleTimeout, OnStop: m.OnStop,
		ExpiresAfter: value(m.ExpiresAfter), Disposable: m.Disposable, RequiredExports: m.RequiredExports, Triggers: m.Triggers.set(),
		Source: m.Source.spec(), Files: filesOf(m.Files), Setup: m.Setup, SetupUser: value(m.SetupUser),
		Service: m.Service, Agent: m.Agent, WorkspaceID: value(m.WorkspaceID),
		Env: m.Env.set(), Labels: m.Labels.set(), User: value(m.User), Workdir: m.Workdir.ValueString(),
		Mounts:  convert(m.Mounts, func(mount mountModel) spec.Mount { return spec.Mount(mount) }),
		Network: m.Network, Aliases: m.Aliases, Egress: (*spec.Egress)(m.Egress),
		RunEntrypoint: m.RunEntrypoint, ServiceRestart: m.ServiceRestart, Ready: m.Ready.spec(),
		Ports: convert(m.Ports, func(p portModel) spec.Port {
			return spec.Port{Internal: p.Internal, External: value(p.External), IP: p.IP, Protocol: p.Protocol}
		}),
		CPUs: m.CPUs.ValueFloat64(), Memory: value(m.Memory), PIDsLimit: m.PIDsLimit,
		NoNewPrivileges: m.NoNewPrivileges, CapDrop: m.CapDrop, Runtime: value(m.Runtime),
		DiskSize: value(m.DiskSize), Kubernetes: m.Kubernetes.spec(),
	}
}

func settingsOf(config spec.Sandbox) sandboxSettings {
	return sandboxSettings{
		Pull: config.Pull, Mode: config.Mode, WarmWindow: config.WarmWindow, PresenceAware: config.PresenceAware, IdleTimeout: config.IdleTimeout,
		OnStop: config.OnStop, Disposable: config.Disposable, RequiredExports: append([]string{}, config.RequiredExports...), Agent: config.Agent, Files: fileModelsOf(config.Files),
		CPUs: types.Float64PointerValue(optional(config.CPUs)), Memory: optional(config.Memory), PIDsLimit: config.PIDsLimit,
		ExpiresAfter: optional(config.ExpiresAfter), Egress: (*egressModel)(config.Egress),
		ServiceRestart: cmp.Or(config.ServiceRestart, wire.RestartNo), Ready: readyModelOf(config.Ready),
	}
}

// sandboxModelOf is the whole of a sandbox, as an import or a query gives it.
func sandboxModelOf(s *sandbox.Sandbox) sandboxModel {
	config := s.Spec
	// These default to empty, and the command line and a fork leave them out.
	config.Setup, config.CapDrop = append([]string{}, config.Setup...), append([]string{}, config.CapDrop...)
	config.Mounts, config.Ports = append([]spec.Mount{}, config.Mounts...), append([]spec.Port{}, config.Ports...)
	if config.Triggers == nil {
		config.Triggers = map[string]string{}
	}
	m := sandboxModel{
		sandboxSettings: settingsOf(config), Image: optional(config.Image), TemplateID: optional(config.TemplateID),
		Source: sourceModelOf(config.Source), Triggers: stringMapOf(config.Triggers),
		Setup: config.Setup, SetupUser: optional(config.SetupUser), Service: config.Service,
		WorkspaceID: optional(config.WorkspaceID), Env: stringMapOf(config.Env), Labels: stringMapOf(config.Labels),
		User: optional(config.User), Workdir: types.StringValue(config.Workdir),
		Mounts:  convert(config.Mounts, func(mount spec.Mount) mountModel { return mountModel(mount) }),
		Network: config.Network, Aliases: config.Aliases, RunEntrypoint: config.RunEntrypoint,
		Ports: convert(config.Ports, func(p spec.Port) portModel {
			return portModel{Internal: p.Internal, External: optional(p.External), IP: p.IP, Protocol: p.Protocol}
		}),
		NoNewPrivileges: config.NoNewPrivileges, CapDrop: config.CapDrop, Runtime: optional(config.Runtime),
		DiskSize: optional(config.DiskSize), Kubernetes: kubernetesModelOf(config.Kubernetes),
	}
	m.observe(s, types.MapNull(types.StringType))
	return m
}

// observe sets the computed attributes. Endpoints that a stop has taken away keep
// their last values, since an index into a map that lacks the key would fail every plan.
func (m *sandboxModel) observe(s *sandbox.Sandbox, lastEndpoints types.Map) {
	m.ID, m.Name = types.StringValue(s.ID), types.StringValue(s.Spec.Name)
	m.Workdir = promised(m.Workdir, types.StringValue(s.Spec.Workdir))
	m.ContainerID, m.ImageID, m.EngineID = optionalString(s.State.ID), optionalString(s.Base.ID), types.StringValue(s.BackendID)
	m.Status, m.StopReason = optionalString(s.Status()), optionalString(s.StopReason())

	endpoints := map[string]attr.Value{}
	maps.Copy(endpoints, lastEndpoints.Elements())
	for _, p := range s.Spec.Ports {
		if key := fmt.Sprintf("%d/%s", p.Internal, p.Protocol); p.External != 0 && endpoints[key] == nil {
			endpoints[key] = types.StringValue(net.JoinHostPort(p.IP, strconv.Itoa(p.External)))
		}
	}
	for port, address := range s.State.Endpoints {
		endpoints[port] = types.StringValue(address)
	}
	m.Endpoints = types.MapValueMust(types.StringType, endpoints)
}

// promised gives the planned value if there was one, which Terraform holds the result to.
func promised[T attr.Value](planned, observed T) T {
	if planned.IsUnknown() {
		return observed
	}
	return planned
}
