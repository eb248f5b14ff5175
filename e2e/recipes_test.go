package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/mcp/jsonrpc"
	"writ.example/writ/internal/mcp/protocol"
	"writ.example/writ/internal/mcp/spawn"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

func realServer(t *testing.T, name string, args ...string) *exec.Cmd {
	return node(t, append([]string{filepath.Join("node_modules", "@modelcontextprotocol", "server-"+name, "dist", "index.js")}, args...)...)
}

// beforeServer returns the settings of a hosted server whose tool calls pass the
// breaker on their way to a real one. That one outlives the gateway's children.
func (b *breaker) beforeServer(t *testing.T, server *exec.Cmd, isWrite func(tool string) bool) string {
	real := startWrap(t, server).Greet("{}")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	var oneAtATime sync.Mutex
	answer := func(m *jsonrpc.Message) []byte {
		oneAtATime.Lock()
		defer oneAtATime.Unlock()
		params := strings.TrimSuffix(strings.TrimPrefix(string(m.Fields.Get("params")), "{"), "}")
		return jsonrpc.Result(m.ID, []byte(Field(real.Ask(m.Method, params), "result")))
	}
	serve := func(conn net.Conn) {
		defer conn.Close()
		lines, out := jsonrpc.NewReader(conn, jsonrpc.MaxMessageBytes), jsonrpc.NewWriter(conn)
		for line, err := lines.Next(); err == nil; line, err = lines.Next() {
			m, _ := jsonrpc.Parse(line)
			var response []byte
			got, deliver := passed, func() { response = answer(m) }
			switch {
			case !m.IsRequest():
				continue
			case m.Method != "tools/call":
				deliver()
			default:
				got = b.exchange(isWrite(m.Params.Text("name")), deliver)
			}
			switch got {
			case cut:
				return
			case passed:
				_ = out.Write(response)
			case refused, notFound:
				_ = out.Write(jsonrpc.Result(m.ID, protocol.ErrorResult("so it goes").JSON()))
			}
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go serve(conn)
		}
	}()
	bridge := mcptest.Bridge(t, listener)
	return fmt.Sprintf("servers: {real: {command: %q, args: [%q, %q], %s}}\n", bridge[0], bridge[1], bridge[2], suiteTimes)
}

var allowBridge = []string{spawn.AllowedCommands + "=" + filepath.Base(os.Args[0])}

func readFile(path string) string {
	content, _ := os.ReadFile(path)
	return string(content)
}

func times(applied bool) int {
	if applied {
		return 1
	}
	return 0
}

const original = "one\r\ntwo\r\nthree\r\n"

// fileSubject is a write to a file that holds original. change says which file it leaves, with what content.
func fileSubject(tool, args, preview string, change func(path string) (left, content string)) subject {
	return subject{name: tool, env: allowBridge, setUp: func(t *testing.T, b *breaker) (string, func() write) {
		dir := t.TempDir()
		config := b.beforeServer(t, realServer(t, "filesystem", dir), func(tool string) bool { return !strings.HasPrefix(tool, "read_") })
		return config, func() write {
			path := filepath.Join(dir, rand.Text())
			Check(t, os.WriteFile(path, []byte(original), 0o600))
			left, content := change(path)
			applied := func() bool { return readFile(left) == content }
			w := write{
				effectType: action.ToolCall, destination: "mcp://real", tool: tool, args: strings.ReplaceAll(args, "PATH", path), preview: preview, byValue: true,
				applied: func() int { return times(applied()) },
				undone:  func() bool { return readFile(path) == original },
				disturb: func() { Check(t, os.WriteFile(path, []byte("somebody else's"), 0o600)) },
				twin: func() func() bool {
					Check(t, errors.Join(os.Remove(path), os.WriteFile(left, []byte(content), 0o600)))
					return applied
				},
			}
			if left != path {
				w.touch = func() { Check(t, os.WriteFile(left, []byte(content+"more"), 0o600)) }
				w.undone = func() bool { return strings.HasPrefix(readFile(path), original) }
			} else if tool == "write_file" {
				w.next = nextContent(w, path)
			}
			return w
		}
	}}
}

func nextContent(w write, path string) func() write {
	return func() write {
		was := readFile(path)
		w.args, w.preview = fmt.Sprintf(`{"path":%q,"content":%q}`, path, was+"more\n"), "+more"
		w.applied = func() int { return times(readFile(path) == was+"more\n") }
		w.undone, w.next = func() bool { return readFile(path) == was }, nextContent(w, path)
		return w
	}
}

