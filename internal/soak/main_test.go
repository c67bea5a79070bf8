//go:build unix

package soak

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

var (
	full          = os.Getenv("SANDBOX_SOAK") == "full"
	seed          uint64
	countOverride uint64
)

func TestMain(m *testing.M) {
	if mode := os.Getenv("SANDBOX_SOAK"); mode != "" && !full {
		refuse("SANDBOX_SOAK", `"full"`)
	}
	seed = 1
	if full {
		seed = rand.Uint64N(1e9)
	}
	seed, countOverride = setting("SANDBOX_SOAK_SEED", seed), setting("SANDBOX_SOAK_COUNT", 0)
	fmt.Printf("SANDBOX_SOAK_SEED=%d\n", seed)
	enginetest.Main(m)
}

func setting(name string, otherwise uint64) uint64 {
	if os.Getenv(name) == "" {
		return otherwise
	}
	n, err := strconv.ParseUint(os.Getenv(name), 10, 31)
	if err != nil {
		refuse(name, "a whole number")
	}
	return n
}

func refuse(name, want string) {
	fmt.Fprintf(os.Stderr, "FAIL: %s is %q, and must be %s or unset\n", name, os.Getenv(name), want)
	os.Exit(1)
}

// count is how many times a test repeats itself.
func count(inSlice, inFull int) int {
	switch {
	case countOverride > 0:
		return int(countOverride)
	case full:
		return inFull
	}
	return inSlice
}

func needFull(t *testing.T) {
	t.Helper()
	if !full {
		t.Skip("only with SANDBOX_SOAK=full")
	}
}

// dice does not depend on which other tests run, or in what order.
func dice(t *testing.T) *rand.Rand {
	name := fnv.New64a()
	name.Write([]byte(t.Name()))
	return rand.New(rand.NewPCG(seed, name.Sum64()))
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %#v, want %#v", what, got, want)
	}
}

func none(t *testing.T, what string, found []string) {
	t.Helper()
	if len(found) > 0 {
		t.Fatalf("there are %s: %q", what, found)
	}
}
