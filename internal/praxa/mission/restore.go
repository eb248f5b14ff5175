package mission

import (
	"cmp"
	"context"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/store"
)

// AfterRestore cancels the unfinished missions of a database that has come from a backup. Their later steps may have run since.
func AfterRestore(ctx context.Context, s *store.Store) error {
	runIDs, err := orphans(ctx, s)
	for _, runID := range runIDs {
		err = cmp.Or(err, s.Update(func(tx *store.Tx) error {
			e, err := open(tx, runID)
			if err != nil {
				return err
			}
			e.stop(Cancelled, action.Errorf(CodeCancelled, "the database was restored from a backup; steps that it does not show as done may have run"), "")
			return e.save()
		}))
	}
	return err
}
