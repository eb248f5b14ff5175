package upgrade

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/x/rawjson"
	"writ.example/writ/receipt"
)

// retargetGrants takes the server out of each grant's kind, and gives the grant a target in its place.
func retargetGrants(ctx context.Context, tx *sql.Tx) error {
	for after := ""; ; {
		var record []byte
		err := tx.QueryRowContext(ctx, `SELECT id, record FROM grants WHERE id > $1 ORDER BY id LIMIT 1`, after).Scan(&after, &record)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		grant, err := rawjson.ParseObject(record)
		if err != nil {
			return err
		}
		approved, err := recordOf(ctx, tx, grant.Object("approval").Object("grant").Text("runId"))
		if err != nil {
			return err
		}
		was, kind, target := kindsOf(approved)
		if was != grant.Text("kind") {
			continue // the rules have changed since it was given, so it covers nothing
		}
		grant = grant.With("kind", rawjson.Quote(kind)).With("target", orNil(target))
		if _, err := tx.ExecContext(ctx, `UPDATE grants SET kind = $1, record = $2 WHERE id = $3`, kind, []byte(grant.JSON()), after); err != nil {
			return err
		}
	}
}

// kindsOf returns an action's kind by the old formula and by the new, and the target that a grant from it is for.
func kindsOf(old object) (was, kind string, target object) {
	decision, e, call := old.Object("decision"), old.Object("envelope"), old.Object("call")
	quorums := decision.Get("quorums")
	if quorums == nil {
		quorums = jsontext.Value(`[{"rule":"","count":` + cmp.Or(string(decision.Get("approvals")), "0") + `}]`)
	}
	demand, _ := receipt.Digest(rawjson.Array(quorums, jsontext.Value(strconv.FormatBool(isTrue(decision, "signed"))))) // it is valid JSON
	who := []string{old.Text("tenant"), old.Text("proposer"), e.Text("effectType"), e.Text("destination"), e.Text("tool")}
	server, definition := call.Object("server"), call.Text("definition")
	was = action.Sum(append(who, server.Text("id"), server.Text("roots"), definition, old.Text("wiring"), demand)...)
	if target = targetOf(old); isTrue(target, "workspace") {
		definition = ""
	}
	return was, action.Sum(append(who, definition, old.Text("wiring"), demand)...), target
}
