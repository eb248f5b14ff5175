//go:build linux

package e2e

import (
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"crypto/sha256"
	"database/sql"
	"fmt"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
	"writ.example/writ/receipt"
)

// The doors by which a write comes in. An item is named after its door and what became of its write, as in "hosted-held".
var (
	keyedDoors = []string{"keyed", "keyedmcp"}
	callDoors  = []string{"typed", "hosted", "wrapped", "wrappedurl"}
	// grantDoors leaves out the typed tool, whose calls the keyed connector's grant covers.
	grantDoors = []string{"keyed", "keyedmcp", "hosted", "wrapped", "wrappedurl"}
	pinDoors   = []string{"hosted", "wrapped", "wrappedurl"}
	// runnerDoors are processes beside the host, so an approved undo waits until one of them runs.
	runnerDoors = []string{"wrapped", "wrappedurl", "local"}
)

// A release is what an older version stored beside its database, and what it answered. All of its keys are throwaway ones.
type release struct {
	MadeAt time.Time
	// Keys holds API keys by principal, and Passkey the seed of the second approver's passkey.
	Keys    map[string]string
	Passkey []byte
	// Runs holds runIds by item, and Mission is that of the unfinished one.
	Runs    map[string]string
	Mission string
	// Writes and Files are the state of the target and of the workspace.
	Writes map[string]int
	Files  map[string]string
	// Answers holds answers by request, and Searches the runIds that each query of /v1/actions listed.
	Answers  map[string]string
	Searches map[string][]string
	Log      string
}

// A releaseSite runs one version's binary on a release's data.
type releaseSite struct {
	*release
	t                           *testing.T
	target                      *target
	bin, config, data, database string
	gateway                     *process
}

func newReleaseSite(t *testing.T, r *release, bin, format string) *releaseSite {
	return &releaseSite{release: r, t: t, target: startTarget(t, r.Writes), bin: bin, config: filepath.Join(format, "writ.yaml"), data: filepath.Join(t.TempDir(), "data")}
}

func (s *releaseSite) writ(args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, "writ"), args...)
	cmd.Env = append(cleanEnvironment(), "WRIT_DATA="+s.data, "WRIT_DATABASE="+s.database, "PATH="+s.target.path,
		"PRAETOR_MCP_ALLOWED_COMMANDS="+targetCommand, "TARGET_TOKEN="+targetToken, "HOOK_SECRET=whsec_"+strings.Repeat("A", 32))
	return cmd
}

func (s *releaseSite) client(principal string, args ...string) *exec.Cmd {
	cmd := s.writ(args...)
	cmd.Dir, cmd.Env = "/", append(cmd.Env, "WRIT_URL="+s.gateway.url, "WRIT_API_KEY="+s.Keys[principal])
	return cmd
}

func (s *releaseSite) serve(config string) {
	s.gateway = startProcess(s.t, s.writ("serve", "--listen", "127.0.0.1:0", "--config", config)).awaitServing(s.t)
}

func (s *releaseSite) as(principal string) *Caller {
	return &Caller{T: s.t, Key: s.Keys[principal], URL: func() string { return s.gateway.url }}
}

// ask answers a request such as "agent GET /v1/grants", which may end in a body, or "writ keys list", which is a command.
func (s *releaseSite) ask(request string) string {
	s.t.Helper()
	if words := strings.Fields(request); words[0] == "writ" {
		return output(s.t, s.writ(words[1:]...))
	}
	parts := append(strings.SplitN(request, " ", 4), "")
	return s.as(parts[0]).Do(parts[1], parts[2], parts[3]).Want(200).Body
}

func (s *releaseSite) search(query string) (runIDs []string) {
	var page wire.List
	s.as("agent").Do("GET", "/v1/actions?limit=500&"+query, nil).Want(200).Decode(&page)
	for _, a := range page.Actions {
		runIDs = append(runIDs, a.RunID)
	}
	return runIDs
}

// A doorway is a host at a door. leave returns once the door has recorded all that it has told the host.
type doorway struct {
	*mcptest.Host
	door  string
	leave func()
	// runner is nil if the door is the gateway's own.
	runner *process
}

func (s *releaseSite) enter(door string, flags ...string) doorway {
	if path, hosted := map[string]string{"typed": "connectors", "hosted": "servers/hosted"}[door]; hosted {
		host := mcptest.NewHTTPHost(s.t, s.gateway.url+"/mcp/"+path+"?wait=1s", s.Keys["agent"])
		return doorway{host.Greet("{}"), door, host.Close, nil}
	}
	w := startWrap(s.t, s.client("agent", slices.Insert(map[string][]string{
		"wrapped":    {"wrap", "--wait", "1s", "--name", door, "--", targetCommand, "--stdio"},
		"wrappedurl": {"wrap", "--wait", "1s", "--name", door, "--bearer-from", "TARGET_TOKEN", "http://" + targetAddress + "/mcp"},
		"local":      {"mcp", "--wait", "1s", "--tools", "local", "--allow-dangerous-tools", "--workspace", targetWorkspace},
	}[door], 1, flags...)...))
	return doorway{w.Greet("{}"), door, func() { w.Close(); <-w.ended }, w.process}
}

// itemWrite returns the tool and the arguments of an item's write. A note makes it another write of the same item.
func itemWrite(item, note string) (tool, arguments string) {
	if tool = "put"; strings.HasSuffix(item, "-escalated") || strings.HasSuffix(item, "-resolved") {
		tool = "send" // it has no lookup
	}
	return tool, fmt.Sprintf(`{"name":%q,"note":%q,"exact":9007199254740993,"text":"é ✓"}`, item, note)
}

