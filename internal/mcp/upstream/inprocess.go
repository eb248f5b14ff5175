package upstream

import (
	"context"
	"io"
)

// An InProcess server speaks the stdio transport inside this process, until in or ctx ends.
type InProcess func(ctx context.Context, in io.Reader, out io.Writer) error

// A routine is an in-process server that has been started.
type routine struct {
	stop func()
	done chan struct{}
	err  error // written before done is closed
}

func (serve InProcess) start() (in io.Writer, out io.Reader, _ *routine) {
	serverIn, toServer := io.Pipe()
	fromServer, serverOut := io.Pipe()
	ctx, cancel := context.WithCancel(context.Background())
	r := &routine{done: make(chan struct{})}
	r.stop = func() {
		// The pipes close first, so that a write which is cut short gives no answer that passes for its outcome.
		_, _ = serverIn.Close(), serverOut.Close() // a pipe's Close cannot fail
		cancel()
	}
	go func() {
		defer close(r.done)
		defer r.stop()
		r.err = serve(ctx, serverIn, serverOut)
	}()
	return toServer, fromServer, r
}

func (r *routine) Stop() {
	r.stop()
	<-r.done
}

func (r *routine) Done() <-chan struct{} { return r.done }

func (r *routine) Err() error { return r.err }
