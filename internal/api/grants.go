package api

import (
	"net/http"

	"writ.example/writ/internal/api/wire"
)

func (a *API) grants(r *request) (int, any, error) {
	grants, err := a.gateway.Grants(r.Context(), r.caller)
	return http.StatusOK, wire.Grants{Grants: grants}, err
}

func (a *API) revokeGrant(r *request) (int, any, error) {
	grant, err := a.gateway.RevokeGrant(r.caller, r.PathValue("grantId"))
	return http.StatusOK, wire.GrantReply{Grant: grant}, err
}