// start makes the call that writes an item, and returns the request's id.
func (d doorway) start(item, note string) string {
	tool, arguments := itemWrite(item, note)
	switch d.door {
	case "typed":
		tool = "items_" + tool
	case "local":
		tool, arguments = "file", fmt.Sprintf(`{"action":"write","path":%q,"content":"after\n"}`, item)
	}
	return d.StartCall(tool, arguments)
}

// itemEnvelope returns the keyed proposal that writes an item.
func itemEnvelope(item, note string) string {
	tool, arguments := itemWrite(item, note)
	effect, destination := "connector.http.call", "api://items"
	if server, isTool := map[string]string{"keyedmcp": "hosted", "connected": "connected"}[doorOf(item)]; isTool {
		effect, destination = "mcp.tool.call", "mcp://"+server
	}
	return fmt.Sprintf(`{"source":"test","package":"p","model":"m","effectType":%q,"destination":%q,"tool":%q,"args":%s,"idempotencyKey":%q}`,
		effect, destination, tool, arguments, item+note)
}

func doorOf(item string) string {
	door, _, _ := strings.Cut(item, "-")
	return door
}

// askUndo returns the undo of an item's write, which waits for approval.
func (s *releaseSite) askUndo(item string) *wire.Action {
	s.t.Helper()
	runID := strings.Fields(output(s.t, s.client("agent", "undo", s.Runs[item])))[0]
	return s.as("agent").Get(runID).Action(action.AwaitingApproval)
}

func (s *releaseSite) approve(runID string) {
	s.t.Helper()
	binding := s.as("approver").Get(runID).Action(action.AwaitingApproval).Binding()
	s.as("approver").Do("POST", "/v1/actions/"+runID+"/approve", binding).Want(200)
}

// passkeyData returns what a browser and an authenticator that has verified its user put before a passkey.
func (s *releaseSite) passkeyData(kind, challenge string, flags byte) (client, authenticator receipt.Base64URL) {
	site, origin := sha256.Sum256([]byte("localhost")), strings.Replace(s.gateway.url, "127.0.0.1", "localhost", 1)
	return fmt.Appendf(nil, `{"type":%q,"challenge":%q,"origin":%q}`, kind, challenge, origin), append(site[:], 0x05|flags, 0, 0, 0, 0)
}

var passkeyID = receipt.Base64URL("throwaway-passkey")

func (s *releaseSite) approveWithPasskey(runID string) {
	s.t.Helper()
	a := s.as("second-approver").Get(runID).Action(action.AwaitingApproval)
	challenge := sha256.Sum256([]byte(a.Statement().Text()))
	client, authenticator := s.passkeyData("webauthn.get", receipt.Base64URL(challenge[:]).String(), 0)
	digest, binding := sha256.Sum256(client), a.Binding()
	signature := receipt.Base64URL(ed25519.Sign(ed25519.NewKeyFromSeed(s.Passkey), slices.Concat(authenticator, digest[:])))
	binding.Signature = fmt.Sprintf(`{"id":%q,"response":{"clientDataJSON":%q,"authenticatorData":%q,"signature":%q}}`, passkeyID, client, authenticator, signature)
	s.as("second-approver").Post(a, "approve", binding).Action(action.Succeeded)
}

// dumpSchema stands for the schema's name in a dump.
const dumpSchema = "released_schema"

func (s *releaseSite) schema() string {
	address, err := url.Parse(s.database)
	Check(s.t, err)
	return address.Query().Get("search_path")
}

// execute runs statements on the PostgreSQL database if there is one, and otherwise on a SQLite file.
func (s *releaseSite) execute(file string, statements ...string) {
	s.t.Helper()
	driver, source := "sqlite", file
	if s.database != "" {
		driver, source = "pgx", s.database
	}
	db, err := sql.Open(driver, source)
	Check(s.t, err)
	defer db.Close()
	for _, statement := range statements {
		_, err := db.Exec(statement)
		Check(s.t, err)
	}
}

// moveTime returns the statement that moves a time in the records of a table, and the field's text before and after.
func (s *releaseSite) moveTime(table, field, at string, by time.Duration) (statement, before, after string) {
	parsed, err := time.Parse(time.RFC3339, at)
	Check(s.t, err)
	before, after = fmt.Sprintf("%q:%q", field, at), fmt.Sprintf("%q:%q", field, parsed.Add(by).Format("2006-01-02T15:04:05.000Z"))
	form := `UPDATE %s SET record = CAST(replace(CAST(record AS TEXT), '%s', '%s') AS BLOB)`
	if s.database != "" {
		form = `UPDATE %s SET record = convert_to(replace(convert_from(record, 'UTF8'), '%s', '%s'), 'UTF8')`
	}
	return fmt.Sprintf(form, table, before, after), before, after
}

func bytesOf(t *testing.T, file string) []byte {
	t.Helper()
	content, err := os.ReadFile(file)
	Check(t, err)
	return content
}

func putFile(t *testing.T, file string, content []byte) string {
	t.Helper()
	Check(t, os.MkdirAll(filepath.Dir(file), 0o700))
	Check(t, os.WriteFile(file, content, 0o600))
	return file
}

func putZipped(t *testing.T, file string, content []byte) {
	var zipped bytes.Buffer
	w, err := gzip.NewWriterLevel(&zipped, gzip.BestCompression)
	Check(t, err)
	_, err = w.Write(content)
	Check(t, err)
	Check(t, w.Close())
	putFile(t, file+".gz", zipped.Bytes())
}

func unzipped(t *testing.T, file string) []byte {
	t.Helper()
	r, err := gzip.NewReader(bytes.NewReader(bytesOf(t, file+".gz")))
	Check(t, err)
	content, err := io.ReadAll(r)
	Check(t, err)
	return content
}
