package spec

import "cmp"

// The size of a claim.
const (
	DefaultDiskSize = "10GiB"
	MinDiskSize     = 16 << 20
)

// Kubernetes says where a sandbox goes in a cluster. Other back ends ignore it.
type Kubernetes struct {
	StorageClass     string            `json:"storage_class,omitempty"`
	NodeSelector     map[string]string `json:"node_selector,omitzero"`
	Tolerations      []Toleration      `json:"tolerations,omitzero"`
	ServiceAccount   string            `json:"service_account,omitempty"`
	ImagePullSecrets []string          `json:"image_pull_secrets,omitzero"`
}

// Toleration lets a pod onto a node with a taint.
type Toleration struct {
	Key      string `json:"key,omitempty"`
	Operator string `json:"operator,omitempty"`
	Value    string `json:"value,omitempty"`
	Effect   string `json:"effect,omitempty"`
}

// Over takes from defaults each setting that k, which may be nil, leaves out.
func (k *Kubernetes) Over(defaults Kubernetes) Kubernetes {
	if k == nil {
		return defaults
	}
	merged := *k
	merged.StorageClass, merged.ServiceAccount = cmp.Or(k.StorageClass, defaults.StorageClass), cmp.Or(k.ServiceAccount, defaults.ServiceAccount)
	if k.NodeSelector == nil {
		merged.NodeSelector = defaults.NodeSelector
	}
	if k.Tolerations == nil {
		merged.Tolerations = defaults.Tolerations
	}
	if k.ImagePullSecrets == nil {
		merged.ImagePullSecrets = defaults.ImagePullSecrets
	}
	return merged
}
