package spec

import (
	"errors"
	"fmt"
	"net/netip"
	"path"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/distribution/reference"

	"terraform-provider-sandbox/internal/paths"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// Limits on what users give.
const (
	// MaxArgument is the kernel's limit on one argument or variable, less room for a name.
	MaxArgument = 127 << 10
	MaxStdin    = 4 << 20
	MaxFileSize = 1 << 20
	// MinPIDs leaves room for the threads of the supervisor and one command's wrapper.
	MinPIDs   = 32
	MinMemory = 16 << 20
	maxPath   = 4095
)

var (
	sandboxID   = regexp.MustCompile(`^sbx-[0-9a-f]{16}$`)
	workspaceID = regexp.MustCompile(`^wsp-[0-9a-f]{16}$`)
	commandID   = regexp.MustCompile(`^exec-[0-9a-f]{16}$`)
	reservedID  = regexp.MustCompile(`^(sbx|wsp)-([0-9a-f]{16}|supervisor)`)
	objectName  = regexp.MustCompile(`^[a-zA-Z0-9][a-zA-Z0-9_.-]{1,62}$`)
	userName    = regexp.MustCompile(`^[^:\s\x00]+(:[^:\s\x00]+)?$`)
	capability  = regexp.MustCompile(`^[a-zA-Z_]+$`)
)

// IsSandboxID reports whether s has the form of a sandbox's ID.
func IsSandboxID(s string) bool { return sandboxID.MatchString(s) }

// IsCommandID reports whether s has the form of a command's ID.
func IsCommandID(s string) bool { return commandID.MatchString(s) }

// ValidateSandboxID checks the form of a sandbox's ID.
func ValidateSandboxID(s string) error {
	if !IsSandboxID(s) {
		return fmt.Errorf("%q is not a sandbox's ID, which looks like sbx-7f3a9c21d04e58b6. Use the sandbox's id attribute, not its name", s)
	}
	return nil
}

// ValidateWorkspaceID checks the form of a workspace's ID.
func ValidateWorkspaceID(s string) error {
	if !workspaceID.MatchString(s) {
		return fmt.Errorf("%q is not a workspace's ID, which looks like wsp-7f3a9c21d04e58b6. Use the workspace's id attribute, not its name", s)
	}
	return nil
}

// ValidateName checks the name of a sandbox or a workspace.
func ValidateName(s string) error {
	if !objectName.MatchString(s) {
		return fmt.Errorf(`%q is not a valid name. Use 2 to 63 ASCII letters, digits, "_", "." and "-", beginning with a letter or digit`, s)
	}
	if reservedID.MatchString(s) {
		return fmt.Errorf("%q could be taken for an ID. Choose a name that does not begin like one", s)
	}
	return nil
}

// ValidateOwner checks an owner. The empty one is no owner.
func ValidateOwner(s string) error {
	if len(s) > 255 || strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return fmt.Errorf("%q has control characters or is over 255 bytes. Use a short line of text", s)
	}
	return nil
}

// ValidateSandboxDir checks a directory inside a sandbox, which may be the root.
func ValidateSandboxDir(s string) error {
	switch clean := path.Clean(s); {
	case !path.IsAbs(s):
		return fmt.Errorf(`%q is not absolute. Write a path in the sandbox that begins with "/"`, s)
	case len(s) > maxPath || strings.ContainsRune(s, 0):
		return fmt.Errorf("a path may have up to %d bytes, and no NUL. Choose another", maxPath)
	case paths.IsUnder(clean, wire.RecordDir) || paths.IsUnder(clean, wire.BinDir) || paths.IsUnder(clean, wire.GatewayDir):
		return fmt.Errorf("%q belongs to the provider. Choose another path", s)
	}
	return nil
}

// ValidateSandboxPath checks a path inside a sandbox that must have a name of its own.
func ValidateSandboxPath(s string) error {
	if path.Clean(s) == "/" {
		return errors.New(`the root directory cannot be used here. Name a file or directory in it, such as "/workspace"`)
	}
	return ValidateSandboxDir(s)
}

// ValidateStoredPath checks a path that must be on the sandbox's disk.
func ValidateStoredPath(s string) error {
	if err := ValidateSandboxPath(s); err != nil {
		return err
	}
	return CheckOnDisk(s, path.Clean(s))
}

// CheckOnDisk refuses what lives in memory, which the engine would copy as empty and call a success.
func CheckOnDisk(typed, resolved string) error {
	for _, dir := range []string{"/dev", "/proc", "/sys"} {
		if paths.IsUnder(resolved, dir) {
			return fmt.Errorf("%q is in %s, which is memory and not the sandbox's disk: a stop erases it, and the engine cannot copy it. Keep the files elsewhere, such as in /workspace or /tmp", typed, dir)
		}
	}
	return nil
}

