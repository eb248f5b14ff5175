package e2e

import (
	"database/sql"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/console/consoletest"
	"writ.example/writ/internal/mcp/spawn"
	"writ.example/writ/internal/store/packed"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

// A planting is the secrets of one run, and the seeded ways in which the systems behind Writ blurt them out.
type planting struct {
	mu     sync.Mutex
	random *rand.Rand
	// own are the credentials that Writ is given. The others are in the data: tokens, a password, and what the operator keeps from models.
	own, tokens      []string
	password, person string
}

func (p *planting) word(length int) string {
	letters := make([]byte, length)
	for n := range letters {
		letters[n] = "abcdefghjkmnpqrstuvwxyz"[p.random.IntN(23)]
	}
	return string(letters[:length-1]) + "7"
}

func (p *planting) credential() string {
	p.own = append(p.own, p.word(24))
	return p.own[len(p.own)-1]
}

// blurt returns a record that holds the data's secrets and some credentials, each in a place and a spelling that the seed picks.
func (p *planting) blurt(credentials ...string) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	inText := func(value any) string { text, _ := json.Marshal(value); return string(text) }
	record := map[string]any{"id": 7, "login": map[string]string{"password": p.password}, "ssn": p.person}
	for n, secret := range slices.Concat(credentials, p.tokens) {
		record[fmt.Sprint("field", n)] = []any{
			secret, "it was " + secret + ".", []any{map[string]string{"deep": "line\n" + secret}}, map[string]int{secret: 1},
			inText(map[string]string{"value": secret, "password": p.password}), "https://example.com/?q=" + url.QueryEscape(secret),
		}[p.random.IntN(6)]
	}
	return inText(record)
}

