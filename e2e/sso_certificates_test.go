package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"writ.example/writ/internal/api/client"
	"writ.example/writ/internal/identity/sso/ssotest"
	. "writ.example/writ/internal/writtest"
	. "writ.example/writ/internal/writtest/expect"
	"writ.example/writ/internal/writtest/mcptest"
)

// newCertificate returns the files of one that is its own authority.
func newCertificate(t *testing.T, use x509.ExtKeyUsage) (cert, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	Check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: rand.Text()}, NotAfter: time.Now().Add(time.Hour),
		ExtKeyUsage: []x509.ExtKeyUsage{use}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	Check(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	Check(t, err)
	cert, key = filepath.Join(t.TempDir(), "cert.pem"), filepath.Join(t.TempDir(), "key.pem")
	Check(t, os.WriteFile(cert, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), 0o600))
	Check(t, os.WriteFile(key, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}), 0o600))
	return cert, key
}

func TestSignOnWithClientCertificates(t *testing.T) {
	t.Parallel()
	serverCert, serverKey := newCertificate(t, x509.ExtKeyUsageServerAuth)
	cert, key := newCertificate(t, x509.ExtKeyUsageClientAuth)
	strangerCert, strangerKey := newCertificate(t, x509.ExtKeyUsageClientAuth)
	server, provider := mcptest.NewServer(t), ssotest.NewProvider(t)
	servers := fmt.Sprintf("servers: {scripted: {url: %q}}\n", server.URL)
	a, b := newSite(t, servers), newSite(t, servers)
	a.env = []string{"WRIT_DATABASE=" + Postgres(t)}
	b.env = a.env
	flags := []string{"--tls-cert", serverCert, "--tls-key", serverKey, "--client-ca", cert}
	nodes := []string{a.start(flags...).awaitServing(t).url, b.start(flags...).awaitServing(t).url}
	apiKey := a.key("agent", "agent")

	// A certificate is needed beside the credential, and is none itself.
	trusting := []string{"WRIT_CA_CERT=" + serverCert, "WRIT_URL=" + nodes[0], "WRIT_API_KEY=" + apiKey}
	newWorkstation(t, trusting...).refused("CLIENT_CERTIFICATE_REQUIRED", "actions", "list")
	newWorkstation(t, append(trusting, "WRIT_CLIENT_CERT="+strangerCert, "WRIT_CLIENT_KEY="+strangerKey)...).refused("GATEWAY_UNREACHABLE", "actions", "list")
	certified := []string{"WRIT_CA_CERT=" + serverCert, "WRIT_CLIENT_CERT=" + cert, "WRIT_CLIENT_KEY=" + key}
	output(t, newWorkstation(t, append(trusting, certified...)...).writ("actions", "list"))
	newWorkstation(t, append(certified, "WRIT_URL="+nodes[0], "WRIT_API_KEY=unknown")...).refused("does not know the API key", "actions", "list")
	status := func(transport http.RoundTripper, path string) int {
		request := httptest.NewRequest("GET", nodes[0]+path, nil)
		request.Header.Set("Writ-Forwarded", "1")
		response, err := transport.RoundTrip(request)
		Check(t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
	bare, err := client.TLSFiles{CA: serverCert}.Transport()
	Check(t, err)
	Equal(t, "a probe's status", status(bare, "/readyz"), 200)
	Equal(t, "the status of one who says it is a node", status(bare, "/console/sign-in"), 403)

	// The record keeps the files, for hosts that have none of the variables.
	transport, err := client.TLSFiles{Cert: cert, Key: key, CA: serverCert}.Transport()
	Check(t, err)
	Check(t, os.WriteFile(a.config, []byte(provider.Config(nodes[0])+servers), 0o600))
	Eventually(t, "the provider is set", func() bool { return status(transport, "/.well-known/oauth-protected-resource") == 200 })
	l := newWorkstation(t, certified...)
	Contains(t, l.signIn("init", "--gateway", nodes[0]), "Signed in")
	l.env = l.env[len(certified):]
	output(t, l.writ("actions", "list"))

	// The nodes' own certificate would not pass as a client's, and they serve one session all the same.
	host := mcptest.NewHTTPHost(t, Balance(t, transport, nodes...)+"/mcp/servers/scripted", apiKey).Greet("{}")
	for range 4 {
		Equal(t, "the tools", host.Tools(), "read write")
	}
	host.Close()
}
