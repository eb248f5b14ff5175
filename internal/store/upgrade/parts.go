// Package upgrade holds the migrations that SQL cannot express. They work on stored JSON and not on
// today's types, and repeat the formulas of their day, so that no later change can alter what they do.
package upgrade

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pressly/goose/v3"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/store/packed"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/receipt"
)

// SplitActions returns the migration that moves each action's one record into its parts, and gives it a sender, a trigger and a target.
func SplitActions(version int64) *goose.Migration {
	return goose.NewGoMigration(version, &goose.GoFunc{RunTx: splitActions}, nil)
}

// object is a JSON object of the stored form.
type object = rawjson.Object

// noKind is shared by all migrated actions, each of which keeps its whole proposal.
const noKind = "none"

func splitActions(ctx context.Context, tx *sql.Tx) error {
	if err := retargetGrants(ctx, tx); err != nil {
		return fmt.Errorf("migrate the grants: %w", err)
	}
	m := splitter{ctx: ctx, tx: tx, calls: map[string]bool{}}
	var err error
	if m.update, err = tx.PrepareContext(ctx, `UPDATE actions SET progress = $1, fingerprint = $2, runner = $3 WHERE seq = $4`); err != nil {
		return err
	}
	if m.insert, err = tx.PrepareContext(ctx, `INSERT INTO action_proposals (seq, kind, proposal) VALUES ($1, $2, $3)`); err != nil {
		return err
	}
	// The newest go first, so that an undo finds its write as it was.
	for before := int64(math.MaxInt64); ; {
		page, err := readPage(ctx, tx, before)
		if err != nil || page == nil {
			return err
		}
		if before == math.MaxInt64 {
			if _, err := tx.ExecContext(ctx, `INSERT INTO action_kinds (id, record) VALUES ($1, $2)`, noKind, []byte("{}")); err != nil {
				return err
			}
		}
		for _, stored := range page {
			if err := m.split(stored); err != nil {
				return fmt.Errorf("migrate action %d: %w", stored.seq, err)
			}
			before = stored.seq
		}
	}
}

type row struct {
	seq    int64
	record []byte
}

func readPage(ctx context.Context, tx *sql.Tx, before int64) (page []row, _ error) {
	rows, err := tx.QueryContext(ctx, `SELECT seq, progress FROM actions WHERE seq < $1 ORDER BY seq DESC LIMIT 64`, before)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var r row
		if err := rows.Scan(&r.seq, &r.record); err != nil {
			return nil, err
		}
		page = append(page, r)
	}
	return page, rows.Err()
}

// recordOf returns the record of an action that has not been migrated.
func recordOf(ctx context.Context, tx *sql.Tx, runID string) (object, error) {
	var record []byte
	if err := tx.QueryRowContext(ctx, `SELECT progress FROM actions WHERE run_id = $1`, runID).Scan(&record); err != nil {
		return nil, fmt.Errorf("read %s: %w", runID, err)
	}
	old, _ := rawjson.ParseObject(record) // a damaged one has no fields
	return old, nil
}

type splitter struct {
	ctx            context.Context
	tx             *sql.Tx
	update, insert *sql.Stmt
	// calls holds the old fingerprints of the newer actions.
	calls map[string]bool
}