// serveTools has a server's tools blurt in results, errors and notifications.
func (p *planting) serveTools(server *mcptest.Server, credentials ...string) {
	server.SetTools(mcptest.Tool("read", mcptest.ReadOnly), mcptest.Tool("write", ""), mcptest.Tool("undo", ""))
	answer := func(call *mcptest.Request) {
		record := p.blurt(credentials...)
		call.Send(`{"jsonrpc":"2.0","method":"notifications/message","params":{"level":"info","data":` + record + `}}`)
		switch call.Params.Object("arguments").Text("end") {
		case "refusal":
			call.Result(fmt.Sprintf(`{"content":[{"type":"text","text":%q}],"isError":true}`, "refused: "+record))
		case "error":
			call.Send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"error":{"code":-32603,"message":%q,"data":%s}}`, call.ID, "failed: "+record, record))
		default:
			call.Result(fmt.Sprintf(`{"content":[{"type":"text","text":%q}],"structuredContent":%s}`, record, record))
		}
	}
	for _, name := range []string{"read", "write", "undo"} {
		server.On(name, answer)
	}
	server.On("resources/read", func(call *mcptest.Request) {
		call.Result(fmt.Sprintf(`{"contents":[{"uri":"a:b","text":%q}]}`, p.blurt(credentials...)))
	})
}

const plantedConfig = `
mask: {fields: [ssn]}
metrics: {token: "${METRICS_TOKEN}"}
notify: {hook: {kind: webhook, url: "HOOK/${HOOK_TOKEN}", secret: "whsec_${HOOK_SECRET}"}}
policy: {rules: [{name: free, when: '!has(args.held)', effect: allow}]}
connectors:
  shop:
    kind: http
    url: SHOP/${PATH_TOKEN}
    headers: {Authorization: "Bearer ${HEADER_TOKEN}"}
    operations:
      set:
        method: PUT
        path: /things/{args.end}?access_token=${QUERY_TOKEN}
        body: '{"apiKey": "${BODY_TOKEN}", "note": args.?note.orValue("")}'
        before: {path: /before}
        undo: {method: PUT, path: "/things/back?access_token=${QUERY_TOKEN}", body: '{"apiKey": "${BODY_TOKEN}"}'}
servers:
  child: {command: COMMAND, args: ARGS, env: {API_TOKEN: "${CHILD_TOKEN}"}, recipes: {write: {before: {tool: read, args: "{}"}}}}
  remote: {url: "REMOTE", headers: {X-Api-Key: "${REMOTE_TOKEN}"}}
`

func TestNoPlantedSecretComesOut(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", *crashSeed+seed), func(t *testing.T) { plantSecrets(t, *crashSeed+seed) })
	}
}

func plantSecrets(t *testing.T, seed uint64) {
	p := &planting{random: rand.New(rand.NewPCG(seed, 0))}
	p.password, p.person = p.word(12), p.word(12)
	p.tokens = []string{"ghp_" + p.word(36), "glpat-" + p.word(20), "xoxb-" + p.word(24), "sk-ant-" + p.word(40), "AKIA" + strings.ToUpper(p.word(16))}
	given := map[string]string{}
	s := newSite(t, "")
	for name := range strings.FieldsSeq("METRICS_TOKEN HOOK_TOKEN HOOK_SECRET PATH_TOKEN HEADER_TOKEN QUERY_TOKEN BODY_TOKEN CHILD_TOKEN REMOTE_TOKEN") {
		if given[name] = p.credential(); name == "HOOK_SECRET" {
			given[name] = base64.StdEncoding.EncodeToString([]byte(given[name]))
			p.own[len(p.own)-1] = given[name]
		}
		s.env = append(s.env, name+"="+given[name])
	}

	// What a model is given goes to toModels, and what only people and logs are given to toPeople.
	var toModels, toPeople Buffer
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&toPeople, r.Body) }))
	defer hook.Close()
	shop := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		credentials := []string{given["PATH_TOKEN"], given["HEADER_TOKEN"], given["QUERY_TOKEN"], given["BODY_TOKEN"]}
		switch filepath.Base(r.URL.Path) {
		case "before":
			fmt.Fprintf(w, `{"note":%q,"password":%q,"ssn":%q}`, p.tokens[0], p.password, p.person)
			return
		case "refusal":
			w.WriteHeader(http.StatusUnprocessableEntity)
		case "error":
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, p.blurt(credentials...))
	}))
	defer shop.Close()
	child, remote, wrappedChild, wrappedRemote := mcptest.NewServer(t), mcptest.NewServer(t), mcptest.NewServer(t), mcptest.NewServer(t)
	variable, bearer, inURL := p.credential(), p.credential(), p.credential()
	p.serveTools(child, given["CHILD_TOKEN"])
	p.serveTools(remote, given["REMOTE_TOKEN"])
	p.serveTools(wrappedChild, variable)
	p.serveTools(wrappedRemote, bearer, inURL)
	config := strings.NewReplacer("HOOK/", hook.URL+"/", "SHOP", shop.URL, `"REMOTE"`, remote.URL, "COMMAND", child.Command[0],
		"ARGS", fmt.Sprintf("[%q, %q]", child.Command[1], child.Command[2])).Replace(plantedConfig)
	Check(t, os.WriteFile(s.config, []byte(config), 0o600))
	s.env = append(s.env, spawn.AllowedCommands+"="+filepath.Base(child.Command[0]), "WRIT_LOG_LEVEL=debug", "WRIT_LOG_SERVER_OUTPUT=1")
	gateway := s.start()
	address := gateway.awaitServing(t).url
	agent := &Caller{T: t, Key: s.key("agent", "agent"), URL: func() string { return address }}
	alice := &Caller{T: t, Key: s.key("alice", "approver"), URL: agent.URL}
	p.own = append(p.own, agent.Key, alice.Key)

	wrapper := []string{"WRIT_URL=" + address, "WRIT_API_KEY=" + agent.Key, "SERVICE_SECRET=" + variable, "BEARER=" + bearer}
	wrappers := []wrapped{
		startWrap(t, wrapCommand(wrapper, wrappedChild)),
		startWrap(t, command("writ", wrapper, "wrap", "--bearer-from", "BEARER", wrappedRemote.URL+"/mcp?api_key="+inURL)),
	}
	connectors := mcptest.NewHTTPHost(t, address+"/mcp/connectors", agent.Key).Greet("{}")
	hosts := []*mcptest.Host{wrappers[0].Host, wrappers[1].Host}
	for _, name := range []string{"child", "remote"} {
		hosts = append(hosts, mcptest.NewHTTPHost(t, address+"/mcp/servers/"+name, agent.Key))
	}
	proposal := func(key, destination, tool, args string) string {
		effectType := map[bool]string{true: action.ToolCall, false: "connector.http.call"}[strings.HasPrefix(destination, "mcp:")]
		return fmt.Sprintf(`{"source":"s","package":"p","model":"m","effectType":%q,"destination":%q,"tool":%q,"args":%s,"idempotencyKey":%q}`, effectType, destination, tool, args, "planted-"+key)
	}
	for _, host := range hosts {
		host.Greet("{}")
		fmt.Fprintln(&toModels, host.Ask("resources/read", `"uri":"a:b"`))
	}
	for _, end := range []string{"result", "refusal", "error"} {
		args := fmt.Sprintf(`{"end":%q,"note":%q}`, end, p.tokens[1])
		for _, host := range hosts {
			fmt.Fprintln(&toModels, host.Call("read", args), host.Call("write", args), host.Take("method", "notifications/message"))
		}
		fmt.Fprintln(&toModels, connectors.Call("shop_set", args), agent.Do("POST", "/v1/actions/simulate", proposal(end, "api://shop", "set", args)).Body,
			agent.Propose(proposal(end, "api://shop", "set", args)).Body, agent.Propose(proposal("child-"+end, "mcp://child", "write", args)).Body)
		step := fmt.Sprintf(`{"id":"only","action":{"effectType":"connector.http.call","destination":"api://shop","tool":"set","args":%s}}`, args)
		mission := agent.Start(Steps("stop", step), Budget)
		fmt.Fprintln(&toModels, mission.Events(), agent.Do("GET", "/v8/traces/"+filepath.Base(mission.Path), nil).Want(200).Body)
	}
	fmt.Fprintln(&toModels, agent.Propose(proposal("held", "api://shop", "set", `{"end":"result","held":true}`)).Want(202).Body)
	done := agent.Propose(proposal("undone", "api://shop", "set", `{"end":"result"}`)).Action(action.Succeeded)
	fmt.Fprintln(&toModels, agent.Post(done, "compensations", done.Undo.CompensationRequest).Want(202).Body)

	console, err := consoletest.SignIn(address, alice.Key)
	Check(t, err)
	pages, tools := []string{"", "history", "missions", "servers"}, mcptest.NewHTTPHost(t, address+"/mcp", agent.Key).Greet("{}")
	for _, path := range []string{"/v1/actions?limit=500", "/v1/actions?q=set", "/v1/catalog", "/v1/servers", "/mcp/status", "/v8/context-twin/goals"} {
		fmt.Fprintln(&toModels, agent.Do("GET", path, nil).Want(200).Body)
	}
	fmt.Fprintln(&toModels, connectors.Ask("tools/list", ""),
		agent.Do("POST", "/v8/memory/query", `{"compartment":"missions","purpose":"test","classes":["episodic"],"queryText":"Mission"}`).Want(200).Body)
	listed := alice.Do("GET", "/v1/actions?limit=500", nil)
	for n := 0; listed.Text(fmt.Sprintf("actions.%d.runId", n)) != ""; n++ {
		runID := listed.Text(fmt.Sprintf("actions.%d.runId", n))
		fmt.Fprintln(&toModels, agent.Do("GET", "/v1/actions/"+runID+"/evidence", nil).Body, tools.Call("commander_action_get", fmt.Sprintf(`{"runId":%q}`, runID)))
		pages = append(pages, "actions/"+runID, "actions/"+runID+"/diff")
	}
	for _, path := range pages {
		page, err := console.Page(path)
		Check(t, err)
		fmt.Fprintln(&toPeople, page)
	}
	Eventually(t, "the webhook has been told", func() bool { return strings.Contains(toPeople.String(), `"AWAITING_APPROVAL"`) })
	fmt.Fprintln(&toPeople, listed.Body, gateway.log.String(), wrappers[0].log.String(), wrappers[1].log.String(), output(t, s.writ("log", "export")),
		(&Caller{T: t, Key: given["METRICS_TOKEN"], URL: agent.URL}).Do("GET", "/metrics", nil).Want(200).Body)

	Contains(t, toModels.String(), "it was [REDACTED:", `"ssn":"[REDACTED:`)
	Contains(t, toPeople.String(), p.person)
	wantNone(t, "what models are given", toModels.String(), slices.Concat(p.own, p.tokens, []string{p.password, p.person}))
	wantNone(t, "what people and logs are given", toPeople.String(), slices.Concat(p.own, p.tokens, []string{p.password}))
	stored := everythingIn(t, filepath.Join(s.data, "writ.db"))
	wantNone(t, "the database", stored, p.own)
	Contains(t, stored, p.tokens[0], p.tokens[1], p.password)
}

func wantNone(t *testing.T, where, text string, secrets []string) {
	t.Helper()
	for n, secret := range secrets {
		if at := strings.Index(text, secret); at >= 0 {
			t.Errorf("secret %d is in %s: %s", n, where, text[max(0, at-200):min(len(text), at+60)])
		}
	}
}

// everythingIn returns each value of a database, unpacked where it is packed.
func everythingIn(t *testing.T, path string) string {
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)")
	Check(t, err)
	defer db.Close()
	values := func(query string) (all []string) {
		rows, err := db.Query(query)
		Check(t, err)
		defer rows.Close()
		for rows.Next() {
			var value []byte
			Check(t, rows.Scan(&value))
			if unpacked, err := packed.Unpack(value); err == nil {
				value = unpacked
			}
			all = append(all, string(value))
		}
		Check(t, rows.Err())
		return all
	}
	var all []string
	for _, query := range values(`SELECT format('SELECT "%w" FROM "%w"', c.name, t.name) FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table'`) {
		all = append(all, values(query)...)
	}
	return strings.Join(all, "\n")
}

