package server

import (
	"context"
	"log/slog"

	"writ.example/writ/internal/api"
	"writ.example/writ/internal/evidence/signing"
	"writ.example/writ/internal/gateway"
	"writ.example/writ/internal/identity/keyring"
	"writ.example/writ/internal/praxa/capability"
	"writ.example/writ/internal/praxa/memory"
	"writ.example/writ/internal/praxa/mission"
	"writ.example/writ/internal/praxa/skill"
	v8 "writ.example/writ/internal/praxa/v8"
)

// startMissions resumes the unfinished missions, and adds their routes.
func (s *Server) startMissions(ctx context.Context, g *gateway.Gateway, key *signing.Key, routes *api.API, log *slog.Logger) (*mission.Engine, error) {
	skills, err := skill.OpenLibrary(func() string { return s.inForce.Current().Skills }, log)
	if err != nil {
		return nil, err
	}
	engine, err := mission.Start(ctx, g, s.Store, skills, log)
	if err != nil {
		return nil, err
	}
	s.Missions = engine
	routes.ServeMissions(v8.Services{
		Missions: engine, Memory: memory.Memory{Store: s.Store}, Keys: keyring.Of(s.Store), Log: log,
		Capabilities: &capability.Catalog{Gateway: g, Servers: s.Servers, Store: s.Store, Skills: skills, Signer: key},
	})
	return engine, nil
}
