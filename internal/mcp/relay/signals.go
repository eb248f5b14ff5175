package relay

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// Signals returns the contexts for [Relay.ServeStdio]: one that the first signal ends, and one that the second does.
func Signals(ctx context.Context) (leave, abort context.Context) {
	// A host that has closed its end must not kill us while a write is under way.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	leave, endLeave := context.WithCancel(ctx)
	abort, endAbort := context.WithCancel(ctx)
	go func() {
		<-signals
		endLeave()
		<-signals
		endAbort()
	}()
	return leave, abort
}
