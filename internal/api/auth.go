package api

import (
	"context"
	"net/http"
	"strings"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/api/wire"
	"writ.example/writ/internal/identity"
)

// callerKey holds, in a context, a caller who is authenticated already.
type callerKey struct{}

func withCaller(ctx context.Context, caller identity.Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

func (a *API) authenticate(r *http.Request) (identity.Caller, error) {
	if caller, ok := r.Context().Value(callerKey{}).(identity.Caller); ok {
		return caller, nil
	}
	caller, err := a.auth.AuthenticateAs(r.Context(), credentialOf(r), identity.Role(r.Header.Get(wire.RoleHeader)))
	if claimed := r.Header.Get("X-Tenant-ID"); err == nil && claimed != "" && claimed != caller.Tenant {
		err = action.Errorf(action.CodeTenantMismatch, "X-Tenant-ID is not this credential's tenant, %s", caller.Tenant)
	}
	return caller, err
}

// StillAdmits implements [relay.Door]. A credential that cannot be checked does not hold.
func (a *API) StillAdmits(r *http.Request) bool {
	_, err := a.authenticate(r)
	return err == nil
}

func credentialOf(r *http.Request) string {
	credential := r.Header.Get("X-API-Key")
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); credential == "" && strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return credential
}

// challenge tells a caller who was refused how to authenticate.
func (a *API) challenge(w http.ResponseWriter, r *http.Request) {
	challenge := `Bearer realm="writ"`
	if settings := a.config().OIDC; settings != nil {
		if challenge += ", " + settings.Challenge(r.URL.EscapedPath()); credentialOf(r) != "" {
			challenge += `, error="invalid_token"`
		}
	}
	w.Header().Set("WWW-Authenticate", challenge)
}
