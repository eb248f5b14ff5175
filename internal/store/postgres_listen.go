package store

import (
	"context"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"writ.example/writ/internal/x/await"
)

// listenerPing is how soon a connection that has died in silence is noticed.
const listenerPing = 5 * time.Second

// listen wakes this process's watchers for other nodes' commits, until ctx ends.
func (d *postgresDialect) listen(ctx context.Context, s *Store) {
	for ok := true; ok; ok = await.Sleep(ctx, 200*time.Millisecond) {
		_ = d.listenOnce(ctx, s) // updates report a database that is away
	}
}

func (d *postgresDialect) listenOnce(ctx context.Context, s *Store) error {
	conn, err := pgx.ConnectConfig(ctx, d.config)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// The server keeps notifications until every listener has read them, so it must drop one that is paused.
	if _, err := conn.Exec(ctx, `SET idle_session_timeout = '1min'; LISTEN `+d.channel); err != nil {
		return err
	}
	s.watchers.wakeAll()
	for err == nil {
		spell, cancel := context.WithTimeout(ctx, listenerPing)
		for spell.Err() == nil && err == nil {
			notification, waitErr := conn.WaitForNotification(spell)
			if waitErr == nil {
				if words := strings.Fields(notification.Payload); len(words) > 1 && words[0] != s.process {
					s.watchers.send(nil, words[1:]...)
				}
			} else if spell.Err() == nil {
				err = waitErr
			}
		}
		cancel()
		if err == nil {
			limited, cancel := context.WithTimeout(ctx, listenerPing)
			err = conn.Ping(limited)
			cancel()
		}
	}
	return err
}
