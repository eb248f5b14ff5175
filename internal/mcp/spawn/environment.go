package spawn

import (
	"maps"
	"runtime"
	"slices"
	"strings"
)

// basics are what a program needs to run at all. Proxy variables are left out: they often hold a password.
var basics = strings.Fields(`
	PATH HOME USER LOGNAME SHELL TERM TZ LANG LANGUAGE TMPDIR TMP TEMP
	XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_RUNTIME_DIR
	LC_ALL LC_COLLATE LC_CTYPE LC_MESSAGES LC_MONETARY LC_NUMERIC LC_TIME
	NODE_PATH PYTHONPATH PYTHONUTF8 PYTHONIOENCODING VIRTUAL_ENV
	SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE DENO_CERT DENO_TLS_CA_STORE
	SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT OS USERNAME USERPROFILE HOMEDRIVE HOMEPATH APPDATA LOCALAPPDATA
	PROGRAMDATA PROGRAMFILES PROGRAMFILES(X86) PROCESSOR_ARCHITECTURE NUMBER_OF_PROCESSORS`)

// ownPrefixes begin the names of Writ's credentials and settings.
var ownPrefixes = []string{"WRIT_", "PRAETOR_", "COMMANDER_"}

// An environment is a list of NAME=value in which the last entry for a name counts.
type environment []string

// environment returns what the child will see, given what we see.
func (c Command) environment(ours []string) environment {
	env := environment{} // to os/exec, nil means everything
	for _, entry := range ours {
		name, _, _ := strings.Cut(strings.ToUpper(entry), "=")
		own := slices.ContainsFunc(ownPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
		if c.Inherit && !own || slices.Contains(basics, name) {
			env = append(env, entry)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		env = append(env, name+"="+c.Env[name])
	}
	return env
}

func (e environment) get(name string) string {
	for _, entry := range slices.Backward(e) {
		if key, value, _ := strings.Cut(entry, "="); key == name || runtime.GOOS == "windows" && strings.EqualFold(key, name) {
			return value
		}
	}
	return ""
}
