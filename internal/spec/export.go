package spec

// When says at which moments an export is taken.
type When string

// The moments.
const (
	WhenApply   When = "apply"
	WhenDestroy When = "destroy"
	WhenAlways  When = "always"
)

// Export is an export's configuration.
type Export struct {
	Path        string            `json:"path"`
	Destination string            `json:"destination,omitempty"`
	Store       Store             `json:"store,omitzero"` // of an s3:// Destination
	Git         *GitTarget        `json:"git,omitempty"`
	Format      string            `json:"format"`
	When        When              `json:"when"`
	Exclude     []string          `json:"exclude,omitzero"`
	SkipMissing bool              `json:"skip_missing,omitempty"`
	Protect     bool              `json:"protect"`
	Overwrite   bool              `json:"overwrite,omitempty"`
	MaxSize     Size              `json:"max_size"`
	Triggers    map[string]string `json:"triggers,omitzero"`
}

// GitTarget is a branch to push to.
type GitTarget struct {
	Repository string `json:"repository"`
	Branch     string `json:"branch"`
	Message    string `json:"message,omitempty"`
	// OnDiverged is empty for OnDivergedError.
	OnDiverged OnDiverged `json:"on_diverged,omitempty"`
}

// OnDiverged says what an export does when its branch has commits from elsewhere.
type OnDiverged string

// The choices.
const (
	OnDivergedError     OnDiverged = "error"
	OnDivergedNewBranch OnDiverged = "new_branch"
)

// The shapes of an export's output.
const (
	FormatDirectory = "directory"
	FormatTarGz     = "tar.gz"
	FormatTarZst    = "tar.zst"
)

// Formats lists them, with the default first.
var Formats = []string{FormatDirectory, FormatTarGz, FormatTarZst}

// DefaultMaxSize bounds an export that sets no bound of its own.
const DefaultMaxSize = "32GiB"

// IsFinal reports whether the export is taken after the final stop.
func (e Export) IsFinal() bool { return e.When != WhenApply }
