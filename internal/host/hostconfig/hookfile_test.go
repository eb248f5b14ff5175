package hostconfig

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	. "writ.example/writ/internal/writtest/expect"
)

func hookFile(t *testing.T, host Host, text string) *HookFile {
	f := &HookFile{Location: Location{Host: host}}
	Check(t, f.SetText([]byte(text)))
	return f
}

var linux = Machine{OS: "linux"}

func TestHooksGoIntoAnyLayoutAndOutAgain(t *testing.T) {
	const mine = `{"matcher": "Bash", "hooks": [{"type": "command", "command": "lint && writ hook claude"}]}`
	for _, text := range []string{
		`{"model": "opus"}`,
		"\uFEFF{\r\n\t\"model\": \"opus\" // mine\r\n}\r\n",
		"{\n  // first\n  \"a\": [1, 2],\n  /* last */\n}",
		`{"hooks": {"PreToolUse": [` + mine + `]}, "z": 1}`,
		"{\n  \"hooks\": {\n    \"Stop\": [\n      " + mine + ", // why\n    ],\n    \"PreToolUse\": [\n      " + mine + "\n    ]\n  }\n}\n",
	} {
		t.Run(text, func(t *testing.T) {
			f, command := hookFile(t, ClaudeCode, text), linux.HookCommand(ClaudeCode, "/my tools/writ-hook")
			Check(t, f.Install(command, nil))
			installed := string(f.Text())
			Equal(t, "hooks", len(f.Hooks), len(hookEvents[ClaudeCode]))
			Equal(t, "it is plain JSON", jsontext.Value(installed).IsValid(), jsontext.Value(text).IsValid())
			Equal(t, "the user's come first", strings.LastIndex(installed, mine) < strings.Index(installed, `"onFailure": "block"`), true)
			Check(t, f.Install(command, nil))
			Equal(t, "a second time", string(f.Text()), installed)
			Check(t, f.Remove())
			Equal(t, "after removal", string(f.Text()), text)
		})
	}
}

func TestRemovingHooksKeepsWhatWasAddedAroundThem(t *testing.T) {
	f := hookFile(t, Codex, `{"hooks": {"Stop": [{"hooks": [{"command": "writ hook codex"}, {"command": "mine"}]}],
		"PreToolUse": [{"hooks": [{/* note */ "command": "/a/writ-hook codex --wait 1m"}]}, {"hooks": [{"command": "writ-hook claude"}]}]}}`)
	Check(t, f.Remove())
	Contains(t, string(f.Text()), `"Stop": [{"hooks": [{"command": "mine"}]}]`, "/* note */", "writ-hook claude")
	Lacks(t, string(f.Text()), "codex")
}

func TestInstallingAgainKeepsTheUsersFlags(t *testing.T) {
	f := hookFile(t, Codex, `{"hooks": {"Stop": [{"hooks": [{"command": "/old/writ hook codex --answer --wait=1m", "timeout": 90}]}]}}`)
	command := linux.HookCommand(Codex, "/new/writ-hook")
	Check(t, f.Install(command, nil))
	Contains(t, string(f.Text()), `"/new/writ-hook codex --answer --wait=1m", "timeout": 90`, `"/new/writ-hook codex --wait 9m --answer"`)
	Check(t, f.Install(command, new(false)))
	Lacks(t, string(f.Text()), "--answer", "/old")
}

func TestFaultyHooksAreNamed(t *testing.T) {
	for text, want := range map[string]string{`{"hooks": []}`: "hooks must be an object", `{"hooks": {"AfterTool": {}}}`: "hooks.AfterTool must be a list"} {
		Fails(t, hookFile(t, Gemini, text).Install(linux.HookCommand(Gemini, "/writ"), nil), want)
	}
}

func TestAShellFindsTheHookAtAnyPath(t *testing.T) {
	if runtime.GOOS == "windows" {
		Missing(t, "it needs sh")
	}
	program := filepath.Join(t.TempDir(), "it's $HOME; `a` \"b\" \\ é", "writ")
	Check(t, os.Mkdir(filepath.Dir(program), 0o700))
	Check(t, os.WriteFile(program, []byte("#!/bin/sh\necho \"$@\"\n"), 0o700))
	command := linux.HookCommand(Gemini, program)
	shell := linux.Shell(Gemini, command)
	out, err := exec.Command(shell[0], shell[1:]...).Output()
	Check(t, err)
	Equal(t, "its arguments", string(out), "hook gemini --wait 9m\n")
	Lacks(t, command.String(), "$HOME")

	windows := Machine{OS: "windows"}.HookCommand(Gemini, `C:\Program Files\writ-hook.exe`)
	Equal(t, "on Windows", windows.String(), "& 'C:/Program Files/writ-hook.exe' gemini --wait 9m")
	for _, c := range []HookCommand{command, windows} {
		parsed, isWrits := parseHookCommand(Gemini, c.String())
		Equal(t, c.String(), isWrits && parsed.String() == c.String(), true)
	}
}

func TestWhatSwitchesHooksOff(t *testing.T) {
	for _, c := range []struct {
		host       Host
		file, text string
		want       string
	}{
		{ClaudeCode, "app/sub/.claude/settings.local.json", `{"disableAllHooks": true}`, "disableAllHooks is true"},
		{ClaudeCode, "etc/claude-code/managed-settings.json", `{"allowManagedHooksOnly": true}`, "allowManagedHooksOnly"},
		{ClaudeCode, "app/sub/.claude/settings.json", `{"disableAllHooks": false}`, ""},
		{Codex, ".codex/config.toml", "[features]\nhooks = false\n", "features.hooks is false"},
		{Codex, ".codex/config.toml", "[hooks.state.':user_prompt_submit:0:0']\nenabled = false\n", "UserPromptSubmit hook is off"},
		{Gemini, "app/sub/.gemini/settings.json", `{"hooksConfig": {"enabled": false}}`, "hooksConfig.enabled is false"},
		{Gemini, ".gemini/settings.json", `{"hooksConfig": {"disabled": ["Writ"]}}`, "names it"},
	} {
		m := machineWith(t, func(string) map[string]string { return map[string]string{c.file: c.text} })
		f := hookFile(t, c.host, "")
		Check(t, f.Install(m.HookCommand(c.host, "/writ"), nil))
		why := m.settings().HooksOff(f)
		Contains(t, why, c.want)
		Equal(t, c.text+" leaves them on", why == "", c.want == "")
	}
	narrow := hookFile(t, ClaudeCode, `{"hooks": {"PreToolUse": [{"matcher": "Edit", "hooks": [{"command": "writ hook claude"}]}]}}`)
	Contains(t, linux.settings().HooksOff(narrow), "only for Edit")
}