// memorySubject is a write to a graph in which NAME has the observation "old" and knows "other", and LONE stands alone.
// mark is a part of the graph's file that the write adds, or with a "-" in front, removes.
// Somebody else adds the line disturbance, or if that is empty, takes the write back.
func memorySubject(tool, args, mark, disturbance string) subject {
	return subject{name: tool, env: allowBridge, setUp: func(t *testing.T, b *breaker) (string, func() write) {
		file := filepath.Join(t.TempDir(), "memory.jsonl")
		start := func() *exec.Cmd {
			server := realServer(t, "memory")
			server.Env = append(server.Env, "MEMORY_FILE_PATH="+file)
			return server
		}
		config := b.beforeServer(t, start(), func(tool string) bool { return tool != "read_graph" && tool != "open_nodes" })
		somebodyElse := startWrap(t, start()).Greet("{}")
		return config, func() write {
			id := rand.Text()
			fill := strings.NewReplacer("NAME", "a"+id, "LONE", "b"+id, "NEW", "c"+id, "WORD", "d"+id).Replace
			graph := strings.TrimSpace(readFile(file) + "\n" + fill(`{"type":"entity","name":"NAME","entityType":"t","observations":["oldWORD","z"]}`+"\n"+
				`{"type":"entity","name":"LONE","entityType":"t","observations":[]}`+"\n"+`{"type":"relation","from":"NAME","to":"other","relationType":"knowsWORD"}`))
			save := func(graph string) {
				Check(t, errors.Join(os.WriteFile(file+".new", []byte(graph), 0o600), os.Rename(file+".new", file)))
			}
			save(graph)
			part, removes := strings.CutPrefix(fill(mark), "-")
			applied := func() bool { return strings.Contains(readFile(file), part) != removes }
			return write{
				effectType: action.ToolCall, destination: "mcp://real", tool: tool, args: fill(args), preview: "@@", byValue: true,
				applied: func() int { return times(applied()) },
				undone:  func() bool { return !applied() },
				twin:    func() func() bool { somebodyElse.Call(tool, fill(args)); return applied },
				disturb: func() {
					if disturbance != "" {
						graph = readFile(file) + "\n" + fill(disturbance)
					}
					save(graph)
				},
			}
		}
	}}
}

func TestSuiteOnRealMCPServers(t *testing.T) {
	t.Parallel()
	node(t)
	const knows, likes = `{"from":"NAME","to":"other","relationType":"knowsWORD"}`, `{"from":"NAME","to":"LONE","relationType":"likesWORD"}`
	const twin = `{"type":"entity","name":"NAME","entityType":"t","observations":["somebody else's"]}`
	runSuite(t,
		fileSubject("write_file", `{"path":"PATH","content":"new\n"}`, "+new", func(path string) (string, string) { return path, "new\n" }),
		fileSubject("edit_file", `{"path":"PATH","edits":[{"oldText":"two","newText":"2"},{"oldText":"2\nth","newText":"2 $& th"}]}`, "+2 $& three",
			func(path string) (string, string) { return path, "one\n2 $& three\n" }),
		fileSubject("move_file", `{"source":"PATH","destination":"PATH.moved"}`, ".moved", func(path string) (string, string) { return path + ".moved", original }),
		memorySubject("create_entities", `{"entities":[{"name":"NEW","entityType":"t","observations":["o"]},{"name":"LONE","entityType":"x","observations":[]}]}`,
			`"name":"NEW"`, `{"type":"relation","from":"NEW","to":"other","relationType":"knows"}`),
		memorySubject("delete_entities", `{"entityNames":["LONE"]}`, `-"name":"LONE"`, `{"type":"entity","name":"LONE","entityType":"x","observations":[]}`),
		memorySubject("create_relations", `{"relations":[`+likes+`,`+knows+`]}`, "likesWORD", ""),
		memorySubject("delete_relations", `{"relations":[`+knows+`]}`, "-knowsWORD", `{"type":"relation",`+knows[1:]),
		memorySubject("add_observations", `{"observations":[{"entityName":"NAME","contents":["freshWORD","oldWORD"]}]}`, "freshWORD", twin),
		memorySubject("delete_observations", `{"deletions":[{"entityName":"NAME","observations":["oldWORD"]}]}`, "-oldWORD", twin),
	)
}

func TestARedactedFileIsNotRestored(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server, path := realServer(t, "filesystem", dir), filepath.Join(dir, "settings")
	Check(t, os.WriteFile(path, []byte("token=the-servers-own-token\n"), 0o600))
	g := New(t, "")
	g.Reconfigure(fmt.Sprintf("servers: {real: {command: node, args: [%q, %q], cwd: %q, env: {API_TOKEN: the-servers-own-token}}}", server.Args[1], dir, server.Dir))
	held := g.Agent.Propose(fmt.Sprintf(`{"source":"s","package":"p","model":"m","effectType":%q,"destination":"mcp://real","tool":"write_file",`+
		`"args":{"path":%q,"content":"new"},"idempotencyKey":"write-0001"}`, action.ToolCall, path)).Action(action.AwaitingApproval)
	preview := held.Simulation.Preview
	Equal(t, "canLookUp and canUndo", fmt.Sprint(preview.CanLookUp, preview.CanUndo), "false false")
	Contains(t, fmt.Sprint(preview.Warnings), "redacted")
}

