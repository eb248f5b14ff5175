package reach_test

import (
	"os"
	"path/filepath"
	"testing"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/host/reach"
	. "writ.example/writ/internal/writtest/expect"
)

func TestAHostsToolsThatOnlyLookAreNoWrites(t *testing.T) {
	for host, tools := range map[string][]string{
		"claude": {"ListAgents", "CronList", "ListMcpResourcesTool", "ReadMcpResourceTool"},
		"codex":  {"list_mcp_resources", "read_mcp_resource"},
		"gemini": {"list_background_processes", "read_background_output", "activate_skill"},
	} {
		for _, tool := range tools {
			if call := reach.OfTool(host, tool, []byte(`{}`), place(t)); !call.Reach.OnlyReads() {
				t.Errorf("%s of %s counts as a write", tool, host)
			}
		}
	}
}

func TestAHostsConversationsAreNoScratch(t *testing.T) {
	notes := reach.Resolve(t.TempDir())
	Check(t, os.MkdirAll(filepath.Join(notes, "app", "memory"), 0o700))
	Check(t, os.WriteFile(filepath.Join(notes, "app", "talk.jsonl"), nil, 0o600))
	zones := reach.Zones{Notes: []string{notes}}
	for _, c := range []struct {
		path string
		tree bool
		want action.Zone
	}{
		{"app/memory/MEMORY.md", false, action.ScratchZone}, {"app/new", true, action.ScratchZone},
		{"app", true, action.OutsideZone}, {"app/memory", true, action.OutsideZone}, {"app/talk.jsonl", false, action.OutsideZone},
	} {
		if got := zones.Of(filepath.Join(notes, c.path), c.tree); got != c.want {
			t.Errorf("%s is %s, want %s", c.path, got, c.want)
		}
	}
}
