package e2e

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/url"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"

	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

// beforePostgres returns the address of a proxy in front of a server. A COMMIT is the write, and the
// start of a rehearsal and a lookup are the reads.
func (b *breaker) beforePostgres(t *testing.T, server string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go b.relayPostgres(t, client, server)
		}
	}()
	return listener.Addr().String()
}

// readPostgres reads one message. Only the first from a client has no byte for its type.
func readPostgres(from io.Reader, typeBytes int) ([]byte, error) {
	header := make([]byte, typeBytes+4)
	if _, err := io.ReadFull(from, header); err != nil {
		return nil, err
	}
	body := make([]byte, binary.BigEndian.Uint32(header[typeBytes:])-4)
	_, err := io.ReadFull(from, body)
	return append(header, body...), err
}

// readUntil returns the messages up to one of the given types.
func readUntil(from io.Reader, types string) (messages []byte, _ error) {
	for {
		message, err := readPostgres(from, 1)
		if messages = append(messages, message...); err != nil || bytes.ContainsAny(message[:1], types) {
			return messages, err
		}
	}
}

func (b *breaker) relayPostgres(t *testing.T, client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	t.Cleanup(func() { _ = server.Close() })
	for request, err := readPostgres(client, 0); err == nil; request, err = readUntil(client, "QS") {
		isCommit := bytes.HasSuffix(request, []byte("COMMIT\x00"))
		var reply []byte
		deliver := func() {
			_, _ = server.Write(request)
			reply, _ = readUntil(server, "Z")
		}
		b.mu.Lock()
		comesLate := isCommit && (b.armed == deliverLate || b.armed == acceptForLater)
		b.mu.Unlock()
		got := passed
		if isCommit || bytes.Contains(request, []byte("pg_xact_status")) || bytes.Contains(request, []byte("pg_export_snapshot")) {
			got = b.exchange(isCommit, deliver)
		} else {
			deliver()
		}
		switch {
		case comesLate:
			return // the server's side stays open, as behind a network that has only lost the client's
		case got == refused:
			reply, _ = (&pgproto3.ErrorResponse{Severity: "ERROR", SeverityUnlocalized: "ERROR", Code: "XX000", Message: "so it goes"}).Encode(nil)
			reply, _ = (&pgproto3.ReadyForQuery{TxStatus: 'I'}).Encode(reply)
		case got != passed:
			reply = nil
		}
		if _, err := client.Write(reply); err != nil || reply == nil {
			break
		}
	}
	_ = server.Close()
}

func TestSuiteOnPostgres(t *testing.T) {
	t.Parallel()
	const password = "pw-of-the-suite-role"
	server := StartPostgres(t)
	db, err := pgxpool.New(context.Background(), server.URL)
	Check(t, err)
	t.Cleanup(db.Close)
	run := func(sql string, args ...any) {
		_, err := db.Exec(context.Background(), sql, args...)
		Check(t, err)
	}
	count := func(from string, args ...any) (n int) {
		Check(t, db.QueryRow(context.Background(), "SELECT count(*) FROM "+from, args...).Scan(&n))
		return n
	}
	run(`CREATE TABLE accounts (id int PRIMARY KEY, name text, balance int DEFAULT 0);
		CREATE TABLE cards (id int PRIMARY KEY, account int REFERENCES accounts ON DELETE CASCADE);
		CREATE ROLE app LOGIN; GRANT SELECT, INSERT, UPDATE, DELETE ON accounts, cards TO app`)

	var ids atomic.Int32
	statement := func(w write, sql string, id int32) write {
		w.effectType, w.destination, w.tool, w.args = "connector.sql.execute", "sql://shop", "execute", fmt.Sprintf(`{"sql":%q,"params":[%d]}`, sql, id)
		return w
	}
	var pay func(id int32, earlier int) write
	pay = func(id int32, earlier int) write {
		return statement(write{
			preview: fmt.Sprintf(`+{"balance":%d}`, earlier+1),
			applied: func() int { return count("accounts, generate_series($2 + 1, balance) WHERE id = $1", id, earlier) },
			undone:  func() bool { return count("accounts WHERE id = $1 AND balance = $2", id, earlier) == 1 },
			disturb: func() { run("UPDATE accounts SET name = 'renamed' WHERE id = $1", id) },
			next:    func() write { return pay(id, earlier+1) },
		}, "UPDATE accounts SET balance = balance + 1 WHERE id = $1", id)
	}
	kinds := map[string]func(id int32) write{
		"update": func(id int32) write {
			run("INSERT INTO accounts VALUES ($1)", id)
			return pay(id, 0)
		},
		"insert": func(id int32) write {
			return statement(write{
				preview: "insert 1 row in public.accounts",
				applied: func() int { return count("accounts WHERE id = $1", id) },
				undone:  func() bool { return count("accounts WHERE id = $1", id) == 0 },
				disturb: func() { run("INSERT INTO cards VALUES ($1, $1)", id) },
			}, "INSERT INTO accounts VALUES ($1)", id)
		},
		"delete": func(id int32) write {
			run("WITH made AS (INSERT INTO accounts VALUES ($1)) INSERT INTO cards VALUES ($1, $1)", id)
			return statement(write{
				preview: "delete 1 row in public.cards",
				applied: func() int { return 1 - count("accounts WHERE id = $1", id) },
				undone:  func() bool { return count("cards WHERE account = $1", id) == 1 },
				disturb: func() { run("INSERT INTO accounts VALUES ($1, 'another')", id) },
			}, "DELETE FROM accounts WHERE id = $1", id)
		},
		"unrehearsed": func(id int32) write {
			return statement(write{
				preview: "not rehearsed",
				applied: func() int { return count("notes WHERE id = $1", id) },
			}, "INSERT INTO notes SELECT $1 FROM pg_sleep(0)", id)
		},
	}
	run("CREATE TABLE notes (id int); GRANT INSERT ON notes TO app")
	direct, err := url.Parse(server.URL)
	Check(t, err)
	var subjects []subject
	for name, prepare := range kinds {
		subjects = append(subjects, subject{name: name, secrets: []string{password}, setUp: func(t *testing.T, b *breaker) (string, func() write) {
			return fmt.Sprintf("connectors:\n  shop: {kind: postgres, url: 'postgres://app:%s@%s/postgres?sslmode=disable', %s, rehearsal_timeout: 1m, lock_timeout: 1m}\n",
				password, b.beforePostgres(t, direct.Host), suiteTimes), func() write { return prepare(ids.Add(1)) }
		}})
	}
	runSuite(t, subjects...)
}
