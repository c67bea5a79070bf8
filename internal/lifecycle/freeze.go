package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"time"

	"terraform-provider-sandbox/internal/engine"
)

// RescueCommand is the hidden subcommand that calls Rescue.
const RescueCommand = "rescue"

// frozen runs read while nothing in the sandbox can write. If this process is
// killed meanwhile, its rescuer thaws the sandbox, and so does whoever next takes the lock.
func (tx *txn) frozen(ctx context.Context, read func() error) error {
	if !tx.running() || tx.container.Paused {
		return read()
	}
	defer tx.m.startRescuer(tx.ID)()
	id := tx.container.ID
	resume, err := tx.m.engine.QuietExecs(ctx, id)
	if err != nil {
		return err
	}
	defer resume()
	pauseErr := tx.m.engine.Pause(ctx, id)
	if pauseErr != nil && !interrupted(ctx, pauseErr) {
		// It may have been stopping by itself, which holds it just as still.
		for range 40 {
			if err := tx.refresh(ctx); err != nil {
				return err
			} else if !tx.running() {
				return read()
			}
			if pauseErr = cmp.Or(engine.Sleep(ctx, 50*time.Millisecond), tx.m.engine.Pause(ctx, id)); pauseErr == nil {
				break
			}
		}
	}
	if pauseErr != nil {
		err = fmt.Errorf("freezing sandbox %s for one consistent copy: %w. If this engine cannot pause containers, stop the sandbox first:\n  %s", tx.Label(), pauseErr, tx.m.commandLine("stop", tx.ID))
	} else {
		err = read()
	}
	thaw, cancel := cleanup(ctx)
	defer cancel()
	if thawErr := tx.m.engine.Unpause(thaw, id); thawErr != nil {
		tx.holder.Abandon()
		return cmp.Or(err, fmt.Errorf("sandbox %s may still be frozen, until the next plan or command: %w", tx.Label(), thawErr))
	}
	return err
}

// startRescuer starts a copy of this binary that outlives a kill of this one's
// process group. It is best effort. The returned function dismisses it.
func (m *Manager) startRescuer(id string) (dismiss func()) {
	words := m.commandWords(RescueCommand, id)
	rescuer := exec.Command(words[0], words[1:]...)
	rescuer.SysProcAttr = ownSession()
	lifeline, err := rescuer.StdinPipe()
	if err != nil || rescuer.Start() != nil {
		return func() {}
	}
	return func() {
		_ = rescuer.Process.Kill()
		_ = lifeline.Close()
		go func() { _ = rescuer.Wait() }()
	}
}

// Rescue waits for the end of lifeline, which means that the process that froze a sandbox has died, and thaws it.
func (m *Manager) Rescue(ctx context.Context, id string, lifeline io.Reader) error {
	_, _ = io.Copy(io.Discard, lifeline)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	_, err := m.change(ctx, id, func(*txn) error { return nil })
	if errors.Is(err, ErrGone) {
		return nil
	}
	return err
}