// ValidateHostPath checks a path on the host.
func ValidateHostPath(s string) error {
	if s == "" || strings.ContainsRune(s, 0) {
		return errors.New(`the path is empty or has a NUL. Name a directory, such as "${path.module}/out"`)
	}
	return nil
}

// ValidateArgument checks text that becomes an argument or a variable's value. It never quotes it.
func ValidateArgument(s string) error {
	if len(s) > MaxArgument {
		remedy := "Put it in a file with the sandbox's files attribute"
		if len(s) > MaxFileSize {
			remedy = "Save it as a file in the sandbox's source.directory, and use that file, which is copied to workdir"
		}
		return fmt.Errorf("it has %d bytes, and Linux takes up to %d in one argument or variable. %s", len(s), MaxArgument, remedy)
	}
	if strings.ContainsRune(s, 0) {
		return errors.New("it has a NUL, which no argument or variable can hold. Encode it, or use stdin")
	}
	return nil
}

// ValidateScript checks the text of a script.
func ValidateScript(s string) error {
	if strings.TrimSpace(s) == "" {
		return errors.New("the script is empty. Write a command, or leave the script out")
	}
	return ValidateArgument(s)
}

// ValidateEnvName checks the name of an environment variable.
func ValidateEnvName(s string) error {
	if s == "" || len(s) > 255 || strings.ContainsAny(s, "=\x00") {
		return fmt.Errorf(`%q is not a variable's name. Use 1 to 255 bytes with no "="`, s)
	}
	return nil
}

// ValidateLabel checks a label's key.
func ValidateLabel(s string) error {
	if s == "" || strings.HasPrefix(s, LabelPrefix) {
		return fmt.Errorf("%q is empty or begins with %q, which is the provider's. Choose another key", s, LabelPrefix)
	}
	return nil
}

// ValidateUser checks a user as Docker spells it.
func ValidateUser(s string) error {
	if !userName.MatchString(s) {
		return fmt.Errorf(`%q is not a user. Write a name or number, with a group if need be: "app", "1000" or "1000:1000"`, s)
	}
	return nil
}

// ValidateNetwork refuses the networks that a sandbox would share with something else.
func ValidateNetwork(s string) error {
	if s == "" || s == "host" || strings.Contains(s, ":") {
		return fmt.Errorf(`%q is refused: a sandbox never shares the network of the host or of another container. Use "none", "bridge" or the name of an engine network, and publish ports with ports`, s)
	}
	return nil
}

// ValidateIP checks an address to publish on.
func ValidateIP(s string) error {
	if _, err := netip.ParseAddr(s); err != nil {
		return fmt.Errorf(`%q is not an IP address. Write one such as "127.0.0.1" or "0.0.0.0"`, s)
	}
	return nil
}

// ValidateCapability checks the form of a capability's name.
func ValidateCapability(s string) error {
	if !capability.MatchString(s) {
		return fmt.Errorf(`%q is not a capability. Write one such as "NET_RAW", or "ALL"`, s)
	}
	return nil
}

// ValidateFileMode checks permission bits in octal.
func ValidateFileMode(s string) error {
	_, err := ParseFileMode(s)
	return err
}

// ParseFileMode reads permission bits in octal.
func ParseFileMode(s string) (int64, error) {
	mode, err := strconv.ParseUint(s, 8, 9)
	if err != nil || len(s) < 3 {
		return 0, fmt.Errorf(`%q is not a file mode. Write permission bits in octal, such as "0644" or "0755"`, s)
	}
	return int64(mode), nil
}

// NormalImage gives one spelling for all the spellings of an image reference.
func NormalImage(ref string) (string, error) {
	parsed, err := reference.ParseAnyReference(ref)
	if err != nil {
		return "", fmt.Errorf(`%q is not an image reference (%w). Write one such as "alpine:3.20"`, ref, err)
	}
	if named, ok := parsed.(reference.Named); ok {
		parsed = reference.TagNameOnly(named)
	}
	return parsed.String(), nil
}

// ValidateImage checks an image reference.
func ValidateImage(s string) error {
	_, err := NormalImage(s)
	return err
}

// LabelPrefix begins every label of the provider's own.
const LabelPrefix = "terraform-provider-sandbox."

// ErrRootInWorkspace refuses a workspace for a sandbox whose workdir is the root.
var ErrRootInWorkspace = errors.New(`a workspace keeps workdir on a volume, which cannot be "/". Choose a directory such as "/workspace"`)
