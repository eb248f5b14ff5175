package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	. "writ.example/writ/internal/writtest/expect"
)

// A guide hands out the code blocks of a page in their order.
type guide struct {
	t      *testing.T
	blocks [][]string
}

func openGuide(t *testing.T, name string, programs ...string) *guide {
	t.Parallel()
	for _, program := range append(programs, "bash") {
		if _, err := exec.LookPath(program); err != nil {
			Missing(t, "install "+program)
		}
	}
	return &guide{t, fencedBlock.FindAllStringSubmatch(readFile(filepath.Join("..", "docs", "guides", name)), -1)}
}

// end fails the test if it has left a block unused.
func (g *guide) end() {
	g.t.Helper()
	if len(g.blocks) > 0 {
		g.t.Fatalf("this block was not run:\n%s", g.blocks[0][0])
	}
}

func (g *guide) next(language string) string {
	g.t.Helper()
	Equal(g.t, "the guide has another block", len(g.blocks) > 0, true)
	block := g.blocks[0]
	g.blocks = g.blocks[1:]
	Equal(g.t, "the language of "+block[0], block[1], language)
	return block[2]
}

// A reader follows a guide at one terminal, whose variables last from block to block.
type reader struct {
	t         *testing.T
	home, dir string
	env       []string
	// own pairs each of the guide's addresses, and each place for a key, with what the reader puts there.
	own       []string
	variables string
}

// newReader returns one who has a new machine, and works in ~/shop.
func newReader(t *testing.T, own ...string) *reader {
	home, err := filepath.EvalSymlinks(t.TempDir())
	Check(t, err)
	r := &reader{t: t, home: home, dir: filepath.Join(home, "shop"), own: own, variables: filepath.Join(t.TempDir(), "variables")}
	r.env = append(cleanEnvironment(), "HOME="+home, "PATH="+bin+string(filepath.ListSeparator)+os.Getenv("PATH"),
		"XDG_CONFIG_HOME="+filepath.Join(home, ".config"), "XDG_DATA_HOME="+filepath.Join(home, ".local", "share"),
		"DBUS_SESSION_BUS_ADDRESS=unix:path="+filepath.Join(home, "no-bus")) // the real desktop is left in peace
	Check(t, os.Mkdir(r.dir, 0o700))
	return r
}

func (r *reader) adapt(block string) string { return strings.NewReplacer(r.own...).Replace(block) }

func (r *reader) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = r.dir, r.env
	return cmd
}

func (r *reader) write(name, text string) {
	path := filepath.Join(r.dir, name)
	if inHome, ok := strings.CutPrefix(name, "~/"); ok {
		path = filepath.Join(r.home, inHome)
	}
	Check(r.t, os.MkdirAll(filepath.Dir(path), 0o700))
	Check(r.t, os.WriteFile(path, []byte(text), 0o600))
}

// save writes a block to the file that the comment in its first line names.
func (r *reader) save(block string) {
	comment, _, _ := strings.Cut(block, "\n")
	r.write(strings.TrimPrefix(comment, "# "), r.adapt(block))
}

const exitLine = `\[exit \d+\]`

func (r *reader) start(script string) *screen {
	const frame = `if [ -f "$0" ]; then . "$0"; fi; trap 'status=$?; export -p > "$0"; echo "[exit $status]"' EXIT; set -e` + "\n"
	return onTerminal(r.t, r.command("bash", "-c", frame+r.adapt(script), r.variables))
}

// finish waits for a script to succeed, and returns what it has shown.
func (r *reader) finish(s *screen) string {
	r.t.Helper()
	s.shows(exitLine)
	shown, succeeded := strings.CutSuffix(strings.TrimSpace(s.String()), "[exit 0]")
	if !succeeded {
		r.t.Fatalf("a command has failed:\n%s", shown)
	}
	return strings.ReplaceAll(shown, r.home, "~")
}

func (r *reader) run(script string) string {
	r.t.Helper()
	return r.finish(r.start(script))
}

// serve runs a block that starts a gateway, until the test ends.
func (r *reader) serve(script string) {
	r.t.Helper()
	s := r.start(script)
	r.t.Cleanup(func() {
		fmt.Fprint(s.keyboard, "\x03") // Ctrl-C
		s.shows(exitLine)
	})
	s.shows("serving at|" + exitLine)
	Contains(r.t, s.String(), "serving at")
}

// An exchange is one line of a transcript that is typed, and the text that is shown after it.
type exchange struct{ typed, shown string }

func exchangesOf(transcript, prompt string) (all []exchange) {
	for _, part := range strings.Split("\n"+transcript, "\n"+prompt)[1:] {
		typed, shown, _ := strings.Cut(part, "\n")
		all = append(all, exchange{typed, shown})
	}
	return all
}

// patternOf matches a guide's text with any spacing, and with anything for an ellipsis.
func patternOf(shown string) string {
	return "(?s)" + strings.ReplaceAll(strings.Join(strings.Fields(regexp.QuoteMeta(shown)), `\s*`), "…", ".*")
}

func wantAsShown(t *testing.T, e exchange, got string) {
	t.Helper()
	if !regexp.MustCompile(`^\s*` + patternOf(e.shown) + `\s*$`).MatchString(got) {
		t.Fatalf("after %s, the guide shows:\n%s\nbut the reader sees:\n%s", e.typed, e.shown, got)
	}
}

var answeredQuestion = regexp.MustCompile(`(?m)^(.+) ([yn])$`)

// follow types each command of a transcript, gives the answers that it shows, and compares the screens.
func (r *reader) follow(transcript string) {
	r.t.Helper()
	for _, e := range exchangesOf(transcript, "$ ") {
		s := r.start(e.typed)
		for _, question := range answeredQuestion.FindAllStringSubmatch(e.shown, -1) {
			s.answer(patternOf(question[1])+"|"+exitLine, question[2])
		}
		wantAsShown(r.t, e, r.finish(s))
	}
}

// connect starts the server of an MCP configuration, as a host would.
func (r *reader) connect(configuration, key string) wrapped {
	var file struct {
		Servers map[string]struct {
			Command string            `json:"command"`
			Args    []string          `json:"args"`
			Env     map[string]string `json:"env"`
		} `json:"mcpServers"`
	}
	Check(r.t, json.Unmarshal([]byte(strings.Replace(r.adapt(configuration), "<the agent's key>", key, 1)), &file))
	entry := file.Servers["writ"]
	cmd := r.command(filepath.Join(bin, entry.Command), entry.Args...)
	for name, value := range entry.Env {
		cmd.Env = append(cmd.Environ(), name+"="+value)
	}
	agent := startWrap(r.t, cmd)
	agent.Greet("{}")
	return agent
}

// callUntilHeld makes the calls of a transcript and compares their answers. It returns the id of the last, once that is in the reader's inbox.
func (r *reader) callUntilHeld(agent wrapped, transcript string) (id string) {
	r.t.Helper()
	for _, e := range exchangesOf(transcript, "> ") {
		tool, arguments, _ := strings.Cut(e.typed, " ")
		id = agent.StartCall(tool, arguments)
		if e.shown != "" {
			wantAsShown(r.t, e, Field(agent.Take("id", id), "result.content.0.text"))
		}
	}
	Eventually(r.t, "the last call is held", func() bool { return strings.Contains(r.run("writ actions list"), "AWAITING_APPROVAL") })
	return id
}
