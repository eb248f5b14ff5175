package server

import (
	"net/http"

	"github.com/go-json-experiment/json"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
)

const (
	codeCertificateRequired action.Code = "CLIENT_CERTIFICATE_REQUIRED"

	passType     = "writ-forward"
	passLifetime = action.Minute
)

// A pass is one node's word to another that it has seen the client's certificate. Nodes thus need none of their own.
type pass struct {
	Node      string      `json:"node"`
	ExpiresAt action.Time `json:"expiresAt"`
}

func (s *Server) passTo(node string) string {
	signed, _ := s.Key.Sign(passType, pass{node, s.Store.Now().Add(passLifetime)}) // a string and a time always encode
	return signed
}

func (s *Server) hasPass(r *http.Request) bool {
	var p pass
	payload, err := s.Key.Current().Open(r.Header.Get(forwardedHeader), passType)
	return err == nil && json.Unmarshal(payload, &p) == nil && p.Node == s.Store.Process() && s.Store.Now() < p.ExpiresAt
}

// requireCertificates turns away a client without one. The handshake has refused any that is not from the authority.
// It does not insist on one itself, since a supervisor's probes have none.
func (s *Server) requireCertificates(next http.Handler, o Options) http.Handler {
	if o.ClientCA == "" {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if len(r.TLS.VerifiedChains) > 0 || r.URL.Path == "/healthz" || r.URL.Path == "/readyz" || s.hasPass(r) {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusForbidden)
		refusal := action.Errorf(codeCertificateRequired, "this gateway wants a client certificate; Writ's commands take one from WRIT_CLIENT_CERT and WRIT_CLIENT_KEY")
		_ = json.MarshalWrite(w, wire.Reply{Error: refusal}) // the caller may have gone
	})
}
