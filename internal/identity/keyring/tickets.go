package keyring

import (
	"context"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/store"
)

// A ticket is the id of a record that lapses. It is a digest, so the database holds no secret that names one.
type ticket string

func ticketOf(kind, secret string) ticket { return ticket(action.Sum(kind, secret)) }

// readTicket returns nil if there is no such record, or it has lapsed.
func readTicket[T any](ctx context.Context, on *store.SQL, id ticket) (value *T, _ error) {
	record, err := store.Blob(ctx, on, `SELECT record FROM tickets WHERE id = $1 AND expires_at > $2`, string(id), int64(action.Now()))
	if record != nil {
		err = json.Unmarshal(record, &value)
	}
	return value, err
}

// setTicket adds or replaces a record, and clears away those that have lapsed.
func (tx Tx) setTicket(id ticket, value any, expiresAt action.Time) error {
	record, err := json.Marshal(value)
	tx.Exec(`DELETE FROM tickets WHERE id = $1 OR expires_at <= $2`, string(id), int64(tx.Now()))
	tx.Exec(`INSERT INTO tickets (id, expires_at, record) VALUES ($1, $2, $3)`, string(id), int64(expiresAt), record)
	return err
}

func (tx Tx) removeTicket(id ticket) { tx.Exec(`DELETE FROM tickets WHERE id = $1`, string(id)) }
