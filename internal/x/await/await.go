// Package await waits for things, but no longer than a context lasts. Each function reports whether its wait ran to the end.
package await

import (
	"context"
	"sync"
	"time"
)

// Sleep waits for d to pass.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Done waits for a channel to be closed.
func Done(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-ctx.Done():
		return false
	}
}

// Group waits for a group's work to end.
func Group(ctx context.Context, group *sync.WaitGroup) bool {
	done := make(chan struct{})
	go func() {
		group.Wait()
		close(done)
	}()
	return Done(ctx, done)
}
