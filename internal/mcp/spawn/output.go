package spawn

import (
	"errors"
	"io"
	"os"
	"time"
)

// lull is how long a pipe must be silent, once the tree is gone, to count as ended.
const lull = 250 * time.Millisecond

// An output is a pipe from the child. It ends with the tree, even if a daemon that escaped still holds the other end.
type output struct {
	pipe *os.File
}

func newOutput(pipe *os.File, gone <-chan struct{}) output {
	go func() {
		<-gone
		_ = pipe.SetReadDeadline(time.Now()) // wakes a waiting Read. Windows has no deadlines, but nothing escapes a job
	}()
	return output{pipe}
}

func (o output) Read(p []byte) (int, error) {
	n, err := o.pipe.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) { // an expired deadline hides what the pipe still holds
		_ = o.pipe.SetReadDeadline(time.Now().Add(lull))
		n, err = o.pipe.Read(p)
	}
	if err != nil {
		o.pipe.Close()
		err = io.EOF
	}
	return n, err
}
