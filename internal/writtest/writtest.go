// Package writtest is the fixture of Writ's tests: a real gateway on a real
// database, in front of the order service.
package writtest

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/cli/demo/orders"
	"writ.example/writ/internal/config"
	"writ.example/writ/internal/evidence/signing"
	"writ.example/writ/internal/identity"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/server"
	"writ.example/writ/internal/server/datadir"
	"writ.example/writ/internal/store/packed"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/receipt"
)

// Rules allow an order below 100, hold a larger one, want two people from 1000, and deny from 10000.
const Rules = `policy:
  rules:
    - {name: small, when: 'tool == "create" && args.amount < 100', effect: allow}
    - {name: large, when: 'tool == "create" && args.amount >= 1000', effect: require_approval, approvals: 2}
    - {name: huge, when: 'tool == "create" && args.amount >= 10000', effect: deny}
`

// A Gateway runs in the test's process.
type Gateway struct {
	*server.Server
	Orders    *orders.Service
	OrdersURL string
	Data      datadir.Dir
	// Database is empty for SQLite.
	Database string
	// EncryptionKey is the file of that key, which is the same for all nodes.
	EncryptionKey string
	Log           Buffer
	// Signer is the key with which the gateway last ran.
	Signer *signing.Key
	// Agent, Alice, Bob and Admin are callers in the default tenant. Alice and Bob approve.
	Agent, Alice, Bob, Admin *Caller

	t          testing.TB
	configPath string
}

// New starts a gateway with the given policy, and settings for its orders connector.
// When the test ends, it checks the whole log.
func New(t testing.TB, rules string, settings ...string) *Gateway {
	t.Helper()
	database := os.Getenv(DatabaseVariable)
	if database != "" {
		database = NewSchema(t, database)
	}
	return NewOn(t, database, rules, settings...)
}

// NewOn is New on a PostgreSQL database, or with none on SQLite.
func NewOn(t testing.TB, database, rules string, settings ...string) *Gateway {
	t.Helper()
	dir := t.TempDir()
	g := &Gateway{t: t, Database: database, Orders: orders.New(), Data: datadir.Dir(filepath.Join(dir, "data")), configPath: filepath.Join(dir, config.FileName)}
	g.EncryptionKey = filepath.Join(dir, "encryption.key")
	Check(t, os.WriteFile(g.EncryptionKey, []byte(strings.Repeat("k", 32)), 0o600))
	service := httptest.NewServer(g.Orders)
	t.Cleanup(service.Close)
	g.OrdersURL = service.URL
	g.WriteConfig(rules + orders.Connector(g.OrdersURL, append(settings, `tenants: ["*"]`)...))
	g.serve()
	g.Agent = g.NewCaller(identity.DefaultTenant, "agent", identity.Agent)
	g.Alice = g.NewCaller(identity.DefaultTenant, "alice", identity.Approver)
	g.Bob = g.NewCaller(identity.DefaultTenant, "bob", identity.Approver)
	g.Admin = g.NewCaller(identity.DefaultTenant, "root", identity.Admin)
	return g
}

func (g *Gateway) serve() {
	g.t.Helper()
	g.Start()
	g.t.Cleanup(func() {
		if g.Server != nil {
			g.VerifyLog()
			g.Stop()
		}
	})
}

// NewNode starts another gateway on the same database and service, with its own copy of writ.yaml.
func (g *Gateway) NewNode() *Gateway {
	g.t.Helper()
	dir := g.t.TempDir()
	node := &Gateway{
		t: g.t, Database: g.Database, Orders: g.Orders, OrdersURL: g.OrdersURL, EncryptionKey: g.EncryptionKey,
		Data: datadir.Dir(filepath.Join(dir, "data")), configPath: filepath.Join(dir, config.FileName),
	}
	text, err := os.ReadFile(g.configPath)
	Check(g.t, err)
	node.WriteConfig(string(text))
	node.serve()
	node.Agent, node.Alice, node.Bob, node.Admin = node.As(g.Agent.Key), node.As(g.Alice.Key), node.As(g.Bob.Key), node.As(g.Admin.Key)
	return node
}

// Home returns where the gateway keeps its state.
func (g *Gateway) Home() datadir.Home { return datadir.Home{Dir: g.Data, Database: g.Database} }

// TryStart starts the gateway again after [Gateway.Stop].
func (g *Gateway) TryStart() (err error) {
	g.Server, err = server.Start(context.Background(), server.Options{
		Listen: "127.0.0.1:0", Data: g.Data, Database: g.Database, EncryptionKey: g.EncryptionKey, Config: g.configPath, Log: slog.New(slog.NewTextHandler(&g.Log, nil)),
	})
	if err == nil {
		g.Signer = g.Key
	}
	return err
}

// Start is TryStart that must work.
func (g *Gateway) Start() {
	g.t.Helper()
	Check(g.t, g.TryStart())
}

// Stop stops the gateway cleanly.
func (g *Gateway) Stop() {
	g.t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	g.StopBy(ctx)
}

// StopBy stops the gateway, and abandons the writes that are still under way when ctx ends.
func (g *Gateway) StopBy(ctx context.Context) {
	g.t.Helper()
	http.DefaultClient.CloseIdleConnections()
	Check(g.t, g.Server.Stop(ctx))
	g.Server = nil
}

// NewCaller makes a key.
func (g *Gateway) NewCaller(tenant, name string, role identity.Role) *Caller {
	g.t.Helper()
	key, _, err := keyring.Of(g.Store).CreateKey(tenant, name, role)
	Check(g.t, err)
	return g.As(key)
}