func (m splitter) split(stored row) error {
	old, damaged := rawjson.ParseObject(stored.record)
	if damaged != nil {
		// It stays as unreadable as it was, and does not keep the others from being used.
		_, err := m.insert.ExecContext(m.ctx, stored.seq, noKind, stored.record)
		return err
	}
	call, envelope := old.Object("call"), old.Object("envelope")
	sender, trigger := "gateway", "scheduler"
	var runner, fingerprint sql.NullString
	if call.Object("server").Text("id") != "" {
		sender = "relay"
	}
	target := targetOf(old)
	if isTrue(call, "wrapped") {
		write := old
		if undone := old.Object("compensates").Text("runId"); undone != "" {
			var err error
			if write, err = recordOf(m.ctx, m.tx, undone); err != nil {
				return err
			}
			trigger = "poll"
		}
		sender, runner.String = "runner", action.Sum(old.Text("tenant"), write.Text("proposer"), target.Text("name"))
		runner.Valid = isTrue(call, "lookupWanted") || trigger == "poll" && old.Text("state") == "ADMITTED"
		target = target.With("runner", rawjson.Quote(runner.String))
	}
	proposal := pick(old, "proposer", "proposerKey", "owner", "groups", "envelope", "digest", "trace", "compensates", "policySnapshotId", "decision", "wiring", "preview")
	progress := pick(old, "version", "createdAt", "updatedAt", "history", "asked", "approvals", "expiresAt", "wantedUntil", "replans", "outcome", "receipt", "undoRequests", "undoneBy", "prunedAt")
	newCall := pick(call, "definition")
	if isTrue(target, "workspace") {
		newCall = object{}.With("reads", old.Object("plan").Get("readOnly"))
	}
	if call.Text("fingerprint") != "" {
		trigger, proposal = "call", proposal.With("host", envelope.Get("package"))
		settled := old.Text("state") == "SUCCEEDED" || old.Text("state") == "FAILED"
		// An outcome that nobody has fetched is owed only until an identical call has been made.
		owed := !isTrue(call, "delivered") && !m.calls[call.Text("fingerprint")] && old.Object("decision").Text("effect") != "deny"
		m.calls[call.Text("fingerprint")] = true
		fingerprint.Valid = (!settled || owed) && old.Get("prunedAt") == nil
		if fingerprint.Valid {
			var err error
			if fingerprint.String, err = m.fingerprint(stored.seq, old); err != nil {
				return err
			}
			newCall = newCall.With("fingerprint", rawjson.Quote(fingerprint.String))
			progress = progress.With("askers", jsontext.Value(`[{"session":"earlier"}]`))
		}
	}
	proposal = proposal.With("sender", rawjson.Quote(sender)).With("trigger", rawjson.Quote(trigger)).
		With("target", orNil(target)).With("call", orNil(newCall)).With("plan", orNil(planOf(old, isTrue(target, "workspace"))))
	attempt := old.Object("attempt")
	attempt = attempt.With("nonce", attempt.Get("sender")).With("sender", nil).With("claim", call.Get("claim"))
	lookup := object{}.With("wanted", call.Get("lookupWanted")).With("claim", call.Get("lookupClaim")).With("at", call.Get("lookupAt"))
	progress = progress.With("attempt", orNil(attempt)).With("lookup", orNil(lookup)).With("round", orNil(pick(call, "awaitsInput", "answer")))
	if _, err := m.update.ExecContext(m.ctx, packed.Pack(progress.JSON()), fingerprint, runner, stored.seq); err != nil {
		return err
	}
	_, err := m.insert.ExecContext(m.ctx, stored.seq, noKind, packed.Pack(proposal.JSON()))
	return err
}

// fingerprint no longer takes in what the server points at.
func (m splitter) fingerprint(seq int64, old object) (string, error) {
	var args []byte
	if err := m.tx.QueryRowContext(m.ctx, `SELECT args FROM action_args WHERE seq = $1`, seq).Scan(&args); err != nil {
		return "", err
	}
	digest, err := receipt.Digest(args)
	e := old.Object("envelope")
	return action.Sum(old.Text("tenant"), old.Text("proposer"), e.Text("effectType"), e.Text("destination"), e.Text("tool"), digest)[:40], err
}

func isToolCall(old object) bool {
	return strings.HasPrefix(old.Object("envelope").Text("destination"), "mcp://")
}

// targetOf returns a target with no program and no account, which any server with its id reaches.
func targetOf(old object) object {
	if !isToolCall(old) {
		return nil
	}
	target, plan := old.Object("call").Object("server"), old.Object("plan")
	if target.Text("id") == "" {
		target = plan.Object("target").Object("server").With("where", plan.Get("where"))
	}
	if target.Text("product") == "writ-local-runtime" && isTrue(old.Object("call"), "wrapped") {
		target = target.With("product", nil).With("roots", nil).With("workspace", jsontext.Value("true"))
	}
	return target
}

// planOf returns a plan whose spec is, byte for byte, what the same call is planned as today. Otherwise its approvals would be dropped.
func planOf(old object, isWorkspace bool) object {
	plan := old.Object("plan")
	spec := plan.Get("target")
	if was := plan.Object("target"); isToolCall(old) && spec != nil {
		plan, spec = plan.With("where", nil), was.With("server", nil).JSON()
		if isWorkspace {
			spec = object{}.With("rehearsal", was.Get("before")).With("restore", was.Get("args")).JSON()
		}
	}
	return plan.With("target", nil).With("spec", spec)
}

func pick(o object, names ...string) object {
	return slices.DeleteFunc(slices.Clone(o), func(m rawjson.Member) bool { return !slices.Contains(names, m.Name) })
}

func isTrue(o object, name string) bool { return string(o.Get(name)) == "true" }

func orNil(o object) jsontext.Value {
	if len(o) == 0 {
		return nil
	}
	return o.JSON()
}
