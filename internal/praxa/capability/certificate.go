package capability

import (
	"cmp"
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"writ.example/writ/internal/action"
	"writ.example/writ/internal/identity"
)

const (
	// CertificateType is the "typ" of a certificate's JWS, which keeps it from passing for a token or a receipt.
	CertificateType = "writ-certificate"

	certificateLife = action.Hour
	maxCertificates = 256
)

// Claims are the signed part of a certificate: how one principal's writes in one model's name have fared at one destination.
type Claims struct {
	ID        string `json:"certificateId"`
	TenantID  string `json:"tenantId"`
	Principal string `json:"principal"`
	// Model is the proposer's own claim.
	Model  string `json:"model"`
	Domain string `json:"domain"`
	// Head is a digest of the ids of the receipts that were counted, and Horizon the time of the newest.
	Head       string      `json:"head"`
	Horizon    action.Time `json:"horizon"`
	IssuedAt   action.Time `json:"issuedAt"`
	ExpiresAt  action.Time `json:"expiresAt"`
	Health     Health      `json:"healthState"`
	Statistics Statistics  `json:"statistics"`
}

// Statistics count receipts. Proposed is the sum of the next five, and Undone is part of Succeeded.
type Statistics struct {
	Proposed  int `json:"proposed"`
	Denied    int `json:"denied"`
	Rejected  int `json:"rejected"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Escalated int `json:"escalated"`
	Undone    int `json:"undone"`
	// Unverified counts receipts that do not verify. They are in no other figure.
	Unverified int `json:"unverified"`
}

// A Certificate is its claims, and a JWS of them that the gateway's public keys verify. Signature is that of the JWS.
type Certificate struct {
	Claims
	Signature string `json:"signature"`
	JWS       string `json:"jws"`
}

// Certificates returns one for each model and destination among the caller's own actions, most recently used first.
func (c *Catalog) Certificates(ctx context.Context, caller identity.Caller) (certificates []Certificate, _ error) {
	facts, err := c.facts(ctx, caller)
	if err != nil {
		return nil, err
	}
	type subject struct{ model, domain string }
	var subjects []subject
	own, undos := map[subject][]*fact{}, map[string]*fact{}
	for _, f := range facts {
		switch s := (subject{f.model, f.destination}); {
		case !f.unverified() && f.receipt.Compensates != "":
			if f.receipt.State == string(action.Succeeded) {
				undos[f.receipt.Compensates] = f
			}
		case f.proposer == caller.Principal:
			if own[s] == nil {
				subjects = append(subjects, s)
			}
			own[s] = append(own[s], f)
		}
	}
	for _, s := range subjects[:min(len(subjects), maxCertificates)] {
		claims := tally(own[s], undos)
		claims.TenantID, claims.Principal, claims.Model, claims.Domain = caller.Tenant, caller.Principal, s.model, s.domain
		certificate, err := c.sign(claims)
		if err != nil {
			return nil, err
		}
		certificates = append(certificates, certificate)
	}
	return certificates, nil
}

// tally counts writes. undos holds the undo of each that has been undone.
func tally(writes []*fact, undos map[string]*fact) Claims {
	claims := Claims{Health: healthOf(writes)}
	var ids []string
	s := &claims.Statistics
	for _, f := range writes {
		if claims.Horizon = max(claims.Horizon, f.at); f.unverified() {
			s.Unverified++
			claims.Health = Quarantined
			continue
		}
		s.Proposed++
		ids = append(ids, f.receiptID)
		switch state, code := action.State(f.receipt.State), action.Code(f.receipt.ErrorCode); {
		case state == action.Succeeded:
			s.Succeeded++
		case state == action.Escalated:
			s.Escalated++
		case code == action.CodeDenied:
			s.Denied++
		case code == action.CodeRejected:
			s.Rejected++
		default:
			s.Failed++
		}
		if undo := undos[f.runID]; undo != nil {
			s.Undone++
			ids, claims.Horizon = append(ids, undo.receiptID), max(claims.Horizon, undo.at)
		}
	}
	slices.Sort(ids)
	digest, _ := action.DigestOf(ids) // strings always encode
	claims.Head = "sha256:" + digest
	return claims
}

func (c *Catalog) sign(claims Claims) (Certificate, error) {
	claims.ID = "cert_" + action.Sum(claims.TenantID, claims.Principal, claims.Model, claims.Domain, claims.Head)[:32]
	claims.IssuedAt = action.Now()
	claims.ExpiresAt = claims.IssuedAt.Add(certificateLife)
	jws, err := c.Signer.Sign(CertificateType, &claims)
	signature, decodeErr := base64.RawURLEncoding.DecodeString(jws[strings.LastIndexByte(jws, '.')+1:])
	return Certificate{claims, "ed25519:" + base64.StdEncoding.EncodeToString(signature), jws}, cmp.Or(err, decodeErr)
}