// As returns a caller with any credential.
func (g *Gateway) As(credential string) *Caller {
	return &Caller{T: g.t, Key: credential, URL: func() string { return g.URL }}
}

// WriteConfig replaces writ.yaml.
func (g *Gateway) WriteConfig(text string) {
	g.t.Helper()
	Check(g.t, os.WriteFile(g.configPath, []byte(text), 0o600))
}

// Reconfigure replaces writ.yaml, and waits until the gateway has taken it.
func (g *Gateway) Reconfigure(text string) {
	g.t.Helper()
	const message = "configuration reloaded"
	before := strings.Count(g.Log.String(), message)
	g.WriteConfig(text)
	Eventually(g.t, "the configuration is reloaded", func() bool { return strings.Count(g.Log.String(), message) > before })
}

// Keys returns the gateway's public keys.
func (g *Gateway) Keys() receipt.Keys { return g.Signer.Public() }

// VerifyLog checks the whole log, and returns it.
func (g *Gateway) VerifyLog() string {
	g.t.Helper()
	var log bytes.Buffer
	Check(g.t, errors.Join(g.Store.Refresh(context.Background()), g.Store.Seal(g.Signer)))
	Check(g.t, g.Store.ExportLog(context.Background(), &log))
	_, err := receipt.VerifyLog(bytes.NewReader(log.Bytes()), g.Keys())
	Check(g.t, err)
	return log.String()
}

// Fail gives every request to the order service with one of the methods a fault, and the others none.
func (g *Gateway) Fail(faults map[string]orders.Fault) {
	g.Orders.SetFault(func(r *http.Request) orders.Fault { return faults[r.Method] })
}

// AwaitTrial waits until the gateway has done with trying its lookup on a write that has succeeded.
func (g *Gateway) AwaitTrial(done *wire.Action) *wire.Action {
	g.t.Helper()
	Eventually(g.t, "the lookup has been tried", func() bool {
		a, err := g.Store.Action(context.Background(), done.RunID)
		return err == nil && a.DueAt == 0
	})
	return done
}

// ProveLookups places an order, so that the absence of a later one counts. With undone it also places one and has it undone.
func (g *Gateway) ProveLookups(undone bool) {
	g.t.Helper()
	if undone {
		a := g.AwaitTrial(g.Agent.Propose(Order("order-undone", 5)).Action(action.Succeeded))
		undo := g.Agent.Do("POST", "/v1/actions/"+a.RunID+"/compensations?wait=30s", a.Undo.CompensationRequest)
		if undo.Text("action.state") == string(action.AwaitingApproval) {
			undo = g.Alice.Approve(undo.Action(action.AwaitingApproval))
		}
		g.AwaitTrial(undo.Action(action.Succeeded))
	}
	g.AwaitTrial(g.Agent.Propose(Order("order-witness", 5)).Action(action.Succeeded))
}

// WantOrders checks how many writes the order service has applied.
func (g *Gateway) WantOrders(n int) {
	g.t.Helper()
	if got := len(g.Orders.Orders()); got != n {
		g.t.Fatalf("the service took %d orders, want %d", got, n)
	}
}

// OpenDatabase gives a test the gateway's database, to damage. It waits for trials, whose end would write over the damage.
func (g *Gateway) OpenDatabase() *sql.DB {
	g.t.Helper()
	driver, address := "pgx", g.Database
	if address == "" {
		driver, address = "sqlite", g.Data.Path("writ.db")+"?_pragma=busy_timeout(10000)"
	}
	db, err := sql.Open(driver, address)
	Check(g.t, err)
	g.t.Cleanup(func() { Check(g.t, db.Close()) })
	Eventually(g.t, "no lookup is on trial", func() bool {
		var onTrial int
		Check(g.t, db.QueryRow(`SELECT count(*) FROM actions WHERE state = 'SUCCEEDED' AND due_at > 0`).Scan(&onTrial))
		return onTrial == 0 || g.Server == nil
	})
	return db
}

// Replace edits a column in the database, in every row. At least one must hold the old text.
func (g *Gateway) Replace(table, column, old, replacement string) {
	g.t.Helper()
	db := g.OpenDatabase()
	rows, err := db.Query(fmt.Sprintf(`SELECT %s FROM %s`, column, table))
	Check(g.t, err)
	defer rows.Close()
	var edits [][]any
	for rows.Next() {
		var stored any
		Check(g.t, rows.Scan(&stored))
		if text, ok := stored.(string); ok && strings.Contains(text, old) {
			edits = append(edits, []any{strings.ReplaceAll(text, old, replacement), stored})
		} else if content, ok := stored.([]byte); ok {
			content, err := packed.Unpack(content)
			if Check(g.t, err); bytes.Contains(content, []byte(old)) {
				edits = append(edits, []any{bytes.ReplaceAll(content, []byte(old), []byte(replacement)), stored})
			}
		}
	}
	Check(g.t, rows.Err())
	Equal(g.t, "some row holds "+old, edits != nil, true)
	for _, edit := range edits {
		_, err := db.Exec(fmt.Sprintf(`UPDATE %s SET %s = $1 WHERE %[2]s = $2`, table, column), edit...)
		Check(g.t, err)
	}
}

// Stored returns all that the stopped gateway's database holds.
func (g *Gateway) Stored() string {
	g.t.Helper()
	path := g.Data.Path("writ.db")
	if g.Database != "" {
		Check(g.t, g.Home().Backup(context.Background(), path))
	}
	stored, err := os.ReadFile(path)
	Check(g.t, err)
	return string(stored)
}
