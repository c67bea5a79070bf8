package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"terraform-provider-sandbox/internal/problem"
	"terraform-provider-sandbox/internal/spec"
)

// maxForwarded bounds the connections at one time, each of which is a process in the sandbox. More wait their turn.
const maxForwarded = 64

type forwarding struct {
	Address string `json:"address"`
	Port    int    `json:"port"`
}

func (a *app) forward() *cobra.Command {
	port := spec.DefaultPort()
	command := &cobra.Command{
		Use: "forward NAME [LOCAL:]PORT", Aliases: []string{"port-forward"}, Short: "Carry connections from this host's loopback to a port in a sandbox",
		Long: "Carry TCP connections from 127.0.0.1 to a port in a sandbox, until you interrupt it. That takes no network\n" +
			"in the sandbox, and works with a remote engine. A connection wakes the sandbox, and traffic keeps it up.\n" +
			"LOCAL defaults to PORT. With :PORT, a free one is chosen.",
		Example: "forward web 8080\nforward web 9000:80",
		Args: cobra.MatchAll(cobra.ExactArgs(2), func(_ *cobra.Command, args []string) error {
			if err := parsePorts(args[1], &port); err != nil {
				return err
			} else if !netip.MustParseAddr(port.IP).IsLoopback() {
				return errors.New("forward listens only on loopback. To serve others, publish the port with ports")
			} else if !strings.Contains(args[1], ":") {
				port.External = port.Internal
			}
			return nil
		}),
	}
	return a.onSandbox(a.withJSON(command), func(ctx context.Context, a *app, id string, _ []string) error {
		listener, err := net.Listen("tcp", net.JoinHostPort(port.IP, strconv.Itoa(port.External)))
		if err != nil {
			return fmt.Errorf("%w. Choose another local port, or write :%d for a free one", err, port.Internal)
		}
		defer listener.Close()
		if _, err := a.manager.Start(ctx, id); err != nil {
			return err
		}
		if f := (forwarding{listener.Addr().String(), port.Internal}); a.json {
			err = printJSON(a.stdout, f)
		} else {
			_, err = fmt.Fprintf(a.stdout, "Forwarding %s to port %d.\n", f.Address, f.Port)
		}
		if err != nil {
			return err
		}
		return a.carry(ctx, listener, id, port.Internal)
	})
}

// carry ends at an interrupt, or once the sandbox is gone.
func (a *app) carry(interrupted context.Context, listener net.Listener, id string, port int) error {
	group, ctx := errgroup.WithContext(interrupted)
	group.SetLimit(maxForwarded)
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	conn, err := listener.Accept()
	for ; err == nil; conn, err = listener.Accept() {
		conn := conn
		group.Go(func() error {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			err := a.manager.Forward(ctx, id, port, conn)
			if err != nil && !errors.Is(err, problem.ErrGone) && ctx.Err() == nil {
				a.printError(err)
				return nil
			}
			return err
		})
	}
	if err = cmp.Or(group.Wait(), err); interrupted.Err() != nil {
		return exitAs(exitInterrupted)
	}
	return err
}
