package models

import (
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// heartbeat keeps a host that resets its timeout on progress from giving up during a long step.
const heartbeat = 10 * time.Second

// progress tells the host what a run is doing, if it has asked.
type progress struct {
	messages chan string
	done     chan struct{}
}

func startProgress(ctx context.Context, request *mcp.CallToolRequest) *progress {
	p := &progress{messages: make(chan string), done: make(chan struct{})}
	note := mcp.ProgressNotificationParams{ProgressToken: request.Params.GetProgressToken()}
	go func() {
		defer close(p.done)
		for {
			select {
			case message, open := <-p.messages:
				if !open {
					return
				}
				note.Message = message
			case <-time.After(heartbeat):
			}
			note.Progress++
			if note.ProgressToken != nil && ctx.Err() == nil {
				_ = request.Session.NotifyProgress(ctx, new(note)) // a host that has gone cancels the run
			}
		}
	}()
	return p
}

func (p *progress) say(message string) { p.messages <- message }

// stop returns once nothing more will be sent, so that no progress follows the result.
func (p *progress) stop() {
	close(p.messages)
	<-p.done
}
