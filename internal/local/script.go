package local

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"writ.example/writ/internal/mcp/jsonrpc"
)

// scriptHost runs a script in Node.js. Its first line of input is the script. Its standard output
// is for calls of tools, each answered by a line of input, so what the script prints goes to standard error.
const scriptHost = `
const send = process.stdout.write.bind(process.stdout), waiting = new Map();
process.stdout.write = process.stderr.write.bind(process.stderr);
const lines = require("node:readline").createInterface({ input: process.stdin });
let lastId = 0;
const call = (tool) => (args = {}) => new Promise((resolve, reject) => {
  waiting.set(++lastId, (reply) => reply.failed ? reject(new Error(reply.text)) : resolve(reply.text));
  send(JSON.stringify({ id: lastId, tool, args }) + "\n");
});
lines.once("line", (first) => {
  lines.on("line", (line) => { const reply = JSON.parse(line); waiting.get(reply.id)(reply); });
  const { script, tools } = JSON.parse(first);
  (async () => (async () => {}).constructor("tools", "require", script)(Object.fromEntries(tools.map((t) => [t, call(t)])), require))()
    .then((value) => value === undefined || console.log(typeof value === "string" ? value : JSON.stringify(value)),
      (error) => { console.error(error); process.exitCode = 1; })
    .finally(() => process.stdin.destroy());
});`

func (r *Runtime) script(a *arguments) (*plan, error) {
	if strings.TrimSpace(a.Script) == "" {
		return nil, errors.New("the script is empty")
	}
	return r.running(a, command{words: []string{"node", "-e", scriptHost}, input: a.Script, tools: append([]string{}, a.Tools...), shown: "JavaScript: " + a.Script})
}

// serveScript gives a script to its host, and answers its calls.
func (r *Runtime) serveScript(ctx context.Context, c command, stdin io.Writer, stdout io.Reader, printed io.Writer) {
	out := jsonrpc.NewWriter(stdin)
	send := func(message map[string]any) {
		line, _ := json.Marshal(message, jsontext.AllowInvalidUTF8(true)) // it holds only plain values
		_ = out.Write(line)                                               // the script may have ended
	}
	send(map[string]any{"script": c.input, "tools": c.tools})
	for lines := bufio.NewReaderSize(stdout, 1<<20); ; {
		line, err := lines.ReadSlice('\n')
		var call struct {
			ID   int            `json:"id"`
			Tool string         `json:"tool"`
			Args jsontext.Value `json:"args"`
		}
		if json.Unmarshal(line, &call) != nil || !slices.Contains(c.tools, call.Tool) {
			_, _ = printed.Write(line) // from a child of the script
		} else if text, err := r.read(ctx, call.Tool, call.Args); err != nil {
			send(map[string]any{"id": call.ID, "failed": true, "text": err.Error()})
		} else {
			send(map[string]any{"id": call.ID, "text": text})
		}
		if errors.Is(err, io.EOF) {
			return
		}
	}
}

// read calls a tool that only reads.
func (r *Runtime) read(ctx context.Context, name string, args jsontext.Value) (string, error) {
	op, a, err := r.tools[name].parse(args)
	if err != nil {
		return "", err
	}
	return op.read(r, ctx, a)
}
