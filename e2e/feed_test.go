package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

// TestFollowingTheLog follows from a machine that has no database, through a crash of each side, a new signing key and a restore.
func TestFollowingTheLog(t *testing.T) {
	t.Parallel()
	s, dir := newSite(t, Rules), t.TempDir()
	gateway := s.start().awaitServing(t)
	restart := func() { gateway = s.start("--listen", strings.TrimPrefix(gateway.url, "http://")).awaitServing(t) }
	admin, agent := s.key("root", "admin"), s.key("bot", "agent")
	backup, feed, keys := filepath.Join(dir, "backup"), filepath.Join(dir, "feed.jsonl"), filepath.Join(dir, "keys.json")
	output(t, s.writ("backup", backup))
	export := func(key string, flags ...string) *exec.Cmd {
		env := []string{"WRIT_DATA=" + filepath.Join(dir, "none"), "WRIT_URL=" + gateway.url, "WRIT_API_KEY=" + key}
		return command("writ", env, append([]string{"log", "export"}, flags...)...)
	}
	refusal := func(cmd *exec.Cmd) string {
		said, err := cmd.CombinedOutput()
		Fails(t, err, "exit status 1")
		return string(said)
	}
	out, err := os.OpenFile(feed, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	Check(t, err)
	defer out.Close()
	cursor := "--cursor=" + filepath.Join(dir, "cursor")
	follow := func() *process {
		cmd := export(admin, "--follow", cursor)
		cmd.Stdout = out
		return startProcess(t, cmd)
	}
	addKey := func(name string) {
		s.key(name, "agent")
		Eventually(t, "the feed has the key of "+name, func() bool {
			text, err := os.ReadFile(feed)
			return err == nil && strings.Contains(string(text), `"`+name+`"`)
		})
	}

	follower := follow()
	addKey("before-the-crash")
	gateway.kill()
	Eventually(t, "the follower says so", func() bool { return strings.Contains(follower.log.String(), "Trying again") })
	output(t, s.writ("keys", "rotate"))
	restart()
	addKey("after-the-crash")
	follower.kill()
	s.key("while-it-was-away", "agent")
	follower = follow()
	addKey("last")
	follower.kill()
	Check(t, os.WriteFile(keys, []byte(output(t, s.writ("keys", "public"))), 0o600))
	Contains(t, output(t, s.writ("verify", feed, "--keys", keys)), `Sound: 9 entries, which is all from 0 to 8 for the tenant "local"`)
	Contains(t, output(t, export(admin)), "while-it-was-away")
	Contains(t, refusal(export(agent, "--follow")), "log:read")
	output(t, s.writ("keys", "create", "theirs", "--role", "agent", "--tenant", "acme"))
	Lacks(t, output(t, export(admin, "--after", "7")), "theirs", "while-it-was-away")
	Contains(t, output(t, s.writ("log", "export", "--after", "7")), "theirs")

	gateway.kill()
	s.data = filepath.Join(dir, "restored")
	output(t, s.writ("restore", backup))
	restart()
	Contains(t, refusal(export(admin, "--follow", cursor)), "older than a restore")
	for _, name := range []string{"one", "two", "three", "four"} {
		s.key(name, "agent")
	}
	Contains(t, refusal(export(admin, "--follow", cursor)), "not those that were read before")
}
