package lifecycle

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"terraform-provider-sandbox/internal/disk"
	"terraform-provider-sandbox/internal/output"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/supervisor/wire"
	"terraform-provider-sandbox/internal/text"
)

// setupFailure is a setup script that ran and did not succeed.
type setupFailure struct {
	number int
	// how completes a sentence that begins with the script.
	how, advice string
}

func (setupFailure) Error() string { return "setup failed" }

// runSetup runs the scripts in a start of their own, which keeps them off the budget and ahead of the service.
func (tx *txn) runSetup(ctx context.Context, secrets map[string]string) (err error) {
	if len(tx.Spec.Setup) == 0 && !tx.HandsOverWorkdir() {
		return nil
	}
	defer func() {
		ctx, cancel := poll.Cleanup(ctx)
		defer cancel()
		err = cmp.Or(err, tx.refresh(ctx), tx.stop(ctx))
	}()
	for i, script := range tx.Spec.Setup {
		problem.Step(ctx, fmt.Sprintf("running setup script %d of %d in %s", i+1, len(tx.Spec.Setup), tx.Label()))
		command := &Command{User: tx.Spec.SetupUser, Secrets: secrets}
		command.SetScript(script)
		how, err := tx.runToEnd(ctx, command)
		if err != nil {
			return err
		} else if how != "" {
			failure := setupFailure{number: i + 1, how: how, advice: "Correct the script and apply again."}
			if ctx.Err() != nil {
				failure.advice = "The next apply starts afresh."
			}
			return problem.New("Setup failed", "Setup script %d of sandbox %s %s\n\n%s Until then its disk is kept: on Docker, `docker cp %s:PATH .` shows what it left.",
				failure.number, tx.Label(), how, failure.advice, tx.Spec.Name).At("setup").Because(failure)
		}
	}
	if !tx.HandsOverWorkdir() {
		return nil
	}
	how, err := tx.runToEnd(ctx, &Command{User: "0", Workdir: "/", Argv: disk.OwnWorkdirArgv(tx.doc())})
	if how != "" {
		return problem.New("Setup failed", "Giving %s to the user of sandbox %s %s\n\n"+
			"That takes the capability CHOWN. Leave it out of cap_drop, or set user and setup_user in a template, and not here.",
			tx.Spec.Workdir, tx.Label(), how).At("cap_drop")
	}
	return err
}

// runToEnd runs a step of setup. If that does not succeed, it says how it ended, with the end of its output.
func (tx *txn) runToEnd(ctx context.Context, command *Command) (how string, err error) {
	tail := &text.Tail{Limit: 4 << 10}
	live := &output.LiveLines{Say: func(line string) { problem.Step(ctx, tx.Spec.Name+": "+line) }}
	defer live.Flush()
	both := io.MultiWriter(tail, live)
	command.ID, command.Stdout, command.Stderr = NewCommandID(), both, both
	result, err := tx.m.execute(ctx, tx.ensureStarted, command)
	if err != nil || result.Outcome == wire.Succeeded {
		return "", err
	}
	return output.DescribeResult(result) + "." + output.Quote("its output", tail.String()), nil
}
