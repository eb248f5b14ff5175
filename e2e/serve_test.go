package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"io/fs"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
)

func TestServeNeedsNothingAndKeepsItsFilesPrivate(t *testing.T) {
	t.Parallel()
	home := t.TempDir()
	env := []string{"XDG_DATA_HOME=" + filepath.Join(home, "data"), "XDG_CONFIG_HOME=" + filepath.Join(home, "config")}
	cmd := command("writ", env, "serve", "--listen", "127.0.0.1:0")
	cmd.Dir = home
	p := startProcess(t, cmd).awaitServing(t)
	agent := &Caller{T: t, Key: output(t, command("writ", env, "keys", "create", "agent", "--role", "agent")), URL: func() string { return p.url }}
	agent.Propose(Order("order-0001", 5)).Refused(403, "ACTION_POLICY_DENIED", "add a connector")

	second, err := command("writ", env, "serve", "--listen", "127.0.0.1:0").CombinedOutput()
	Fails(t, err, "exit status 1")
	Contains(t, string(second), "another gateway is running")
	if runtime.GOOS == "windows" {
		return // it has neither modes nor SIGTERM
	}
	Check(t, filepath.WalkDir(filepath.Join(home, "data", "writ"), func(path string, entry fs.DirEntry, _ error) error {
		info, err := entry.Info()
		if err == nil && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %s", path, info.Mode())
		}
		content, _ := os.ReadFile(path)
		Lacks(t, string(content), agent.Key)
		return err
	}))
	Check(t, p.Process.Signal(syscall.SIGTERM))
	<-p.ended
	Equal(t, "the exit status", p.ProcessState.ExitCode(), 0)
	Contains(t, p.log.String(), "writ keys create")
}

func TestServeTLS(t *testing.T) {
	t.Parallel()
	source := httptest.NewTLSServer(nil)
	defer source.Close()
	private, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	Check(t, err)
	cert, key := filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	Check(t, os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw}), 0o600))
	Check(t, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))

	s := newSite(t, "url: https://writ.example\n"+Rules)
	p := s.start("--tls-cert", cert, "--tls-key", key).awaitServing(t)
	Eventually(t, "hints with the name that a certificate would have", func() bool { return strings.Contains(p.log.String(), "WRIT_URL=https://writ.example ") })
	url := p.url
	response, err := source.Client().Get(url + "/healthz")
	Check(t, err)
	defer response.Body.Close()
	Equal(t, "the status", response.StatusCode, 200)

	out, err := command("writ", []string{"WRIT_URL=" + url, "WRIT_API_KEY=" + s.key("agent", "agent")}, "actions", "list").CombinedOutput()
	Fails(t, err, "exit status 1")
	Contains(t, string(out), "certificate")
}
