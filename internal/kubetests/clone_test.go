//go:build linux

package kubetests

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"terraform-provider-sandbox/internal/enginetest"
)

// provisioner stands in for a CSI driver, for the storage class that is named after the lab's namespace. Its volumes are directories of node1.
type provisioner struct {
	lab
	// withSource is what it does for a claim that has a data source: "clones", "ignores" or "refuses".
	withSource string
	// sourceOf has each claim that it has answered, by UID.
	sourceOf map[string]string
}

func (p provisioner) apply(object string) {
	p.WriteFile("object.yaml", object)
	p.Kubectl("create", "--validate=false", "--filename=object.yaml").OK()
}

// serve answers claims until Terraform has ended.
func (p provisioner) serve(args ...string) enginetest.Result {
	command := p.Start(enginetest.Terraform, args...)
	enginetest.Eventually(p.T, "Terraform has ended", func() bool {
		listed := p.Kubectl("get", "pvc", "--output", `jsonpath={range .items[*]}{.metadata.uid},{.metadata.name},{.spec.dataSource.name} {end}`).OK()
		for claim := range strings.FieldsSeq(listed.Stdout) {
			fields := strings.Split(claim, ",")
			if _, answered := p.sourceOf[fields[0]]; !answered {
				p.sourceOf[fields[0]] = fields[2]
				p.provision(fields[0], fields[1], fields[2])
			}
		}
		select {
		case <-command.Done():
			return true
		case <-time.After(300 * time.Millisecond):
			return false
		}
	})
	return command.Wait()
}

func (p provisioner) provision(uid, claim, source string) {
	ref := fmt.Sprintf("{kind: PersistentVolumeClaim, namespace: %s, name: %s, uid: %s}", p.Namespace, claim, uid)
	if source != "" && p.withSource == "refuses" {
		for n, event := range []string{"Normal, reason: Provisioning", "Warning, reason: ProvisioningFailed, message: CSI driver does not support clone operations"} {
			p.apply(fmt.Sprintf("{apiVersion: v1, kind: Event, metadata: {name: %s-%d}, involvedObject: %s, type: %s}", uid, n, ref, event))
		}
		return
	}
	volumes := enginetest.ClusterDir() + "/cluster/node1/lib/volumes/"
	p.Run("mkdir", volumes+uid).OK()
	if source != "" && p.withSource == "clones" {
		p.Kubectl("get", "pod", source).Fails("not found")
		from := p.Kubectl("get", "pvc", source, "--output=jsonpath={.metadata.uid}").OK().Line()
		// A copy that came after the clone would undo this mark.
		p.Run("sh", "-ec", `cp -a "$0"/. "$1"; echo cloned >> "$1"/root/usr/tool`, volumes+from, volumes+uid).OK()
	}
	p.apply(fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: node1-%s}, spec: {storageClassName: %s, claimRef: %s,
  accessModes: [ReadWriteOnce], capacity: {storage: 10Gi}, local: {path: /var/lib/volumes/%[1]s},
  nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node1]}]}]}}}}`, uid, p.Namespace, ref))
}

func TestATemplateIsClonedWhereADriverCanAndCopiedElsewhere(t *testing.T) {
	t.Parallel()
	for withSource, want := range map[string]struct{ tool, clonesAsked string }{
		"clones": {"installed cloned", "2"}, "ignores": {"installed", "2"}, "refuses": {"installed", "1"},
	} {
		t.Run(withSource, func(t *testing.T) {
			t.Parallel()
			p := provisioner{newLab(t, "baseline"), withSource, map[string]string{}}
			p.apply(fmt.Sprintf("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s}, provisioner: csi.example.com}", p.Namespace))
			p.Config(fmt.Sprintf(`
provider "sandbox" {
  kubernetes = { storage_class = %q }
}
resource "sandbox_template" "course" {
  image = local.image
  setup = ["echo installed > /usr/tool"]
}
resource "sandbox" "lab" {
  count       = 2
  name        = "student-${count.index}"
  template_id = sandbox_template.course.id
  mode        = "keep_alive"
}`, p.Namespace))
			p.serve("apply", "-auto-approve", "-parallelism=1").OK()
			for _, name := range []string{"student-0", "student-1"} {
				p.equal("what setup made", p.Sh(name, "xargs < /usr/tool"), want.tool)
			}
			asked := 0
			for _, source := range p.sourceOf {
				asked += min(len(source), 1)
			}
			p.equal("the clones asked for", fmt.Sprint(asked), want.clonesAsked)
		})
	}
}