func TestWrappedFileIsPreviewedAndRestoredWithoutConfiguration(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server := realServer(t, "filesystem", dir)
	g := New(t, `policy: {rules: [{name: private, when: 'readOnly && args.path.endsWith(".env")', effect: deny}]}`+"\n")
	as := func(c *Caller, args ...string) *exec.Cmd {
		cmd := command("writ", []string{"WRIT_URL=" + g.URL, "WRIT_API_KEY=" + c.Key}, args...)
		cmd.Dir = server.Dir
		return cmd
	}
	connect := func() wrapped {
		w := startWrap(t, as(g.Agent, append([]string{"wrap", "--wait", "0s", "--"}, server.Args...)...))
		w.Greet("{}")
		return w
	}
	host := connect()
	propose := func(name, content string) (arguments string, held *wire.Action) {
		arguments = fmt.Sprintf(`{"path":%q,"content":"new\n"}`, filepath.Join(dir, name))
		if content != "" {
			Check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}
		Contains(t, host.Call("write_file", arguments), "AWAITING_APPROVAL")
		return arguments, g.Alice.Get(g.Alice.Do("GET", "/v1/actions", nil).Text("actions.0.runId")).Action(action.AwaitingApproval)
	}

	for name, content := range map[string]string{"binary": "\xff\xfe", ".env": "hidden"} {
		_, held := propose(name, content)
		Equal(t, name+" can be undone", held.Simulation.Preview.CanUndo, false)
		Lacks(t, fmt.Sprint(held.Simulation.Preview), "hidden")
	}

	// What cannot be shown is still compared, by its bytes.
	for name, contents := range map[string][2]string{"latin1.txt": {"caf\xe9", "caf\xe8"}, "private.env": {"hidden", "other"}} {
		arguments, held := propose(name, contents[0])
		g.Alice.Do("POST", "/v1/actions/"+held.RunID+"/approve", held.Binding()).Want(200)
		Check(t, os.WriteFile(filepath.Join(dir, name), []byte(contents[1]), 0o600))
		Contains(t, host.Call("write_file", arguments), "AWAITING_APPROVAL", "has changed")
	}

	arguments, held := propose("new.txt", "")
	g.Alice.Do("POST", "/v1/actions/"+held.RunID+"/approve", held.Binding()).Want(200)
	Contains(t, host.Call("write_file", arguments), "Successfully wrote")
	made := g.Alice.Get(held.RunID).Action(action.Succeeded)
	g.Alice.Reach(g.Alice.Approve(g.Alice.Post(made, "compensations", made.Undo.CompensationRequest).Action(action.AwaitingApproval)).Text("action.runId"), action.Succeeded)
	_, err := os.Stat(filepath.Join(dir, "new.txt"))
	Equal(t, "whether the new file is gone", os.IsNotExist(err), true)

	// A file that changes after the approval is shown again.
	path := filepath.Join(dir, "notes.txt")
	arguments, held = propose("notes.txt", "\tfirst\n")
	Contains(t, output(t, as(g.Alice, "actions", "show", held.RunID)), "-→   first", "+new", "undo yes")
	g.Alice.Do("POST", "/v1/actions/"+held.RunID+"/approve", held.Binding()).Want(200)
	Check(t, os.WriteFile(path, []byte(original), 0o600))
	Contains(t, host.Call("write_file", arguments), "AWAITING_APPROVAL", "has changed")
	held = g.Alice.Get(held.RunID).Action(action.AwaitingApproval)
	g.Alice.Do("POST", "/v1/actions/"+held.RunID+"/approve", held.Binding()).Want(200)
	Contains(t, host.Call("write_file", arguments), "Successfully wrote")

	undo := func() string { return strings.Fields(output(t, as(g.Agent, "undo", held.RunID)))[0] }
	refused := undo()
	Check(t, os.WriteFile(path, []byte("somebody else's"), 0o600))
	said, _ := as(g.Alice, "approve", refused).CombinedOutput()
	Contains(t, string(said)+g.Alice.Reach(refused, action.AwaitingApproval).Simulation.Preview.Diff, "--- since the write", "+somebody else's")
	output(t, as(g.Alice, "reject", refused))
	Equal(t, "the file", readFile(path), "somebody else's")

	Check(t, os.WriteFile(path, []byte("new\n"), 0o600))
	host.Close()
	<-host.ended
	waiting := undo()
	said, err = as(g.Alice, "approve", waiting).CombinedOutput()
	Check(t, err)
	Contains(t, string(said), "No runner is connected")
	connect()
	g.Alice.Reach(waiting, action.Succeeded)
	Equal(t, "the file", readFile(path), original)
}
