package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"slices"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/evidence/signing"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/store"
)

// RestoreActor is who the kill switches that follow a restore are from.
const RestoreActor = "writ restore"

// AfterRestore makes a database that has come from a backup safe to serve, and returns its tenants.
// Whatever was unfinished may have run since, and whatever was granted may have been used or revoked.
// Each tenant is stopped by a kill switch, until an admin lifts it.
func AfterRestore(ctx context.Context, s *store.Store, signer *signing.Key) (tenants []string, err error) {
	g := &Gateway{store: s, signer: signer, log: slog.New(slog.DiscardHandler)}
	g.scheduler = newScheduler(g)
	g.settings = func() *Settings { return &Settings{} }
	if tenants, err = s.Tenants(ctx); err != nil {
		return nil, err
	}
	err = s.Update(func(tx *store.Tx) error {
		_, err := tx.Log(evidence.Entry{Event: evidence.Restored, Detail: map[string]string{"epoch": rand.Text()}})
		return err
	})
	runIDs, unread := s.Unsettled(ctx)
	if err = cmp.Or(err, unread); err == nil {
		err = g.changeAll(runIDs, (*edit).restore)
	}
	for _, tenant := range tenants {
		err = cmp.Or(err, g.holdTenant(ctx, tenant))
	}
	return tenants, err
}

func (e *edit) restore() {
	if !e.WasSent() {
		e.Attempt.StartedAt = e.CreatedAt
	}
	e.Attempt.Restored, e.Attempt.Deadline, e.Round.AwaitsInput = true, e.now(), ""
	// A runner outside the gateway may still be at work.
	if e.Sender != action.ByRunner {
		e.Attempt.StoppedAt = e.now()
	}
	e.unknown("the database was restored from a backup in which it was unfinished")
}

func (g *Gateway) holdTenant(ctx context.Context, tenant string) error {
	restorer := identity.Caller{Tenant: tenant, Principal: RestoreActor, Scopes: []identity.Scope{identity.ScopeKill}}
	grants, err := g.store.Grants(ctx, tenant)
	for _, grant := range grants {
		if _, err := g.RevokeGrant(restorer, grant.ID); err != nil {
			return err
		}
	}
	switches, unread := g.store.KillSwitches(ctx, tenant)
	stopped := slices.ContainsFunc(switches, func(k action.KillSwitch) bool { return k.Enabled && k.Scope == "tenant" })
	if err = cmp.Or(err, unread); err == nil && !stopped {
		_, err = g.SetKillSwitch(restorer, "tenant", tenant, true, "the database was restored from a backup; an admin resumes with: writ kill tenant "+tenant+" --lift")
	}
	return err
}
