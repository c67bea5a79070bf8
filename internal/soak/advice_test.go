//go:build unix

package soak

import (
	"encoding/json"
	"os"
	"slices"
	"strings"

	"terraform-provider-sandbox/internal/enginetest"
)

// Phrases that lead the advice which keeps the work. Advice to discard it is never followed.
const (
	toImport = "manage it here"
	toRemove = "To remove it"
)

var keepingAdvice = []string{"Wait for the work to end", "Export it", "and export it", "Export what matters", "import it", toImport}

// finish does what a user would: it runs the command again, and follows what each failure says.
func (s *site) finish(command []string, prefer ...string) {
	s.t.Helper()
	// A lost state takes most: one import for the sandbox, and one for its timebox.
	const patience = 4
	for range patience {
		result := s.Run(command[0], command[1:]...).Lacks(crashes...)
		if result.Code == 0 {
			return
		}
		if followed := s.follow(result, prefer); followed.Code != 0 {
			s.follow(followed, nil).OK()
		}
	}
	s.t.Fatalf("%q still fails after its advice was followed %d times", command, patience)
}

// crashes are never an acceptable way to fail.
var crashes = []string{"panic:", "bug in the provider"}

func (s *site) follow(failure enginetest.Result, prefer []string) enginetest.Result {
	s.t.Helper()
	// The warnings of a plan give advice too, which is not what the command failed for.
	failure.Output = failure.Stderr[max(0, strings.Index(failure.Stderr, "Error: ")):]
	known := slices.Concat(prefer, keepingAdvice)
	i := slices.IndexFunc(known, failure.Says)
	if i < 0 {
		s.t.Fatalf("the command failed again, and does not say how to go on:\n%s", failure.Output)
	}
	s.t.Logf("following %q", known[i])
	// The provider cannot know a resource's address, and tells the user to fill it in.
	failure.Output = strings.ReplaceAll(failure.Output, ".<name>", ".lab")
	return s.Follow(failure, known[i])
}

// dropBrokenState reports whether Terraform was killed with its state file empty or half written.
func (s *site) dropBrokenState() bool {
	if !s.Exists("terraform.tfstate") || json.Valid([]byte(s.ReadFile("terraform.tfstate"))) {
		return false
	}
	s.t.Log("Terraform left its state empty or cut short")
	s.Must(os.Remove(s.Path("terraform.tfstate")))
	return true
}
