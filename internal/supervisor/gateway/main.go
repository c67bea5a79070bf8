//go:build linux

// Command gateway is the one way out of a sandbox with egress, and the only judge of what takes it.
// It has the network and the secrets, and all that it hears on its socket comes from untrusted code.
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"path"
	"syscall"
	"time"

	"terraform-provider-sandbox/internal/supervisor/policy"
	"terraform-provider-sandbox/internal/supervisor/wire"
)

// startPatience is how long it waits for its policy, and then for its sandbox.
const startPatience = time.Minute

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "gateway:", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	policies := policy.New(wire.RecordDir, wire.Policy{})
	// A new sandbox starts before its record is written.
	for began := time.Now(); policies.Load().Egress == nil; time.Sleep(2 * time.Millisecond) {
		if time.Since(began) > startPatience || ctx.Err() != nil {
			return errors.New("its sandbox has no policy")
		}
	}
	listener, err := listen(os.Args[1:])
	if err != nil {
		return err
	}
	newGateway(func() *wire.Egress { return policies.Load().Egress }, wire.VaultDir, systemNetwork()).serve(ctx, listener)
	// A pod's files go when it ends, and its log stays.
	if counts, _ := os.ReadFile(path.Join(wire.VaultDir, wire.TrafficFile)); len(os.Args) > 1 {
		_, _ = os.Stdout.Write(counts)
	}
	return nil
}

func listen(args []string) (net.Listener, error) {
	if len(args) == 0 {
		_ = os.Remove(wire.GatewaySocket)
		syscall.Umask(0) // the sandbox's user may be anyone
		return net.Listen("unix", wire.GatewaySocket)
	}
	listener, err := net.Listen("tcp", fmt.Sprint(":", wire.GatewayPort))
	if err != nil {
		return nil, err
	}
	return guard(listener, args[0]), nil
}
