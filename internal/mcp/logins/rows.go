package logins

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"regexp"
	"strings"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/evidence"
	"writ.example/writ/internal/mcp/oauth"
	"writ.example/writ/internal/store"
	"writ.example/writ/internal/x/seal"
)

// A place is where one login is kept. The server's ID takes in its URL, so a token never follows a name to another address.
type place struct{ tenant, person, serverID string }

type row struct {
	place
	server, account string
	// keyID is empty once the login has ended.
	keyID, revision string
	heldUntil       action.Time
	sealed          []byte
}

func findRows(ctx context.Context, on *store.SQL, where string, args ...any) (found []*row, err error) {
	const columns = `SELECT tenant, person, server_id, server, account, key_id, revision, held_until, sealed FROM logins WHERE `
	err = on.Each(ctx, columns+where, args, func(rows *sql.Rows) error {
		r := &row{}
		found = append(found, r)
		return rows.Scan(&r.tenant, &r.person, &r.serverID, &r.server, &r.account, &r.keyID, &r.revision, &r.heldUntil, &r.sealed)
	})
	return found, err
}

func findRow(ctx context.Context, on *store.SQL, where string, args ...any) (*row, error) {
	found, err := findRows(ctx, on, where, args...)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// ofPerson returns nil if the person has never connected.
func ofPerson(ctx context.Context, on *store.SQL, at place) (*row, error) {
	return findRow(ctx, on, `tenant = $1 AND person = $2 AND server_id = $3`, at.tenant, at.person, at.serverID)
}

func save(tx *store.Tx, r *row) {
	tx.Exec(`DELETE FROM logins WHERE tenant = $1 AND person = $2 AND server_id = $3`, r.tenant, r.person, r.serverID)
	tx.Exec(`INSERT INTO logins (tenant, person, server_id, server, account, key_id, revision, held_until, sealed) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		r.tenant, r.person, r.serverID, r.server, r.account, r.keyID, r.revision, int64(r.heldUntil), r.sealed)
}

func (ls *Logins) open(r *row) (l *oauth.Login, _ error) {
	keys, err := ls.Keys()
	if err == nil {
		err = keys.Open(r.sealed, &l, r.tenant, r.person, r.serverID, r.account)
	}
	return l, err
}

// Count returns how many logins in a store have not ended.
func Count(ctx context.Context, s *store.Store) (int, error) {
	live, err := findRows(ctx, s.SQL(), `key_id <> ''`)
	return len(live), err
}

// CountUnreadable returns how many of those this node has no key for.
func (ls *Logins) CountUnreadable(ctx context.Context) (n int, _ error) {
	live, err := findRows(ctx, ls.Store.SQL(), `key_id <> ''`)
	for _, r := range live {
		if _, err := ls.open(r); errors.Is(err, seal.ErrOtherKey) {
			n++
		}
	}
	return n, err
}

// put gives a row a login, and lets go of it.
func (ls *Logins) put(r *row, l *oauth.Login) error {
	keys, err := ls.Keys()
	if err != nil {
		return err
	}
	if r.revision, r.heldUntil = l.Revision, 0; !l.IsLive() {
		r.keyID = ""
	}
	r.sealed, err = keys.Seal(l, r.tenant, r.person, r.serverID, r.account)
	return err
}

// end takes the tokens out of a live row, and returns the login as it was. That is nil if it cannot be read.
func (ls *Logins) end(tx *store.Tx, r *row, actor, why string) (*oauth.Login, error) {
	was, _ := ls.open(r) // one that cannot be read must end all the same
	if was == nil {
		r.keyID, r.revision, r.sealed = "", rand.Text(), []byte{0}
	} else {
		ended := *was
		ended.Tokens, ended.Revision = oauth.Tokens{}, rand.Text()
		if err := ls.put(r, &ended); err != nil {
			return nil, err
		}
	}
	save(tx, r)
	return was, logLogin(tx, evidence.LoginEnded, r, actor, "reason", why)
}

// logLogin also has every node catch up, since the person's agents now have other tools. A refresh changes none of that.
func logLogin(tx *store.Tx, event evidence.Event, r *row, actor, name, value string) error {
	tx.Exec(`UPDATE generation SET n = n + 1`)
	detail := map[string]string{"person": r.person, "server": r.server, "serverId": r.serverID, "account": r.account, name: value}
	_, err := tx.Log(evidence.Entry{Event: event, Tenant: r.tenant, Actor: actor, Detail: detail})
	return err
}

var notIdentifier = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// accountName is a target's account, which approvers read. Two people have two, even if they log in as one.
func accountName(at place, l *oauth.Login) string {
	user, _, _ := strings.Cut(at.person, "@")
	user = notIdentifier.ReplaceAllString(user, "_")
	return user[:min(len(user), 40)] + ":" + action.Sum(at.tenant, at.person, l.Account)[:20]
}
