package record

// Push is what a git export put on its branch.
type Push struct {
	Commit string `json:"commit"`
	// Branch is set if it is not the one that the export names.
	Branch string `json:"branch,omitempty"`
	// Head and Tree are the sandbox's HEAD and working tree that Commit carries.
	Head string `json:"head,omitempty"`
	Tree string `json:"tree"`
	// Left names the work in the repository that the push does not carry.
	Left []string `json:"left,omitempty"`
	// Elsewhere has the directories outside the exported path that hold a part of that work.
	Elsewhere []string `json:"elsewhere,omitempty"`
	// Fingerprint is of the sandbox's files just before they were read.
	Fingerprint string `json:"fingerprint,omitempty"`
	// Ignored has the largest paths that were ignored or excluded. Fingerprint leaves them out, and the next reading may.
	Ignored []string `json:"ignored,omitempty"`
	// Outside describes the files of git's settings that Fingerprint does not cover, by path.
	Outside map[string]string `json:"outside,omitempty"`
}
