package wire

import "strings"

// scopeMark is in no clean path.
const scopeMark = "//"

// Scope names a tree without some of the paths in it, which are relative. It stands for a path wherever one is
// fingerprinted. The supervisor of the first release finds nothing under such a name, and so gives no fingerprint.
func Scope(root string, without []string) string {
	return strings.Join(append([]string{root}, without...), scopeMark)
}

// ParseScope undoes Scope.
func ParseScope(scope string) (root string, without []string) {
	// The search begins past the root directory's own slash.
	parts := strings.Split(strings.TrimPrefix(scope, "/"), scopeMark)
	return "/" + parts[0], parts[1:]
}
