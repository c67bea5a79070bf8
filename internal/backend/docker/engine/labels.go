package engine

import (
	"maps"

	"terraform-provider-sandbox/internal/spec"

	"github.com/docker/docker/api/types/filters"
)

// Role says what an object on the engine is for.
type Role string

// The roles.
const (
	RoleSandbox    Role = "sandbox"    // a sandbox's container
	RoleRecord     Role = "record"     // a sandbox's record volume
	RoleWorkspace  Role = "workspace"  // a workspace's record volume
	RoleTemplate   Role = "template"   // a template's record volume
	RoleWorkdir    Role = "workdir"    // a workspace's working directory volume
	RoleSnapshot   Role = "snapshot"   // a saved disk, or the draft of one
	RoleSupervisor Role = "supervisor" // a volume with the supervisor's binary, or the gateway's
	RoleGateway    Role = "gateway"    // a gateway's container, its vault, or the volume with its socket
	RoleNetwork    Role = "network"    // a private network
	RoleHolder     Role = "holder"     // a container that is never started, or the empty image for one
	RoleStray      Role = "stray"      // a volume that the engine made for a mount, of no use without its container
)

// Stamp is what the provider writes in an object's labels.
type Stamp struct {
	Role Role
	// ID is the sandbox or workspace that the object belongs to.
	ID    string
	Name  string
	Owner string
	// Image is one that holders for this volume can be made from.
	Image string
	// Note is free for the role: the process that has a holder, a snapshot's lineage, or the first revision of a record in format 1.
	Note string
	// Birth is random. It tells a volume from an earlier one of the same name, and is the secret that seals its record.
	Birth string
}

func (s *Stamp) fields() map[string]*string {
	return map[string]*string{"role": (*string)(&s.Role), "id": &s.ID, "name": &s.Name, "owner": &s.Owner, "image": &s.Image, "note": &s.Note, "birth": &s.Birth}
}

// labels sets even the empty fields, to hide those of an image committed from a sandbox.
func (e *Engine) labels(s Stamp, others map[string]string) map[string]string {
	s.Owner = e.owner
	labels := map[string]string{}
	maps.Copy(labels, others)
	for key, value := range s.fields() {
		labels[spec.LabelPrefix+key] = *value
	}
	return labels
}

func stampOf(labels map[string]string) Stamp {
	var s Stamp
	for key, value := range s.fields() {
		*value = labels[spec.LabelPrefix+key]
	}
	return s
}

// filter matches the fields that are set.
func (s Stamp) filter() filters.Args {
	args := filters.NewArgs()
	for key, value := range s.fields() {
		if *value != "" {
			args.Add("label", spec.LabelPrefix+key+"="+*value)
		}
	}
	return args
}

// matches repeats the filter, since Podman joins label filters on volumes with "or".
func (s Stamp) matches(found Stamp) bool {
	have := found.fields()
	for key, value := range s.fields() {
		if *value != "" && *value != *have[key] {
			return false
		}
	}
	return true
}