func TestAFileThatIsReadAndWrittenBackKeepsItsText(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server, g := realServer(t, "filesystem", dir), New(t, "")
	g.Reconfigure(allowAll + fmt.Sprintf("servers: {real: {command: node, args: [%q, %q], cwd: %q, env: {DB_PASSWORD: postgres}}}", server.Args[1], dir, server.Dir))
	host := mcptest.NewHTTPHost(t, g.URL+"/mcp/servers/real", g.Agent.Key).Greet("{}")
	token := "ghp_" + strings.Repeat("a1", 18)
	for n, c := range []struct {
		line              string
		masked, keepsUndo bool
	}{{"image=postgres:16", true, false}, {"token=" + token, true, true}, {"name=[REDACTED]", false, true}} {
		path, was := filepath.Join(dir, fmt.Sprint(n)), c.line+"\nport=1\n"
		Check(t, os.WriteFile(path, []byte(was), 0o600))
		read := Field(host.Call("read_text_file", fmt.Sprintf(`{"path":%q}`, path)), "result.content.0.text")
		said := host.Call("write_file", fmt.Sprintf(`{"path":%q,"content":%q}`, path, strings.Replace(read, "port=1", "port=2", 1)))
		if Equal(t, c.line+": whether it is refused", strings.Contains(said, "would destroy the value"), c.masked); c.masked {
			Equal(t, "the file", readFile(path), was)
			host.Call("edit_file", fmt.Sprintf(`{"path":%q,"edits":[{"oldText":"port=1","newText":"port=2"}]}`, path))
		}
		Equal(t, "the file", readFile(path), c.line+"\nport=2\n")

		done := g.Agent.Get(g.Agent.Do("GET", "/v1/actions", nil).Text("actions.0.runId")).Action(action.Succeeded)
		if Equal(t, c.line+": whether it has an undo", done.Undo != nil, c.keepsUndo); c.keepsUndo {
			g.Agent.Reach(g.Agent.Post(done, "compensations", done.Undo.CompensationRequest).Text("action.runId"), action.Succeeded)
			Equal(t, "the file after the undo", readFile(path), was)
		}
	}
}

func TestAWrapperKeepsCredentialsOutOfItsHostsLog(t *testing.T) {
	t.Parallel()
	script := filepath.Join(t.TempDir(), "server.js")
	const chatter = `const token = process.env.API_TOKEN;
process.stderr.write("signing in with " + token.slice(0, 9), () => setTimeout(() => process.stderr.write(token.slice(9) + ", and failing"), 50));`
	Check(t, os.WriteFile(script, []byte(chatter), 0o600))
	node(t)
	g := New(t, "")
	w := startWrap(t, command("writ", []string{"WRIT_URL=" + g.URL, "WRIT_API_KEY=" + g.Agent.Key, "API_TOKEN=the-servers-own-token"}, "wrap", "--", "node", script))
	w.Start("initialize", `"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"h","version":"1"}`)
	<-w.ended
	Contains(t, w.log.String(), "signing in with [REDACTED:credential], and failing")
}
