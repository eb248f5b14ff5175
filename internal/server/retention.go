package server

import (
	"context"
	"log/slog"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/praxa/mission"
	"writ.example/writ/internal/x/await"
)

const pruneInterval = time.Minute

func (s *Server) applyRetention(ctx context.Context, log *slog.Logger) {
	for ok := true; ok; ok = await.Sleep(ctx, pruneInterval) {
		if retention := s.inForce.Current().Retention; retention != 0 {
			if err := s.Prune(ctx, s.Store.Now().Add(-retention)); err != nil {
				log.Error("cannot apply retention", "error", err)
			}
		}
	}
}

// Prune removes the arguments and results of the actions that ended before a time, and the missions that did.
func (s *Server) Prune(ctx context.Context, before action.Time) error {
	// A mission may yet need the results of its steps.
	before, err := mission.OldestUnfinished(ctx, s.Store, before)
	if err != nil {
		return err
	}
	if err := s.Gateway.Prune(ctx, before); err != nil {
		return err
	}
	return mission.Prune(ctx, s.Store, before)
}

// Unfinished reports whether any action waits, runs or is in doubt, or any mission has not ended.
func (s *Server) Unfinished(ctx context.Context) (bool, error) {
	if found, err := s.Store.Unfinished(ctx); found || err != nil {
		return found, err
	}
	return mission.AnyUnfinished(ctx, s.Store)
}
