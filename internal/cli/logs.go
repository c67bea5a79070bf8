package cli

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"terraform-provider-sandbox/internal/output"
	"terraform-provider-sandbox/internal/poll"
	"terraform-provider-sandbox/internal/spec"
	"terraform-provider-sandbox/internal/supervisor/wire"
	"terraform-provider-sandbox/internal/text"
)

type logRow struct {
	Source string `json:"source"`
	Stream string `json:"stream"`
	Offset int64  `json:"offset"`
	Text   string `json:"text"`
}

// logPrinter prints each byte once, however often the logs are read.
type logPrinter struct {
	*app
	headings   bool
	lastSource string
	printed    map[[2]string]int64
}

func (a *app) logs() *cobra.Command {
	var follow bool
	command := &cobra.Command{
		Use: "logs NAME [service | COMMAND-ID]", Short: "Print the output of the service and of detached commands", Args: cobra.RangeArgs(1, 2),
		Long:    "Print the output of the service and of detached commands. At least the last 4 MiB of each\nstream is kept on the sandbox's disk, and a stopped sandbox is not started. On a terminal,\ncontrol codes are shown as escapes.",
		Example: "logs agent --follow\nlogs web service",
	}
	command.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the command ends or the sandbox stops")
	return a.onSandbox(a.withJSON(command), func(ctx context.Context, a *app, id string, rest []string) error {
		source := strings.Join(rest, "")
		if source != "" && source != wire.ServiceLog && !spec.IsCommandID(source) {
			return usage(fmt.Errorf("%q is neither %q nor a command's ID, such as exec-7f3a9c21d04e58b6", source, wire.ServiceLog))
		}
		p := &logPrinter{app: a, headings: source == "", printed: map[[2]string]int64{}}
		for {
			s, err := a.manager.Observe(ctx, id)
			if err == nil {
				err = output.ReadLogs(ctx, s, source, p.print)
			}
			// A signal is the usual way to stop following.
			if follow && ctx.Err() != nil {
				return exitAs(exitInterrupted)
			}
			if err != nil || !follow || !s.MayLog(source) {
				return err
			}
			if poll.Sleep(ctx, 500*time.Millisecond) != nil {
				return exitAs(exitInterrupted)
			}
		}
	})
}

func (p *logPrinter) print(chunk output.Chunk) error {
	key := [2]string{chunk.Source, chunk.Stream}
	offset := max(chunk.Offset, p.printed[key])
	if _, err := io.CopyN(io.Discard, chunk.Data, offset-chunk.Offset); err != nil {
		return nil // All of this segment has been printed.
	}
	// A segment is bounded, and a cut one is read again at the next poll.
	data, _ := io.ReadAll(chunk.Data)
	if len(data) == 0 {
		return nil
	}
	p.printed[key] = offset + int64(len(data))
	if p.json {
		return printJSON(p.stdout, logRow{Source: chunk.Source, Stream: chunk.Stream, Offset: offset, Text: string(data)})
	}
	if p.headings && chunk.Source != p.lastSource {
		p.lastSource = chunk.Source
		fmt.Fprintf(p.stderr, "==> %s <==\n", text.Line(chunk.Source))
	}
	to := p.stdout
	if chunk.Stream == wire.Stderr {
		to = p.stderr
	}
	if to.shown {
		data = []byte(text.Block(string(data)))
	}
	_, err := to.Write(data)
	return err
}
