//go:build unix

package soak

import (
	"fmt"
	"os"
	"testing"

	"terraform-provider-sandbox/internal/enginetest"
)

func TestEngineKilledDuringAnOperation(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("this test needs root, for an engine of its own")
	}
	t.Parallel()
	engine := enginetest.StartEngine(t)
	for i := range count(1, 4*len(operations)) {
		// From the export on, so that the slice has work to lose.
		op := operations[(i+1)%len(operations)]
		t.Run(fmt.Sprintf("%03d_%s", i, op.name), func(t *testing.T) {
			trial(t, engine.Lab, op, func(s *site, command []string, step int) (enginetest.Result, bool) {
				var killed bool
				p := s.strikeAt(command, step, func(*enginetest.Process) func() {
					return func() { killed = true; engine.Kill() }
				})
				if killed {
					// Otherwise the engine comes back under a run that may still be going.
					if staysDown := i%2 == 0; staysDown {
						p.Wait()
					}
					engine.Restart()
				}
				result := p.Wait().Lacks(crashes...).Lacks("Sandbox is gone", "Sandbox lost")
				s.t.Logf("exit code %d", result.Code)
				if killed && result.Code == 0 && op.fresh {
					// It got through in time, and then the restart stopped what it had started.
					s.finish(command)
				}
				return result, killed
			})
		})
	}
}
