package e2e

import (
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

const functionRules = `policy:
  rules:
    - {name: notes, when: 'destination == "function://shop" && tool == "note"', effect: allow}
    - {name: mail, when: 'tool == "mail"', effect: confirm}
    - {name: purges, when: 'tool == "purge"', effect: deny}
    - {name: short, when: 'tool == "append_note" && size(args.text) < 10', effect: allow}
    - {name: no-passwords, when: 'tool == "append_note" && args.text.contains("password")', effect: deny}
`

func TestTypeScriptRunner(t *testing.T) {
	t.Parallel()
	cmd := node(t, "../../integrations/runner/test/runner.test.ts")
	s := newSite(t, functionRules)
	gateway := s.start().awaitServing(t).url
	agent := output(t, s.writ("keys", "create", "agent", "--role", "agent", "--group", "attended"))
	cmd.Env = append(cmd.Env, "WRIT_URL="+gateway, "AGENT_KEY="+agent, "APPROVER_KEY="+s.key("alice", "approver"))
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestAgentsSDKGovernsAFunctionTool(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("../integrations/openai-agents-mcp/node_modules/writ-runner"); err != nil {
		Missing(t, "run `npm ci` in integrations/openai-agents-mcp")
	}
	s := newSite(t, functionRules)
	gateway, agent := s.start().awaitServing(t).url, s.key("agent", "agent")
	address, err := url.Parse(gateway)
	Check(t, err)
	file := filepath.Join(t.TempDir(), "notes.txt")
	note := func(text, callID string) *exec.Cmd {
		cmd := node(t, "--import", "data:text/javascript,"+url.PathEscape(onlyModelPort), "../../integrations/openai-agents-mcp/src/notes.ts", file, text, callID)
		cmd.Env = append(cmd.Env, "WRIT_URL="+gateway, "WRIT_API_KEY="+agent, "MODEL_PORT="+address.Port())
		return cmd
	}
	wantNotes := func(want string) {
		t.Helper()
		notes, err := os.ReadFile(file)
		Check(t, err)
		Equal(t, "the notes", string(notes), want)
	}
	Equal(t, "the answer", output(t, note("milk", "call_1")), "Noted.")
	Contains(t, output(t, note("milk", "call_1")), "ALREADY_DONE")
	Contains(t, output(t, note("my password", "call_2")), "REFUSED", "no-passwords", "tell the user")

	cmd := note("a longer note", "call_3")
	var out Buffer
	cmd.Stdout = &out
	p := startProcess(t, cmd)
	alice := &Caller{T: t, Key: s.key("alice", "approver"), URL: func() string { return gateway }}
	held := alice.Held()
	wantNotes("milk\n")
	alice.Approve(held).Want(200)
	<-p.ended
	Equal(t, "the answer, with the log "+p.log.String(), out.String(), "Noted.\n")
	wantNotes("milk\na longer note\n")
	Equal(t, "the receipt's state", alice.Receipt(held.RunID).State, "SUCCEEDED")
}
