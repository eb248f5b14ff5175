package spawn

import (
	"context"
	"fmt"
	"io"
	"os"
)

// A Job is a command that runs to its end.
type Job struct {
	Command
	// Talk has the job's standard input and output. It returns once the output has ended.
	Talk func(stdin io.WriteCloser, stdout io.Reader)
	// Writable, if set, are the only directories in which the job can write. See [CanConfine].
	Writable []string
}

// Find returns the file that a command would start.
func (c Command) Find() (string, error) {
	path, err := lookPath(c.Path, c.environment(os.Environ()).get("PATH"))
	if err != nil {
		return "", fmt.Errorf("%s is not installed, or not on the PATH", c.Path)
	}
	return path, nil
}

// Run returns when the job and all that it started have ended, which the end of ctx brings about.
func (j Job) Run(ctx context.Context, stderr io.Writer) (err error) {
	c := j.Command
	if c.Path, err = c.Find(); err != nil {
		return err
	}
	if j.Writable != nil {
		if c, err = confined(c, j.Writable); err != nil {
			return err
		}
	}
	p, err := start(c, stderr, false)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, p.stop)()
	j.Talk(p.Stdin, p.Stdout)
	if <-p.done; ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return p.err
}
