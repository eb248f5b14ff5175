package upstream

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"writ.example/writ/internal/action"
)

// Account returns a digest of what a wrapped server signs in with: a URL's headers, or a command's variables.
// If none are named, those are all that a host or a shell does not set by itself. The gateway stores it only under a key.
func (e Endpoint) Account(named []string) string {
	var parts []string
	for name, values := range e.Header {
		parts = append(parts, strings.ToLower(name)+": "+strings.Join(values, ", "))
	}
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if slices.Contains(named, name) || len(named) == 0 && e.URL == "" && !IsAmbient(name) {
			parts = append(parts, variable)
		}
	}
	slices.Sort(parts)
	return action.Sum(parts...)
}

var (
	ambientNames = strings.Fields(`_ CI COLORFGBG COLORTERM COLUMNS COMMAND_MODE DESKTOP_SESSION DISPLAY EDITOR FORCE_COLOR FPATH GDMSESSION GIT_ASKPASS
		GIT_EDITOR GIT_PAGER GPG_TTY HOME HOSTNAME HOSTTYPE INFOPATH INIT_CWD INVOCATION_ID JOURNAL_STREAM LANG LANGUAGE LINES LOGNAME LSCOLORS
		LS_COLORS MAIL MANAGERPID MANPATH MOTD_SHOWN NO_COLOR OLDPWD PAGER PATH PROMPT PROMPT_COMMAND PS1 PS2 PWD SECURITYSESSIONID SESSION_MANAGER
		SHELL SHLVL SSH_AGENT_PID SSH_ASKPASS SSH_AUTH_SOCK SSH_CLIENT SSH_CONNECTION SSH_TTY STY SYSTEMD_EXEC_PID TEMP TMP TMPDIR TZ USER VISUAL
		WAYLAND_DISPLAY WINDOW WINDOWID XAUTHORITY ZDOTDIR ZSH
		AI_AGENT CLAUDECODE CLAUDE_CODE_MESSAGING_TOKEN CLAUDE_CODE_SESSION_ACCESS_TOKEN CLAUDE_PROJECT_DIR COREPACK_ENABLE_AUTO_PIN GEMINI_CLI MALLOCNANOZONE NODEFAULTCURRENTDIRECTORYINEXEPATH
		ORIGINAL_XDG_CURRENT_DESKTOP STARSHIP_SESSION_KEY VSCODE_GIT_IPC_AUTH_TOKEN WORKSPACE_FOLDER_PATHS
		ALLUSERSPROFILE APPDATA COMPUTERNAME COMSPEC HOMEDRIVE HOMEPATH LOCALAPPDATA LOGONSERVER NUMBER_OF_PROCESSORS OS PATHEXT PSMODULEPATH PUBLIC
		SESSIONNAME SYSTEMDRIVE SYSTEMROOT USERDOMAIN USERNAME USERPROFILE WINDIR`)
	ambientPrefixes = strings.Fields(`__CF ALACRITTY_ ATUIN_ CHROME_ CLAUDE_CODE_ CODEX_ COMMONPROGRAM CURSOR_ DBUS_ ELECTRON_ FNM_ GDK_ GEMINI_CLI_
		GHOSTTY_ GIO_ GNOME_ GTK_ HIST HOMEBREW_ ITERM_ KITTY_ KONSOLE_ LC_ LESS NPM_ NVM_ P9K_ PROCESSOR_ PROGRAM QT_ STARSHIP_ TERM TMUX VSCODE_ VTE_
		WEZTERM_ WSL WT_ XDG_ XPC_ ZELLIJ`)
	credentialName = regexp.MustCompile(`TOKEN|KEY|SECRET|PASSWORD|AUTH|ACCOUNT`)
)

// IsAmbient reports whether a variable is one that hosts, shells or Writ set, and that says nothing of a server's account.
func IsAmbient(name string) bool {
	name = strings.ToUpper(name)
	inFamily := slices.ContainsFunc(ambientPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	// Windows keeps each drive's directory in a variable with no name.
	return name == "" || strings.HasPrefix(name, "WRIT_") || slices.Contains(ambientNames, name) || inFamily && !credentialName.MatchString(name)
}
