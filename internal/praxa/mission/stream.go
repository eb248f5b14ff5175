package mission

import (
	"context"
	"fmt"
	"io"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
)

const eventID = "evt_%06d"

// An Event is one change of a mission. Data is a JSON object on one line, without credentials.
type Event struct {
	ID, Name string
	Data     []byte
}

// A Stream reads one mission's events in order. Every event is kept, so any cursor that was given out stays good.
type Stream struct {
	engine *Engine
	caller identity.Caller
	runID  string
	after  int64
}

// Follow returns the events that come after the one with the id cursor, or all if that is empty.
func (e *Engine) Follow(ctx context.Context, caller identity.Caller, runID, cursor string) (*Stream, error) {
	m, err := e.find(ctx, caller, runID)
	if err != nil {
		return nil, err
	}
	s := &Stream{engine: e, caller: caller, runID: runID}
	if cursor != "" {
		if _, err := fmt.Sscanf(cursor, "evt_%d", &s.after); err != nil || cursor != fmt.Sprintf(eventID, s.after) || s.after < 1 || s.after > m.Sequence {
			return nil, action.Errorf(CodeUnknownCursor, "Last-Event-ID is not that of an event of this mission; start over without it")
		}
	}
	return s, nil
}

// Next waits for events, and returns none if patience runs out first.
// It returns [io.EOF] after the mission's last event, and when the engine stops.
func (s *Stream) Next(ctx context.Context, patience time.Duration) ([]Event, error) {
	timeout, changes := time.After(patience), s.engine.store.Watch(eventsKey(s.runID))
	defer changes.Close()
	for {
		// The mission is read before its events, so that one which has ended has them all.
		m, err := s.engine.find(ctx, s.caller, s.runID)
		if err != nil {
			return nil, err
		}
		stored, err := readEvents(ctx, s.engine.store, s.runID, s.after)
		var events []Event
		for _, event := range stored {
			events, s.after = append(events, Event{fmt.Sprintf(eventID, event.Seq), event.Name, event.Data}), event.Seq
		}
		if err != nil || events != nil {
			return events, err
		}
		if m.Status.Ended() {
			return nil, io.EOF
		}
		select {
		case <-changes.C:
		case <-timeout:
			return nil, nil
		case <-ctx.Done():
			return nil, io.EOF
		case <-s.engine.alive.Done():
			return nil, io.EOF
		}
	}
}
